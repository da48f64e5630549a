//! The parts of the OpenAPI document that every operation shares.

use serde_json::{Value, json};
use utoipa::OpenApi;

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
    document["components"]["securitySchemes"] = json!({"apiKey": {"type": "http", "scheme": "bearer"}});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            operation["responses"]["default"] = json!({
                "description": "A refusal or failure, with its cause.",
                "content": {problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
            });
            if path.starts_with("/v1/") {
                operation["security"] = json!([{"apiKey": []}]);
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
