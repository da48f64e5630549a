use immunofuse_domain::SiteMap;
use sqlx::PgPool;
use sqlx::types::Json;

use crate::problem::Answer;

pub async fn put(pool: &PgPool, name: &str, map: &SiteMap) -> Answer<()> {
    let upsert =
        sqlx::query("INSERT INTO site_maps VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET map = excluded.map");
    Ok(upsert.bind(name).bind(Json(map)).execute(pool).await.map(drop)?)
}

pub async fn get(pool: &PgPool, name: &str) -> Answer<Option<SiteMap>> {
    let found = sqlx::query_scalar("SELECT map FROM site_maps WHERE name = $1").bind(name).fetch_optional(pool).await?;
    Ok(found.map(|Json(map)| map))
}
