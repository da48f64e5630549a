//! Single-file NIfTI-1. Its coordinates are RAS.

use std::io::{self, Read};

use immunofuse_domain::{Error, Result, refuse};
use immunofuse_radiomics::Precision;
use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use nifti::{Endianness, NiftiHeader, NiftiType, Unit};

use super::FORMATS;
use crate::grid::Grid;
use crate::samples::{SampleType, Samples};
use crate::volume::Volume;

const HEADER_BYTES: usize = 348;
/// Extensions between the header and the voxels are a few kilobytes.
const MAX_VOXEL_OFFSET: f32 = 1e8;

fn sample_type(header: &NiftiHeader) -> Result<SampleType> {
    Ok(match header.data_type() {
        Ok(NiftiType::Uint8) => SampleType::U8,
        Ok(NiftiType::Int8) => SampleType::I8,
        Ok(NiftiType::Uint16) => SampleType::U16,
        Ok(NiftiType::Int16) => SampleType::I16,
        Ok(NiftiType::Uint32) => SampleType::U32,
        Ok(NiftiType::Int32) => SampleType::I32,
        Ok(NiftiType::Uint64) => SampleType::U64,
        Ok(NiftiType::Int64) => SampleType::I64,
        Ok(NiftiType::Float32) => SampleType::F32,
        Ok(NiftiType::Float64) => SampleType::F64,
        _ => refuse!("has voxels of NIfTI type {}, which is not one number per voxel", header.datatype),
    })
}

/// The origin and each axis's step, from the sform if there is one, else the qform.
fn placement(header: &NiftiHeader) -> Result<(Vector3<f64>, [Vector3<f64>; 3])> {
    let vector = |x: f32, y: f32, z: f32| Vector3::new(x, y, z).cast::<f64>();
    let pixdim = |axis: usize| f64::from(header.pixdim[axis + 1].abs());
    if header.sform_code > 0 {
        let column = |n: usize| vector(header.srow_x[n], header.srow_y[n], header.srow_z[n]);
        // A rotated column's length carries rounding, so ITK takes the spacing from pixdim.
        let step = |axis| match column(axis) {
            step if (step.norm() / pixdim(axis) - 1.0).abs() < 1e-4 => step.normalize() * pixdim(axis),
            step => step,
        };
        return Ok((column(3), [0, 1, 2].map(step)));
    }
    if header.qform_code <= 0 {
        refuse!("has neither an sform nor a qform, so it does not say how the patient lies");
    }
    let imaginary = vector(header.quatern_b, header.quatern_c, header.quatern_d);
    // nifti1_io's rule: a real part lost in 32-bit rounding is a half turn.
    let real = Some(1.0 - imaginary.norm_squared()).filter(|square| *square >= 1e-7).map_or(0.0, f64::sqrt);
    let rotation = UnitQuaternion::new_normalize(Quaternion::from_parts(real, imaginary));
    let handedness = if header.pixdim[0] < 0.0 { -1.0 } else { 1.0 };
    let axes = [Vector3::x(), Vector3::y(), Vector3::z() * handedness];
    let origin = vector(header.quatern_x, header.quatern_y, header.quatern_z);
    Ok((origin, [0, 1, 2].map(|axis| rotation * axes[axis] * pixdim(axis))))
}

pub fn read(mut source: impl Read) -> Result<Volume> {
    let truncated = |error| Error::invalid(format!("is truncated, or is not {FORMATS}: {error}"));
    let mut bytes = [0; HEADER_BYTES];
    source.read_exact(&mut bytes).map_err(truncated)?;
    let header = NiftiHeader::from_reader(&bytes[..]).map_err(|_| Error::invalid(format!("is not {FORMATS}")))?;
    if header.magic != *b"n+1\0" || !(HEADER_BYTES as f32..MAX_VOXEL_OFFSET).contains(&header.vox_offset) {
        refuse!("keeps its voxels apart from its header (.hdr and .img); save it as one .nii or .nii.gz file");
    }
    let size = match header.dim() {
        Ok([x, y, z, further @ ..]) if further.iter().all(|&size| size == 1) => [*x, *y, *z].map(usize::from),
        _ => refuse!("is not one 3-D volume: its dimensions are {:?}", &header.dim[1..]),
    };
    let millimetres = match header.xyzt_to_space() {
        Ok(Unit::Meter) => 1e3,
        Ok(Unit::Micron) => 1e-3,
        _ => 1.0,
    };
    let to_lps = |ras: Vector3<f64>| Vector3::new(-ras.x, -ras.y, ras.z) * millimetres;
    let (origin, steps) = placement(&header)?;
    let grid = Grid::new(size, to_lps(origin), steps.map(to_lps))?;

    let extensions = header.vox_offset as u64 - HEADER_BYTES as u64;
    io::copy(&mut source.by_ref().take(extensions), &mut io::sink()).map_err(truncated)?;
    let mut samples = Samples::read(source, size, sample_type(&header)?, header.endianness == Endianness::Big)?;
    // A slope of 0 or NaN means that the values are not scaled.
    if header.scl_slope.is_normal() && header.scl_inter.is_finite() {
        samples = samples.scaled(header.scl_slope.into(), header.scl_inter.into(), Precision::Single);
    }
    Ok(Volume::new(&grid, samples))
}
