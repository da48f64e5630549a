//! MetaImage with its voxels in the same file, as ITK writes it: coordinates are LPS.

use std::io::BufRead;

use flate2::bufread::ZlibDecoder;
use immunofuse_domain::{Result, refuse};
use nalgebra::Vector3;

use super::header::Header;
use crate::grid::Grid;
use crate::samples::{SampleType, Samples};
use crate::volume::Volume;

const ORIGIN: [&str; 3] = ["offset", "position", "origin"];
const DIRECTIONS: [&str; 3] = ["transformmatrix", "rotation", "orientation"];

fn sample_type(name: &str) -> Result<SampleType> {
    Ok(match name {
        "met_uchar" => SampleType::U8,
        "met_char" => SampleType::I8,
        "met_ushort" => SampleType::U16,
        "met_short" => SampleType::I16,
        "met_uint" | "met_ulong" => SampleType::U32,
        "met_int" | "met_long" => SampleType::I32,
        "met_ulong_long" => SampleType::U64,
        "met_long_long" => SampleType::I64,
        "met_float" => SampleType::F32,
        "met_double" => SampleType::F64,
        _ => refuse!("has voxels of type '{name}', which is not a number"),
    })
}

pub fn read(mut source: impl BufRead) -> Result<Volume> {
    let header = Header::read(&mut source, '=', |line| line.starts_with("elementdatafile"))?;
    if header.required(&["elementdatafile"])? != "local" {
        refuse!("keeps its voxels in another file (.mhd); save it as one .mha file");
    }
    if header.get(&["elementnumberofchannels"]).is_some_and(|channels| channels != "1") {
        refuse!("has several values per voxel; expected one");
    }
    if header.get(&["binarydata"]) == Some("false") {
        refuse!("has its voxels as text; save it as binary");
    }
    let (size, [spacing]) = (header.size("dimsize")?, header.vectors(&["elementspacing", "elementsize"])?);
    // The format defines both defaults.
    let [origin] = header.get(&ORIGIN).map_or(Ok([Vector3::zeros()]), |_| header.vectors(&ORIGIN))?;
    let unrotated = [Vector3::x(), Vector3::y(), Vector3::z()];
    let directions = header.get(&DIRECTIONS).map_or(Ok(unrotated), |_| header.vectors(&DIRECTIONS))?;
    let grid = Grid::new(size, origin, [0, 1, 2].map(|axis| directions[axis] * spacing[axis]))?;

    let kind = sample_type(header.required(&["elementtype"])?)?;
    let big_endian = header.get(&["binarydatabyteordermsb", "elementbyteordermsb"]) == Some("true");
    let samples = match header.get(&["compresseddata"]) {
        Some("true") => Samples::read(ZlibDecoder::new(source), size, kind, big_endian)?,
        _ => Samples::read(source, size, kind, big_endian)?,
    };
    Ok(Volume::new(&grid, samples))
}
