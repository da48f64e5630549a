//! Features of slides: PD-L1 texture after Vanguri et al. 2022, and H&E tiles after Johannet et al. 2021. It may not
//! depend on tokio, tonic or any other service.

mod calibrate;
mod glass;
mod he;
mod ihc;
mod moments;
mod picture;
mod preview;
mod quality;
mod regions;
mod rescale;
mod slide;
mod stains;
mod texture;
mod tiles;
mod view;

use immunofuse_domain::catalogue::{ANNOTATION_LAYERS, HE_TILES, STAIN_VECTORS, TILE_GRID, TILE_IMAGE};
use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::{
    Block, BlockRow, CaseFile, Extractor, FileKind, Inspection, Recipe, Result, RowKey, Service, Tensor, refuse,
};

use preview::Overlay;
pub use regions::is_tumour;
use regions::{Drawing, Region};
use slide::Slide;
use stains::Stains;

pub struct Pathology {
    /// Told what share of a slide has been read.
    pub progress: fn(f64),
}

impl Default for Pathology {
    fn default() -> Self {
        Self { progress: |_| () }
    }
}

fn is_mask(file: &CaseFile) -> bool {
    matches!(file.kind, FileKind::IhcMask | FileKind::HeMask)
}

fn open_slide(file: &CaseFile) -> Result<Slide> {
    file.read(|path| Slide::open(path, &file.facts))
}

/// The one slide of a kind, and the regions of its mask or else the recipe's `region`. They are the tumour's, or with
/// `every_layer` each layer's.
fn open<'a>(
    recipe: &Recipe,
    files: &'a [CaseFile],
    kind: FileKind,
    every_layer: bool,
) -> Result<(&'a CaseFile, Slide, Option<Vec<Region>>)> {
    let (masks, slides): (Vec<_>, Vec<_>) = files.iter().partition(|file| is_mask(file));
    let (&[file], [] | [_]) = (&slides[..], &masks[..]) else {
        refuse!("give one {kind} and at most one mask, with every region in it")
    };
    if file.kind != kind {
        refuse!("{file} is not an {kind}");
    }
    let slide = open_slide(file)?;
    let regions = match (masks.first(), recipe.settings.get("region")) {
        (Some(mask), _) => Some(regions::on(&slide, mask, every_layer)?),
        (None, Some(squares)) => Some(vec![Region::of_squares(&slide, &squares.parse()?)]),
        (None, None) => None,
    };
    Ok((file, slide, regions))
}

/// Viewers that apply a scanner's colour profile show other colours. None is ever applied here, and recipes say so.
fn with_colour_policy(recipe: &Recipe) -> Result<Recipe> {
    match recipe.setting("icc", "ignored".to_owned())?.as_str() {
        "ignored" => Ok(recipe.clone().with("icc", "ignored")),
        other => refuse!("icc: '{other}' is not honoured; colour profiles are always ignored"),
    }
}

impl Pathology {
    fn texture(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Pathology, &["stains", "previews", "icc", "region"])?;
        let stains = recipe
            .setting("stains", Stains::USUAL.as_flattened().iter().map(f64::to_string).collect::<Vec<_>>().join(","))?;
        let (vectors, mut resolved) = (Stains::parse(&stains)?, with_colour_policy(recipe)?.with("stains", stains));
        // A model records this recipe, and the region is one slide's.
        resolved.settings.remove("region");
        let (file, slide, regions) = open(recipe, files, FileKind::IhcSlide, false)?;
        let (tumour, mut overlay) = (
            regions.as_ref().map(|regions| &regions[0]),
            recipe.setting("previews", false)?.then(|| Overlay::new(&slide)),
        );
        let (columns, row) =
            file.read(|_| ihc::measure(&slide, tumour, &vectors, ihc::TILE_PIXELS, overlay.as_mut(), self.progress))?;
        let attachments = file.read(|_| overlay.map_or(Ok(Vec::new()), |overlay| overlay.pictures(&slide, true)))?;
        Ok(Block { attachments, ..Block::new(resolved, columns, vec![row], slide.warnings) })
    }

    /// A mask is that of the slide before it.
    fn stain_vectors(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check_settings(&[])?;
        let mut colours = calibrate::Colours::default();
        for files in files.chunk_by(|_, next| is_mask(next)) {
            let (file, slide, regions) = open(recipe, files, FileKind::IhcSlide, false)?;
            file.read(|_| colours.add(&slide, regions.as_ref().map(|regions| &regions[0]), self.progress))?;
        }
        let row = BlockRow { key: RowKey::Whole, values: colours.vectors()?.map(Some).into(), warnings: Vec::new() };
        Ok(Block::new(recipe.clone(), calibrate::COLUMNS.map(str::to_owned).into(), vec![row], Vec::new()))
    }
}

fn layer_areas(recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
    let [file] = files else { refuse!("give one annotation file") };
    let rows = file.read(|path| {
        let Drawing::Layers(layers, _) = regions::read(path)? else { refuse!("is a mask image, which has no layers") };
        let row = |layer: regions::Layer| {
            Ok(BlockRow {
                values: vec![Some(layer.area()?)],
                key: RowKey::Layer { name: layer.name },
                warnings: Vec::new(),
            })
        };
        layers.into_iter().map(row).collect()
    })?;
    Ok(Block::new(recipe.clone(), vec!["area_pixels".into()], rows, Vec::new()))
}

impl Extractor for Pathology {
    fn revision(&self) -> u32 {
        2
    }

    fn inspect(&self, file: &CaseFile) -> Result<Inspection> {
        if is_mask(file) {
            return file
                .read(|path| regions::describe(path, file.facts.layers.as_deref(), file.kind == FileKind::HeMask))
                .map(Inspection::from);
        }
        let Slide { size: [width, height], mpp, .. } = open_slide(file)?;
        Ok(format!("a slide of {width} x {height} pixels of {mpp} um").into())
    }

    fn envelope(&self, file: &CaseFile) -> Result<Envelope> {
        file.read(immunofuse_dicom::envelope)
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        match recipe.name.as_str() {
            HE_TILES => tiles::table(recipe, files, self.progress),
            TILE_GRID => tiles::grid(recipe, files, self.revision()),
            STAIN_VECTORS => self.stain_vectors(recipe, files),
            ANNOTATION_LAYERS => layer_areas(recipe, files),
            _ => self.texture(recipe, files),
        }
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        match recipe.name.as_str() {
            HE_TILES => tiles::stream(recipe, files, self.progress, sink),
            TILE_IMAGE => files.iter().try_for_each(|file| sink(tiles::image(recipe, file)?)),
            _ => refuse!("only the recipes '{HE_TILES}' and '{TILE_IMAGE}' give a stream"),
        }
    }
}

#[cfg(test)]
mod tests;
