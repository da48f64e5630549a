//! How services know each other: a shared token, and across hosts mutual TLS.

use std::io::Write;
use std::net::IpAddr;
use std::path::Path;

use immunofuse_domain::{Error, Result, refuse};
use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::{create_private_folder, setting, switch};

const TOKEN_FILE: &str = "service-token";
const SAFE_TOKEN_CHARS: usize = 20;
const TLS_SETTINGS: [&str; 3] = ["IMMUNOFUSE_GRPC_CA", "IMMUNOFUSE_GRPC_CERT", "IMMUNOFUSE_GRPC_KEY"];

#[derive(Clone)]
pub struct Trust {
    pub(crate) authorization: AsciiMetadataValue,
    tls: Option<(Certificate, Identity)>,
}

fn new_token() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Whichever service starts first makes it.
fn token_in(folder: &Path) -> std::io::Result<String> {
    let path = folder.join(TOKEN_FILE);
    if !path.exists() {
        create_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(new_token().as_bytes()).and_then(|()| file.as_file().sync_all())?;
        file.persist_noclobber(&path).ok();
    }
    std::fs::read_to_string(path)
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Refuses unencrypted traffic beyond this machine. `remedy` names the settings that would encrypt it.
pub fn check_plaintext(host: &str, remedy: &str) -> Result<()> {
    if !is_loopback(host) && !switch("IMMUNOFUSE_ALLOW_PLAINTEXT")? {
        refuse!(
            "{host} is not loopback, and would carry patient data unencrypted; set {remedy}, or \
             IMMUNOFUSE_ALLOW_PLAINTEXT=true if a proxy or mesh encrypts it"
        );
    }
    Ok(())
}

impl Trust {
    fn new(token: &str, tls: Option<(Certificate, Identity)>) -> Result<Self> {
        let value = format!("Bearer {}", token.trim()).parse().ok().filter(|_| token.trim().len() >= SAFE_TOKEN_CHARS);
        let Some(mut authorization): Option<AsciiMetadataValue> = value else {
            refuse!("the service token must be {SAFE_TOKEN_CHARS} or more ASCII characters");
        };
        authorization.set_sensitive(true);
        Ok(Self { authorization, tls })
    }

    /// For services in one process.
    pub fn private() -> Result<Self> {
        Self::new(&new_token(), None)
    }

    pub fn from_settings(data_dir: &Path) -> Result<Self> {
        let token = setting("IMMUNOFUSE_SERVICE_TOKEN").map_or_else(|| token_in(data_dir), Ok);
        let token = token.map_err(|error| Error::unreadable(error).at(data_dir.join(TOKEN_FILE).display()))?;
        let read = |path: String| std::fs::read(&path).map_err(|error| Error::unreadable(error).at(path));
        let tls = match TLS_SETTINGS.map(setting) {
            [Some(authority), Some(certificate), Some(key)] => {
                Some((Certificate::from_pem(read(authority)?), Identity::from_pem(read(certificate)?, read(key)?)))
            }
            [None, None, None] => None,
            _ => refuse!("set all of {}, or none", TLS_SETTINGS.join(", ")),
        };
        Self::new(&token, tls)
    }

    pub(crate) fn admits(&self, authorization: &[u8]) -> bool {
        self.authorization.as_bytes().ct_eq(authorization).into()
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Whether it may serve on, or call, this host.
    pub fn check(&self, host: &str) -> Result<()> {
        if self.tls.is_some() { Ok(()) } else { check_plaintext(host, &TLS_SETTINGS.join(", ")) }
    }

    pub(crate) fn as_server(&self) -> Option<ServerTlsConfig> {
        let (authority, identity) = self.tls.clone()?;
        Some(ServerTlsConfig::new().identity(identity).client_ca_root(authority))
    }

    pub(crate) fn as_client(&self) -> Option<ClientTlsConfig> {
        let (authority, identity) = self.tls.clone()?;
        Some(ClientTlsConfig::new().identity(identity).ca_certificate(authority))
    }
}
