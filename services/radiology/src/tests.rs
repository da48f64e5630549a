use std::io::Write;
use std::path::Path;

use super::*;

const SIZE: [usize; 3] = [20, 18, 8];

fn hounsfield([x, y, z]: [usize; 3]) -> i16 {
    ((x * 37 + y * y * 11 + z * 53 + x * y * 7) % 400) as i16 - 300
}

fn label([x, y, z]: [usize; 3]) -> i16 {
    255 * i16::from((4..15).contains(&x) && (3..12).contains(&y) && (2..6).contains(&z) && x + y < 22)
}

/// In storage order for `size`, with `index` mapping a stored position to the patient's.
fn stored(size: [usize; 3], index: impl Fn([usize; 3]) -> [usize; 3], value: fn([usize; 3]) -> i16) -> Vec<i16> {
    let positions =
        (0..size.iter().product()).map(|n: usize| [n % size[0], n / size[0] % size[1], n / size[0] / size[1]]);
    positions.map(|position| value(index(position))).collect()
}

fn metaimage(value: fn([usize; 3]) -> i16, offset: &str) -> Vec<u8> {
    let header = format!(
        "NDims = 3\nDimSize = 20 18 8\nElementSpacing = 0.75 0.875 2.5\nOffset = {offset}\n\
         ElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    );
    header.bytes().chain(stored(SIZE, |at| at, value).into_iter().flat_map(i16::to_le_bytes)).collect()
}

/// Big-endian floats in RAS, with z stored fastest and y reversed.
fn nrrd(value: fn([usize; 3]) -> i16) -> Vec<u8> {
    let header = "NRRD0004\ntype: float\nspace: RAS\nsizes: 8 20 18\nendian: big\nencoding: raw\n\
        space directions: (0,0,2.5) (-0.75,0,0) (0,0.875,0)\nspace origin: (-10,-34.875,30)\n\n";
    let voxels = stored([8, 20, 18], |[z, x, y]| [x, 17 - y, z], value);
    header.bytes().chain(voxels.into_iter().flat_map(|value| f32::from(value).to_be_bytes())).collect()
}

/// Gzipped, placed by a qform alone, and stored with an intercept.
fn nifti(value: fn([usize; 3]) -> i16) -> Vec<u8> {
    let mut bytes = vec![0; 352];
    let mut put = |offset: usize, field: Vec<u8>| bytes[offset..offset + field.len()].copy_from_slice(&field);
    let shorts = |values: &[i16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let floats = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    put(0, 348_i32.to_le_bytes().into());
    put(40, shorts(&[3, 20, 18, 8, 1, 1, 1, 1]));
    put(70, shorts(&[4, 16]));
    put(76, floats(&[1.0, 0.75, 0.875, 2.5, 0.0, 0.0, 0.0, 0.0, 352.0, 1.0, -1024.0]));
    put(252, shorts(&[1, 0]));
    put(256, floats(&[0.0, 0.0, 1.0, -10.0, -20.0, 30.0]));
    put(344, b"n+1\0".into());
    bytes.extend(shorts(&stored(SIZE, |at| at, value).iter().map(|value| value + 1024).collect::<Vec<_>>()));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&bytes).unwrap();
    gzip.finish().unwrap()
}

fn extract(scan: &[u8], mask: &[u8]) -> Result<Block> {
    let folder = tempfile::tempdir().unwrap();
    let save = |kind: FileKind, bytes: &[u8]| {
        let path = folder.path().join(kind.name());
        std::fs::write(&path, bytes).unwrap();
        CaseFile { path, ..CaseFile::local(kind, Path::new("x")) }
    };
    Radiology.extract(&Service::Radiology.default_recipe(), &[save(FileKind::Ct, scan), save(FileKind::CtMask, mask)])
}

#[test]
fn storage_does_not_change_a_feature() {
    let (scan, mask) = (metaimage(hounsfield, "10 20 30"), metaimage(label, "10 20 30"));
    let plain = extract(&scan, &mask).unwrap();
    assert_eq!((plain.columns.len(), &plain.rows[0].key), (107, &RowKey::Lesion { label: 255 }));
    assert_eq!(extract(&nrrd(hounsfield), &nifti(label)).unwrap(), plain);
    assert_eq!(extract(&nifti(hounsfield), &nrrd(label)).unwrap(), plain);
    assert_eq!(extract(&scan, &metaimage(label, "10.00001 20 30")).unwrap(), plain);
}

#[test]
fn a_spline_through_a_constant_is_that_constant() {
    let block = extract(&metaimage(|_| -58, "0 0 0"), &metaimage(|_| 1, "0 0 0")).unwrap();
    assert_eq!(block.value(0, "original_firstorder_Minimum"), Some(-58.0));
    assert_eq!(block.value(0, "original_firstorder_Maximum"), Some(-58.0));
    assert_eq!(block.value(0, "original_shape_VoxelVolume"), Some(15.0 * 16.0 * 20.0));
}

#[test]
fn bad_files_are_refused_by_cause() {
    let (scan, mask) = (metaimage(hounsfield, "10 20 30"), metaimage(label, "10 20 30"));
    let packed = nifti(hounsfield);
    for (scan, mask, cause) in [
        (&scan[..scan.len() - 1], &mask[..], "ct file x: is truncated"),
        (&packed[..packed.len() - 4], &mask, "truncated"),
        (b"time,analyte,value\n", &mask, "is not NIfTI-1"),
        (&scan, &scan, "ct_mask file x: holds the value -300"),
        (&scan, &metaimage(|_| 0, "10 20 30"), "marks no lesion"),
        (&scan, &metaimage(label, "10.3 20 30"), "does not lie on the scan's voxels"),
        (&scan, &metaimage(label, "10 20 130"), "from [10.0, 20.0, 130.0]"),
        (b"NDims = 3\nElementDataFile = /etc/hostname\n", &mask, "another file"),
    ] {
        let message = extract(scan, mask).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
    assert!(extract(&mask, &mask).unwrap().warnings[0].forbids_prediction());
}

#[test]
fn damaged_headers_never_panic() {
    let mask = metaimage(label, "10 20 30");
    for scan in [metaimage(hounsfield, "10 20 30"), nrrd(hounsfield)] {
        let mut refused = 0;
        for (place, byte) in (0..200).flat_map(|place| [(place, b'9'), (place, b'-'), (place, 0)]) {
            let mut damaged = scan.clone();
            damaged[place] = byte;
            refused += usize::from(extract(&damaged, &mask).is_err());
        }
        assert!(refused > 200);
    }
}
