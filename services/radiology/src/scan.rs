//! A CT in Hounsfield units, from any format.

use std::ops::Range;

use immunofuse_domain::{CaseFile, Result, Warning, all_or_first_error};
use immunofuse_radiomics::Precision;
use rayon::prelude::*;

use crate::dicom::{self, Reference};
use crate::formats::{self, Contents};
use crate::volume::Volume;

/// Air, lung and fat are all below this, so any real scan has such a value. Standardised intensities have none.
const FAT_HU: f64 = -25.0;
pub const NOT_HOUNSFIELD: &str = "has no value as low as fat or air, so it is not a CT in Hounsfield units; \
    it may be a mask, an MR image, a normalised image, or a CT saved without its rescale intercept";

pub struct Scan {
    pub volume: Volume,
    pub warnings: Vec<Warning>,
    /// The lowest and highest value that it is read with.
    pub clip: Option<[f64; 2]>,
    name: String,
}

impl Scan {
    /// `references` are what its masks say they were drawn on.
    pub fn new(file: &CaseFile, contents: Contents, references: &[&Reference]) -> Result<Self> {
        let (volume, warnings) = match contents {
            Contents::Volume(volume) => (*volume, Vec::new()),
            Contents::Dicom(files) => {
                file.read(|_| dicom::read_scan(files, file.facts.series.as_deref(), references))?
            }
        };
        Ok(Self { volume, warnings, clip: None, name: file.to_string() })
    }

    pub fn read(file: &CaseFile) -> Result<Self> {
        Self::new(file, file.read(formats::open)?, &[])
    }

    /// Part of one slice, x fastest. Whole numbers count as such whatever type holds them.
    pub fn plane(&self, xs: &Range<usize>, ys: &Range<usize>, z: usize) -> Result<(Vec<f64>, Precision)> {
        let (mut values, mut precision) = (vec![0.0; xs.len() * ys.len()], Precision::Whole);
        for (y, row) in ys.clone().zip(values.chunks_mut(xs.len())) {
            precision = precision.max(self.volume.row([xs.start, y, z], row).map_err(|error| error.at(&self.name))?);
        }
        if precision != Precision::Whole && values.iter().all(|&value| f64::from(value as i32) == value) {
            precision = Precision::Whole;
        }
        if let Some([low, high]) = self.clip {
            values.iter_mut().for_each(|value| *value = value.clamp(low, high));
        }
        Ok((values, precision))
    }

    pub fn slice(&self, z: usize) -> Result<Vec<f64>> {
        let [width, height, _] = self.volume.grid.size;
        Ok(self.plane(&(0..width), &(0..height), z)?.0)
    }

    pub fn decode_all(&self) -> Result<()> {
        let [width, _, depth] = self.volume.grid.size;
        all_or_first_error((0..depth).into_par_iter().map(|z| self.plane(&(0..width), &(0..1), z))).map(drop)
    }

    /// Reads every voxel.
    pub fn greatest_magnitude(&self) -> Result<f64> {
        let in_slice = |z| Ok(self.slice(z)?.iter().fold(0.0, |greatest, value| value.abs().max(greatest)));
        let slices = all_or_first_error((0..self.volume.grid.size[2]).into_par_iter().map(in_slice))?;
        Ok(slices.into_iter().fold(0.0, f64::max))
    }

    /// Looks at slice `first` and then at the others, until one decides.
    pub fn is_hounsfield(&self, first: usize) -> Result<bool> {
        let [width, height, depth] = self.volume.grid.size;
        let mut values = vec![0.0; width];
        for (y, z) in (first..depth).chain(0..first).flat_map(|z| (0..height).map(move |y| (y, z))) {
            self.volume.row([0, y, z], &mut values).map_err(|error| error.at(&self.name))?;
            if values.iter().any(|&value| value < FAT_HU) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
