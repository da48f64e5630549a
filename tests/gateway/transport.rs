//! TLS at the gateway, and how the services know each other.

use std::path::Path;
use std::process::Command;

use immunofuse_proto::ModelName;
use immunofuse_proto::fusion_client::FusionClient;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::json;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::support::*;

const TOKEN: &str = "a-service-token-for-the-tests";

/// The paths of a new authority's certificate, and of one that it signed for loopback and its key.
fn certificates(folder: &Path, name: &str) -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, name);
    let (authority, key) =
        (CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
    let own = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    [("ca", authority.pem()), ("cert", own.pem()), ("key", key.serialize_pem())]
        .map(|(kind, pem)| save(folder, &format!("{name}.{kind}"), pem))
}

/// The status of a call to fusion.
fn call(url: &str, tls: Option<ClientTlsConfig>, token: &str) -> tonic::Code {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint = Endpoint::from_shared(url.to_owned()).unwrap();
        let channel = tls.into_iter().fold(endpoint, |endpoint, tls| endpoint.tls_config(tls).unwrap()).connect_lazy();
        let mut request = tonic::Request::new(ModelName::from("nsclc"));
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        request.metadata_mut().insert("immunofuse-tenant", "default".parse().unwrap());
        FusionClient::new(channel)
            .describe_model(request)
            .await
            .map_or_else(|status| status.code(), |_| tonic::Code::Ok)
    })
}

#[test]
fn the_gateway_speaks_tls_and_services_need_the_token_and_each_others_certificates() {
    let data = tempfile::tempdir().unwrap();
    let (ours, theirs) = (certificates(data.path(), "ours"), certificates(data.path(), "theirs"));
    let start = |name: &str, more: &[(&str, &str)]| {
        let mut command = Process::command(BINARY, &["service", name], data.path(), "127.0.0.1:0");
        command.envs(["IMMUNOFUSE_GRPC_CA", "IMMUNOFUSE_GRPC_CERT", "IMMUNOFUSE_GRPC_KEY"].into_iter().zip(&ours));
        Process::start(command.env("IMMUNOFUSE_SERVICE_TOKEN", TOKEN).envs(more.iter().copied()))
    };
    let (labs, genomics) = (start("lab-series", &[]), start("genomics", &[]));
    let fusion =
        start("fusion", &[("IMMUNOFUSE_LAB_SERIES_URL", &labs.url), ("IMMUNOFUSE_GENOMICS_URL", &genomics.url)]);
    let gateway = start(
        "gateway",
        &[("IMMUNOFUSE_FUSION_URL", &fusion.url), ("IMMUNOFUSE_TLS_CERT", &ours[1]), ("IMMUNOFUSE_TLS_KEY", &ours[2])],
    );
    let curl = |url: String, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-si", "--noproxy", "*", "--cacert", &ours[0], "--oauth2-bearer", ADMIN_KEY, &url]).args(more);
        String::from_utf8_lossy(&curl.output().unwrap().stdout).into_owned()
    };
    let made = curl(format!("{}/v1/cases", gateway.url), &["-d", &patient_case("A", "1").to_string()]);
    assert!(
        gateway.url.starts_with("https://") && made.contains(" 201") && made.contains("strict-transport-security"),
        "{made}"
    );
    assert!(curl(format!("{}/hl7", gateway.url), &["-d", &oru("1^^^&1.2.3&ISO", 3.8)]).contains("MSA|AA"));
    assert!(!curl(format!("{}/healthz", gateway.url.replace("https", "http")), &[]).contains("200"));

    let read = |path: &String| std::fs::read(path).unwrap();
    let trusting = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(&ours[0])));
    let holding = |[_, certificate, key]: &[String; 3]| {
        Some(trusting.clone().identity(Identity::from_pem(read(certificate), read(key))))
    };
    assert_eq!(
        [TOKEN, "guess"].map(|token| call(&fusion.url, holding(&ours), token)),
        [tonic::Code::Ok, tonic::Code::Unauthenticated]
    );
    for (url, tls) in [
        (fusion.url.clone(), holding(&theirs)),
        (fusion.url.clone(), Some(trusting.clone())),
        (fusion.url.replace("https", "http"), None),
    ] {
        assert_ne!(call(&url, tls, TOKEN), tonic::Code::Ok);
    }
}

#[test]
fn by_default_a_service_needs_the_data_folders_token_and_nothing_leaves_loopback_unencrypted() {
    let data = tempfile::tempdir().unwrap();
    let command = |name: &str, address: &str| Process::command(BINARY, &["service", name], data.path(), address);
    let fusion = Process::start(&mut command("fusion", "127.0.0.1:0"));
    let token = std::fs::read_to_string(data.path().join("service-token")).unwrap();
    assert_eq!(
        [&token, "", TOKEN].map(|token| call(&fusion.url, None, token) == tonic::Code::Ok),
        [true, false, false]
    );

    let cause = |command: &mut Command| String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(cause(&mut command("gateway", "0.0.0.0:0")).contains("set IMMUNOFUSE_TLS_CERT and IMMUNOFUSE_TLS_KEY"));
    assert!(cause(&mut command("genomics", "0.0.0.0:0")).contains("set IMMUNOFUSE_GRPC_CA"));
    assert!(
        cause(command("gateway", "127.0.0.1:0").env("IMMUNOFUSE_FUSION_URL", "fusion.invalid:1"))
            .contains("not loopback")
    );

    let gateway = Process::start(
        command("gateway", "127.0.0.1:0")
            .env("IMMUNOFUSE_FUSION_URL", &fusion.url)
            .env("IMMUNOFUSE_SERVICE_TOKEN", TOKEN),
    );
    Api::new(&gateway.url, ADMIN_KEY)
        .post("/v1/batches/of-cases", &json!({"filter": {}}))
        .refused(503, "another service token");
}
