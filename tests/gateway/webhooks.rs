use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_webhook_is_signed_retried_and_sent_only_where_it_is_allowed() {
    let Server { api, .. } = &Server::start();
    let receiver = Mock::start(|earlier| {
        (
            ["500 Internal Server Error", "307 Temporary Redirect\r\nLocation: /elsewhere", "200 OK"][earlier.min(2)],
            String::new(),
        )
    });
    let hook =
        json!({"url": format!("{}/hooks/scores", receiver.url), "events": ["prediction.finished", "batch.finished"]});
    api.post("/v1/webhooks", &hook).refused(403, "not an allowed destination");
    api.post("/v1/tenants/default/destinations", &json!({"url": "http://portal.invalid"})).refused(422, "https");
    let allowed =
        api.post("/v1/tenants/default/destinations", &json!({"url": format!("{}/hooks", receiver.url)})).expect(201);
    let (made, other) = (api.post("/v1/webhooks", &hook).expect(201), api.tenant("other"));
    other.post("/v1/webhooks", &hook).refused(403, "not an allowed destination");
    other.predict(&other.create_case(&patient_case("B", "2")), "nsclc");

    let prediction = api.predict(&api.create_case(&patient_case("A", "1")), "nsclc");
    let delivered =
        || api.get(&format!("/v1/webhooks/{}/deliveries", made["id"].as_str().unwrap())).expect(200)["items"][0].take();
    wait_until("the third attempt succeeded", || delivered()["status"] == "succeeded");
    let (calls, key) =
        (receiver.calls(), BASE64_STANDARD.decode(made["secret"].as_str().unwrap().replace("whsec_", "")).unwrap());
    assert_eq!((calls.len(), &delivered()["attempts"]), (3, &json!(3)));
    for Call { path, headers, body } in calls {
        assert_eq!((path.as_str(), &json!(headers["webhook-id"])), ("/hooks/scores", &delivered()["id"]));
        let signed = format!("{}.{}.", headers["webhook-id"], headers["webhook-timestamp"]);
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).unwrap().chain_update(signed).chain_update(&body);
        mac.verify_slice(&BASE64_STANDARD.decode(&headers["webhook-signature"][3..]).unwrap()).unwrap();
        let event: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(event["data"], json!({"id": prediction["id"], "status": "succeeded", "case": prediction["case"]}));
    }

    api.post("/v1/batches/of-cases", &json!({"filter": {}})).expect(202);
    wait_until("the batch was announced", || receiver.calls().len() == 4);
    assert_eq!(delivered()["event"], "batch.finished");
    api.delete(&format!("/v1/tenants/default/destinations/{}", allowed["id"].as_str().unwrap())).expect(204);
    assert_eq!(api.get("/v1/webhooks").expect(200), json!([]));
}
