//! The structures of a mask file, and how they are laid on a scan's voxels.

mod choice;
mod contours;
pub mod labels;
mod stencil;

pub use choice::{Chosen, choose};
pub use stencil::{Budget, Stencil};

use immunofuse_domain::{CaseFile, Result, refuse};
use immunofuse_radiomics::Bounds;
use nalgebra::Vector3;

use crate::dicom::{self, Reference};
use crate::formats::{self, Contents};
use crate::grid::Grid;
use crate::mask::Mask;

pub enum Outline {
    Voxels(Vec<Stencil>),
    /// Closed polygons, in patient coordinates.
    Contours(Vec<Vec<Vector3<f64>>>),
}

pub struct Structure {
    pub label: u32,
    pub name: Option<String>,
    /// What the file says it is, such as `GTV` or `Neoplasm`.
    pub kind: Option<String>,
    pub outline: Outline,
}

pub struct MaskFile {
    /// In order of label.
    pub structures: Vec<Structure>,
    pub reference: Reference,
}

/// A structure on a scan's voxels.
pub struct Lesion {
    /// Its tight box in the scan.
    pub bounds: Bounds,
    pub mask: Mask,
    /// It was drawn on other voxels than the scan's.
    pub resampled: bool,
}

impl Lesion {
    /// From a mask of the scan's voxels in `bounds`. `None` if nothing is inside.
    pub fn new(bounds: &Bounds, mask: &Mask) -> Option<Self> {
        let tight = mask.bounds()?;
        let in_scan =
            [0, 1, 2].map(|axis| bounds[axis].start + tight[axis].start..bounds[axis].start + tight[axis].end);
        Some(Self { bounds: in_scan, mask: mask.cropped(&tight), resampled: false })
    }
}

impl Structure {
    /// `None` if it covers no voxel's centre.
    pub fn on(&self, scan: &Grid) -> Result<Option<Lesion>> {
        match &self.outline {
            Outline::Voxels(stencils) => stencil::lay(stencils, scan),
            Outline::Contours(polygons) => contours::fill(polygons, scan),
        }
    }
}

impl std::fmt::Display for Structure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.label)?;
        self.name.iter().try_for_each(|name| write!(formatter, " ({name:.64})"))
    }
}

pub fn read(file: &CaseFile) -> Result<MaskFile> {
    file.read(|path| {
        let (structures, reference) = match formats::open(path)? {
            Contents::Dicom(files) => dicom::read_mask(&files)?,
            Contents::Volume(volume) => {
                let structure = |(label, stencil)| Structure {
                    label,
                    name: None,
                    kind: None,
                    outline: Outline::Voxels(vec![stencil]),
                };
                (
                    labels::stencils(&volume, &Budget::default())?.into_iter().map(structure).collect(),
                    Reference::default(),
                )
            }
        };
        if structures.is_empty() {
            refuse!("marks no lesion: every voxel is 0");
        }
        Ok(MaskFile { structures, reference })
    })
}
