use axum::extract::{Path, State};
use axum::{Extension, Json};
use immunofuse_domain::{SiteMap, checked_text};

use super::JsonBody;
use crate::App;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::site_maps;

/// Set a site's local lab codes and time zone. Needs the admin key.
///
/// Files that name the map are read by the new one from then on, and their cases' predictions are superseded.
#[utoipa::path(put, path = "/v1/site-maps/{name}", tag = "cases", params(("name" = String, Path)), request_body = SiteMap,
    responses((status = OK, description = "The stored map.", body = SiteMap)))]
pub async fn put_site_map(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    JsonBody(map): JsonBody<SiteMap>,
) -> Answer<Json<SiteMap>> {
    caller.require_admin()?;
    map.check()?;
    site_maps::put(&app.pool, &checked_text(&name).map_err(|error| error.at("name"))?, &map).await.map(|()| Json(map))
}

/// Read a site map.
#[utoipa::path(get, path = "/v1/site-maps/{name}", tag = "cases", params(("name" = String, Path)),
    responses((status = OK, description = "The map.", body = SiteMap)))]
pub async fn get_site_map(State(app): State<App>, Path(name): Path<String>) -> Answer<Json<SiteMap>> {
    let found = site_maps::get(&app.pool, &checked_text(&name).map_err(|error| error.at("name"))?).await?;
    found.map(Json).ok_or_else(|| Problem::not_found("site map"))
}
