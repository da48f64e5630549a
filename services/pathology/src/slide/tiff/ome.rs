//! OME-TIFF in one file, with its reductions in sub-directories.

use immunofuse_domain::{Result, refuse};
use roxmltree::{Document, Node};

use super::directory::Directory;
use super::{SAMPLES, levels, resolution_mpp};
use crate::regions::{child, number};
use crate::slide::{NOT_BRIGHTFIELD, Pyramid};

fn micrometres(pixels: Node, attribute: &str) -> Option<f64> {
    let unit_um = match pixels.attribute(format!("{attribute}Unit").as_str()).unwrap_or("µm") {
        "µm" | "μm" | "um" => 1.0,
        "nm" => 1e-3,
        "mm" => 1e3,
        "cm" => 1e4,
        "m" => 1e6,
        _ => return None,
    };
    Some(number(pixels, attribute)? * unit_um)
}

pub fn read(directories: &[Directory], xml: &Document) -> Result<Pyramid> {
    let is_scene = |image: &Node| {
        let name = image.attribute("Name").unwrap_or_default().to_lowercase();
        image.has_tag_name("Image")
            && !["label", "macro", "overview", "thumbnail"].iter().any(|word| name.split(' ').any(|part| part == *word))
    };
    let mut scenes: Vec<Node> =
        xml.root_element().children().filter(is_scene).filter_map(|image| child(image, "Pixels")).collect();
    let area = |pixels: &Node| number(*pixels, "SizeX").unwrap_or(0.0) * number(*pixels, "SizeY").unwrap_or(0.0);
    scenes.sort_by(|a, b| area(b).total_cmp(&area(a)));
    let Some(&pixels) = scenes.first() else { return super::generic(directories, "") };
    let mpp = micrometres(pixels, "PhysicalSizeX")
        .map(|across| [across, micrometres(pixels, "PhysicalSizeY").unwrap_or(across)]);
    // Converters copy the full image's pixel size to an unnamed label, which is small.
    if scenes[1..].iter().any(|other| {
        micrometres(*other, "PhysicalSizeX") == mpp.map(|[across, _]| across)
            && area(other) > 4e6_f64.min(area(&pixels) / 2.0)
    }) {
        refuse!("holds several scanned areas as separate images; export each as a slide of its own");
    }

    let first = child(pixels, "TiffData").and_then(|data| number(data, "IFD")).unwrap_or(0.0) as usize;
    let Some(directory) = directories.get(first) else {
        refuse!("keeps its pixels in another file; save it as one OME-TIFF")
    };
    let planes = ["SizeC", "SizeZ", "SizeT"].map(|axis| number(pixels, axis).unwrap_or(1.0));
    let apart = planes == [3.0, 1.0, 1.0] && directory.number(SAMPLES)?.unwrap_or(1) == 1;
    let Some(channels) = directories.get(first..first + if apart { 3 } else { 1 }) else {
        refuse!("lacks a channel, {NOT_BRIGHTFIELD}")
    };
    Ok(Pyramid { levels: levels(channels)?, mpp: mpp.or(resolution_mpp(directory)?), frame: None })
}
