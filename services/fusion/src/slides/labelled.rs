//! Training a tile model from labelled images, or from the annotations on a cohort's slides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use immunofuse_domain::analysis::TileDesign;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::tiles::{Cut, Stain};
use immunofuse_domain::{BlockRow, Result, RowKey, refuse, table};
use immunofuse_models::tiles::Example;
use immunofuse_stats::{auc, pick, shuffled};

use super::embedding::{CutSlide, Tiles, embed_tiles};
use super::tile_model::{ClassValidation, IMAGES_AT_ONCE, read_images};
use super::{TileModel, Trainer};
use crate::ImageAccess;
use crate::messages::{all_good, listed};
use crate::model_files::FORMAT_VERSION;
use crate::plan::slides_with_masks;
use crate::training::patients::MIN_EVIDENCE;

const FOLDS: usize = 5;
const MAX_CLASSES: usize = 100;

pub struct LabelledImage {
    pub path: PathBuf,
    pub class: String,
    /// Its patient or slide.
    pub group: Option<String>,
}

pub enum Labelled<'a> {
    Images(Vec<LabelledImage>),
    Annotations(&'a [Member]),
}

pub struct Request<'a> {
    pub design: &'a TileDesign,
    pub stain: Stain,
    pub reinhard: bool,
    pub seed: u64,
    /// The classes that are tumour, or with none those whose name passes `is_tumour`.
    pub tumour: &'a [String],
    pub is_tumour: fn(&str) -> bool,
}

/// Tiles, with each one's class and group in turn.
#[derive(Default)]
struct Gathered {
    tiles: Vec<Tiles>,
    labels: Vec<(String, Option<String>)>,
}

/// Classes that differ only in case or punctuation are one, under its first spelling in order.
fn classes_of<'a>(names: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
    let mut counts = BTreeMap::<String, (&String, usize)>::new();
    for name in names {
        let (spelling, count) = counts.entry(class_key(name)).or_insert((name, 0));
        (*spelling, *count) = (name.min(spelling), *count + 1);
    }
    if !(2..=MAX_CLASSES).contains(&counts.len()) {
        refuse!(
            "there must be 2 to {MAX_CLASSES} classes, and there are {}: {}",
            counts.len(),
            listed(counts.values().map(|it| it.0))
        );
    }
    if let Some((name, count)) = counts.values().find(|(_, count)| *count < MIN_EVIDENCE) {
        refuse!("class '{name}' has {count} tile(s), and needs {MIN_EVIDENCE}; add some, or leave it out");
    }
    Ok(counts.into_values().map(|(name, _)| name.clone()).collect())
}

/// Signs are kept, since they may be all that two classes differ in.
fn class_key(name: &str) -> String {
    format!(
        "{} {}",
        table::key(name),
        String::from_iter(name.trim().chars().next_back().filter(|last| "+-".contains(*last)))
    )
}

impl Gathered {
    /// It sets the cut's side to the images', or 0 if they have none.
    fn from_images(
        images: Vec<LabelledImage>,
        trainer: &Trainer,
        cut: &mut Cut,
        access: &dyn ImageAccess,
    ) -> Result<Self> {
        classes_of(images.iter().map(|image| &image.class))?;
        let (paths, mut sides) = (Vec::from_iter(images.iter().map(|image| &image.path)), BTreeSet::new());
        let tiles = embed_tiles(trainer.encoder.get()?, trainer.spill.as_ref(), |sink| {
            let read = paths.chunks(IMAGES_AT_ONCE).flat_map(|some| read_images(access, cut.reinhard, some));
            for (done, (image, path)) in read.zip(&paths).enumerate() {
                access.progress()("the images", done as f64 / paths.len() as f64);
                let image = image.map_err(|error| error.at(path.display()))?;
                sides.extend(&image.shape[..2]);
                if cut.resolution > 0.0 && sides.len() > 1 {
                    refuse!("{}: with a resolution, every tile must be a square of one size", path.display());
                }
                sink(image)?;
            }
            Ok(())
        })?;
        cut.side = sides.first().filter(|_| sides.len() == 1).map_or(0, |side: &u32| *side as usize);
        if cut.resolution > 0.0 {
            cut.checked()?;
        }
        Ok(Self { tiles: vec![tiles], labels: images.into_iter().map(|image| (image.class, image.group)).collect() })
    }

