//! HALO's `.annotations` and ImageScope's XML, which share a layout: layers of regions of vertices.

use std::f64::consts::TAU;

use immunofuse_domain::{Error, Result, refuse};
use roxmltree::{Document, Node};

use super::Layer;
use super::shapes::{Outline, Point};

/// A polygon of this many sides is within 4e-7 of its ellipse's area.
const ELLIPSE_SIDES: u32 = 4_096;
const MAX_NESTING: i32 = 200;

/// The parser recurses, so the depth is counted first.
pub fn parse(text: &str) -> Result<Document<'_>> {
    let change = |pair: &[u8]| match pair {
        [b'<', b'/'] | [b'/', b'>'] => -1,
        [b'<', next] => i32::from(!b"!?".contains(next)),
        _ => 0,
    };
    let deeper = |depth: i32, pair| Some((depth + change(pair)).max(0)).filter(|depth| *depth <= MAX_NESTING);
    if text.as_bytes().windows(2).try_fold(0, deeper).is_none() {
        refuse!("nests its XML more than {MAX_NESTING} deep");
    }
    Document::parse(text).map_err(|cause| Error::invalid(format!("is truncated or damaged XML: {cause}")))
}

pub fn child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|child| child.has_tag_name(name))
}

/// ImageScope writes a decimal comma where Windows is set to use one.
pub fn number(node: Node, attribute: &str) -> Option<f64> {
    node.attribute(attribute)?.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// `None` for a pin, ruler, arrow or open line.
fn ring(region: Node) -> Result<Option<Vec<Point>>> {
    let vertex = |node| {
        number(node, "X")
            .zip(number(node, "Y"))
            .map(Point::from)
            .ok_or_else(|| Error::invalid("has a vertex without X and Y"))
    };
    let vertices = child(region, "Vertices").into_iter().flat_map(|list| list.children().filter(Node::is_element));
    let points: Vec<Point> = vertices.map(vertex).collect::<Result<_>>()?;
    Ok(match (region.attribute("Type").unwrap_or("0").to_lowercase().as_str(), &points[..]) {
        ("rectangle" | "1", &[[left, top], [right, bottom]]) => {
            Some(vec![[left, top], [right, top], [right, bottom], [left, bottom]])
        }
        ("ellipse" | "2", &[a, b]) => {
            let at = |turn: f64| {
                [0, 1].map(|axis| (a[axis] + b[axis] + (b[axis] - a[axis]) * [turn.cos(), turn.sin()][axis]) / 2.0)
            };
            Some((0..ELLIPSE_SIDES).map(|side| at(TAU * f64::from(side) / f64::from(ELLIPSE_SIDES))).collect())
        }
        ("polygon" | "rectangle" | "0" | "1" | "2", [_, _, _, ..]) if region.attribute("HasEndcaps") != Some("1") => {
            Some(points)
        }
        _ => None,
    })
}

/// ImageScope users often leave the name empty and type it as the layer's first attribute.
fn name(layer: Node, place: usize) -> String {
    let attribute = child(layer, "Attributes").and_then(|list| child(list, "Attribute"));
    let names = [
        layer.attribute("Name"),
        attribute.and_then(|first| first.attribute("Value")),
        attribute.and_then(|first| first.attribute("Name")),
    ];
    let given = names.into_iter().flatten().map(str::trim).find(|name| !["", "Description"].contains(name));
    given.map_or_else(
        || format!("Layer {}", layer.attribute("Id").map_or((place + 1).to_string(), str::to_owned)),
        str::to_owned,
    )
}

/// The layers, and the pixel size that ImageScope records.
pub fn layers(text: &str) -> Result<(Vec<Layer>, Option<f64>)> {
    let document = parse(text)?;
    let root = document.root_element();
    if !root.has_tag_name("Annotations") {
        refuse!("is XML of <{:.40}>; expected the <Annotations> of HALO or ImageScope", root.tag_name().name());
    }
    let (mut layers, mut corners) = (Vec::new(), 0);
    for (place, layer) in root.children().filter(|node| node.has_tag_name("Annotation")).enumerate() {
        let mut outlines = Vec::new();
        for region in child(layer, "Regions")
            .into_iter()
            .flat_map(|list| list.children().filter(|node| node.has_tag_name("Region")))
        {
            let Some(ring) = ring(region)? else { continue };
            corners += ring.len();
            if corners > text.len().max(20_000_000) {
                refuse!("has too many ellipses; export the regions without the cells");
            }
            let is_negative =
                region.attribute("NegativeROA").is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"));
            outlines.push(Outline { rings: vec![ring], is_negative, group: Some(place) });
        }
        layers.push(Layer { name: name(layer, place), outlines });
    }
    Ok((layers, number(root, "MicronsPerPixel").filter(|mpp| *mpp > 0.0)))
}
