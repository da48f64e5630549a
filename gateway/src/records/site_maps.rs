use immunofuse_domain::{Error, SiteMap};
use sqlx::types::Json;

use crate::auth::Caller;
use crate::problem::Answer;
use crate::realm::Realm;

pub async fn put(caller: &Caller, name: &str, map: &SiteMap) -> Answer<()> {
    let mut transaction = caller.begin().await?;
    let upsert =
        "INSERT INTO site_maps VALUES ($1, $2, $3) ON CONFLICT (tenant, name) DO UPDATE SET map = excluded.map";
    caller.query(upsert).bind(name).bind(Json(map)).execute(&mut *transaction).await?;
    caller.commit(transaction, None).await
}

pub async fn get(realm: &Realm, name: &str) -> Answer<Option<SiteMap>> {
    let query = realm.values("SELECT map FROM site_maps WHERE tenant = $1 AND name = $2").bind(name);
    Ok(query.fetch_optional(realm.pool()).await?.map(|Json(map)| map))
}

/// The one that a file names, if it names one.
pub async fn named(realm: &Realm, name: Option<&str>) -> Answer<Option<SiteMap>> {
    let Some(name) = name else { return Ok(None) };
    let unknown = || Error::invalid(format!("there is no site map '{name}'; an admin sets it at /v1/site-maps"));
    Ok(Some(get(realm, name).await?.ok_or_else(unknown)?))
}