    fn from_annotations(
        members: &[Member],
        trainer: &Trainer,
        cut: Cut,
        request: &Request,
        access: &dyn ImageAccess,
    ) -> Result<Self> {
        let slides = |member: &Member| slides_with_masks(member.case.as_ref().map_err(Clone::clone)?, request.stain);
        let (slides, mut gathered) =
            (all_good(members.iter().map(|member| (member.line, slides(member))))?, Self::default());
        for (done, (member, own)) in members.iter().zip(slides).enumerate() {
            access.progress()("the slides", done as f64 / members.len() as f64);
            for files in own.iter().filter(|files| files.len() > 1) {
                let slide = CutSlide::open(access, files, cut, false)?;
                let recipe = slide.recipe().with("sample", trainer.tiles_per_slide).with("seed", request.seed);
                let tiles = slide.embed(
                    &recipe.with("sample_each_layer", true),
                    trainer.encoder.get()?,
                    trainer.spill.as_ref(),
                )?;
                let layer =
                    |row: &BlockRow| if let RowKey::Tile { label, .. } = &row.key { label.clone() } else { None };
                gathered.labels.extend(
                    tiles.rows.iter().map(|row| (layer(row).unwrap_or_default(), Some(member.patient_id.clone()))),
                );
                gathered.tiles.push(tiles);
            }
        }
        if gathered.tiles.is_empty() {
            refuse!("no case has both an {} and an {}", request.stain.slide(), request.stain.mask());
        }
        Ok(gathered)
    }

    /// Each tile's fold, and whether a group's tiles share one.
    fn folds(&self, seed: u64) -> (Vec<usize>, bool) {
        let groups: Option<BTreeSet<&String>> = self.labels.iter().map(|(_, group)| group.as_ref()).collect();
        let Some(groups) = groups.filter(|groups| groups.len() > 1) else {
            return (shuffled(self.labels.len(), seed).into_iter().map(|place| place % FOLDS).collect(), false);
        };
        let turns = BTreeMap::from_iter(groups.iter().copied().zip(shuffled(groups.len(), seed)));
        (self.labels.iter().flat_map(|(_, group)| group).map(|group| turns[group] % FOLDS).collect(), true)
    }
}

fn tumour_classes(classes: &[String], request: &Request) -> Result<Vec<String>> {
    let named = |name: &String| match classes.iter().find(|class| class_key(class) == class_key(name)) {
        Some(class) => Ok(class.clone()),
        None => refuse!("there is no class '{name}' to be the tumour; there are {}", listed(classes)),
    };
    match request.tumour {
        [] => Ok(classes.iter().filter(|class| (request.is_tumour)(class)).cloned().collect()),
        stated => stated.iter().map(named).collect(),
    }
}

pub fn train(labelled: Labelled, request: &Request, access: &dyn ImageAccess) -> Result<TileModel> {
    let (trainer, seed) = (Trainer::new(request.design, access, Default::default())?, request.seed);
    let (mut cut, mut synthetic) = (Cut { reinhard: request.reinhard, ..Trainer::cut(request.design)? }, false);
    let gathered = match labelled {
        Labelled::Images(_) if request.design.tiles.is_some() => refuse!("only slides are sampled by --tiles"),
        Labelled::Images(images) => {
            cut.resolution = request.design.resolution.unwrap_or(0.0);
            Gathered::from_images(images, &trainer, &mut cut, access)?
        }
        Labelled::Annotations(members) => {
            synthetic = members.iter().flat_map(|member| &member.case).any(|case| case.test_case);
            Gathered::from_annotations(members, &trainer, cut, request, access)?
        }
    };
    let classes = classes_of(gathered.labels.iter().map(|(class, _)| class))?;
    let (tumour, numbers) =
        (tumour_classes(&classes, request)?, BTreeMap::from_iter(classes.iter().map(|it| class_key(it)).zip(0..)));
    let unlabelled = gathered.tiles.iter().flat_map(|tiles| trainer.examples(tiles, 0, 1.0));
    let examples = Vec::from_iter(
        unlabelled.zip(&gathered.labels).map(|(it, (name, _))| Example { class: numbers[&class_key(name)], ..it }),
    );

    let ((fold_of, validated_by_group), mut held_out) = (gathered.folds(seed), Vec::new());
    // Each fine-tuning is dear, and the paper too holds one set out.
    for fold in 0..if trainer.spill.is_some() { 1 } else { FOLDS } {
        let (unseen, seen): (Vec<usize>, Vec<usize>) = (0..examples.len()).partition(|&place| fold_of[place] == fold);
        if !unseen.is_empty() {
            let (classifier, unseen) =
                (trainer.fit(&pick(&examples, &seen), cut, &classes, seed)?, pick(&examples, &unseen));
            held_out
                .extend(unseen.iter().map(|example| example.class).zip(trainer.probabilities(&classifier, &unseen)?));
        }
    }
    let validate = |(number, class): (usize, &String)| {
        let (scores, is_of_class): (Vec<f64>, Vec<bool>) =
            held_out.iter().map(|(own, all)| (all[number], *own == number)).unzip();
        let tiles = examples.iter().filter(|example| example.class == number).count();
        ClassValidation { class: class.clone(), tiles, auc: auc(&scores, &is_of_class).map(|ranking| ranking.value) }
    };
    let (validation, classifier) =
        (classes.iter().enumerate().map(validate).collect(), trainer.fit(&examples, cut, &classes, seed)?);
    Ok(TileModel {
        format_version: FORMAT_VERSION,
        stain: request.stain,
        tumour,
        validation,
        validated_by_group,
        synthetic,
        classifier,
    })
}
