//! A trained tile classifier, as a manifest records it.

use std::sync::Arc;

use immunofuse_domain::tiles::Cut;
use immunofuse_domain::{Error, Result, refuse};
use immunofuse_models::tiles::Head;
use immunofuse_networks::encoders::{Card, Encoder};
use serde::{Deserialize, Serialize};

use crate::model_files::{self, Read};

/// An encoder's card, and once it is loaded the encoder. Its weights are a file of the model's, so a model needs no hub.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pinned {
    pub card: Card,
    #[serde(skip)]
    loaded: Option<Arc<Encoder>>,
}

impl PartialEq for Pinned {
    fn eq(&self, other: &Self) -> bool {
        self.card == other.card
    }
}

impl From<Encoder> for Pinned {
    fn from(encoder: Encoder) -> Self {
        Self { card: encoder.card.clone(), loaded: Some(encoder.into()) }
    }
}

impl Pinned {
    pub fn get(&self) -> Result<&Encoder> {
        self.loaded.as_deref().ok_or_else(|| Error::internal("an encoder was not loaded"))
    }

    fn file_name(&self) -> String {
        model_files::weights_name("encoder", &self.card.sha256)
    }

    pub fn file(&self) -> Option<(String, &[u8])> {
        self.loaded.as_ref().map(|encoder| (self.file_name(), &encoder.weights[..]))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    /// Its side is 0 if the training images were of several sizes, and its resolution if theirs was not given.
    pub cut: Cut,
    pub encoder: Pinned,
    pub classes: Vec<String>,
    pub head: Head,
}

impl Classifier {
    /// Takes its encoder from among those `known`, or else from the model's file, and then adds it to them.
    pub fn load(&mut self, known: &mut Vec<Pinned>, read: Read) -> Result<()> {
        self.encoder = match known.iter().find(|known| **known == self.encoder) {
            Some(known) => known.clone(),
            None => Encoder::new(self.encoder.card.clone(), read(&self.encoder.file_name())?)?.into(),
        };
        if self.classes.len() < 2 || !self.head.fits(self.encoder.card.width(), self.classes.len()) {
            refuse!("the model is damaged: a tile classifier does not fit its encoder");
        }
        known.push(self.encoder.clone());
        Ok(())
    }

    /// Whether most of some tiles are far from what it was trained on.
    pub fn finds_unfamiliar<'a>(&self, embeddings: impl ExactSizeIterator<Item = &'a [f32]>) -> bool {
        embeddings.len() < 2 * embeddings.filter(|embedding| self.head.is_unfamiliar(embedding)).count()
    }
}
