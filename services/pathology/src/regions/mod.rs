//! The regions of a slide that a pathologist marked, from a mask image or an annotation file.

mod choice;
mod geojson;
mod painted;
mod shapes;
mod xml;

use std::io::Read;
use std::path::Path;

pub use choice::is_tumour;
use immunofuse_domain::tiles::Squares;
use immunofuse_domain::{CaseFile, Error, Origin, Result, refuse, table};
pub use xml::{child, number, parse as parse_xml};

use crate::picture::Window;
use crate::slide::Slide;
use painted::Painted;
use shapes::{Outline, Shapes};

/// An export of every cell of a slide is larger, and is not a set of regions.
const MAX_ANNOTATION_BYTES: u64 = 256 << 20;

/// A class or layer of an annotation file.
pub struct Layer {
    pub name: String,
    outlines: Vec<Outline>,
}

pub enum Drawing {
    Painted(Painted),
    /// With the pixel size that the file records, if it does.
    Layers(Vec<Layer>, Option<f64>),
}

enum Extent {
    /// With the slide's pixels to one of the mask's.
    Painted(Painted, [f64; 2]),
    Shapes(Shapes),
    /// A pixel for each tile that a classifier chose, with their side.
    Tiles(Painted, f64),
}

/// A region laid on a slide.
pub struct Region {
    pub name: String,
    extent: Extent,
    /// Where the slide's scanned area starts, in the drawing's coordinates.
    offset: [f64; 2],
}

impl Layer {
    /// In the drawing's square pixels.
    pub fn area(&self) -> Result<f64> {
        Ok(Shapes::new(self.outlines.clone())?.area(None))
    }
}

pub fn read(path: &Path) -> Result<Drawing> {
    let mut bytes = Vec::new();
    let mut file = std::fs::File::open(path).map_err(Error::unreadable)?;
    file.by_ref().take(64).read_to_end(&mut bytes).map_err(Error::unreadable)?;
    if image::guess_format(&bytes).is_ok() {
        return Painted::read(path).map(Drawing::Painted);
    }
    if file.metadata().map_err(Error::unreadable)?.len() > MAX_ANNOTATION_BYTES {
        refuse!(
            "is over the limit of {} MiB for annotations; export the regions without the cells",
            MAX_ANNOTATION_BYTES >> 20
        );
    }
    file.read_to_end(&mut bytes).map_err(Error::unreadable)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let (mut layers, mpp) = match text.trim_start().chars().next() {
        Some('<') => xml::layers(text.trim_start())?,
        Some('{' | '[') => (geojson::layers(&text)?, None),
        Some(_) => refuse!("is not {}", painted::FORMATS),
        None => refuse!("is empty"),
    };
    layers.retain(|layer| layer.outlines.iter().any(|outline| !outline.is_negative));
    if layers.is_empty() {
        refuse!("marks no region: it has no closed outline");
    }
    Ok(Drawing::Layers(layers, mpp))
}

/// Checks a file as far as can be done without its slide.
pub fn describe(path: &Path, layers: Option<&str>, every_layer: bool) -> Result<String> {
    Ok(match read(path)? {
        Drawing::Painted(Painted { size: [width, height], .. }) => format!("a mask of {width} x {height} pixels"),
        Drawing::Layers(all, _) => {
            let names: Vec<String> =
                choice::layers(all, layers, every_layer)?.iter().map(|layer| format!("{:.40}", layer.name)).collect();
            format!("regions of {}", names.join(", "))
        }
    })
}

