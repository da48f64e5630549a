//! The parts of the OpenAPI document that every operation shares.

use serde_json::{Value, json};
use utoipa::OpenApi;

use super::standards::fhir;
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "immunofuse",
        description = "Predicts response to immune checkpoint inhibitors. For research use. Not a certified medical device."
    ),
    components(schemas(Problem))
)]
struct Base;

pub fn base() -> utoipa::openapi::OpenApi {
    let mut document = Base::openapi();
    document.info.license = None;
    document
}

pub fn completed(document: utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(document);
    document["components"]["securitySchemes"] = json!({"bearer": {
        "type": "http",
        "scheme": "bearer",
        "description": "An API key, or a token of a registered issuer. Each operation lists the scopes that it needs.",
    }});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            let content = match path.starts_with("/fhir") {
                true => {
                    json!({fhir::MEDIA_TYPE: {"schema": {"type": "object", "required": ["resourceType", "issue"]}}})
                }
                false => json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}),
            };
            operation["responses"]["default"] =
                json!({"description": "A refusal or failure, with its cause.", "content": content});
            let bodies = operation.pointer_mut("/requestBody/content").and_then(Value::as_object_mut);
            for (media, body) in bodies.into_iter().flatten().filter(|(_, body)| body["schema"].is_null()) {
                body["schema"] = if media.ends_with("json") {
                    json!({"type": "object"})
                } else {
                    json!({"type": "string", "format": "binary"})
                };
            }
            // utoipa writes a body that may be left out as one that may be null.
            if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
                && let Some(given) =
                    schema["oneOf"].as_array().and_then(|all| all.iter().find(|it| it["$ref"].is_string()))
            {
                *schema = given.clone();
            }
            if method == "post" {
                let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
                parameters.push(json!({
                    "name": "Idempotency-Key",
                    "in": "header",
                    "description": "Repeating a request with the same key gives the first one's resource.",
                    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
                }));
                operation["parameters"] = parameters.into();
            }
        }
    }
    document
}
