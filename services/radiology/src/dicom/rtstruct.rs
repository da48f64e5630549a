//! RT structure sets (PS3.3 C.8.8.5, C.8.8.6 and C.8.8.8).

use std::collections::BTreeMap;

use immunofuse_dicom::{Item, Tag, damaged, tags};
use immunofuse_domain::{Result, refuse};
use nalgebra::Vector3;

use crate::masks::{Outline, Structure};

fn by_number(header: &Item, sequence: Tag, number: Tag) -> Result<BTreeMap<u32, Vec<&Item>>> {
    let mut found = BTreeMap::<u32, Vec<&Item>>::new();
    for item in header.items(sequence) {
        let number = item.number(number)?.ok_or_else(|| damaged("a structure has no number"))?;
        found.entry(number as u32).or_default().push(item);
    }
    Ok(found)
}

/// `None` for a point or an open line, which encloses nothing.
fn polygon(contour: &Item) -> Result<Option<Vec<Vector3<f64>>>> {
    let numbers = contour.numbers(tags::CONTOUR_DATA)?;
    if numbers.len() % 3 != 0 {
        return Err(damaged("a contour's coordinates do not come in threes"));
    }
    let is_closed = contour.text(tags::CONTOUR_GEOMETRIC_TYPE).is_some_and(|kind| kind.starts_with("CLOSED"));
    Ok((is_closed && numbers.len() >= 9).then(|| numbers.chunks(3).map(Vector3::from_row_slice).collect()))
}

pub fn structures(header: &Item) -> Result<Vec<Structure>> {
    let named = by_number(header, tags::STRUCTURE_SET_ROI_SEQUENCE, tags::ROI_NUMBER)?;
    let observed = by_number(header, tags::RTROI_OBSERVATIONS_SEQUENCE, tags::REFERENCED_ROI_NUMBER)?;
    let mut structures = Vec::new();
    for (label, items) in by_number(header, tags::ROI_CONTOUR_SEQUENCE, tags::REFERENCED_ROI_NUMBER)? {
        let contours = items.iter().flat_map(|item| item.items(tags::CONTOUR_SEQUENCE));
        let polygons: Vec<_> = contours.filter_map(|contour| polygon(contour).transpose()).collect::<Result<_>>()?;
        let text = |items: &BTreeMap<u32, Vec<&Item>>, tag| items.get(&label)?[0].text(tag);
        let (name, kind) = (text(&named, tags::ROI_NAME), text(&observed, tags::RTROI_INTERPRETED_TYPE));
        structures.extend((!polygons.is_empty()).then_some(Structure {
            label,
            name,
            kind,
            outline: Outline::Contours(polygons),
        }));
    }
    if structures.is_empty() {
        refuse!("marks no lesion: it has no closed contour");
    }
    Ok(structures)
}
