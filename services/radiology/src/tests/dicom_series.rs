use immunofuse_dicom::{Tag, tags};

use super::dicom_writer::*;
use super::*;

fn of_files(files: &[Vec<u8>]) -> Result<Block> {
    extract(&zipped(files), &metaimage(label))
}

fn changed(change: impl Fn(Set, usize) -> Set) -> Vec<Vec<u8>> {
    (0..SIZE[2]).map(|z| change(slice(1, z), z).file()).collect()
}

#[test]
fn order_and_spacing_come_from_positions_in_a_zip_or_folder() {
    assert_eq!(values(of_files(&series(1))), plain());
    assert_eq!(of_files(&series(1)).unwrap().warnings, []);

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("ct/deeper")).unwrap();
    for (n, file) in series(1).into_iter().enumerate() {
        std::fs::write(folder.path().join(format!("ct/{}{n}", ["", "deeper/"][n % 2])), file).unwrap();
    }
    std::fs::write(folder.path().join("ct/rs"), rtstruct(1, &[("GTV", "", outline())]).bytes()).unwrap();
    let files = [FileKind::Ct, FileKind::CtMask].map(|kind| CaseFile::local(kind, &folder.path().join("ct")));
    assert_eq!(values(Radiology.extract(&Recipe::named("original-107"), &files)), plain());
}

#[test]
fn enhanced_and_sagittal_storage_give_the_same_features() {
    let frame = |z: usize| Set::default().items(tags::PLANE_POSITION_SEQUENCE, [Set::default().placed(z as f64)]);
    let rescale = Set::default().text(tags::RESCALE_INTERCEPT, -512).text(tags::RESCALE_SLOPE, 0.5);
    let enhanced = ct(1)
        .text(tags::NUMBER_OF_FRAMES, SIZE[2])
        .items(
            tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE,
            [Set::default().items(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, [rescale])],
        )
        .items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, (0..SIZE[2]).rev().map(frame))
        .pixels(16, words(&voxels(SIZE, |[x, y, z]| 2 * hounsfield([x, y, 7 - z]) + 1_024)));
    assert_eq!(values(extract(&enhanced.file(), &metaimage(label))), plain());

    let sagittal = |x: usize| {
        let set = slice(1, 0).text(tags::IMAGE_POSITION_PATIENT, decimals(&[10.0 + 0.75 * x as f64, 20.0, 47.5]));
        set.text(tags::IMAGE_ORIENTATION_PATIENT, "0\\1\\0\\0\\0\\-1")
            .text(tags::PIXEL_SPACING, "2.5\\0.875")
            .pixels(16, words(&voxels([18, 8, 1], |[y, z, _]| hounsfield([x, y, 7 - z]) + 1_000)))
            .short(tags::COLUMNS, 18)
            .short(tags::ROWS, 8)
            .file()
    };
    assert_eq!(values(of_files(&(0..SIZE[0]).map(sagittal).collect::<Vec<_>>())), plain());
}

