use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::*;

const ADMIN_ID: &str = "00000000-0000-0000-0000-000000000000";
const SECRET: &str = "Zebulon-4711";

/// One of everything in the default tenant, by the word that precedes its id in a path.
pub fn furnish(api: &Api, mock: &Mock) -> HashMap<&'static str, String> {
    let id = |made: Value| made["id"].as_str().unwrap().to_owned();
    let mut facts = patient_case(SECRET, SECRET);
    facts["outcome"] = json!({"bor": "PR"});
    let case = api.create_case(&facts);
    let (cohort, job) =
        (id(api.post("/v1/cohorts/of-cases", &json!({})).expect(201)), json!({"task": "cross-validate"}));
    let version = api.get("/v1/models/nsclc").expect(200)["serving"].as_str().unwrap().to_owned();
    let bundle = api.get(&format!("/v1/models/nsclc/versions/{version}")).bytes;
    api.send("POST", &format!("/v1/models/{SECRET}/versions"), &[], bundle).expect(201);
    api.send("PUT", &format!("/v1/site-maps/{SECRET}"), &[], "{}").expect(200);
    let (file, issuer) = (
        api.upload(&case, "kind=labs", &example("labs.csv")),
        json!({"issuer": "i", "audience": "a", "jwks_url": mock.url}),
    );
    let (upload, prediction) =
        (format!("{case}/uploads?kind=labs&sha256={}", "0".repeat(64)), id(api.predict(&case, "nsclc")));
    HashMap::from([
        ("cases", case.replace("/v1/cases/", "")),
        ("files", id(file.expect(201))),
        ("pictures", "00.png".into()),
        ("uploads", id(api.send("POST", &upload, &[("Upload-Length", "9")], ()).expect(201))),
        ("predictions", prediction.clone()),
        ("RiskAssessment", prediction),
        ("batches", id(api.post("/v1/batches/of-cases", &json!({"filter": {}})).expect(202))),
        ("jobs", id(api.post(&format!("/v1/cohorts/{cohort}/jobs"), &job).expect(202))),
        ("cohorts", cohort),
        ("models", SECRET.into()),
        ("versions", version),
        ("site-maps", SECRET.into()),
        ("keys", id(api.post("/v1/keys", &json!({"name": SECRET})).expect(201))),
        ("tenants", "default".into()),
        ("issuers", id(api.post("/v1/tenants/default/issuers", &issuer).expect(201))),
        ("destinations", id(api.post("/v1/tenants/default/destinations", &json!({"url": mock.url})).expect(201))),
        ("webhooks", id(api.post("/v1/webhooks", &json!({"url": mock.url})).expect(201))),
        ("studies", "1.2".into()),
        ("cds-services", "nsclc".into()),
    ])
}

/// A request that would work for the default tenant, so that only whose it is can be why it does not.
fn attempt(api: &Api, name: &str, method: &str, path: &str, ids: &HashMap<&str, String>) -> Reply {
    let patient = json!({"resourceType": "Patient", "id": "p", "identifier": [{"system": MRN, "value": SECRET}]});
    let (query, body) = match name {
        "store_instances" | "store_study" => return stow(api, path, &[], &[slice([SECRET, MRN], "1.2", 0, "CT")]),
        "upload_file" | "create_upload" => (format!("?kind=labs&sha256={}", "0".repeat(64)), "x".into()),
        "search_risk_assessments" => (format!("?patient:identifier={MRN}%7C{SECRET}"), String::new()),
        "add_bundle" => (String::new(), bundle(SECRET, &[albumin("Patient/p", 38)]).to_string()),
        "add_message" => (String::new(), oru(&format!("{SECRET}^^^&1.2.3&ISO"), 3.8)),
        "call_service" => (
            String::new(),
            json!({"hook": "patient-view", "context": {"patientId": "p"}, "prefetch": {"patient": patient}})
                .to_string(),
        ),
        "score_cases" => (String::new(), json!({"cases": [ids["cases"]]}).to_string()),
        "create_job" => (String::new(), json!({"task": "cross-validate"}).to_string()),
        "promote_model" => (String::new(), json!({"version": ids["versions"]}).to_string()),
        _ if ["PUT", "PATCH"].contains(&method) => (String::new(), "{}".into()),
        _ => Default::default(),
    };
    let headers = [("Upload-Length", "9"), ("Upload-Offset", "0"), ("If-Match", "*"), ("Prefer", "wait=20")];
    api.send(method, &format!("{path}{query}"), &headers, body)
}

