//! From a stream of tiles to their embeddings.

use std::sync::mpsc::sync_channel;

use immunofuse_domain::catalogue::{HE_TILES, TILE_GRID, TILE_GRID_COLUMNS};
use immunofuse_domain::tiles::{Cut, Squares};
use immunofuse_domain::{
    Attachment, Block, BlockRow, CaseFile, Error, Recipe, Result, RowKey, Tensor, all_or_first_error,
};
use immunofuse_models::Spill;
use immunofuse_models::tiles::resized;
use immunofuse_networks::encoders::Encoder;
use rayon::prelude::*;

use crate::ImageAccess;

/// Raised whenever the same tile and encoder would give another embedding.
const REVISION: u32 = 1;

#[derive(Debug, Default)]
pub struct Tiles {
    pub rows: Vec<BlockRow>,
    pub embeddings: Vec<f32>,
    /// Their numbers in a spill, if their pixels were kept.
    pub spilled: Vec<u64>,
}

pub fn corner(row: &BlockRow) -> [u32; 2] {
    if let RowKey::Tile { x, y, .. } = row.key { [x, y] } else { [0; 2] }
}

impl Tiles {
    pub fn each(&self) -> std::slice::Chunks<'_, f32> {
        self.embeddings.chunks((self.embeddings.len() / self.rows.len().max(1)).max(1))
    }

    pub fn keeping(&self, is_kept: &[bool]) -> Self {
        let kept =
            || self.rows.iter().zip(self.each()).zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(tile, _)| tile);
        let (rows, embeddings) =
            (kept().map(|(row, _)| row.clone()).collect(), kept().flat_map(|(_, it)| it).copied().collect());
        Self { rows, embeddings, spilled: Vec::new() }
    }
}

type Images = Vec<Vec<u8>>;

/// Of every image that `produce` hands over. A GPU works on one batch while this thread's pool decodes the next. On the
/// CPU both want every core, and take turns.
pub fn embed_all(
    encoder: &Encoder,
    produce: impl FnOnce(&mut dyn FnMut(Images) -> Result<()>) -> Result<()>,
) -> Result<Vec<f32>> {
    let mut all = Vec::new();
    let mut embed = |images: Images| encoder.embed(&images).map(|embeddings| all.extend(embeddings));
    if !encoder.is_on_gpu() {
        return produce(&mut embed).map(|()| all);
    }
    let (sender, receiver) = sync_channel(2);
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| receiver.into_iter().try_for_each(embed));
        let produced = produce(&mut move |images| sender.send(images).map_err(|_| Error::internal("the GPU stopped")));
        worker.join().unwrap_or_else(|_| Err(Error::internal("the GPU's thread crashed"))).and(produced)
    })?;
    Ok(all)
}

/// At the size that an encoder takes.
pub fn image_for(encoder: &Encoder, tile: Tensor) -> Result<Vec<u8>> {
    match tile.shape[..] {
        [height, width, 3] if tile.bytes.len() as u64 == 3 * u64::from(height) * u64::from(width) => {
            resized(tile.bytes, [width as usize, height as usize], encoder.card.side)
        }
        _ => Err(Error::internal("a tile is not an RGB image")),
    }
}

/// Of every tile that `produce` hands over.
pub fn embed_tiles(
    encoder: &Encoder,
    spill: Option<&Spill>,
    produce: impl FnOnce(&mut dyn FnMut(Tensor) -> Result<()>) -> Result<()>,
) -> Result<Tiles> {
    let (mut rows, mut spilled) = (Vec::new(), Vec::new());
    let embeddings = embed_all(encoder, |embed| {
        let mut flush = |tiles: Vec<Tensor>| {
            let images = all_or_first_error(tiles.into_par_iter().map(|tile| image_for(encoder, tile)))?;
            for (spill, image) in spill.iter().flat_map(|spill| images.iter().map(move |image| (spill, image))) {
                spilled.push(spill.push(image)?);
            }
            embed(images)
        };
        let mut waiting = Vec::new();
        produce(&mut |tile| {
            rows.push(tile.row.clone());
            waiting.push(tile);
            if waiting.len() < encoder.batch() { Ok(()) } else { flush(std::mem::take(&mut waiting)) }
        })?;
        flush(waiting)
    })?;
    Ok(Tiles { rows, embeddings, spilled })
}

/// A slide, with any annotations, as it is cut one way.
pub struct CutSlide<'a> {
    pub access: &'a dyn ImageAccess,
    pub files: &'a [CaseFile],
    pub cut: Cut,
    /// With the slide's warnings, and its thumbnail if one was asked for.
    pub grid: Block,
}

impl<'a> CutSlide<'a> {
    pub fn open(access: &'a dyn ImageAccess, files: &'a [CaseFile], cut: Cut, with_thumbnail: bool) -> Result<Self> {
        let grid = access.extract(&cut.recipe(TILE_GRID).with("previews", with_thumbnail), &files[..1])?;
        Ok(Self { access, files, cut, grid })
    }

    /// In the order of [`TILE_GRID_COLUMNS`].
    pub fn measures(&self) -> [f64; 5] {
        TILE_GRID_COLUMNS.map(|column| self.grid.value(0, column).unwrap_or_default())
    }

    pub fn squares<'r>(&self, rows: impl Iterator<Item = &'r BlockRow>) -> Squares {
        Squares { side: self.measures()[0], corners: rows.map(corner).collect() }
    }

    pub fn recipe(&self) -> Recipe {
        self.cut.recipe(HE_TILES)
    }

    /// Embeddings are cached, unless the pixels are wanted too.
    pub fn embed(&self, recipe: &Recipe, encoder: &Encoder, spill: Option<&Spill>) -> Result<Tiles> {
        let embed = || embed_tiles(encoder, spill, |sink| self.access.stream(recipe, self.files, sink));
        if spill.is_some() {
            return embed();
        }
        let card = serde_json::to_string(&encoder.card).map_err(Error::internal)?;
        let key = recipe.clone().with(
            "embedded_by",
            format!("{REVISION} {:?} {} {card}", self.grid.recipe.settings.get("revision"), encoder.arithmetic()),
        );
        let Block { rows, attachments, .. } = self.access.cached(&key, self.files, &|| {
            let Tiles { rows, embeddings, .. } = embed()?;
            let columns = vec![String::new(); rows.first().map_or(0, |row| row.values.len())];
            let bytes = embeddings.into_iter().flat_map(f32::to_le_bytes).collect();
            let attachments = vec![Attachment { name: "embeddings".into(), bytes }];
            Ok(Block { attachments, ..Block::new(Recipe::named(HE_TILES), columns, rows, Vec::new()) })
        })?;
        let numbers = attachments.iter().flat_map(|attachment| attachment.bytes.as_chunks().0);
        let embeddings = Vec::from_iter(numbers.map(|bytes| f32::from_le_bytes(*bytes)));
        if embeddings.len() != rows.len() * encoder.card.width() || !embeddings.iter().all(|value| value.is_finite()) {
            return Err(Error::internal("a slide's cached embeddings are damaged; empty the cache"));
        }
        Ok(Tiles { rows, embeddings, spilled: Vec::new() })
    }
}
