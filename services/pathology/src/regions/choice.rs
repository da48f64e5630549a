//! Which layers of an annotation file are tumour. Another tissue's texture must never be taken for the tumour's.

use immunofuse_domain::{Result, refuse, table};

use super::Layer;
use super::shapes::Outline;

const MAX_LAYERS: usize = 100;
const TUMOUR: &str = "tumor tumour tumors tumours carcinoma cancer melanoma invasive malignant";
const OTHER_TISSUE: &str = "non no not peri margin stroma stromal normal benign necrosis necrotic lymphocytes lymphocyte \
    immune connective adipose fat glass background control";
/// Drawn over other layers to leave something out of them.
const EXCLUSION: &str = "ignore exclude excluded exclusion artefact artefacts artifact artifacts fold folds";

fn says(name: &str, list: &str) -> bool {
    name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| list.split(' ').any(|known| known == word))
}

pub fn is_tumour(name: &str) -> bool {
    says(name, TUMOUR) && !says(name, OTHER_TISSUE)
}

pub fn is_known(name: &str) -> bool {
    [TUMOUR, OTHER_TISSUE, EXCLUSION].iter().any(|list| says(name, list))
}

/// The layers that are `stated` by name; or else all of them, or the tumour. Exclusions are cut out of each.
pub fn layers(layers: Vec<Layer>, stated: Option<&str>, every_layer: bool) -> Result<Vec<Layer>> {
    if layers.len() > MAX_LAYERS {
        refuse!("has over {MAX_LAYERS} layers or classes");
    }
    let listed = layers.iter().map(|layer| format!("'{:.40}'", layer.name)).collect::<Vec<_>>().join(", ");
    let stated: Vec<String> = stated
        .into_iter()
        .flat_map(|names| names.split([';', ',']))
        .map(table::key)
        .filter(|name| !name.is_empty())
        .collect();
    if let Some(missing) = stated.iter().find(|name| layers.iter().all(|layer| table::key(&layer.name) != **name)) {
        refuse!("has no layer '{missing}'; it has {listed}");
    }
    let is_stated = |layer: &Layer| stated.contains(&table::key(&layer.name));
    let (exclusions, mut layers): (Vec<Layer>, Vec<Layer>) =
        layers.into_iter().partition(|layer| says(&layer.name, EXCLUSION) && !is_stated(layer));
    let alone = layers.len() == 1;
    let is_chosen = |layer: &Layer| is_tumour(&layer.name) || alone && !says(&layer.name, OTHER_TISSUE);
    layers.retain(|layer| if stated.is_empty() { every_layer || is_chosen(layer) } else { is_stated(layer) });
    if layers.is_empty() {
        refuse!("has no layer that is named as tumour; name the tumour's in `layers`. It has {listed}");
    }
    let cuts = exclusions.iter().flat_map(|layer| &layer.outlines).filter(|outline| !outline.is_negative);
    let cuts: Vec<Outline> =
        cuts.map(|outline| Outline { is_negative: true, group: None, ..outline.clone() }).collect();
    layers.iter_mut().for_each(|layer| layer.outlines.extend(cuts.iter().cloned()));
    Ok(layers)
}
