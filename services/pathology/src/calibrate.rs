//! A site's own haematoxylin and DAB vectors (Macenko et al., ISBI 2009), from the pooled tissue of several slides. They
//! are then fixed for every slide of that site.

use immunofuse_domain::{Result, refuse};
use nalgebra::{Matrix3, Vector3};
use rustc_hash::FxHashMap;

use crate::glass::Glass;
use crate::he::lightness;
use crate::ihc::{self, Square, TARGET_MPP, TILE_PIXELS};
use crate::picture::{Picture, Rgb, Window};
use crate::regions::Region;
use crate::slide::Slide;
use crate::stains::{Stains, density};
use crate::view::{Progress, View};

pub const COLUMNS: [&str; 6] = ["haematoxylin_r", "haematoxylin_g", "haematoxylin_b", "dab_r", "dab_g", "dab_b"];
/// As in the study's pipeline.
const LIGHTEST_STAIN: f32 = 80.0;
const EXTREME_SHARE: f64 = 0.01;
/// Haematoxylin and DAB are 37 degrees apart. A vector further than this from Ruifrok's is not that stain.
const MAX_DEGREES_OFF: f64 = 18.0;

/// How often each colour occurs in tissue.
#[derive(Default)]
pub struct Colours(FxHashMap<Rgb, u64>);

impl Colours {
    pub fn add(&mut self, slide: &Slide, region: Option<&Region>, progress: Progress) -> Result<()> {
        let mut view = View::at_mpp(slide, TARGET_MPP);
        let (bands, mut glass) = (view.bands(TILE_PIXELS, view.size), Glass::of(&view));
        let count = |window: &Window, square: &Square, picture: Picture| {
            let mut counts = FxHashMap::<Rgb, u64>::default();
            square.each_pixel(window, &picture, 0, |_, pixel, is_tissue| {
                *counts.entry(pixel).or_default() += u64::from(is_tissue)
            });
            counts
        };
        for (done, band) in (1..).zip(bands.iter().cloned()) {
            let squares = ihc::squares(&view, &mut glass, band, region)?;
            view.map(&squares, count)?
                .into_iter()
                .flatten()
                .for_each(|(colour, count)| *self.0.entry(colour).or_default() += count);
            progress(f64::from(done) / bands.len() as f64);
        }
        Ok(())
    }

    /// The two extreme hues in the plane of the densities' greatest spread, in the order of [`COLUMNS`].
    pub fn vectors(self) -> Result<[f64; 6]> {
        let mut colours: Vec<(Rgb, u64)> =
            self.0.into_iter().filter(|(colour, count)| *count > 0 && lightness(*colour) < LIGHTEST_STAIN).collect();
        colours.sort_unstable();
        let stained = || colours.iter().map(|(colour, count)| (Vector3::from(colour.map(density)), *count as f64));
        let total: f64 = stained().map(|(_, count)| count).sum();
        if total < 1_000.0 {
            refuse!("the slides have too little stained tissue to calibrate on");
        }
        let mean = stained().map(|(density, count)| density * count).sum::<Vector3<f64>>() / total;
        let spread = stained()
            .map(|(density, count)| (density - mean) * (density - mean).transpose() * count)
            .sum::<Matrix3<f64>>()
            .symmetric_eigen();
        let across = spread.eigenvectors.column(spread.eigenvalues.imin());
        let along = (mean - across * mean.dot(&across)).normalize();
        let aside = across.cross(&along);
        let mut hues: Vec<(f64, f64)> =
            stained().map(|(density, count)| (density.dot(&aside).atan2(density.dot(&along)), count)).collect();
        hues.sort_by(|a, b| a.0.total_cmp(&b.0));
        let at_share = |share: f64| {
            let mut seen = 0.0;
            let (hue, _) = hues
                .iter()
                .find(|(_, count)| {
                    seen += count;
                    seen >= share * total
                })
                .unwrap_or(&hues[0]);
            along * hue.cos() + aside * hue.sin()
        };
        let mut found = [at_share(EXTREME_SHARE), at_share(1.0 - EXTREME_SHARE)];
        found.sort_by(|a, b| b.x.total_cmp(&a.x));
        for ((vector, usual), stain) in found.iter().zip(Stains::USUAL).zip(["haematoxylin", "DAB"]) {
            if !(..MAX_DEGREES_OFF).contains(&vector.angle(&Vector3::from(usual)).to_degrees()) || vector.min() < 0.0 {
                refuse!(
                    "the slides show no clear {stain}; calibrate on IHC slides among which some are strongly stained"
                );
            }
        }
        Ok(std::array::from_fn(|place| found[place / 3][place % 3]))
    }
}
