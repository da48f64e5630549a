use std::path::Path;

use immunofuse_dicom::File;

use super::pixels::Pixels;
use super::*;

/// Every frame's stored values.
fn decoded(bytes: &[u8]) -> Result<Vec<i32>> {
    let file = File::open(bytes)?.ok_or_else(|| immunofuse_dicom::damaged("not DICOM"))?;
    let frames = frames::of(&file.header)?.len();
    let pixels = Pixels::read(file, frames)?;
    let words = (0..frames).map(|frame| pixels.frame(frame)).collect::<Result<Vec<_>>>()?.concat();
    Ok(words
        .into_iter()
        .map(|word| if pixels.format.signed { word.cast_signed().into() } else { word.into() })
        .collect())
}

fn read(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

const LOSSLESS: [&str; 8] =
    ["implicit", "big_endian", "deflated", "rle", "jpeg_lossless", "jpeg_ls", "jpeg_2000", "jpeg_2000_unsigned_stream"];
const LOSSY: [&str; 3] = ["jpeg_8", "jpeg_12", "jpeg_ls_near"];

/// The fixtures were encoded by pydicom, libjpeg-turbo, CharLS and OpenJPEG: see make_radiology_fixtures.py.
#[test]
fn signed_twelve_bit_pixels_decode_alike_in_every_lossless_syntax() {
    let expected: Vec<i32> =
        (0..16).flat_map(|y| (0..24).map(move |x| (x * 37 + y * y * 11 + x * y * 7) % 3_000 - 1_500)).collect();
    for name in LOSSLESS {
        assert_eq!(decoded(&read(&format!("fixtures/{name}.dcm"))).as_ref(), Ok(&expected), "{name}");
    }
}

#[test]
fn lossy_pixels_are_those_of_the_reference_decoders() {
    for name in LOSSY {
        let expected = read(&format!("fixtures/{name}.i16"));
        let expected: Vec<i32> = expected.as_chunks().0.iter().map(|bytes| i16::from_le_bytes(*bytes).into()).collect();
        assert_eq!(decoded(&read(&format!("fixtures/{name}.dcm"))), Ok(expected), "{name}");
    }
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    for name in LOSSLESS.into_iter().chain(LOSSY) {
        let file = read(&format!("fixtures/{name}.dcm"));
        for place in 132..file.len() - 2 {
            assert!(decoded(&file[..place]).is_err(), "{name} cut at {place}");
            for byte in [0, 0x7f, 0xff, file[place] ^ 1] {
                let pixels = decoded(&[&file[..place], &[byte], &file[place + 1..]].concat());
                assert!(pixels.is_err() || pixels.is_ok_and(|pixels| pixels.len() <= 24 * 16));
            }
        }
    }
}

mod reference {
    use sha2::{Digest, Sha256};

    use super::*;

    fn shared(name: &str) -> Vec<u8> {
        read(&format!("../../../shared/data/radiology/dicom/{name}"))
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn every_file_decodes_to_pydicoms_pixels() {
        let table = String::from_utf8(shared("expected_pixels.csv")).unwrap();
        for row in table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
            let pixels = decoded(&shared(row[0])).unwrap();
            let digest = Sha256::digest(pixels.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
            if !row[0].contains("lossy") {
                assert_eq!(hex::encode(digest), row[8], "{}", row[0]);
                continue;
            }
            // Decoders of the irreversible transform may round a pixel in a thousand the other way.
            let ours = [*pixels.iter().min().unwrap(), *pixels.iter().max().unwrap(), pixels.iter().sum()];
            let apart = [0, 1, 2].map(|place| ours[place].abs_diff(row[5 + place].parse().unwrap()) as usize);
            assert!(apart[0] <= 1 && apart[1] <= 1 && apart[2] <= pixels.len() / 1_000, "{apart:?}");
        }
        assert_eq!(table.lines().count(), 12);
    }
}
