//! DICOM in explicit little-endian, written byte by byte so that it shares nothing with the reader.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use immunofuse_dicom::{Tag, tags};

use super::*;

#[derive(Clone, Default)]
pub struct Set(BTreeMap<Tag, Vec<u8>>);

fn tag_bytes(tag: Tag) -> Vec<u8> {
    [tag.0, tag.1].map(u16::to_le_bytes).concat()
}

pub fn decimals(numbers: &[f64]) -> String {
    numbers.iter().map(f64::to_string).collect::<Vec<_>>().join("\\")
}

impl Set {
    pub fn with(mut self, tag: Tag, vr: &str, value: &[u8], length: u32) -> Self {
        let is_long = ["OW", "SQ", "UN"].contains(&vr);
        let length =
            if is_long { [&[0, 0][..], &length.to_le_bytes()].concat() } else { (length as u16).to_le_bytes().into() };
        self.0.insert(tag, [&tag_bytes(tag), vr.as_bytes(), &length, value].concat());
        self
    }

    pub fn text(self, tag: Tag, text: impl ToString) -> Self {
        let mut text = text.to_string();
        text.extend((text.len() % 2 == 1).then_some(' '));
        self.with(tag, "LO", text.as_bytes(), text.len() as u32)
    }

    pub fn short(self, tag: Tag, value: u16) -> Self {
        self.with(tag, "US", &value.to_le_bytes(), 2)
    }

    /// Of undefined length, with items of stated length.
    pub fn items(self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        let delimited = |element, body: Vec<u8>| {
            [tag_bytes(Tag(0xfffe, element)), (body.len() as u32).to_le_bytes().into(), body].concat()
        };
        let items =
            items.into_iter().flat_map(|item| delimited(0xe000, item.bytes())).chain(delimited(0xe0dd, Vec::new()));
        self.with(tag, "SQ", &items.collect::<Vec<u8>>(), u32::MAX)
    }

    pub fn pixels(self, bits: u16, mut bytes: Vec<u8>) -> Self {
        bytes.resize(bytes.len().next_multiple_of(2), 0);
        let described = [
            (tags::SAMPLES_PER_PIXEL, 1),
            (tags::COLUMNS, SIZE[0] as u16),
            (tags::ROWS, SIZE[1] as u16),
            (tags::BITS_ALLOCATED, bits),
            (tags::BITS_STORED, bits),
            (tags::PIXEL_REPRESENTATION, 0),
        ];
        described.into_iter().fold(self, |set, (tag, value)| set.short(tag, value)).with(
            tags::PIXEL_DATA,
            "OW",
            &bytes,
            bytes.len() as u32,
        )
    }

    /// At the patient's slice `z`.
    pub fn placed(self, z: f64) -> Self {
        self.text(tags::IMAGE_POSITION_PATIENT, decimals(&[ORIGIN[0], ORIGIN[1], ORIGIN[2] + z * SPACING[2]]))
            .text(tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\1\\0")
            .text(tags::PIXEL_SPACING, decimals(&[SPACING[1], SPACING[0]]))
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.into_values().flatten().collect()
    }

    pub fn file(self) -> Vec<u8> {
        [&[0; 128][..], b"DICM", &self.text(tags::TRANSFER_SYNTAX_UID, "1.2.840.10008.1.2.1").bytes()].concat()
    }
}

pub fn plane(value: impl Fn([usize; 3]) -> i16, z: usize) -> Vec<i16> {
    voxels([SIZE[0], SIZE[1], 1], |[x, y, _]| value([x, y, z]))
}

pub fn words(values: &[i16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn ct(series: u32) -> Set {
    Set::default()
        .text(tags::SOP_CLASS_UID, "1.2.840.10008.5.1.4.1.1.2")
        .text(tags::MODALITY, "CT")
        .text(tags::SERIES_INSTANCE_UID, format!("2.25.{series}"))
        .text(tags::SERIES_NUMBER, series)
        .text(tags::FRAME_OF_REFERENCE_UID, "2.25.100")
}

/// Its number, thickness and intercept are all unlike its neighbours', and must not matter.
pub fn slice(series: u32, z: usize) -> Set {
    let intercept = -1_000 - z as i16;
    ct(series)
        .placed(z as f64)
        .text(tags::SOP_INSTANCE_UID, format!("2.25.{series}.{z}"))
        .text(tags::INSTANCE_NUMBER, z * 5 % 8)
        .text(tags::SLICE_THICKNESS, 5)
        .text(tags::SPACING_BETWEEN_SLICES, 4)
        .text(tags::RESCALE_INTERCEPT, intercept)
        .pixels(16, words(&plane(|at| hounsfield(at) + 9 * (series as i16 - 1) - intercept, z)))
}

/// Series 1 is the patient as the other formats hold it. The files are out of order.
pub fn series(number: u32) -> Vec<Vec<u8>> {
    (0..SIZE[2]).map(|n| slice(number, n * 3 % 8).file()).collect()
}

pub fn zipped(files: &[Vec<u8>]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.add_directory("study", zip::write::SimpleFileOptions::default()).unwrap();
    for (n, file) in files.iter().enumerate() {
        zip.start_file(format!("study/IM{n}"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(file).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn drawn_on(modality: &str, series: u32) -> Set {
    Set::default().text(tags::MODALITY, modality).text(tags::FRAME_OF_REFERENCE_UID, "2.25.100").items(
        tags::REFERENCED_SERIES_SEQUENCE,
        [Set::default().text(tags::SERIES_INSTANCE_UID, format!("2.25.{series}"))],
    )
}

/// A contour's slice, and its points as continuous indices.
pub type Contour = (f64, Vec<[f64; 2]>);

/// Structures are numbered from 1, and each has a name, a type and its contours.
pub fn rtstruct(series: u32, structures: &[(&str, &str, Vec<Contour>)]) -> Set {
    let contour = |(z, points): &Contour| {
        let point = |[x, y]: &[f64; 2]| [0, 1, 2].map(|axis| ORIGIN[axis] + [x, y, z][axis] * SPACING[axis]);
        let data = decimals(&points.iter().flat_map(point).collect::<Vec<_>>());
        Set::default().text(tags::CONTOUR_GEOMETRIC_TYPE, "CLOSED_PLANAR").text(tags::CONTOUR_DATA, data)
    };
    let each =
        |number| structures.iter().zip(1..).map(move |(structure, n)| (Set::default().text(number, n), structure));
    let referring = || each(tags::REFERENCED_ROI_NUMBER);
    drawn_on("RTSTRUCT", series)
        .items(
            tags::STRUCTURE_SET_ROI_SEQUENCE,
            each(tags::ROI_NUMBER).map(|(item, (name, ..))| item.text(tags::ROI_NAME, name)),
        )
        .items(
            tags::RTROI_OBSERVATIONS_SEQUENCE,
            referring().map(|(item, (_, kind, _))| item.text(tags::RTROI_INTERPRETED_TYPE, kind)),
        )
        .items(
            tags::ROI_CONTOUR_SEQUENCE,
            referring().map(|(item, (.., contours))| item.items(tags::CONTOUR_SEQUENCE, contours.iter().map(contour))),
        )
}

/// The patient's lesion.
pub fn outline() -> Vec<Contour> {
    (2..6).map(|z| (f64::from(z), vec![[3.5, 2.5], [14.5, 2.5], [14.5, 7.0], [10.0, 11.5], [3.5, 11.5]])).collect()
}
