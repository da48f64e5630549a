use axum::Json;
use axum::extract::Path;
use immunofuse_domain::{SiteMap, checked_text};

use super::extract::JsonBody;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::site_maps;

/// Set a site's local lab codes and time zone.
///
/// Files that name the map are read by the new one from then on, and their cases' predictions are superseded.
#[utoipa::path(put, path = "/v1/site-maps/{name}", tag = "cases", security(("bearer" = ["admin"])), params(("name" = String, Path)),
    request_body = SiteMap, responses((status = OK, description = "The stored map.", body = SiteMap)))]
pub async fn put_site_map(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(map): JsonBody<SiteMap>,
) -> Answer<Json<SiteMap>> {
    map.check()?;
    site_maps::put(&caller, &checked_text(&name).map_err(|error| error.at("name"))?, &map).await.map(|()| Json(map))
}

/// Read a site map.
#[utoipa::path(get, path = "/v1/site-maps/{name}", tag = "cases", security(("bearer" = ["read"])), params(("name" = String, Path)),
    responses((status = OK, description = "The map.", body = SiteMap)))]
pub async fn get_site_map(caller: Caller, Path(name): Path<String>) -> Answer<Json<SiteMap>> {
    let found = site_maps::get(&caller, &checked_text(&name).map_err(|error| error.at("name"))?).await?;
    found.map(Json).ok_or_else(|| Problem::not_found("site map"))
}
