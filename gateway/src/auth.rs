use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use uuid::Uuid;

use crate::App;
use crate::problem::{Answer, Problem};
use crate::records::keys;

/// The id of the key that a request came with.
#[derive(Clone, Copy)]
pub struct Caller(pub Uuid);

pub async fn require_key(State(app): State<App>, mut request: Request, next: Next) -> Answer<Response> {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, key)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "send an API key as `Authorization: Bearer KEY`"));
    };
    let Some(id) = keys::identify(&app.pool, key.trim()).await? else {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "the API key is unknown or revoked"));
    };
    request.extensions_mut().insert(Caller(id));
    Ok(next.run(request).await)
}

impl Caller {
    pub fn require_admin(self) -> Answer<()> {
        (self.0 == keys::ADMIN)
            .then_some(())
            .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "this needs the admin key"))
    }
}
