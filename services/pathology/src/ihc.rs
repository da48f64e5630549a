//! Walks a slide in bands of tiles and summarises the DAB texture of its tumour.

use std::sync::Mutex;

use immunofuse_domain::catalogue::{GLCM_FEATURES, IHC_A_EXTRA_STATISTICS, IHC_G_STATISTICS, PIXEL_INTENSITY};
use immunofuse_domain::{BlockRow, Result, RowKey, Warning, refuse};
use rayon::prelude::*;

use crate::mask::Mask;
use crate::rescale::Rescale;
use crate::slide::{Rgb, Slide, TileCache, Window};
use crate::stains::Stains;
use crate::texture::{self, Memory, Summary};
use crate::tissue::{self, PATCH_PIXELS};

/// Texture depends on pixel size, so every slide is read at 20x.
const TARGET_MPP: f64 = 0.5;
/// Scanners' own 20x pixels run from 0.45 to 0.55 um, and are used as they are: resampling would blur them.
const MPP_TOLERANCE: f64 = 0.1 + 1e-9;
const TILE_PIXELS: usize = 16 * PATCH_PIXELS;
/// About the 100 tumour cells that a PD-L1 score requires.
const MIN_TISSUE_MM2: f64 = 0.01;

struct Tile {
    /// The pixels that it summarises.
    core: Window,
    /// With a margin wherever the slide has one, so that neither texture nor tissue depends on where tiles meet.
    window: Window,
    tumour: Option<Vec<bool>>,
}

impl Tile {
    /// `None` if the mask has no tumour there.
    fn new(corner: [usize; 2], extent: [usize; 2], mask: Option<&Mask>) -> Option<Self> {
        let core = [0, 1].map(|axis| corner[axis]..(corner[axis] + TILE_PIXELS).min(extent[axis]));
        let window = [0, 1]
            .map(|axis| corner[axis].saturating_sub(PATCH_PIXELS)..(core[axis].end + PATCH_PIXELS).min(extent[axis]));
        let tumour = match mask {
            Some(mask) if !mask.touches(extent, &core) => return None,
            mask => mask.map(|mask| mask.window(extent, &window)),
        };
        Some(Self { core, window, tumour })
    }

    /// The texture, and how many of the analysed pixels are tissue.
    fn measure(&self, pixels: &[Rgb], stains: &Stains, memory: &mut Memory) -> (Summary, usize) {
        let ([xs, ys], [left, top]) = (&self.core, self.window.each_ref().map(|range| range.start));
        let (tissue, stride) = (tissue::detect(pixels, self.window[0].len()), self.window[0].len());
        let analysed = self.tumour.as_ref().unwrap_or(&tissue);
        if !analysed.contains(&true) {
            return (Summary::EMPTY, 0);
        }
        let (width, mut tissue_pixels) = (xs.len() + 2, 0);
        let mut dab = vec![None; width * (ys.len() + 2)];
        let bordered =
            |axis: usize| self.core[axis].start.saturating_sub(1)..(self.core[axis].end + 1).min(self.window[axis].end);
        for y in bordered(1) {
            for x in bordered(0) {
                let place = (y - top) * stride + x - left;
                if analysed[place] {
                    dab[(y + 1 - ys.start) * width + x + 1 - xs.start] = Some(stains.dab(pixels[place]));
                    tissue_pixels += usize::from(tissue[place] && xs.contains(&x) && ys.contains(&y));
                }
            }
        }
        (texture::summarise(&dab, width, memory), tissue_pixels)
    }
}

