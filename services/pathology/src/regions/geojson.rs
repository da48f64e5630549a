//! GeoJSON as QuPath writes it: a collection, one feature, a bare array of them, or a bare geometry. A layer is a class.

use std::collections::BTreeMap;

use immunofuse_domain::{Error, Result, refuse};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Layer;
use super::shapes::{Outline, Point};

pub const UNCLASSIFIED: &str = "Unclassified";

/// Any GeoJSON object. Measurements and other members are skipped unread.
#[derive(Deserialize)]
struct Object<'a> {
    r#type: String,
    id: Option<Value>,
    properties: Option<Properties>,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    geometry: Option<Box<Object<'a>>>,
    #[serde(default, alias = "geometries")]
    features: Vec<Object<'a>>,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(alias = "objectType")]
    object_type: Option<String>,
    name: Option<Value>,
    classification: Option<Value>,
}

struct Found {
    class: String,
    is_detection: bool,
    rings: Vec<Vec<Point>>,
}

fn damaged(cause: serde_json::Error) -> Error {
    Error::invalid(format!("is truncated or damaged GeoJSON: {cause}"))
}

impl Properties {
    /// An object's own name serves as its class only if it says what the tissue is.
    fn class(&self) -> Option<String> {
        let class = self.classification.as_ref();
        let parts = class
            .and_then(|class| class["names"].as_array())
            .map(|names| names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": "));
        let own = self.name.as_ref().and_then(Value::as_str).filter(|name| super::choice::is_known(name));
        class
            .and_then(|class| class["name"].as_str().or(class.as_str()))
            .map(str::to_owned)
            .or(parts)
            .or(own.map(str::to_owned))
    }
}

fn gather(object: &Object, class: &str, is_detection: bool, found: &mut Vec<Found>) -> Result<()> {
    let own = object.properties.as_ref().and_then(Properties::class);
    let kind = object
        .properties
        .as_ref()
        .and_then(|own| own.object_type.as_deref())
        .or(object.id.as_ref().and_then(Value::as_str));
    let is_detection =
        is_detection || matches!(kind, Some("cell" | "detection" | "PathCellObject" | "PathDetectionObject"));
    let (class, coordinates) = (own.as_deref().unwrap_or(class), object.coordinates.map_or("[]", RawValue::get));
    let polygons: Vec<Vec<Vec<Vec<f64>>>> = match object.r#type.as_str() {
        "Polygon" => vec![serde_json::from_str(coordinates).map_err(damaged)?],
        "MultiPolygon" => serde_json::from_str(coordinates).map_err(damaged)?,
        _ => Vec::new(),
    };
    for polygon in polygons {
        let rings =
            polygon.iter().map(|ring| ring.iter().map(|point| point.first_chunk().copied()).collect()).collect();
        let Some(rings) = rings else { refuse!("has a point without two coordinates") };
        found.push(Found { class: class.to_owned(), is_detection, rings });
    }
    object
        .geometry
        .as_deref()
        .into_iter()
        .chain(&object.features)
        .try_for_each(|inner| gather(inner, class, is_detection, found))
}

pub fn layers(text: &str) -> Result<Vec<Layer>> {
    let objects = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::from_str(text).map(|one| vec![one])
    };
    let mut found = Vec::new();
    objects.map_err(damaged)?.iter().try_for_each(|object| gather(object, UNCLASSIFIED, false, &mut found))?;
    // Cells that were detected within the regions are not regions themselves.
    let only_detections = found.iter().all(|polygon| polygon.is_detection);
    let mut by_class = BTreeMap::<String, Vec<Outline>>::new();
    for Found { class, rings, .. } in found.into_iter().filter(|polygon| only_detections || !polygon.is_detection) {
        by_class.entry(class).or_default().push(Outline { rings, is_negative: false, group: Some(0) });
    }
    Ok(by_class.into_iter().map(|(name, outlines)| Layer { name, outlines }).collect())
}
