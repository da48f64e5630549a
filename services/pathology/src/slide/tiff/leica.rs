//! Leica SCN: an overview of the glass, and scanned areas placed on it in nanometres.

use immunofuse_domain::{Error, Result, refuse};
use roxmltree::{Document, Node};

use super::area;
use super::directory::Directory;
use crate::picture::size_of;
use crate::regions::{child, number};
use crate::slide::level::{Area, Level, MAX_SIDE_PIXELS};
use crate::slide::{Frame, NOT_BRIGHTFIELD, Pyramid};

/// No overview has pixels this fine.
const FINEST_OVERVIEW_NM: f64 = 2_000.0;
const MAX_IMAGES: usize = 64;

struct Image {
    offset_nm: [f64; 2],
    size_nm: [f64; 2],
    /// From finest to coarsest.
    levels: Vec<Area>,
}

impl Image {
    fn pixel_nm(&self, level: usize) -> f64 {
        self.size_nm[0] / self.levels[level].window[0].len() as f64
    }
}

fn damaged() -> Error {
    Error::invalid("is a damaged Leica slide: its description does not fit its images")
}

fn pair(node: Node, name: &str) -> Result<[f64; 2]> {
    number(node, &format!("{name}X")).zip(number(node, &format!("{name}Y"))).map(Into::into).ok_or_else(damaged)
}

fn image(node: Node, directories: &[Directory]) -> Result<Image> {
    let (view, pixels) = child(node, "view").zip(child(node, "pixels")).ok_or_else(damaged)?;
    let in_focus =
        pixels.children().filter(|level| level.has_tag_name("dimension") && number(*level, "z").unwrap_or(0.0) == 0.0);
    let read = |level| {
        area(
            directories
                .get(number(level, "ifd").ok_or_else(damaged)? as usize)
                .map(std::slice::from_ref)
                .ok_or_else(damaged)?,
        )
    };
    let mut levels: Vec<Area> = in_focus.take(MAX_IMAGES).map(read).collect::<Result<_>>()?;
    levels.sort_by_key(|level| std::cmp::Reverse(level.window[0].len()));
    (!levels.is_empty())
        .then_some(Image { offset_nm: pair(view, "offset")?, size_nm: pair(view, "size")?, levels })
        .ok_or_else(damaged)
}

pub fn read(directories: &[Directory], xml: &Document) -> Result<Pyramid> {
    let collection = child(xml.root_element(), "collection").ok_or_else(damaged)?;
    let (glass_nm, nodes) =
        (pair(collection, "size")?, collection.children().filter(|node| node.has_tag_name("image")));
    if nodes.clone().count() > MAX_IMAGES {
        refuse!("has over {MAX_IMAGES} scanned areas");
    }
    let is_brightfield = |node: &Node| {
        node.descendants()
            .find(|node| node.has_tag_name("illuminationSource"))
            .is_none_or(|source| source.text() == Some("brightfield"))
    };
    let images: Vec<Image> =
        nodes.clone().filter(is_brightfield).map(|node| image(node, directories)).collect::<Result<_>>()?;
    let alone = nodes.count() == 1;
    let is_overview = |image: &Image| {
        (image.offset_nm, image.size_nm) == ([0.0; 2], glass_nm) && !(alone && image.pixel_nm(0) < FINEST_OVERVIEW_NM)
    };
    let mut scans: Vec<Image> = images.into_iter().filter(|image| !is_overview(image)).collect();
    let Some(depth) = scans.iter().map(|scan| scan.levels.len()).min() else {
        refuse!("has no brightfield area, {NOT_BRIGHTFIELD}")
    };
    let finest = |level: usize| scans.iter().map(|scan| scan.pixel_nm(level)).fold(f64::MAX, f64::min);
    let pixel_nm: Vec<f64> = (0..depth).map(finest).collect();
    if scans.iter().any(|scan| scan.pixel_nm(0) > 1.02 * pixel_nm[0]) {
        refuse!("has areas that were scanned at different magnifications");
    }

    let first_nm = [0, 1].map(|axis| scans.iter().map(|scan| scan.offset_nm[axis]).fold(f64::MAX, f64::min));
    let mut levels: Vec<Level> = (0..depth).map(|_| Level { size: [0; 2], areas: Vec::new() }).collect();
    for scan in &mut scans {
        for ((level, mut area), nm) in levels.iter_mut().zip(scan.levels.drain(..)).zip(&pixel_nm) {
            let corner =
                [0, 1].map(|axis| ((scan.offset_nm[axis] / nm).floor() - (first_nm[axis] / nm).floor()) as usize);
            if corner.iter().any(|&pixels| pixels > MAX_SIDE_PIXELS) {
                return Err(damaged());
            }
            area.window = [0, 1].map(|axis| corner[axis]..corner[axis] + size_of(&area.window)[axis]);
            level.size = [0, 1].map(|axis| level.size[axis].max(area.window[axis].end));
            level.areas.push(area);
        }
    }
    let pixels = |nm: f64| (nm / pixel_nm[0]).min(10.0 * MAX_SIDE_PIXELS as f64);
    let frame =
        Frame { size: glass_nm.map(|nm| pixels(nm).ceil() as usize), scan_at: first_nm.map(|nm| pixels(nm) as usize) };
    Ok(Pyramid { levels, mpp: Some([pixel_nm[0] / 1e3; 2]), frame: Some(frame) })
}
