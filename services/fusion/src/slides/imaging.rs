//! A model's tile networks, and what they do to a plan: find each slide's tumour, and score or sample its tiles.

use std::sync::Arc;

use immunofuse_domain::tiles::{Cut, Squares};
use immunofuse_domain::{CaseFile, FileKind, Recipe, Result, Service, SlideReport, Warning, refuse};
use immunofuse_stats::mean;
use serde::{Deserialize, Serialize};

use super::embedding::{CutSlide, Tiles};
use super::{Classifier, Pinned, TileModel, Trainer, pictures};
use crate::ImageAccess;
use crate::model_files::Read;
use crate::plan::Plan;

/// The least that any patient of Johannet 2021 had.
const LEAST_TUMOUR_MM2: f64 = 2.2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Imaging {
    /// They find the tumour on a slide that has no annotation; at most one for each stain.
    pub tissue: Vec<TileModel>,
    /// Of H&E tumour tiles. Its second class is that the patient did not benefit.
    pub response: Option<Classifier>,
}

/// What training reads of H&E slides, since it has no response classifier yet.
pub struct Sampling<'a> {
    pub trainer: &'a Trainer,
    pub cut: Cut,
    pub seed: u64,
}

/// What a tissue classifier made of a slide.
struct Found<'a> {
    classifier: &'a Classifier,
    tumour: Tiles,
    squares: Squares,
}

fn unfamiliar(file: &CaseFile, classifier: &str) -> Warning {
    let message = format!("most tiles of {file} are unlike those that the {classifier} classifier was trained on");
    Warning::new("out_of_range", message)
}

fn no_tumour(file: &CaseFile) -> Warning {
    Warning::new(
        "no_tumour_found",
        format!("the tissue classifier found too little tumour on {file}, so it was not used"),
    )
}

/// The tiles of a slide's tumour, or with nothing to tell where that is, of all its tissue.
fn tumour_recipe(slide: &CutSlide, found: Option<&Found>, warnings: &mut Vec<Warning>) -> Recipe {
    let recipe = slide.recipe().with("tumour", true);
    if let (None, [file]) = (found, slide.files) {
        let message =
            format!("{file} has no annotation and the model no tissue classifier, so all its tissue was read");
        warnings.push(Warning::new("no_tumour_mask", message));
    }
    warnings.extend_from_slice(&slide.grid.warnings);
    found.map_or(recipe.clone(), |found| recipe.with("region", &found.squares))
}

fn score(
    slide: &CutSlide,
    response: &Classifier,
    found: Option<Found>,
    warnings: &mut Vec<Warning>,
) -> Result<Option<SlideReport>> {
    let (recipe, file) = (tumour_recipe(slide, found.as_ref(), warnings), &slide.files[0]);
    let tiles = match found {
        Some(Found { classifier, tumour, .. })
            if (classifier.cut, &classifier.encoder) == (response.cut, &response.encoder) =>
        {
            tumour
        }
        _ => slide.embed(&recipe, response.encoder.get()?, None)?,
    };
    if tiles.rows.is_empty() {
        return Ok(None);
    }
    warnings.extend(response.finds_unfamiliar(tiles.each()).then(|| unfamiliar(file, "response")));
    let (risks, [side, mpp, ..]) =
        (Vec::from_iter(tiles.each().map(|it| response.head.probabilities(it)[1])), slide.measures());
    let mut report = SlideReport {
        file: file.name.clone(),
        score: mean(&risks),
        tiles: risks.len() as u32,
        area_mm2: risks.len() as f64 * (side * mpp / 1e3).powi(2),
        pictures: Default::default(),
    };
    if slide.access.wants_pictures() {
        report.pictures = pictures::of_slide(slide, response, &tiles.rows, &risks)?;
    }
    Ok(Some(report))
}

