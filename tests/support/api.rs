use std::io::BufRead;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request, Response};

const TENANT_SCOPES: [&str; 8] = ["read", "write", "predict", "erase", "analyse", "models", "audit", "admin"];

pub struct Api {
    pub url: String,
    pub key: String,
    agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
    pub bytes: Vec<u8>,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Asserts a problem document that names a cause.
    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) {
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem = self.expect(status);
        assert!(problem["status"] == status && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

impl Api {
    pub fn new(url: &str, key: &str) -> Self {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .allow_non_standard_methods(true)
            .build()
            .into();
        Self { url: url.to_owned(), key: key.to_owned(), agent }
    }

    /// With no key, it sends no Authorization header.
    fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl ureq::AsSendBody,
    ) -> Response<ureq::Body> {
        let (request, bearer) =
            (Request::builder().method(method).uri(format!("{}{path}", self.url)), format!("Bearer {}", self.key));
        let headers =
            headers.iter().copied().chain((!self.key.is_empty()).then_some(("Authorization", bearer.as_str())));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        self.agent.run(request.body(body).unwrap()).unwrap()
    }

    /// An answer's lines, as they come.
    pub fn lines(&self, path: &str) -> impl Iterator<Item = String> + use<> {
        std::io::BufReader::new(self.call("GET", path, &[], ()).into_body().into_reader()).lines().map(Result::unwrap)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl ureq::AsSendBody) -> Reply {
        let (parts, mut body) = self.call(method, path, headers, body).into_parts();
        let bytes = body.with_config().read_to_vec().unwrap();
        Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: serde_json::from_slice(&bytes).unwrap_or(String::from_utf8_lossy(&bytes).into()),
            bytes,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], ())
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], ())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], body.to_string())
    }

    pub fn patch(&self, case: &str, revision: u32, body: &Value) -> Reply {
        self.send("PATCH", case, &[("If-Match", &format!("\"{revision}\""))], body.to_string())
    }

    fn issue(&self, path: &str, scopes: &[&str]) -> Self {
        Self::new(
            &self.url,
            self.post(path, &json!({"name": "a client", "scopes": scopes})).expect(201)["key"].as_str().unwrap(),
        )
    }

    /// With a new key of the same tenant.
    pub fn with_scopes(&self, scopes: &[&str]) -> Self {
        self.issue("/v1/keys", scopes)
    }

    /// With a key that may do anything in a new tenant.
    pub fn tenant(&self, name: &str) -> Self {
        self.send("PUT", &format!("/v1/tenants/{name}"), &[], "").expect(200);
        self.issue(&format!("/v1/tenants/{name}/keys"), &TENANT_SCOPES)
    }

    /// The new case's path.
    pub fn create_case(&self, case: &Value) -> String {
        format!("/v1/cases/{}", self.post("/v1/cases", case).expect(201)["id"].as_str().unwrap())
    }

    pub fn upload(&self, case: &str, query: &str, path: &str) -> Reply {
        self.send("POST", &format!("{case}/files?{query}"), &[], std::fs::File::open(path).unwrap())
    }

    /// The example patient, with all its files.
    pub fn create_example(&self) -> String {
        let row = super::read_rows(&super::repository("examples/patient/cohort.csv")).remove(0);
        let facts = ["age", "ecog", "pack_years", "therapy_line", "pdl1_tps", "gene_panel"];
        let clinical: Value = facts.into_iter().map(|name| (name, row[name].as_str())).collect();
        let case = self.create_case(
            &json!({"cancer_type": "NSCLC", "index_date": row["index_date"], "test_case": true, "clinical": clinical}),
        );
        for kind in ["ct", "ct_mask", "ihc_slide", "ihc_mask", "mutations", "labs"] {
            self.upload(
                &case,
                &format!("kind={kind}&mpp=0.5"),
                &super::repository(&format!("examples/patient/{}", row[kind])),
            )
            .expect(201);
        }
        case
    }

    /// The finished prediction, whether it succeeded or failed.
    pub fn predict(&self, case: &str, model: &str) -> Value {
        self.send("POST", &format!("{case}/predictions"), &[("Prefer", "wait=60")], json!({"model": model}).to_string())
            .expect(201)
    }

    /// The queued prediction's path.
    pub fn submit(&self, case: &str, model: &str) -> String {
        let reply = self.post(&format!("{case}/predictions"), &json!({"model": model}));
        assert_eq!(reply.status, 202, "{}", reply.body);
        reply.headers["location"].to_str().unwrap().to_owned()
    }

    pub fn result(&self, prediction: &str) -> Value {
        self.send("GET", prediction, &[("Prefer", "wait=60")], ()).expect(200)
    }
}
