//! NRRD with an attached header (teem.sourceforge.net/nrrd/format.html).

use std::io::{BufRead, Write};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use immunofuse_domain::{Attachment, Error, Result, refuse};
use nalgebra::Vector3;

use super::header::Header;
use crate::grid::Grid;
use crate::samples::{SampleType, Samples};
use crate::volume::Volume;

fn sample_type(name: &str) -> Result<SampleType> {
    Ok(match name.trim_end_matches("_t") {
        "uchar" | "unsigned char" | "uint8" => SampleType::U8,
        "signed char" | "int8" => SampleType::I8,
        "ushort" | "unsigned short" | "unsigned short int" | "uint16" => SampleType::U16,
        "short" | "short int" | "signed short" | "signed short int" | "int16" => SampleType::I16,
        "uint" | "unsigned int" | "uint32" => SampleType::U32,
        "int" | "signed int" | "int32" => SampleType::I32,
        "ulonglong" | "unsigned long long" | "unsigned long long int" | "uint64" => SampleType::U64,
        "longlong" | "long long" | "long long int" | "signed long long" | "signed long long int" | "int64" => {
            SampleType::I64
        }
        "float" => SampleType::F32,
        "double" => SampleType::F64,
        _ => refuse!("has voxels of type '{name}', which is not a number"),
    })
}

pub fn read(mut source: impl BufRead) -> Result<Volume> {
    let header = Header::read(&mut source, ':', str::is_empty)?;
    let skips = ["byte skip", "byteskip", "line skip", "lineskip"];
    if header.get(&["data file", "datafile"]).is_some() || header.get(&skips).is_some_and(|skip| skip != "0") {
        refuse!("keeps its voxels apart from its header; save it as one .nrrd file");
    }
    if header.get(&["space units"]).is_some_and(|units| units.matches("\"mm\"").count() != 3) {
        refuse!("has space units other than mm");
    }
    let to_lps = match header.required(&["space"])? {
        "left-posterior-superior" | "lps" => Vector3::new(1.0, 1.0, 1.0),
        "right-anterior-superior" | "ras" => Vector3::new(-1.0, -1.0, 1.0),
        "left-anterior-superior" | "las" => Vector3::new(1.0, -1.0, 1.0),
        space => refuse!("is in the space '{space}', which does not say how the patient lies"),
    };
    let (size, [origin]) = (header.size("sizes")?, header.vectors(&["space origin"])?);
    let steps = header.vectors(&["space directions"])?.map(|step| step.component_mul(&to_lps));
    let grid = Grid::new(size, origin.component_mul(&to_lps), steps)?;

    let kind = sample_type(header.required(&["type"])?)?;
    let big_endian = !matches!(kind, SampleType::U8 | SampleType::I8) && header.required(&["endian"])? == "big";
    let samples = match header.required(&["encoding"])? {
        "raw" => Samples::read(source, size, kind, big_endian)?,
        "gzip" | "gz" => Samples::read(MultiGzDecoder::new(source), size, kind, big_endian)?,
        encoding => refuse!("has the encoding '{encoding}'; save it as raw or gzip"),
    };
    Ok(Volume::new(&grid, samples))
}

/// A gzipped file of little-endian samples of a NRRD type. More than one channel makes a slowest, fourth axis.
pub fn write(name: &str, grid: &Grid, kind: &str, channels: usize, samples: &[u8]) -> Result<Attachment> {
    let vector = |v: Vector3<f64>| format!("({},{},{})", v.x, v.y, v.z);
    let ([x, y, z], steps) = (grid.size, [0, 1, 2].map(|axis| vector(grid.steps().column(axis).into())).join(" "));
    let axes = match channels {
        1 => format!("dimension: 3\nsizes: {x} {y} {z}\nspace: left-posterior-superior\nspace directions: {steps}"),
        _ => format!(
            "dimension: 4\nsizes: {x} {y} {z} {channels}\nspace: left-posterior-superior\n\
             space directions: {steps} none\nkinds: domain domain domain list"
        ),
    };
    let origin = vector(grid.origin);
    let header = format!("NRRD0004\ntype: {kind}\n{axes}\nspace origin: {origin}\nendian: little\nencoding: gzip\n\n");
    let mut file = GzEncoder::new(header.into_bytes(), Compression::fast());
    let bytes = file.write_all(samples).and_then(|()| file.finish()).map_err(Error::internal)?;
    Ok(Attachment { name: format!("{name}.nrrd"), bytes })
}
