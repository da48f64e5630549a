//! Where each frame of an image lies, for single-frame files and for functional groups (PS3.3 C.7.6.2, C.7.6.16).

use immunofuse_dicom::{Item, Tag, tags};
use immunofuse_domain::{Result, refuse};
use nalgebra::Vector3;

/// A segmentation has a frame for each segment on each slice.
const MAX_FRAMES: f64 = 100_000.0;

/// The items that may describe one frame, the most particular first.
pub struct Frame<'a>(Vec<&'a Item>);

#[derive(Clone)]
pub struct Plane {
    /// The centre of the first pixel.
    pub position: Vector3<f64>,
    /// From one pixel to the next along a row, and down a column.
    pub steps: [Vector3<f64>; 2],
    pub normal: Vector3<f64>,
    pub thickness: Option<f64>,
    pub between_slices: Option<f64>,
}

pub fn of(header: &Item) -> Result<Vec<Frame<'_>>> {
    let (count, own) = (
        header.number(tags::NUMBER_OF_FRAMES)?.unwrap_or(1.0),
        header.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE),
    );
    if !(1.0..=MAX_FRAMES).contains(&count) {
        refuse!("claims {count} frames; the limit is {MAX_FRAMES}");
    }
    if count as usize != own.len().max(1) {
        refuse!("has {count} frames but describes {}", own.len());
    }
    let shared: Vec<&Item> =
        header.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).iter().take(1).flat_map(Item::groups).collect();
    let frame = |index: usize| {
        let own = own.get(index).into_iter().flat_map(Item::groups);
        Frame(own.chain(shared.iter().copied()).chain([header]).collect())
    };
    Ok((0..count as usize).map(frame).collect())
}

impl Frame<'_> {
    pub fn text(&self, tag: Tag) -> Option<String> {
        self.0.iter().find_map(|item| item.text(tag))
    }

    pub fn short(&self, tag: Tag) -> Option<u16> {
        self.0.iter().find_map(|item| item.short(tag))
    }

    fn numbers(&self, tag: Tag) -> Result<Vec<f64>> {
        self.0.iter().map(|item| item.numbers(tag)).find(|numbers| *numbers != Ok(Vec::new())).unwrap_or(Ok(Vec::new()))
    }

    pub fn number(&self, tag: Tag) -> Result<Option<f64>> {
        Ok(self.numbers(tag)?.first().copied())
    }

    /// `None` if the frame is not placed in the patient, as a screenshot or dose report is not.
    pub fn plane(&self) -> Result<Option<Plane>> {
        let (position, spacing) = (self.numbers(tags::IMAGE_POSITION_PATIENT)?, self.numbers(tags::PIXEL_SPACING)?);
        let cosines = self.numbers(tags::IMAGE_ORIENTATION_PATIENT)?;
        let (&[x, y, z], &[between_rows, between_columns], 6) = (&position[..], &spacing[..], cosines.len()) else {
            return Ok(None);
        };
        let [along, down] = [0, 3].map(|first| Vector3::from_row_slice(&cosines[first..first + 3]).normalize());
        let length = |tag| self.number(tag).map(|length| length.map(f64::abs).filter(|length| *length > 0.0));
        Ok(Some(Plane {
            position: Vector3::new(x, y, z),
            steps: [along * between_columns, down * between_rows],
            normal: along.cross(&down).normalize(),
            thickness: length(tags::SLICE_THICKNESS)?,
            between_slices: length(tags::SPACING_BETWEEN_SLICES)?,
        }))
    }
}

impl Plane {
    /// How far along the normal it lies.
    pub fn height(&self, normal: &Vector3<f64>) -> f64 {
        self.position.dot(normal)
    }
}