/// Where the scanned area starts in the shapes' coordinates. Viewers disagree on whether those count from the corner of
/// the glass or of the scanned area, so either the user or the shapes' place must say.
fn offset(shapes: &Shapes, slide: &Slide, origin: Option<Origin>) -> Result<[f64; 2]> {
    let (area, on_glass) = (shapes.area(None), slide.frame.scan_at.map(|pixels| pixels as f64));
    let share_on_scan = |offset: &[f64; 2]| {
        shapes.area(Some([0, 1].map(|axis| offset[axis]..offset[axis] + slide.size[axis] as f64))) / area
    };
    let mut offsets: Vec<[f64; 2]> = [(Origin::Scan, [0.0; 2]), (Origin::Glass, on_glass)]
        .into_iter()
        .filter(|(own, _)| origin.is_none_or(|stated| stated == *own))
        .map(|(_, offset)| offset)
        .collect();
    offsets.dedup();
    offsets.retain(|offset| share_on_scan(offset) >= 0.5);
    match offsets[..] {
        [only] => Ok(only),
        [] => refuse!(
            "lies mostly outside the slide: it runs over {:.0?}, and the slide is {} x {} pixels. It may be another slide's",
            shapes.bounds,
            slide.size[0],
            slide.size[1]
        ),
        _ => refuse!(
            "could count from the corner of the glass or of the scanned area, which starts at {:?}; give origin=glass \
             (OpenSlide) or origin=scan (QuPath)",
            slide.frame.scan_at
        ),
    }
}

/// The tumour as one region or, with `every_layer`, a region for each layer with the smallest first.
pub fn on(slide: &Slide, file: &CaseFile, every_layer: bool) -> Result<Vec<Region>> {
    file.read(|path| {
        let (layers, mpp) = match read(path)? {
            Drawing::Layers(layers, mpp) => (layers, mpp),
            Drawing::Painted(mask) => {
                let (scale, offset) = mask.over(slide)?;
                return Ok(vec![Region { name: "tumour".into(), extent: Extent::Painted(mask, scale), offset }]);
            }
        };
        if let Some(mpp) = mpp.filter(|mpp| (mpp / slide.mpp - 1.0).abs() > 0.05) {
            refuse!("was drawn on a slide with pixels of {mpp} um, and this one's are {}", slide.mpp);
        }
        let chosen = choice::layers(layers, file.facts.layers.as_deref(), every_layer)?;
        let all = Shapes::new(chosen.iter().flat_map(|layer| layer.outlines.clone()).collect())?;
        if all.area(None) == 0.0 {
            refuse!("marks no region: its outlines enclose nothing");
        }
        let offset = offset(&all, slide, file.facts.origin)?;
        if !every_layer {
            let names: Vec<&str> = chosen.iter().map(|layer| layer.name.as_str()).collect();
            return Ok(vec![Region { name: names.join(", "), extent: Extent::Shapes(all), offset }]);
        }
        let mut regions = Vec::new();
        for Layer { name, outlines } in chosen {
            let shapes = Shapes::new(outlines)?;
            regions.push((shapes.area(None), Region { name, extent: Extent::Shapes(shapes), offset }));
        }
        regions.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| table::key(&a.1.name).cmp(&table::key(&b.1.name))));
        Ok(regions.into_iter().map(|(_, region)| region).collect())
    })
}

impl Region {
    pub fn of_squares(slide: &Slide, Squares { side, corners }: &Squares) -> Self {
        let cell = |corner: &[u32; 2]| {
            [0, 1].map(|axis| ((f64::from(corner[axis]) - slide.frame.scan_at[axis] as f64) / side).round() as usize)
        };
        let cells =
            Painted::of_pixels(slide.size.map(|length| (length as f64 / side) as usize + 2), corners.iter().map(cell));
        Self { name: "tumour".into(), extent: Extent::Tiles(cells, *side), offset: [0.0; 2] }
    }

    /// A drawn outline follows the tissue, but a tile may be mostly glass.
    pub fn takes_in_glass(&self) -> bool {
        matches!(self.extent, Extent::Tiles(..))
    }

    /// Which cells of a grid have their centre inside; `None` if none has. A cell is `scale` of the slide's pixels.
    pub fn cover(&self, scale: f64, window: &Window) -> Option<Vec<bool>> {
        let [xs, ys] = [0, 1].map(|axis| {
            window[axis].clone().map(|at| (at as f64 + 0.5) * scale + self.offset[axis]).collect::<Vec<_>>()
        });
        match &self.extent {
            Extent::Painted(mask, scale) => mask.cover(*scale, &xs, &ys),
            Extent::Tiles(cells, side) => cells.cover([*side; 2], &xs, &ys),
            Extent::Shapes(shapes) => shapes.cover(&xs, &ys),
        }
    }
}
