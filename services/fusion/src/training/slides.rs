//! The response classifier of Johannet 2021, fitted within a fold. Every tile takes its patient's outcome.

use std::sync::Arc;

use immunofuse_domain::analysis::Design;
use immunofuse_domain::catalogue::HE_SCORE;
use immunofuse_domain::tiles::{Cut, Stain};
use immunofuse_domain::{FileKind, Result, Service, refuse};
use immunofuse_models::tiles::Example;
use immunofuse_stats::mean;

use super::Cohort;
use super::dataset::Dataset;
use super::part::Part;
use super::patients::{MIN_EVIDENCE, Patients, Sample};
use crate::inputs::Inputs;
use crate::plan::Needs;
use crate::slides::{Classifier, Imaging, Tiles, Trainer};

/// For a head, and for the dearer fine-tuning.
const INNER_FOLDS: [usize; 2] = [5, 3];

/// A cohort's H&E tiles.
pub struct Slides {
    pub trainer: Trainer,
    pub cut: Cut,
    /// For each case, a sample from each of its slides.
    pub cases: Vec<Vec<Arc<Tiles>>>,
}

/// What a fold made of them.
pub struct SlideScores {
    /// The H&E modality, with this fold's scores.
    pub part: Part,
    pub classifier: Classifier,
    /// For each held-out case with slides, the risk of each tile of each.
    pub held_out: Vec<(usize, Vec<Vec<f64>>)>,
}

/// The design's tissue classifiers. One that no slide would be shown to is refused.
pub fn tissue(cohort: &Cohort, design: &Design, needs: &Needs) -> Result<Imaging> {
    let imaging = Imaging::with_tissue(&design.tissue, cohort.images)?;
    let is_read =
        |stain: Stain| if stain == Stain::He { needs.he } else { needs.recipes.contains_key(&Service::Pathology) };
    match imaging.tissue.iter().find(|model| !is_read(model.stain)) {
        Some(idle) => refuse!("a tissue model is for {} files, which no modality reads", idle.stain.slide()),
        None => Ok(imaging),
    }
}

impl Slides {
    /// With no cases yet. `None` if the design reads no H&E.
    pub fn open(cohort: &Cohort, design: &Design) -> Result<Option<Self>> {
        if !design.has_he() {
            return Ok(None);
        }
        cohort.check_computable(HE_SCORE, FileKind::HeSlide, "slides in each fold")?;
        let trainer = Trainer::new(&design.slides, cohort.images, cohort.cancel.clone())?;
        Ok(Some(Self { trainer, cut: Trainer::cut(&design.slides)?, cases: Vec::new() }))
    }

    pub fn of(self, cases: &[&Inputs], parts: &[Part], patients: &Patients) -> Result<Self> {
        let (cases, sample) = (Vec::from_iter(cases.iter().map(|inputs| inputs.tiles.clone())), patients.sample());
        let having = sample.pick(&sample.places(|case| !cases[case].is_empty()));
        having
            .require(patients, MIN_EVIDENCE, "a tile classifier")
            .map_err(|error| error.at("among those with H&E slides"))?;
        match &Vec::from_iter(parts.iter().filter(|part| part.is_he()))[..] {
            [part] if part.columns.len() == 1 => Ok(Self { cases, ..self }),
            [] => refuse!("every patient has the same H&E slide"),
            _ => refuse!("{HE_SCORE} must be one modality by itself, such as he={HE_SCORE}"),
        }
    }

    /// A patient counts once, however many slides and tiles there are.
    fn fit(&self, sample: &Sample, seed: u64) -> Result<Classifier> {
        let of_case = |(&case, failed): (&usize, bool)| {
            let slides = &self.cases[case];
            slides.iter().flat_map(move |tiles| {
                self.trainer.examples(tiles, failed.into(), 1.0 / (slides.len() * tiles.rows.len()) as f64)
            })
        };
        let examples: Vec<Example> = sample.cases.iter().zip(sample.outcomes.events()).flat_map(of_case).collect();
        self.trainer.fit(&examples, self.cut, &["benefit".into(), "no benefit".into()], seed)
    }

    fn risks(&self, classifier: &Classifier, cases: &[usize]) -> Result<Vec<(usize, Vec<Vec<f64>>)>> {
        let of_slide = |tiles: &Arc<Tiles>| {
            let probabilities =
                self.trainer.probabilities(classifier, &Vec::from_iter(self.trainer.examples(tiles, 0, 1.0)))?;
            Ok(probabilities.iter().map(|both| both[1]).collect())
        };
        let having = cases.iter().filter(|&&case| !self.cases[case].is_empty());
        having.map(|&case| Ok((case, self.cases[case].iter().map(of_slide).collect::<Result<_>>()?))).collect()
    }

    /// A training case's score is from a classifier that had not seen it, or else the method that fuses it would trust
    /// the slides for what was only memorised.
    pub fn score(
        &self,
        data: &Dataset,
        part: &Part,
        training: &Sample,
        held_out: &[usize],
        seed: u64,
    ) -> Result<SlideScores> {
        let training = data.as_own_outcome(training);
        let sample = training.pick(&training.places(|case| !self.cases[case].is_empty()));
        let folds = INNER_FOLDS[usize::from(self.trainer.spill.is_some())];
        let (fold_of, mut risks) = (data.patients.folds(&sample, folds, seed), Vec::new());
        for fold in 0..folds {
            let (unseen, seen): (Vec<usize>, Vec<usize>) =
                (0..fold_of.len()).partition(|&place| fold_of[place] == fold);
            if !unseen.is_empty() {
                risks.extend(self.risks(&self.fit(&sample.pick(&seen), seed)?, &sample.pick(&unseen).cases)?);
            }
        }
        let (classifier, mut scores) = (self.fit(&sample, seed)?, vec![f64::NAN; self.cases.len()]);
        let held_out = self.risks(&classifier, held_out)?;
        for (case, slides) in risks.iter().chain(&held_out) {
            scores[*case] = mean(&Vec::from_iter(slides.iter().map(|tiles| mean(tiles))));
        }
        Ok(SlideScores { part: part.with_values(&scores), classifier, held_out })
    }
}
