//! Tensors by name, and files of them that carry a description.

use std::collections::BTreeMap;

use candle_core::{Device, Error, Result, Tensor, Var};
use safetensors::SafeTensors;
use serde::Serialize;
use serde::de::DeserializeOwned;

const DESCRIPTION: &str = "description";
/// The end of the name of a batch normalisation's means and variances, which no gradient moves.
pub const STATISTICS: &str = "statistics";

#[derive(Debug, Clone, Default)]
pub struct Weights(pub BTreeMap<String, Tensor>);

impl Weights {
    fn mapped(&self, change: impl Fn(&str, &Tensor) -> Result<Tensor>) -> Result<Self> {
        self.0.iter().map(|(name, tensor)| Ok((name.clone(), change(name, tensor)?))).collect::<Result<_>>().map(Self)
    }

    /// A copy that later steps do not change.
    pub fn frozen(&self, device: &Device) -> Result<Self> {
        self.mapped(|_, tensor| tensor.detach().copy()?.to_device(device))
    }

    pub fn learning(&self, device: &Device) -> Result<Self> {
        self.frozen(device)?.mapped(|name, tensor| match name.ends_with(STATISTICS) {
            true => Ok(tensor.clone()),
            false => Var::from_tensor(tensor).map(Var::into_inner),
        })
    }

    pub fn variables(&self) -> Result<Vec<Var>> {
        self.0.values().filter(|tensor| tensor.is_variable()).map(Var::from_tensor).collect()
    }
}

/// A safetensors file, in which each name follows the number of its set.
pub fn pack(description: &impl Serialize, sets: &[&Weights]) -> Result<Vec<u8>> {
    let named = sets
        .iter()
        .enumerate()
        .flat_map(|(set, weights)| weights.0.iter().map(move |(name, tensor)| (format!("{set}/{name}"), tensor)));
    let metadata = [(DESCRIPTION.to_owned(), serde_json::to_string(description).map_err(Error::wrap)?)];
    Ok(safetensors::serialize(named, Some(metadata.into()))?)
}

pub fn unpack<T: DeserializeOwned>(file: &[u8], device: &Device) -> Result<(T, Vec<Weights>)> {
    let (header, mut sets) = (SafeTensors::read_metadata(file)?.1, BTreeMap::<Option<usize>, Weights>::new());
    for (name, tensor) in candle_core::safetensors::load_buffer(file, device)? {
        let (set, name) = name.split_once('/').unwrap_or_default();
        sets.entry(set.parse().ok()).or_default().0.insert(name.to_owned(), tensor);
    }
    let description = header.metadata().as_ref().and_then(|all| all.get(DESCRIPTION)).map_or("", String::as_str);
    Ok((serde_json::from_str(description).map_err(Error::wrap)?, sets.into_values().collect()))
}
