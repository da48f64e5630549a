//! Calls a webhook, signed as the Standard Webhooks specification has it.

use axum::http::header;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{TimeDelta, Utc};
use hmac::{Hmac, KeyInit, Mac};
use immunofuse_domain::Error;
use serde_json::json;
use sha2::Sha256;
use uuid::Uuid;

use super::Again;
use crate::problem::Answer;
use crate::realm::Realm;
use crate::records::progress::Status;
use crate::records::webhooks::{self, Due};

/// With pauses that double from a second up to two hours, these last about a day.
const ATTEMPTS: i32 = 25;
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(2);

fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> Answer<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key).map_err(Error::internal)?;
    let tag = mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes();
    Ok(format!("v1,{}", BASE64_STANDARD.encode(tag)))
}

pub async fn attempt(realm: &Realm, id: Uuid) -> Answer<Again> {
    let Some(Due { delivery, url, signing_key }) = webhooks::due(realm, id).await? else { return Ok(None) };
    let data = json!({"id": delivery.resource, "status": delivery.resource_status, "case": delivery.case});
    let body = json!({"type": delivery.event, "timestamp": delivery.created_at, "data": data}).to_string();
    let (name, now) = (id.to_string(), Utc::now().timestamp());
    let call = realm.app.http.post(url).header(header::CONTENT_TYPE, "application/json");
    let call = call.header("webhook-id", &name).header("webhook-timestamp", now);
    let call = call.header("webhook-signature", signature(&signing_key, &name, now, &body)?).body(body);
    let answer = call.send().await.map(|response| response.status());
    let status = match answer {
        Ok(status) if status.is_success() => Status::Succeeded,
        _ if delivery.attempts + 1 >= ATTEMPTS => Status::Failed,
        _ => Status::Queued,
    };
    webhooks::attempted(realm, id, status, answer.map_or("no answer".into(), |status| status.to_string())).await?;
    Ok((status == Status::Queued).then(|| TimeDelta::seconds(1 << delivery.attempts).min(LONGEST_PAUSE)))
}

/// Its webhook's.
pub async fn queue(realm: &Realm, id: Uuid) -> Answer<Option<String>> {
    Ok(webhooks::due(realm, id).await?.map(|due| due.delivery.webhook.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_signs_the_standard_webhooks_libraries_own_example_as_they_do() {
        let key = BASE64_STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signed = signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signed.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
