//! Walks a slide in bands of tiles and summarises the DAB texture of its tumour.

use std::sync::{Mutex, PoisonError};

use immunofuse_domain::catalogue::{GLCM_FEATURES, IHC_A_EXTRA_STATISTICS, IHC_G_STATISTICS, PIXEL_INTENSITY};
use immunofuse_domain::{BlockRow, Result, RowKey, Warning, refuse};
use rayon::prelude::*;

use crate::glass::Glass;
use crate::picture::{Picture, Window};
use crate::preview::Overlay;
use crate::quality::{self, PATCH_PIXELS};
use crate::regions::Region;
use crate::slide::Slide;
use crate::stains::Stains;
use crate::texture::{self, Memory, Summary};
use crate::view::{MPP_TOLERANCE, Progress, View};

/// Texture depends on pixel size, so every slide is read at 20x.
pub const TARGET_MPP: f64 = 0.5;
pub const TILE_PIXELS: usize = 16 * PATCH_PIXELS;
/// Whether the patch beside a square is tissue depends on the next one too.
const MARGIN_PIXELS: usize = 2 * PATCH_PIXELS;
/// Less than this at a glance cannot make a patch of tissue.
const SPECK_PIXELS: usize = 128;
/// About the 100 tumour cells that a PD-L1 score requires.
const MIN_TISSUE_MM2: f64 = 0.01;

/// A square of the slide, read with a margin so that neither texture nor tissue depends on where squares meet.
pub struct Square {
    core: Window,
    tumour: Option<Vec<bool>>,
    only_tissue: bool,
}

/// The squares of a band that may hold something to analyse, each after the window to read for it.
pub fn squares(
    view: &View,
    glass: &mut Glass,
    band: Vec<Window>,
    tumour: Option<&Region>,
) -> Result<Vec<(Window, Square)>> {
    let (cores, size, scale) =
        (if tumour.is_some() { band } else { glass.drop_from(view, band, SPECK_PIXELS)? }, view.size, view.scale);
    let square = |core: Window| {
        let window = [0, 1]
            .map(|axis| core[axis].start.saturating_sub(MARGIN_PIXELS)..size[axis].min(core[axis].end + MARGIN_PIXELS));
        let only_tissue = tumour.is_none_or(Region::takes_in_glass);
        let tumour = tumour.map_or(Some(None), |region| region.cover(scale, &window).map(Some))?;
        Some((window, Square { core, tumour, only_tissue }))
    };
    Ok(cores.into_par_iter().filter_map(square).collect())
}

impl Square {
    /// Calls `visit` for each pixel to analyse within `border` of the core, with its place from that border's corner,
    /// and whether it is tissue of the core itself.
    #[inline(always)]
    pub fn each_pixel(
        &self,
        window: &Window,
        picture: &Picture,
        border: usize,
        mut visit: impl FnMut([usize; 2], [u8; 3], bool),
    ) {
        let (tissue, [xs, ys]) = (quality::tissue(picture), &self.core);
        let analysed = self.tumour.as_ref().unwrap_or(&tissue);
        let bordered = |axis: usize| {
            self.core[axis].start.saturating_sub(border)..window[axis].end.min(self.core[axis].end + border)
        };
        for y in bordered(1) {
            for x in bordered(0) {
                let place = (y - window[1].start) * picture.width + x - window[0].start;
                if analysed[place] & (tissue[place] | !self.only_tissue) {
                    let is_own_tissue = tissue[place] & xs.contains(&x) & ys.contains(&y);
                    visit([x + border - xs.start, y + border - ys.start], picture.pixels()[place], is_own_tissue);
                }
            }
        }
    }

    /// The DAB of the core with a border of one pixel, and how many of its analysed pixels are tissue.
    fn dab(&self, window: &Window, picture: &Picture, stains: &Stains) -> (Vec<Option<u8>>, usize) {
        let (width, mut tissue) = (self.core[0].len() + 2, 0);
        let mut dab = vec![None; width * (self.core[1].len() + 2)];
        self.each_pixel(window, picture, 1, |[x, y], pixel, is_tissue| {
            dab[y * width + x] = Some(stains.dab(pixel));
            tissue += usize::from(is_tissue);
        });
        (dab, tissue)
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
    if tissue < analysed / 4.0 {
        let message = "the mask misses the tissue: over three quarters of it is glass. It may be shifted, inverted or another slide's";
        warnings.push(Warning::new(Warning::UNUSABLE_IMAGE, message));
    } else if tissue_mm2 < MIN_TISSUE_MM2 {
        let message = format!("the analysed region has {tissue_mm2:.4} mm2 of tissue; texture needs {MIN_TISSUE_MM2}");
        warnings.push(Warning::new(Warning::TOO_LITTLE_TISSUE, message));
    }
    warnings
}

/// `overlay` is given the DAB of each analysed pixel.
pub fn measure(
    slide: &Slide,
    mask: Option<&Region>,
    stains: &Stains,
    square_pixels: usize,
    mut overlay: Option<&mut Overlay>,
    progress: Progress,
) -> Result<(Vec<String>, BlockRow)> {
    let (mut view, mut summary, mut tissue) = (View::at_mpp(slide, TARGET_MPP), Summary::EMPTY, 0);
    let memories: Vec<Mutex<Memory>> = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
    let (bands, mpp, is_shown) = (view.bands(square_pixels, view.size), view.mpp, overlay.is_some());
    let mut glass = Glass::of(&view);
    for (done, band) in (1..).zip(bands.iter().cloned()) {
        let measure = |window: &Window, square: &Square, picture: Picture| {
            let (dab, tissue) = square.dab(window, &picture, stains);
            let memory = &memories[rayon::current_thread_index().unwrap_or(0) % memories.len()];
            let mut memory = memory.lock().unwrap_or_else(PoisonError::into_inner);
            (texture::summarise(&dab, square.core[0].len() + 2, &mut memory), tissue, is_shown.then_some(dab))
        };
        let squares = squares(&view, &mut glass, band, mask)?;
        // Merged in reading order, so that the bits do not depend on the threads.
        for ((part, its_tissue, dab), (_, Square { core, .. })) in
            view.map(&squares, measure)?.into_iter().zip(&squares)
        {
            summary.merge(&part);
            tissue += its_tissue;
            if let Some((overlay, dab)) = overlay.as_mut().zip(dab) {
                overlay.add(view.scale, core, |x, y| dab[(y + 1) * (core[0].len() + 2) + x + 1]);
            }
        }
        progress(f64::from(done) / bands.len() as f64);
    }
    let analysed = summary.intensity[0].count();
    if analysed == 0.0 {
        refuse!("has no tissue to analyse: it is blank or has no colour, or its mask is too thin to cover a pixel");
    }
    let ((columns, values), warnings) = (features(&summary), warnings(mpp, mask.is_some(), analysed, tissue as f64));
    Ok((columns, BlockRow { key: RowKey::Whole, values, warnings }))
}