fn features(summary: &Summary) -> (Vec<String>, Vec<Option<f64>>) {
    let ([intensity, log_intensity], mut features) = (&summary.intensity, Vec::new());
    let logarithms = [Some(&summary.maps[24])].into_iter().chain([None; 23]).chain([Some(log_intensity)]);
    let maps = GLCM_FEATURES.into_iter().zip(&summary.maps).chain([(PIXEL_INTENSITY, intensity)]);
    for ((map, moments), logarithm) in maps.zip(logarithms) {
        let mut statistics: Vec<_> = IHC_G_STATISTICS.into_iter().zip(moments.statistics()).collect();
        if let Some([shape, scale]) = logarithm.map(|logarithm| logarithm.log_normal(moments)) {
            statistics.extend(IHC_A_EXTRA_STATISTICS.into_iter().zip([Some(moments.count()), shape, scale]));
        }
        features.extend(statistics.into_iter().map(|(statistic, value)| (format!("{map}_{statistic}"), value)));
    }
    features.into_iter().unzip()
}

fn warnings(mpp: f64, masked: bool, analysed: f64, tissue: f64) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if mpp > TARGET_MPP * (1.0 + MPP_TOLERANCE) {
        let message =
            format!("the slide's pixels are {mpp} um; texture needs a scan at 20x ({TARGET_MPP} um) or finer");
        warnings.push(Warning::new(Warning::UNUSABLE_IMAGE, message));
    }
    if !masked {
        warnings.push(Warning::new("no_tumour_mask", "the slide has no tumour mask, so all its tissue was analysed"));
    }
    let tissue_mm2 = tissue * (mpp / 1e3).powi(2);
    if tissue_mm2 < MIN_TISSUE_MM2 {
        let message = format!("the analysed region has {tissue_mm2:.4} mm2 of tissue; texture needs {MIN_TISSUE_MM2}");
        warnings.push(Warning::new(Warning::TOO_LITTLE_TISSUE, message));
    } else if tissue < analysed / 4.0 {
        let message = "over three quarters of the masked region is glass; the mask may be inverted or another slide's";
        warnings.push(Warning::new(Warning::UNUSABLE_IMAGE, message));
    }
    warnings
}

pub fn measure(slide: &Slide, mask: Option<&Mask>, stains: &Stains) -> Result<(Vec<String>, BlockRow)> {
    let (level, level_mpp) = slide.coarsest_level_within(TARGET_MPP * (1.0 + MPP_TOLERANCE));
    let mpp = if level_mpp < TARGET_MPP * (1.0 - MPP_TOLERANCE) { TARGET_MPP } else { level_mpp };
    let extent = level.size.map(|pixels| ((pixels as f64 * level_mpp / mpp).round() as usize).max(1));
    let rescale = Rescale { from: level.size, to: extent };

    let memories: Vec<Mutex<Memory>> = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
    let (mut cache, mut summary, mut tissue) = (TileCache::new(level), Summary::EMPTY, 0);
    for top in (0..extent[1]).step_by(TILE_PIXELS) {
        let corners = (0..extent[0]).into_par_iter().step_by(TILE_PIXELS);
        let tiles: Vec<Tile> = corners.filter_map(|left| Tile::new([left, top], extent, mask)).collect();
        cache.hold(tiles.iter().map(|tile| rescale.source(&tile.window)))?;
        let measure = |tile: &Tile| {
            let pixels = rescale.apply(&tile.window, cache.read(&rescale.source(&tile.window)));
            let memory = &memories[rayon::current_thread_index().unwrap_or(0) % memories.len()];
            tile.measure(&pixels, stains, &mut memory.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
        };
        // Merged in reading order, so that the bits do not depend on the threads.
        for (part, part_tissue) in tiles.par_iter().map(measure).collect::<Vec<_>>() {
            summary.merge(&part);
            tissue += part_tissue;
        }
    }
    let analysed = summary.intensity[0].count();
    if analysed == 0.0 {
        refuse!("has no tissue to analyse: it is blank, or its mask is too thin to cover a pixel");
    }
    let ((columns, values), warnings) = (features(&summary), warnings(mpp, mask.is_some(), analysed, tissue as f64));
    Ok((columns, BlockRow { key: RowKey::Whole, values, warnings }))
}
