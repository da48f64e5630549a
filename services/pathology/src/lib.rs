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
mod view;

use immunofuse_domain::catalogue::{ANNOTATION_LAYERS, HE_TILES, STAIN_VECTORS};
use immunofuse_domain::{
    Block, BlockRow, CaseFile, Extractor, FileKind, Inspection, Recipe, Result, RowKey, Service, Tensor, Warning,
    refuse,
};

use he::Tiling;
use preview::Overlay;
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

/// The one slide of a kind, and the regions of its mask if it has one.
fn open(files: &[CaseFile], kind: FileKind) -> Result<(&CaseFile, Slide, Option<Vec<Region>>)> {
    let (masks, slides): (Vec<_>, Vec<_>) = files.iter().partition(|file| is_mask(file));
    let (&[file], [] | [_]) = (&slides[..], &masks[..]) else {
        refuse!("give one {kind} and at most one mask, with every region in it")
    };
    if file.kind != kind {
        refuse!("{file} is not an {kind}");
    }
    let slide = open_slide(file)?;
    let regions = masks.first().map(|mask| regions::on(&slide, mask, kind == FileKind::HeSlide)).transpose()?;
    Ok((file, slide, regions))
}

/// Viewers that apply a scanner's colour profile show other colours. None is ever applied here, and recipes say so.
fn with_colour_policy(recipe: &Recipe) -> Result<Recipe> {
    match recipe.setting("icc", "ignored".to_owned())?.as_str() {
        "ignored" => Ok(recipe.clone().with("icc", "ignored")),
        other => refuse!("icc: '{other}' is not honoured; colour profiles are always ignored"),
    }
}

fn tiling(recipe: &Recipe, with_pixels: bool) -> Result<Tiling> {
    recipe.check_settings(&["resolution", "nuclei", "sample", "seed", "previews", "icc"])?;
    let (mpp, sample) = (recipe.setting("resolution", 0.5)?, recipe.setting("sample", usize::MAX)?);
    if ![0.5, 1.0].contains(&mpp) || sample == 0 {
        refuse!("tiles have a resolution of 0.5 or 1 um a pixel, and a sample has at least one");
    }
    let sample = (sample < usize::MAX).then_some((sample, recipe.setting("seed", 0)?));
    Ok(Tiling { mpp, nuclei: recipe.setting("nuclei", false)?, sample, with_pixels })
}

impl Pathology {
    fn texture(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Pathology, &["stains", "previews", "icc"])?;
        let stains = recipe
            .setting("stains", Stains::USUAL.as_flattened().iter().map(f64::to_string).collect::<Vec<_>>().join(","))?;
        let (vectors, resolved) = (Stains::parse(&stains)?, with_colour_policy(recipe)?.with("stains", stains));
        let (file, slide, regions) = open(files, FileKind::IhcSlide)?;
        let (tumour, mut overlay) = (
            regions.as_ref().map(|regions| &regions[0]),
            recipe.setting("previews", false)?.then(|| Overlay::new(&slide)),
        );
        let (columns, row) =
            file.read(|_| ihc::measure(&slide, tumour, &vectors, ihc::TILE_PIXELS, overlay.as_mut(), self.progress))?;
        let attachments = file.read(|_| overlay.map_or(Ok(Vec::new()), |overlay| overlay.pictures(&slide, true)))?;
        Ok(Block { attachments, ..Block::new(resolved, columns, vec![row], slide.warnings) })
    }

    fn tiles(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        let (tiling, (file, slide, regions)) = (tiling(recipe, false)?, open(files, FileKind::HeSlide)?);
        let mut block = Block::new(
            with_colour_policy(recipe)?.with("resolution", tiling.mpp),
            tiling.columns(),
            Vec::new(),
            slide.warnings.clone(),
        );
        let mut overlay = recipe.setting("previews", false)?.then(|| Overlay::new(&slide));
        let mut keep = |tile: he::Tile| {
            overlay.iter_mut().for_each(|overlay| overlay.add(tile.place.1, &tile.place.0, |_, _| Some(0)));
            block.rows.push(tile.row);
            Ok(())
        };
        file.read(|_| tiling.cut(&slide, regions.as_deref(), self.progress, &mut keep))?;
        block.rows.sort_by_key(|row| if let RowKey::Tile { x, y, .. } = row.key { (y, x) } else { (0, 0) });
        block.warnings.extend(regions.is_none().then(|| {
            Warning::new("no_tumour_mask", "the slide has no annotation, so tiles were cut from all its tissue")
        }));
        block.attachments = file.read(|_| overlay.map_or(Ok(Vec::new()), |overlay| overlay.pictures(&slide, false)))?;
        Ok(block)
    }

    /// A mask is that of the slide before it.
    fn stain_vectors(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check_settings(&[])?;
        let mut colours = calibrate::Colours::default();
        for files in files.chunk_by(|_, next| is_mask(next)) {
            let (file, slide, regions) = open(files, FileKind::IhcSlide)?;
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

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        match recipe.name.as_str() {
            HE_TILES => self.tiles(recipe, files),
            STAIN_VECTORS => self.stain_vectors(recipe, files),
            ANNOTATION_LAYERS => layer_areas(recipe, files),
            _ => self.texture(recipe, files),
        }
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        if recipe.name != HE_TILES {
            refuse!("only recipe '{HE_TILES}' gives a stream");
        }
        let (tiling, (file, slide, regions)) =
            (tiling(&with_colour_policy(recipe)?, true)?, open(files, FileKind::HeSlide)?);
        let mut send = |tile: he::Tile| {
            let (shape, bytes) =
                (vec![he::TILE_PIXELS as u32, he::TILE_PIXELS as u32, 3], tile.pixels.map(|pixels| pixels.samples));
            sink(Tensor { row: tile.row, shape, bytes: bytes.unwrap_or_default() })
        };
        file.read(|_| tiling.cut(&slide, regions.as_deref(), self.progress, &mut send))
    }
}

#[cfg(test)]
mod tests;
