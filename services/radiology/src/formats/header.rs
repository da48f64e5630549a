//! The text headers of NRRD and MetaImage.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use immunofuse_domain::{Error, Result, refuse};
use nalgebra::Vector3;

/// 3D Slicer writes a few hundred bytes per segment.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Values by field name, both in lower case.
pub struct Header(HashMap<String, String>);

impl Header {
    /// Reads up to and including the line that `is_last` accepts, and leaves `source` at the voxels.
    pub fn read(source: &mut impl BufRead, separator: char, is_last: fn(&str) -> bool) -> Result<Self> {
        let mut fields = HashMap::new();
        for line in source.take(MAX_HEADER_BYTES).split(b'\n') {
            let line = String::from_utf8_lossy(&line.map_err(Error::invalid)?).trim().to_lowercase();
            if let Some((name, value)) = line.split_once(separator) {
                fields.insert(name.trim().to_owned(), value.trim().to_owned());
            }
            if is_last(&line) {
                return Ok(Self(fields));
            }
        }
        refuse!("ends inside its header: it is truncated, or its voxels are in another file")
    }

    pub fn get(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    pub fn required(&self, names: &[&str]) -> Result<&str> {
        self.get(names).ok_or_else(|| Error::invalid(format!("has no '{}' in its header", names[0])))
    }

    /// `N` vectors of three numbers, with or without brackets and commas.
    pub fn vectors<const N: usize>(&self, names: &[&str]) -> Result<[Vector3<f64>; N]> {
        let words = self.required(names)?.split([' ', '\t', '(', ')', ',']).filter(|word| !word.is_empty());
        match words.map(str::parse).collect::<Result<Vec<f64>, _>>() {
            Ok(numbers) if numbers.len() == 3 * N => {
                Ok(std::array::from_fn(|n| Vector3::from_row_slice(&numbers[3 * n..][..3])))
            }
            _ => refuse!("is not a 3-D volume with one value per voxel: '{}' should be {} numbers", names[0], 3 * N),
        }
    }

    pub fn size(&self, name: &str) -> Result<[usize; 3]> {
        let [size] = self.vectors(&[name])?;
        Ok(size.map(|voxels| voxels as usize).into())
    }
}
