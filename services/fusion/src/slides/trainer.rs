//! Fitting a tile classifier: a head on the encoder as it is, or after the encoder has been fine-tuned.

use immunofuse_domain::analysis::TileDesign;
use immunofuse_domain::tiles::Cut;
use immunofuse_domain::{Error, Result, all_or_first_error, refuse};
use immunofuse_models::tiles::{Example, Head, Tuning, fine_tune};
use immunofuse_models::{Spill, Spilled};
use immunofuse_networks::encoders::{self, DEFAULT_ENCODER, Encoder};
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::embedding::{Tiles, embed_all};
use super::{Classifier, Pinned};
use crate::{ImageAccess, Progress};

const EPOCHS: u32 = 10;
const RATE: f64 = 5e-5;
/// The mean of this many has a standard error of at most 0.035.
const TILES_PER_SLIDE: u32 = 200;

pub struct Trainer {
    pub encoder: Pinned,
    /// Only for fine-tuning.
    pub spill: Option<Spill>,
    pub tiles_per_slide: u32,
    epochs: usize,
    rate: f64,
    progress: Progress,
    cancel: CancellationToken,
}

fn embed_again(encoder: &Encoder, examples: &[Example]) -> Result<Vec<f32>> {
    let read =
        |example: &Example| example.pixels.ok_or_else(|| Error::internal("a tile's pixels were not kept"))?.read();
    embed_all(encoder, |embed| {
        examples.chunks(encoder.batch()).try_for_each(|some| embed(all_or_first_error(some.par_iter().map(read))?))
    })
}

impl Trainer {
    /// Refuses a setting that is impossible, or would be ignored.
    pub fn check(design: &TileDesign) -> Result<()> {
        if !design.fine_tune && (design.epochs.is_some() || design.rate.is_some()) {
            refuse!("only --fine-tune takes epochs or a rate");
        }
        let within = |count: Option<u32>, most: u32| count.is_none_or(|count| (1..=most).contains(&count));
        if !within(design.epochs, 1_000)
            || !within(design.tiles, 100_000)
            || !(1e-8..=0.1).contains(&design.rate.unwrap_or(RATE))
        {
            refuse!("there may be 1 to 1000 epochs and 1 to 100000 tiles a slide, and the rate is from 1e-8 to 0.1");
        }
        Self::cut(design).map(drop)
    }

    pub fn cut(design: &TileDesign) -> Result<Cut> {
        Cut { resolution: design.resolution.unwrap_or(Cut::PAPER.resolution), ..Cut::PAPER }.checked()
    }

    pub fn new(design: &TileDesign, access: &dyn ImageAccess, cancel: CancellationToken) -> Result<Self> {
        Self::check(design)?;
        let encoder = encoders::open(design.encoder.as_deref().unwrap_or(DEFAULT_ENCODER), access.asker())?;
        Ok(Self {
            spill: design.fine_tune.then(|| Spill::new(3 * encoder.card.side.pow(2))).transpose()?,
            encoder: encoder.into(),
            tiles_per_slide: design.tiles.unwrap_or(TILES_PER_SLIDE),
            epochs: design.epochs.unwrap_or(EPOCHS) as usize,
            rate: design.rate.unwrap_or(RATE),
            progress: access.progress(),
            cancel,
        })
    }

    /// Of one class, and each of this weight.
    pub fn examples<'a>(&'a self, tiles: &'a Tiles, class: usize, weight: f64) -> impl Iterator<Item = Example<'a>> {
        tiles.each().enumerate().map(move |(place, embedding)| {
            let pixels = self.spill.as_ref().map(|spill| Spilled(spill, tiles.spilled[place]));
            Example { embedding, pixels, class, weight }
        })
    }

    pub fn fit(&self, examples: &[Example], cut: Cut, classes: &[String], seed: u64) -> Result<Classifier> {
        if examples.is_empty() {
            refuse!("a fold is left with no tile to learn from; use more folds");
        }
        let (mut head, mut encoder) = (Head::fit(examples, classes.len(), seed)?, self.encoder.clone());
        if self.spill.is_some() {
            let progress = &|share: f64| {
                (self.progress)("a fine-tuning", share);
                if self.cancel.is_cancelled() { Err(Error::unavailable("the analysis was stopped")) } else { Ok(()) }
            };
            let tuning = Tuning { epochs: self.epochs, rate: self.rate, seed, progress };
            let tuned = fine_tune(encoder.get()?, &head, examples, classes.len(), &tuning)?;
            // The head was tuned on crops, and will be given whole tiles.
            let embeddings = embed_again(&tuned, examples)
                .map_err(|error| error.at("after fine-tuning, which may need a lower --rate"))?;
            let again = examples.iter().zip(embeddings.chunks(tuned.card.width()));
            let again = Vec::from_iter(again.map(|(example, embedding)| Example { embedding, ..*example }));
            (head, encoder) = (Head::fit(&again, classes.len(), seed)?, tuned.into());
        }
        Ok(Classifier { cut, encoder, classes: classes.into(), head })
    }

    /// Each tile's probabilities, from a classifier that this fitted.
    pub fn probabilities(&self, classifier: &Classifier, examples: &[Example]) -> Result<Vec<Vec<f64>>> {
        let Classifier { encoder, head, .. } = classifier;
        Ok(match *encoder == self.encoder {
            true => examples.iter().map(|example| head.probabilities(example.embedding)).collect(),
            false => embed_again(encoder.get()?, examples)?
                .chunks(encoder.card.width())
                .map(|it| head.probabilities(it))
                .collect(),
        })
    }
}
