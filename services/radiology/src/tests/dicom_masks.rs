use immunofuse_dicom::tags;
use immunofuse_domain::Site;

use super::dicom_writer::*;
use super::*;

fn of_contours(contours: Vec<Contour>) -> Result<Block> {
    extract(&metaimage(hounsfield), &rtstruct(1, &[("GTV", "", contours)]).file())
}

fn of_voxels(inside: impl Fn([usize; 3]) -> bool) -> Vec<Option<f64>> {
    values(extract(&metaimage(hounsfield), &metaimage(|at| inside(at).into()))).remove(0)
}

fn square(z: f64, [x, y]: [f64; 2], side: f64) -> Contour {
    (z, vec![[x, y], [x + side, y], [x + side, y + side], [x, y + side]])
}

#[test]
fn a_contour_within_another_is_a_hole() {
    let in_hole = |[x, y, z]: [usize; 3]| (6..9).contains(&x) && (5..8).contains(&y) && z == 3;
    let holed = values(of_contours([outline(), vec![square(3.0, [5.5, 4.5], 3.0)]].concat()));
    assert_eq!(holed, [of_voxels(|at| label(at) > 0 && !in_hole(at))]);
}

#[test]
fn specks_lines_and_repeated_contours_change_nothing() {
    for extra in [square(3.0, [6.2, 6.2], 0.3), (4.0, vec![[1.0, 1.0], [9.0, 9.0]]), outline().remove(1)] {
        assert_eq!(values(of_contours([outline(), vec![extra]].concat())), plain());
    }
    refused(of_contours(vec![square(3.0, [6.2, 6.2], 0.3)]), "covers no voxel");
}

#[test]
fn contours_of_another_series_are_refused() {
    let on_slices = |slices: &[f64]| of_contours(slices.iter().map(|&z| square(z, [3.5, 3.5], 8.0)).collect());
    refused(on_slices(&[2.0, 2.5, 3.0]), "do not lie on the scan's slices");
    refused(on_slices(&[1.0, 3.0, 5.0]), "no two neighbouring slices");
    refused(on_slices(&[7.0, 8.0]), "lies outside the scan");
    refused(of_contours(vec![square(3.0, [15.0, 3.0], 9.0)]), "lies outside the scan");
}

#[test]
fn organs_and_planning_volumes_are_never_taken_for_lesions() {
    let named =
        [("BODY", "EXTERNAL"), ("GTV-1", "ORGAN"), ("Lungs-GTV", ""), ("PTV1", ""), ("LN 4R", ""), ("Cuore", "")];
    let structures = named.map(|(name, kind)| (name, kind, outline()));
    let read = |count: usize, facts: &[(&str, &str)]| {
        let mask = rtstruct(1, &structures[..count]).file();
        extract_with(&Recipe::named("original-107"), &[&metaimage(hounsfield), &mask], facts)
    };
    let sites = |block: &Block| -> Vec<_> {
        block.rows.iter().map(|row| if let RowKey::Lesion { site, .. } = row.key { site } else { None }).collect()
    };
    let known = read(5, &[]).unwrap();
    assert_eq!((labels(&known), sites(&known)), (vec![2, 5], vec![None, Some(Site::Nodal)]));
    assert_eq!(warning(&known, "set_aside"), Some("set aside as not lesions: 1 (BODY), 3 (Lungs-GTV), 4 (PTV1)"));
    assert_eq!(warning(&known, "unconfirmed_lesion"), None);
    for count in [1, 6] {
        assert!(read(count, &[]).unwrap().rows.last().unwrap().warnings[0].forbids_prediction());
    }
    let stated = read(6, &[("lesion_sites", "cuore=pleural; 2=lung")]).unwrap();
    assert_eq!((labels(&stated), sites(&stated)), (vec![2, 6], vec![Some(Site::Parenchymal), Some(Site::Pleural)]));
    assert_eq!(warning(&stated, "unconfirmed_lesion"), None);
    refused(read(6, &[("lesion_sites", "GTV-2=nodal")]), "has no label GTV-2");
}

/// Frames are a segment and a slice each.
fn seg(kind: &str, frames: &[(u16, usize)]) -> Set {
    let frame = |&(segment, z): &(u16, usize)| {
        let identified = Set::default().short(tags::REFERENCED_SEGMENT_NUMBER, segment);
        Set::default()
            .items(tags::PLANE_POSITION_SEQUENCE, [Set::default().placed(z as f64).text(tags::SLICE_THICKNESS, 5)])
            .items(tags::SEGMENT_IDENTIFICATION_SEQUENCE, [identified])
    };
    let segment = |n| Set::default().short(tags::SEGMENT_NUMBER, n).text(tags::SEGMENT_LABEL, format!("Segment_{n}"));
    drawn_on("SEG", 1)
        .text(tags::SEGMENTATION_TYPE, kind)
        .text(tags::NUMBER_OF_FRAMES, frames.len())
        .items(tags::SEGMENT_SEQUENCE, [1, 2].map(segment))
        .items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, frames.iter().map(frame))
}

#[test]
fn segmentation_frames_are_placed_by_position_and_may_overlap() {
    let (scan, frames) = (zipped(&series(1)), [(2, 5), (1, 5), (1, 4), (1, 2), (2, 2), (1, 3)]);
    let inside: Vec<u8> = frames.iter().flat_map(|&(_, z)| plane(label, z)).map(|value| u8::from(value > 0)).collect();
    let expected = [plain().remove(0), of_voxels(|at| label(at) > 0 && [2, 5].contains(&at[2]))];
    let bits = inside.chunks(8).map(|byte| byte.iter().rev().fold(0, |bits, bit| bits << 1 | bit)).collect();
    assert_eq!(values(extract(&scan, &seg("BINARY", &frames).pixels(1, bits).file())), expected);
    let fractional = seg("FRACTIONAL", &frames).short(tags::MAXIMUM_FRACTIONAL_VALUE, 255);
    assert_eq!(
        values(extract(&scan, &fractional.pixels(8, inside.iter().map(|inside| 127 + inside).collect()).file())),
        expected
    );

    let halves = |at: [usize; 3]| label(at).min(if at[0] < 9 { 1 } else { 2 });
    let map = seg("LABELMAP", &[5, 4, 3, 2].map(|z| (0, z)))
        .pixels(16, words(&[5, 4, 3, 2].map(|z| plane(halves, z)).concat()));
    assert_eq!(values(extract(&scan, &map.file())), values(extract(&scan, &metaimage(halves))));
    refused(extract(&scan, &seg("BINARY", &frames).pixels(1, vec![0; 270]).file()), "marks no lesion");
    refused(extract(&scan, &slice(1, 0).file()), "is DICOM of modality 'CT'");
}