#[test]
fn localizers_copies_and_stray_files_are_set_aside() {
    let strays = [
        slice(1, 3).text(tags::IMAGE_TYPE, "ORIGINAL\\PRIMARY\\LOCALIZER").placed(40.0).file(),
        slice(1, 3).text(tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\0\\-1").file(),
        slice(1, 3).file(),
        slice(2, 3).text(tags::SOP_CLASS_UID, "1.2.840.10008.5.1.4.1.1.7").file(),
        slice(3, 3).text(tags::MODALITY, "PT").file(),
        slice(4, 3).text(tags::RESCALE_TYPE, "MGML").file(),
        slice(5, 3).file(),
        b"Thumbs.db".to_vec(),
        Vec::new(),
    ];
    let block = of_files(&[&strays[..], &series(1)].concat()).unwrap();
    assert_eq!(
        warning(&block, "set_aside").unwrap(),
        "set aside 1 file(s) in MGML and not Hounsfield units, 1 file(s) of a localizer, 1 file(s) of a screenshot or \
         report, 1 file(s) of modality PT, 3 file(s) of other CT images, or copies, 2 file(s) that are not DICOM"
    );
    assert_eq!(values(Ok(block)), plain());
    refused(
        of_files(&changed(|set, _| set.text(tags::MODALITY, "MR"))),
        "no CT series; it has 8 file(s) of modality MR",
    );
}

#[test]
fn among_several_series_the_mask_decides_or_the_user_is_asked() {
    let (study, recipe) = (zipped(&[series(1), series(2)].concat()), Recipe::named("original-107"));
    let on = |series| rtstruct(series, &[("GTV", "", outline())]);
    refused(extract(&study, &metaimage(label)), "name one with `series`: series 1 '' (8 slices, 2.25.1), series 2");
    assert_eq!(values(extract(&study, &on(1).file())), plain());
    assert_eq!(values(extract(&study, &on(2).file())), values(of_files(&series(2))));
    assert_ne!(values(of_files(&series(2))), plain());
    for wanted in ["1", "2.25.1"] {
        assert_eq!(values(extract_with(&recipe, &[&study, &metaimage(label)], &[("series", wanted)])), plain());
    }
    refused(extract_with(&recipe, &[&study, &metaimage(label)], &[("series", "3")]), "has no CT series '3'");

    assert!(warning(&extract(&zipped(&series(1)), &on(2).file()).unwrap(), "other_series").is_some());
    let another_patients = on(9).text(tags::FRAME_OF_REFERENCE_UID, "2.25.200").file();
    refused(extract(&zipped(&series(1)), &another_patients), "is not the scan that the mask was drawn on");
}

#[test]
fn uneven_gaps_tilt_and_repeated_positions_are_refused_by_name() {
    let mixed = changed(|set, z| set.placed(if z < 4 { z } else { 2 * z - 3 } as f64));
    refused(of_files(&mixed), "uneven slice spacing: gaps from 2.50 to 5.00 mm");
    refused(of_files(&series(1)[..7]), "the widest after 40.00 mm. Slices are missing");
    let tilted = changed(|set, _| set.text(tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\0.965926\\-0.258819"));
    refused(of_files(&tilted), "gantry tilt of 15.0 degrees");
    let second_phase = changed(|set, z| set.text(tags::SOP_INSTANCE_UID, format!("2.25.7.{z}")));
    refused(of_files(&[series(1), second_phase].concat()), "give one phase");
    let rounded = changed(|set, z| set.placed(z as f64 + if z == 3 { 0.02 } else { 0.0 }));
    assert_eq!(values(of_files(&rounded)), plain());
}

#[test]
fn a_damaged_slice_is_named() {
    for (kept, cause) in [(150, "study/IM2: is truncated"), (700, "study/IM2: is truncated or damaged DICOM: it ends")]
    {
        let mut files = series(1);
        files[2].truncate(kept);
        refused(of_files(&files), cause);
    }
    let zip = zipped(&series(1));
    refused(extract(&zip[..zip.len() / 2], &metaimage(label)), "truncated or damaged zip");
}

#[test]
fn enormous_claims_and_deep_nesting_are_refused() {
    let mut zip = zipped(&series(1));
    for entry in 0..zip.len() - 28 {
        if zip[entry..].starts_with(b"PK\x01\x02") {
            zip[entry + 24..entry + 28].copy_from_slice(&0xffff_fff0_u32.to_le_bytes());
        }
    }
    refused(extract(&zip, &metaimage(label)), "would unpack to 35 GiB");

    let nested = (0..40).fold(Set::default(), |inner, _| Set::default().items(tags::CONTENT_SEQUENCE, [inner]));
    for (file, cause) in [
        (slice(1, 0).short(tags::ROWS, 60_000).short(tags::COLUMNS, 60_000), "from 1 to 8192"),
        (slice(1, 0).text(tags::NUMBER_OF_FRAMES, 2_000_000_000), "claims 2000000000 frames"),
        (slice(1, 0).with(Tag(0x19, 0x1000), "UN", &[], 0xffff_fff0), "claims 4294967280 bytes"),
        (slice(1, 0).items(tags::CONTENT_SEQUENCE, [nested]), "more than 32 deep"),
    ] {
        refused(extract(&file.file(), &metaimage(label)), cause);
    }
}

#[test]
fn damaged_files_never_panic() {
    let (scan, mask) = (zipped(&series(1)), metaimage(|at| label([at[0], at[1], at[2] + 5])));
    let (slice, contours) = (slice(1, 0).file(), rtstruct(1, &[("GTV", "", outline())]).file());
    let damaged = |file: &[u8], place: usize, byte: u8| [&file[..place], &[byte], &file[place + 1..]].concat();
    let mut outcomes = [0; 2];
    for (place, byte) in (132..600).flat_map(|place| [0, b'9', b'e', 0xff].map(|byte| (place, byte))) {
        outcomes[usize::from(extract(&damaged(&slice, place, byte), &mask).is_ok())] += 1;
        outcomes[usize::from(extract(&scan, &damaged(&contours, place, byte)).is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 300), "{outcomes:?}");
}
