//! A picture of a lesion's widest axial slice with its contour, as radiologists view it: the patient's left is on the
//! right. It is made of voxels alone, so it can show nothing from a header.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use immunofuse_domain::{Attachment, Error, Result, Site};

use crate::masks::Lesion;
use crate::scan::Scan;

const PIXELS: u32 = 384;
const LEAST_VIEW_MM: f64 = 80.0;
const CONTOUR: Rgb<u8> = Rgb([255, 176, 0]);

/// A range of Hounsfield units that is shown from black to white.
#[derive(Clone, Copy)]
pub struct Window {
    pub level: f64,
    pub width: f64,
}

impl Window {
    /// Both as in Vanguri 2022.
    pub const LUNG: Self = Self { level: -600.0, width: 1_500.0 };
    pub const MEDIASTINAL: Self = Self { level: 50.0, width: 350.0 };

    /// From 0 to 1.
    pub fn brightness(self, hounsfield: f64) -> f64 {
        ((hounsfield - self.level) / self.width + 0.5).clamp(0.0, 1.0)
    }
}

pub fn of(name: &str, scan: &Scan, lesion: &Lesion, site: Option<Site>) -> Result<Attachment> {
    let (grid, [xs, ys, zs]) = (&scan.volume.grid, &lesion.bounds);
    let area = |z: &usize| (0..ys.len()).flat_map(|y| lesion.mask.row(y, *z)).filter(|inside| **inside).count();
    let widest = (0..zs.len()).max_by_key(area).unwrap_or(0);
    let slice = scan.slice(zs.start + widest)?;

    let view_mm =
        LEAST_VIEW_MM.max(1.4 * (xs.len() as f64 * grid.spacing_mm[0]).max(ys.len() as f64 * grid.spacing_mm[1]));
    let index = |axis: usize, pixel: i64| {
        let centre = (lesion.bounds[axis].start + lesion.bounds[axis].end - 1) as f64 / 2.0;
        centre + ((pixel as f64 + 0.5) / f64::from(PIXELS) - 0.5) * view_mm / grid.spacing_mm[axis]
    };
    let bilinear = |x: i64, y: i64, value: &dyn Fn(usize, usize) -> Option<f64>, outside: f64| {
        let (x, y) = (index(0, x), index(1, y));
        let at = |x: f64, y: f64| {
            if x < 0.0 || y < 0.0 { outside } else { value(x as usize, y as usize).unwrap_or(outside) }
        };
        let mix = |position: f64, value: &dyn Fn(f64) -> f64| {
            value(position.floor())
                + (position - position.floor()) * (value(position.floor() + 1.0) - value(position.floor()))
        };
        mix(y, &|y| mix(x, &|x| at(x, y)))
    };
    let in_scan = |x: usize, y: usize| slice.get(y * grid.size[0] + x).copied().filter(|_| x < grid.size[0]);
    let in_lesion = |x: usize, y: usize| {
        (xs.contains(&x) && ys.contains(&y)).then(|| f64::from(lesion.mask.row(y - ys.start, widest)[x - xs.start]))
    };
    let pixels = || (0..i64::from(PIXELS)).flat_map(|y| (0..i64::from(PIXELS)).map(move |x| (x, y)));
    let values: Vec<f64> = pixels().map(|(x, y)| bilinear(x, y, &in_scan, -2_000.0)).collect();
    let inside: Vec<bool> = pixels().map(|(x, y)| bilinear(x, y, &in_lesion, 0.0) >= 0.5).collect();

    // Lung is black in the mediastinal window, so a lesion that may lie in it gets the other.
    let near_lung = values.iter().filter(|value| (-950.0..-500.0).contains(*value)).count() > values.len() / 10;
    let window =
        if site.map_or(near_lung, |site| site == Site::Parenchymal) { Window::LUNG } else { Window::MEDIASTINAL };
    let picture = RgbImage::from_fn(PIXELS, PIXELS, |x, y| {
        let place = |x: u32, y: u32| (y.min(PIXELS - 1) * PIXELS + x.min(PIXELS - 1)) as usize;
        let around = [(x.saturating_sub(2), y), (x + 2, y), (x, y.saturating_sub(2)), (x, y + 2)];
        // The line runs just outside, so that it hides none of the lesion.
        match !inside[place(x, y)] && around.into_iter().any(|(x, y)| inside[place(x, y)]) {
            true => CONTOUR,
            false => Rgb([(255.0 * window.brightness(values[place(x, y)])).round() as u8; 3]),
        }
    });
    let mut bytes = Vec::new();
    picture.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).map_err(Error::internal)?;
    Ok(Attachment { name: format!("{name}.png"), bytes })
}