impl Imaging {
    /// With the tile models of these names, and no response classifier yet.
    pub fn with_tissue(names: &[String], access: &dyn ImageAccess) -> Result<Self> {
        let mut tissue: Vec<TileModel> = Vec::new();
        for name in names {
            let model = access.tile_model(name)?;
            model.check_finds_tumour().map_err(|error| error.at(format_args!("tissue model {name}")))?;
            if tissue.iter().any(|other| other.stain == model.stain) {
                refuse!("two tissue models are for {} files; give one", model.stain.slide());
            }
            tissue.push(model);
        }
        Ok(Self { tissue, response: None })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn encoders(&self) -> impl Iterator<Item = &Pinned> {
        self.tissue.iter().map(|model| &model.classifier).chain(&self.response).map(|classifier| &classifier.encoder)
    }

    /// `read` gives the file of an encoder that is not among those `known`.
    pub fn load(&mut self, mut known: Vec<Pinned>, read: Read) -> Result<()> {
        let mut all = self.tissue.iter_mut().map(|model| &mut model.classifier).chain(&mut self.response);
        all.try_for_each(|classifier| classifier.load(&mut known, read))
    }

    /// An annotation always wins over the classifier.
    fn finder_for(&self, files: &[CaseFile]) -> Option<&TileModel> {
        self.tissue.iter().find(|model| matches!(files, [slide] if slide.kind == model.stain.slide()))
    }

    fn find(
        &self,
        files: &[CaseFile],
        access: &dyn ImageAccess,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Found<'_>>> {
        let Some(model @ TileModel { classifier, .. }) = self.finder_for(files) else { return Ok(None) };
        let slide = CutSlide::open(access, files, classifier.cut, false)?;
        let tiles = slide.embed(&slide.recipe(), classifier.encoder.get()?, None)?;
        warnings.extend(classifier.finds_unfamiliar(tiles.each()).then(|| unfamiliar(&files[0], "tissue")));
        let tumour = tiles.keeping(&Vec::from_iter(tiles.each().map(|embedding| model.is_tumour(embedding))));
        Ok(Some(Found { classifier, squares: slide.squares(tumour.rows.iter()), tumour }))
    }

    /// Whether [`read`](Self::read) has anything to do.
    pub fn has_work(&self, plan: &Plan) -> bool {
        !plan.he_slides.is_empty() || plan.extractions.iter().any(|asked| self.finder_for(&asked.files).is_some())
    }

    /// Gives the texture of an IHC slide with no mask the tumour to be measured in.
    fn outline_ihc(&self, plan: &mut Plan, access: &dyn ImageAccess) -> Result<()> {
        let Some(place) = plan.extractions.iter().position(|asked| asked.service == Service::Pathology) else {
            return Ok(());
        };
        let asked = &mut plan.extractions[place];
        match self.find(&asked.files, access, &mut plan.warnings)? {
            Some(found) if found.tumour.rows.is_empty() => {
                plan.warnings.push(no_tumour(&plan.extractions.remove(place).files[0]))
            }
            Some(found) => {
                asked.recipe = asked.recipe.clone().with("region", found.squares);
                let message =
                    format!("the {} has no mask, so the tissue classifier marked its tumour", FileKind::IhcSlide);
                plan.warnings.push(Warning::new("tumour_by_classifier", message));
            }
            None => {}
        }
        Ok(())
    }

    /// It comes before the plan's extractions.
    pub fn read(&self, plan: &mut Plan, access: &dyn ImageAccess, sampling: Option<&Sampling>) -> Result<()> {
        self.outline_ihc(plan, access)?;
        for files in std::mem::take(&mut plan.he_slides) {
            let found = self.find(&files, access, &mut plan.warnings)?;
            let is_used = match (sampling, &self.response) {
                (Some(&Sampling { trainer, cut, seed }), _) => {
                    let slide = CutSlide::open(access, &files, cut, false)?;
                    let recipe = tumour_recipe(&slide, found.as_ref(), &mut plan.warnings);
                    let recipe = recipe.with("sample", trainer.tiles_per_slide).with("seed", seed).with("nuclei", true);
                    let tiles = slide.embed(&recipe, trainer.encoder.get()?, trainer.spill.as_ref())?;
                    (!tiles.rows.is_empty()).then(|| plan.sampled.push(Arc::new(tiles)))
                }
                (None, Some(response)) => {
                    let slide = CutSlide::open(access, &files, response.cut, access.wants_pictures())?;
                    score(&slide, response, found, &mut plan.warnings)?.map(|report| plan.scored.push(report))
                }
                (None, None) => Some(()),
            };
            plan.warnings.extend(is_used.is_none().then(|| no_tumour(&files[0])));
        }
        let area: f64 = plan.scored.iter().map(|report| report.area_mm2).sum();
        if area > 0.0 && area < LEAST_TUMOUR_MM2 {
            let message =
                format!("the H&E score rests on {area:.2} mm2; the method was tested on {LEAST_TUMOUR_MM2} or more");
            plan.warnings.push(Warning::new("little_tumour", message));
        }
        Ok(())
    }
}
