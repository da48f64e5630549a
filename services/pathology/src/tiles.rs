//! The recipes that give tiles: of a slide, or from an image file.

use immunofuse_domain::catalogue::TILE_GRID_COLUMNS;
use immunofuse_domain::tiles::Cut;
use immunofuse_domain::{Block, BlockRow, CaseFile, FileKind, Recipe, Result, RowKey, Tensor, Warning, refuse};

use crate::he::{self, Tiling};
use crate::picture::{self, Picture};
use crate::preview::{self, Overlay};
use crate::regions::Region;
use crate::slide::Slide;
use crate::view::{Progress, View};
use crate::{open, with_colour_policy};

/// A tile that is larger is a slide.
const MAX_IMAGE_SIDE: u32 = 4_096;

fn tiling(recipe: &Recipe, with_pixels: bool) -> Result<Tiling> {
    const HONOURED: [&str; 11] = [
        "side",
        "resolution",
        "reinhard",
        "nuclei",
        "sample",
        "sample_each_layer",
        "seed",
        "previews",
        "icc",
        "tumour",
        "region",
    ];
    with_colour_policy(recipe)?.check_settings(&HONOURED)?;
    let sample = match recipe.setting("sample", usize::MAX)? {
        0 => refuse!("a sample has at least one tile"),
        usize::MAX => None,
        count => Some((count, recipe.setting("seed", 0)?)),
    };
    // A region that a classifier found may be too scattered to fill a tile, which is no fault of the slide's.
    let may_be_empty = recipe.settings.contains_key("region");
    let (nuclei, sample_each_layer) = (recipe.setting("nuclei", false)?, recipe.setting("sample_each_layer", false)?);
    Ok(Tiling { cut: Cut::of(recipe)?, nuclei, sample, sample_each_layer, with_pixels, may_be_empty })
}

/// With a region for each layer of its annotations, or with `tumour` for the tumour alone.
fn open_either<'a>(recipe: &Recipe, files: &'a [CaseFile]) -> Result<(&'a CaseFile, Slide, Option<Vec<Region>>)> {
    let is_ihc = files.iter().any(|file| file.kind == FileKind::IhcSlide);
    let kind = if is_ihc { FileKind::IhcSlide } else { FileKind::HeSlide };
    open(recipe, files, kind, !recipe.setting("tumour", false)?)
}

pub fn table(recipe: &Recipe, files: &[CaseFile], progress: Progress) -> Result<Block> {
    let (tiling, (file, slide, regions)) = (tiling(recipe, false)?, open_either(recipe, files)?);
    let resolved = with_colour_policy(recipe)?.with("resolution", tiling.cut.resolution);
    let mut block = Block::new(resolved, tiling.columns(), Vec::new(), slide.warnings.clone());
    let mut overlay = recipe.setting("previews", false)?.then(|| Overlay::new(&slide));
    let mut keep = |tile: he::Tile| {
        overlay.iter_mut().for_each(|overlay| overlay.add(tile.place.1, &tile.place.0, |_, _| Some(0)));
        block.rows.push(tile.row);
        Ok(())
    };
    file.read(|_| tiling.cut(&slide, regions.as_deref(), progress, &mut keep))?;
    block.rows.sort_by_key(|row| if let RowKey::Tile { x, y, .. } = row.key { (y, x) } else { (0, 0) });
    block.warnings.extend(
        regions.is_none().then(|| {
            Warning::new("no_tumour_mask", "the slide has no annotation, so tiles were cut from all its tissue")
        }),
    );
    block.attachments = file.read(|_| overlay.map_or(Ok(Vec::new()), |overlay| overlay.pictures(&slide, false)))?;
    Ok(block)
}

fn tensor(row: BlockRow, picture: Picture) -> Tensor {
    let [width, height] = picture.size();
    Tensor { row, shape: vec![height as u32, width as u32, 3], bytes: picture.samples }
}

pub fn stream(
    recipe: &Recipe,
    files: &[CaseFile],
    progress: Progress,
    sink: &mut dyn FnMut(Tensor) -> Result<()>,
) -> Result<()> {
    let (tiling, (file, slide, regions)) = (tiling(recipe, true)?, open_either(recipe, files)?);
    let mut send = |tile: he::Tile| tile.pixels.map_or(Ok(()), |pixels| sink(tensor(tile.row, pixels)));
    file.read(|_| tiling.cut(&slide, regions.as_deref(), progress, &mut send))
}

/// Where a cut's tiles lie, without reading them. `revision` lets a cache of what was made of them be retired.
pub fn grid(recipe: &Recipe, files: &[CaseFile], revision: u32) -> Result<Block> {
    let (tiling, (file, slide, _)) = (tiling(recipe, false)?, open_either(recipe, files)?);
    let ([x, y], scale) = (slide.frame.scan_at.map(|at| at as f64), View::at_mpp(&slide, tiling.cut.resolution).scale);
    let values = [tiling.cut.side as f64 * scale, slide.mpp, x, y, preview::scale(&slide)].map(Some).into();
    let thumbnail = recipe.setting("previews", false)?.then(|| file.read(|_| preview::plain(&slide))).transpose()?;
    let (columns, row) =
        (TILE_GRID_COLUMNS.map(str::to_owned).into(), BlockRow { key: RowKey::Whole, values, warnings: Vec::new() });
    let block = Block::new(recipe.clone().with("revision", revision), columns, vec![row], slide.warnings);
    Ok(Block { attachments: Vec::from_iter(thumbnail), ..block })
}

/// A file that is one tile.
pub fn image(recipe: &Recipe, file: &CaseFile) -> Result<Tensor> {
    recipe.check_settings(&["reinhard"])?;
    let image = picture::read(&file.path, "a PNG, JPEG or TIFF image")?;
    if image.width().max(image.height()) > MAX_IMAGE_SIDE || image.width().min(image.height()) == 0 {
        refuse!("is {} x {} pixels, and a tile is at most {MAX_IMAGE_SIDE} a side", image.width(), image.height());
    }
    let mut picture = Picture { width: image.width() as usize, samples: picture::on_glass(&image.into_rgba8()) };
    if recipe.setting("reinhard", true)? {
        he::normalise(&mut picture);
    }
    Ok(tensor(BlockRow { key: RowKey::Whole, values: Vec::new(), warnings: Vec::new() }, picture))
}