#[test]
fn every_route_refuses_no_key_and_too_narrow_a_scope_and_shows_another_tenant_nothing() {
    let (server, mock) = (Server::start(), Mock::start(|_| ("200 OK", String::new())));
    let (api, ids) = (&server.api, furnish(&server.api, &mock));
    let (document, other) = (Api::new(&api.url, "").get("/openapi.json").expect(200), api.tenant("other"));
    let scopes =
        document["components"]["schemas"]["Scope"]["enum"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let without = |scope| (scope, api.with_scopes(&Vec::from_iter(scopes.clone().filter(|other| *other != scope))));
    let lacking: HashMap<&str, Api> = scopes.clone().map(without).collect();
    wait_until("the work had finished", || server.sql("SELECT 'a job' FROM graphile_worker.jobs").is_empty());
    let ours = || {
        Vec::from_iter(
            server.dump().into_iter().filter(|row| row.contains(" (default,") && !row.starts_with("public.audit")),
        )
    };
    let (before, mut open, mut walked) = (ours(), Vec::new(), 0);

    for (template, methods) in document["paths"].as_object().unwrap() {
        let parts = Vec::from_iter(template.split('/'));
        let filled = parts.windows(2).map(|pair| if pair[1].starts_with('{') { &ids[pair[0]] } else { pair[1] });
        let path = format!("/{}", Vec::from_iter(filled).join("/"));
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            let send = |api: &Api| attempt(api, name, &method.to_uppercase(), &path, &ids);
            let Some(needed) = operation["security"][0]["bearer"].as_array() else {
                open.push((path.clone(), send(&Api::new(&api.url, "")).status));
                continue;
            };
            assert_eq!(["", "guess"].map(|key| send(&Api::new(&api.url, key)).status), [401, 401], "{name}");
            for scope in needed.iter().map(|scope| scope.as_str().unwrap()) {
                let reply = send(&lacking[scope]);
                assert!(reply.status == 403 && reply.body.to_string().contains(&format!("scope '{scope}'")), "{name}");
            }
            let (reply, is_of_server) = (send(&other), needed[0] == "operator" || needed[0] == "metrics");
            let shown = reply.body.to_string();
            let is_refused = match name {
                _ if is_of_server => reply.status == 403,
                "add_bundle" => reply.status == 404,
                "add_message" => shown.contains("MSA|AE"),
                "store_instances" | "store_study" => reply.status == 409,
                "call_service" => reply.body["cards"] == json!([]),
                "search_risk_assessments" => reply.body["total"] == 0,
                "score_cases" => reply.body["scored"] == 0 && reply.body["failed"] == 1,
                // These would make the other tenant's own, of the same name.
                "put_site_map" => server.sql("DELETE FROM site_maps WHERE tenant = 'other' RETURNING name").len() == 1,
                "import_model" => reply.status == 422,
                _ if template.contains('{') => reply.status == 404,
                // Its own trail has the ids that it guessed, and the operator's making of it.
                "list_audit" => {
                    let by_admin = other.get(&format!("/v1/audit?actor={ADMIN_ID}")).expect(200);
                    reply.status == 200 && by_admin["items"].as_array().unwrap().len() == 2
                }
                _ => {
                    reply.status < 500
                        && !shown.contains(SECRET)
                        && !ids.values().any(|id| id.len() == 36 && shown.contains(id))
                }
            };
            assert!(is_refused, "{name}: {} {shown}", reply.status);
            walked += 1;
        }
    }
    assert_eq!(open, [("/healthz".into(), 200), ("/readyz".into(), 200)]);
    assert!(walked > 70 && before.len() > 20, "{walked} routes, {} rows", before.len());
    assert_eq!(ours(), before);
    assert_eq!(files_under(&server.data.path().join("store/other")), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_key_has_only_the_scopes_of_its_maker_and_can_be_rotated_revoked_or_expire() {
    let Server { api, .. } = &Server::start();
    let issued = api.post("/v1/keys", &json!({"name": "portal"})).expect(201);
    assert_eq!(issued["scopes"], json!(["read", "write", "predict"]));
    let (path, holder) = (format!("/v1/keys/{}", issued["id"].as_str().unwrap()), |key: &Value| {
        Api::new(&api.url, key["key"].as_str().unwrap())
    });
    let rotate =
        |grace: u32| holder(&api.post(&format!("{path}/rotations"), &json!({"grace_seconds": grace})).expect(201));
    let (first, second) = (holder(&issued), rotate(3_600));
    assert_eq!([&first, &second].map(|api| api.get("/v1/models").status), [200, 200]);
    let third = rotate(0);
    assert_eq!([&first, &second, &third].map(|api| api.get("/v1/models").status), [401, 401, 200]);
    assert!(!api.get("/v1/keys").expect(200).to_string().contains("ifk_"));

    let manager = api.with_scopes(&["admin", "read"]);
    manager.post("/v1/keys", &json!({"name": "more", "scopes": ["erase"]})).refused(403, "'erase'");
    manager.post(&format!("{path}/rotations"), &json!({})).refused(403, "'write'");
    api.tenant("other").post("/v1/keys", &json!({"name": "more", "scopes": ["operator"]})).refused(403, "'operator'");
    api.post("/v1/tenants/nobody/keys", &json!({"name": "first"})).refused(404, "no such tenant");
    api.delete(&path).expect(204);
    third.get("/v1/models").refused(401, "revoked");
    let expired = api.post("/v1/keys", &json!({"name": "old", "expires_at": "2020-01-01T00:00:00Z"})).expect(201);
    holder(&expired).get("/v1/models").refused(401, "expired");
}

/// A private key, and its public one as a JWK.
fn signer(id: &str) -> (EncodingKey, Value) {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let [x, y] = [1..33, 33..65].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(&pair.public_key_raw()[bytes]));
    (EncodingKey::from_ec_der(&pair.serialize_der()), json!({"kty": "EC", "crv": "P-256", "kid": id, "x": x, "y": y}))
}

#[test]
fn a_token_is_checked_against_its_issuers_keys_and_acts_in_its_tenant() {
    let (Server { api, .. }, (key, public), (next_key, next_public)) = (&Server::start(), signer("1"), signer("2"));
    let published = Arc::new(Mutex::new(json!({"keys": [{"kty": "future"}, public]})));
    let keys = Arc::clone(&published);
    let (provider, clinic) = (Mock::start(move |_| ("200 OK", keys.lock().unwrap().to_string())), api.tenant("clinic"));
    let terms = json!({"issuer": "https://id.example", "audience": "scores", "jwks_url": provider.url, "scopes": ["write"], "implied_scopes": ["read"]});
    let issuer = api.post("/v1/tenants/clinic/issuers", &terms).expect(201)["id"].as_str().unwrap().to_owned();
    api.post("/v1/tenants/default/issuers", &terms).refused(409, "already");

    let now = chrono::Utc::now().timestamp();
    let bearer = |key: &EncodingKey, (alg, kid): (Algorithm, &str), change: Value| {
        let mut claims = json!({"iss": "https://id.example", "aud": ["other", "scores"], "sub": "u1", "exp": now + 300, "scope": "openid write erase"});
        claims.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        Api::new(
            &api.url,
            &jsonwebtoken::encode(&Header { kid: Some(kid.into()), ..Header::new(alg) }, &claims, key).unwrap(),
        )
    };
    let usual = (Algorithm::ES256, "1");
    let user = bearer(&key, usual, json!({}));
    let case = user.create_case(&json!({}));
    assert_eq!([&user, &clinic, api].map(|api| api.get(&case).status), [200, 200, 404]);
    user.delete(&case).refused(403, "'erase'");
    bearer(&key, usual, json!({"scope": "openid"})).post("/v1/cases", &json!({})).refused(403, "'write'");
    assert_eq!(clinic.get("/v1/audit?action=create_case").expect(200)["items"][0]["actor"], format!("{issuer}/u1"));

    for (refused, cause) in [
        (bearer(&key, usual, json!({"exp": now - 120})), "Expired"),
        (bearer(&key, usual, json!({"exp": null})), "exp"),
        (bearer(&key, usual, json!({"nbf": now + 120})), "Immature"),
        (bearer(&key, usual, json!({"aud": "other"})), "audience"),
        (bearer(&key, usual, json!({"iss": "https://id.example/"})), "issuer"),
        (bearer(&next_key, usual, json!({})), "InvalidSignature"),
        (bearer(&next_key, (Algorithm::ES256, "2"), json!({})), "not in the issuer's JWKS"),
        (
            bearer(&EncodingKey::from_secret(b"the public key").unwrap(), (Algorithm::HS256, "1"), json!({})),
            "private key",
        ),
    ] {
        refused.get(&case).refused(401, cause);
    }
    assert!(provider.calls().len() <= 2);
    *published.lock().unwrap() = json!({"keys": [next_public]});
    let renewed = bearer(&next_key, (Algorithm::ES256, "2"), json!({}));
    wait_until("the new key was fetched", || renewed.get(&case).status == 200);
    api.delete(&format!("/v1/tenants/clinic/issuers/{issuer}")).expect(204);
    renewed.get(&case).refused(401, "issuer");
}

#[test]
fn every_read_and_write_of_a_case_is_in_a_trail_that_cannot_be_changed() {
    let server = Server::start();
    let (api, portal) = (&server.api, server.api.with_scopes(&["read"]));
    let case = api.create_case(&patient_case("A", "1"));
    let prediction = api.predict(&case, "nsclc")["id"].as_str().unwrap().to_owned();
    api.upload(&case, "kind=labs", &example("labs.csv")).expect(201);
    api.send("POST", "/hl7", &[], oru("1^^^&1.2.3&ISO", 3.8)).expect(200);
    api.patch(&case, 1, &json!({"outcome": {"bor": "PD"}})).expect(200);
    for path in [case.clone(), "/v1/cases?q=a".into(), format!("/fhir/RiskAssessment/{prediction}")] {
        portal.get(&path).expect(200);
    }
    portal.delete(&case).refused(403, "erase");
    let batch = api.send("POST", "/v1/batches/of-cases", &[("Prefer", "wait=60")], r#"{"filter": {}}"#).expect(201);
    api.get(&format!("/v1/batches/{}/results", batch["id"].as_str().unwrap())).expect(200);
    api.delete(&case).expect(204);

    let trail = api.get(&format!("/v1/audit?case={}", case.replace("/v1/cases/", ""))).expect(200)["items"].take();
    let line = |entry: &Value| {
        format!("{} {} {}", entry["action"].as_str().unwrap(), entry["actor"] == ADMIN_ID, entry["refused"])
    };
    let expected = "create_case true null, create_prediction true null, upload_file true null, add_message true null, \
        edit_case true null, get_case false null, list_cases false null, get_risk_assessment false null, erase_case false 403, \
        score_cases true null, export_batch true null, erase_case true null";
    assert_eq!(Vec::from_iter(trail.as_array().unwrap().iter().rev().map(line)).join(", "), expected);
    for change in ["UPDATE audit SET actor = ''", "DELETE FROM audit", "TRUNCATE audit"] {
        assert!(server.try_sql(change).unwrap_err().to_string().contains("append-only"));
    }

    // What cannot be audited is neither shown nor done.
    let other = api.create_case(&json!({"case_id": "B"}));
    server.sql("ALTER TABLE audit ADD CHECK (false) NOT VALID");
    assert_eq!(
        [api.get(&other), api.delete(&other), api.post("/v1/cases", &json!({}))].map(|reply| reply.status),
        [503; 3]
    );
    assert_eq!(server.sql("SELECT case_id FROM cases"), ["B"]);
}
