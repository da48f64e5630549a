//! `immunofuse tiles train` and `tiles predict`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use immunofuse_domain::analysis::TileDesign;
use immunofuse_domain::tiles::Stain;
use immunofuse_domain::{Attachment, Result, RowKey, cohort, table};
use immunofuse_fusion::ModelFiles;
use immunofuse_fusion::slides::labelled::{self, Labelled, Request};
use immunofuse_fusion::slides::{TileModel, TilePrediction};
use serde_json::{Value, json};

use crate::features::{file_with, save};
use crate::image_access::LocalImages;
use crate::output::{self, Format};
use crate::progress::during;
use crate::tile_folder;

#[derive(Subcommand)]
pub enum Tiles {
    /// Train a classifier from labelled images, or from the annotations of a cohort's slides
    Train(Train),
    /// Give each class's probability for every image of a folder, or every tile of a slide
    Predict(Predict),
}

#[derive(Args)]
pub struct Train {
    /// A folder with a subfolder of images for each class, or a cohort table with he_slide and he_mask
    #[arg(value_name = "LABELLED_DIR|COHORT")]
    labelled: PathBuf,
    /// Where to save the model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    design: TileDesign,
    /// The slides that it is for
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    stain: Stain,
    /// Normalise each tile's colours first, by Reinhard's method
    #[arg(long)]
    reinhard: bool,
    /// The classes that are tumour [default: those named so]
    #[arg(long, alias = "tumor", value_name = "CLASS,...", value_delimiter = ',')]
    tumour: Vec<String>,
    /// For images: a table of each file and its group, a patient or slide, to validate by [default: a class's subfolders]
    #[arg(long, value_name = "TABLE")]
    groups: Option<PathBuf>,
    /// For a cohort: a table of further files, with case_id, kind and path
    #[arg(long, value_name = "TABLE")]
    files: Option<PathBuf>,
    /// For a cohort: keep the slides' embeddings here
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
pub struct Predict {
    /// A folder of images, subfolders included, or a slide's file
    #[arg(value_name = "DIR|SLIDE")]
    tiles: PathBuf,
    /// From `tiles train`
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// Save pictures here: each image's class activation map for its likeliest class, or a slide's heat map for each class
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,
    /// For a slide: micrometres per pixel, if it does not record that
    #[arg(long, value_name = "X")]
    mpp: Option<String>,
    /// For a slide: keep its embeddings here
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Beside the classes' in what is printed.
const COLUMNS: [&str; 5] = ["file", "x", "y", "warnings", "error"];

fn print(format: Format, header: &[String], rows: Vec<Vec<Value>>) -> std::io::Result<()> {
    let object = |row: Vec<Value>| Value::Object(header.iter().cloned().zip(row).collect());
    match format {
        Format::Text => output::print_csv(header, rows.into_iter()),
        Format::Json => output::print_json(&Vec::from_iter(rows.into_iter().map(object))),
    }
}

fn train(arguments: Train) -> anyhow::Result<()> {
    let Train { labelled: source, out, design, stain, reinhard, tumour, groups, files, cache, seed, format } =
        arguments;
    ModelFiles::check_vacant(&out)?;
    ensure!(source.exists(), "{} does not exist", source.display());
    let members;
    let labelled = if source.is_dir() {
        ensure!(files.is_none() && cache.is_none(), "only a cohort's slides take --files or --cache");
        Labelled::Images(tile_folder::labelled(&source, groups.as_deref())?)
    } else {
        ensure!(groups.is_none(), "a cohort's tiles are grouped by their patient, and take no --groups");
        members = cohort::read(&source, &[], files.as_deref(), None)?;
        Labelled::Annotations(&members)
    };
    let request =
        Request { design: &design, stain, reinhard, seed, tumour: &tumour, is_tumour: immunofuse_pathology::is_tumour };
    let model = during(|| labelled::train(labelled, &request, &LocalImages { cache, pictures: None }))?;
    model.files()?.write(&out)?;
    if !model.validated_by_group {
        eprintln!(
            "note: tiles were held out at random, which flatters if they share slides; --groups holds out whole slides"
        );
    }
    eprintln!("saved the tile model in {}", out.display());
    let rows = model
        .validation
        .iter()
        .map(|it| vec![json!(it.class), json!(it.tiles), json!(it.auc), json!(model.tumour.contains(&it.class))]);
    Ok(print(format, &["class", "tiles", "auc", "is_tumour"].map(Into::into), rows.collect())?)
}

fn cells(prediction: &Result<TilePrediction>, classes: usize) -> Vec<Value> {
    match prediction {
        Ok(TilePrediction { probabilities, row }) => {
            let warnings = Vec::from_iter(row.warnings.iter().map(|warning| &*warning.message)).join(" | ");
            probabilities.iter().map(|probability| json!(probability)).chain([json!(warnings), Value::Null]).collect()
        }
        Err(error) => std::iter::repeat_n(Value::Null, classes + 1).chain([json!(error.message)]).collect(),
    }
}

fn of_images(folder: &Path, model: &TileModel, access: &LocalImages) -> anyhow::Result<Vec<Vec<Value>>> {
    let names = tile_folder::images(folder)?;
    let paths = Vec::from_iter(names.iter().map(|name| folder.join(name)));
    let predictions = during(|| model.predict_images(access, &paths))?;
    let errors = Vec::from_iter(
        names.iter().zip(&predictions).filter_map(|(name, it)| Some((name.display(), it.as_ref().err()?))),
    );
    match errors.first() {
        Some((name, error)) if errors.len() == names.len() => bail!("no image could be read; {name} {error}"),
        Some((name, error)) => {
            eprintln!("warning: {} of {} images were not scored; {name} {error}", errors.len(), names.len())
        }
        None => {}
    }
    for ((name, path), prediction) in names.iter().zip(&paths).zip(&predictions) {
        let (Some(maps), Ok(TilePrediction { probabilities, .. })) = (&access.pictures, prediction) else { continue };
        let likeliest =
            (0..probabilities.len()).max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b])).unwrap_or(0);
        let (place, bytes) = (maps.join(name), model.activation_map(access, path, likeliest)?);
        let name = format!("{}.map.png", place.file_name().context("an image has no name")?.display());
        save(&Attachment { name, bytes }, place.parent())?;
    }
    let row = |(name, prediction): (&PathBuf, _)| {
        [vec![json!(name.to_string_lossy())], cells(prediction, model.classes().len())].concat()
    };
    Ok(names.iter().zip(&predictions).map(row).collect())
}

fn of_slide(
    path: &Path,
    mpp: Option<String>,
    model: &TileModel,
    access: &LocalImages,
) -> anyhow::Result<Vec<Vec<Value>>> {
    let slide = file_with(model.stain.slide(), path, [("mpp", mpp)])?;
    let (tiles, maps) = during(|| model.predict_slide(access, slide))?;
    for (number, (class, bytes)) in (1..).zip(model.classes().iter().zip(maps)) {
        save(
            &Attachment { name: format!("{number}_{:.40}.png", table::key(class)), bytes },
            access.pictures.as_deref(),
        )?;
    }
    let row = |tile: TilePrediction| {
        let corner = if let RowKey::Tile { x, y, .. } = tile.row.key { vec![json!(x), json!(y)] } else { Vec::new() };
        [corner, cells(&Ok(tile), model.classes().len())].concat()
    };
    Ok(tiles.into_iter().map(row).collect())
}

fn predict(Predict { tiles, model, maps, mpp, cache, format }: Predict) -> anyhow::Result<()> {
    let (model, access) = (TileModel::read(&model)?, LocalImages { cache, pictures: maps });
    let (keys, rows) = if tiles.is_dir() {
        ensure!(mpp.is_none() && access.cache.is_none(), "only a slide takes --mpp or --cache");
        (&COLUMNS[..1], of_images(&tiles, &model, &access)?)
    } else {
        (&COLUMNS[1..3], of_slide(&tiles, mpp, &model, &access)?)
    };
    let classes = model
        .classes()
        .iter()
        .map(|class| if COLUMNS.contains(&&**class) { format!("class_{class}") } else { class.clone() });
    let own = |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    Ok(print(format, &[own(keys), classes.collect(), own(&COLUMNS[3..])].concat(), rows)?)
}

pub fn run(command: Tiles) -> anyhow::Result<()> {
    match command {
        Tiles::Train(arguments) => train(arguments),
        Tiles::Predict(arguments) => predict(arguments),
    }
}
