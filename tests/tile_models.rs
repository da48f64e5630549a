//! `tiles train` and `tiles predict`, and a tile model as the finder of an IHC slide's tumour.

use std::path::Path;

use image::RgbImage;
use serde_json::Value;

use crate::support::*;

fn encoder() -> String {
    format!("--encoder={}", text(H_AND_E.join("encoders").join(ENCODER)))
}

/// Squares of some synthetic slides, as `CLASS/PATIENT/N.png`.
fn cut(folder: &Path, patients: std::ops::Range<u32>) {
    for patient in patients {
        let slide = image::open(H_AND_E.join(format!("SYN-{patient:04}.jpg"))).unwrap();
        for ((class, left), top) in
            [("Tumour", 0), ("lymphocytes", 598), ("stroma", 897)].into_iter().flat_map(|it| [(it, 0), (it, 299)])
        {
            std::fs::create_dir_all(folder.join(format!("{class}/{patient}"))).unwrap();
            slide.crop_imm(left, top, 150, 150).save(folder.join(format!("{class}/{patient}/{top}.PNG"))).unwrap();
        }
    }
}

fn likeliest<'a>(row: &Row, classes: [&'a str; 3]) -> &'a str {
    assert!((classes.iter().map(|class| number(row, class)).sum::<f64>() - 1.0).abs() < 1e-12);
    classes.into_iter().max_by(|a, b| number(row, a).total_cmp(&number(row, b))).unwrap()
}

#[test]
fn a_folder_of_classes_gives_a_model_that_labels_unseen_tiles_and_a_bad_one_spoils_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let [seen, unseen, model, tuned, maps] =
        ["seen", "unseen", "model", "tuned", "maps"].map(|name| text(folder.path().join(name)));
    cut(Path::new(&seen), 1..9);
    cut(Path::new(&unseen), 9..13);
    save(Path::new(&seen), "Tumour/._1.png", "left by macOS");
    save(Path::new(&seen), "notes.txt", "");
    let trained = rows(&run(&["tiles", "train", &seen, &encoder(), "--out", &model]));
    let summary = Vec::from_iter(trained.iter().map(|row| (&*row["class"], &*row["tiles"], &*row["is_tumour"])));
    assert_eq!(summary, [("lymphocytes", "16", "false"), ("stroma", "16", "false"), ("Tumour", "16", "true")]);
    assert!(trained.iter().all(|row| number(row, "auc") > 0.95));
    run(&["tiles", "train", &seen, &encoder(), "--fine-tune", "--epochs=2", "--reinhard", "--out", &tuned]);

    save(Path::new(&unseen), "=cut.jpg", [0xff, 0xd8, 0xff, 0xe0]);
    RgbImage::from_pixel(40, 60, [0, 255, 0].into()).save(format!("{unseen}/green.png")).unwrap();
    for model in [&model, &tuned] {
        let printed = run(&["tiles", "predict", &unseen, "--model", model, "--maps", &maps, "--threads=1"]);
        assert_eq!(printed, run(&["tiles", "predict", &unseen, "--model", model, "--threads=3"]));
        let (tiles, others): (Vec<Row>, Vec<Row>) =
            rows(&printed).into_iter().partition(|row| row["file"].contains('/'));
        assert!(
            tiles.len() == 24
                && tiles.iter().all(|row| row["file"].starts_with(likeliest(row, ["Tumour", "lymphocytes", "stroma"])))
        );
        assert_eq!(
            (&*others[0]["file"], &*others[0]["Tumour"], &*others[0]["error"]),
            ("'=cut.jpg", "", "is a truncated JPEG")
        );
        assert!(others[1]["warnings"].contains("another scale") && others[1]["warnings"].contains("unlike"));
    }
    assert_eq!(image::image_dimensions(format!("{maps}/stroma/9/0.PNG.map.png")).unwrap(), (2 * 96, 96 + 16));
    let weights = |model: &str| {
        files_under(Path::new(model)).into_iter().filter_map(|path| Some(path.file_name()?.to_owned())).min()
    };
    assert_ne!(weights(&model), weights(&tuned));

    let (slide, cohort, out) =
        (text(H_AND_E.join("SYN-0001.jpg")), text(H_AND_E.join("cohort.csv")), text(folder.path().join("out")));
    let refusals: [(&[&str], &str); 7] = [
        (&["tiles", "predict", &slide, "--mpp=0.5", "--model", &model], "with --resolution"),
        (&["cross-validate", &cohort, "--method=tiles", &encoder(), "--tissue", &model], "with --resolution"),
        (&["predict", &cohort, "--model", &model], "classifies tiles, and not patients"),
        (&["tiles", "train", &seen, &encoder(), "--out", &model], "never overwritten"),
        (&["tiles", "train", &unseen, &encoder(), "--out", &out], "is in no class"),
        (&["tiles", "train", &format!("{seen}/stroma"), &encoder(), "--out", &out], "has 2 tile(s), and needs 5"),
        (&["tiles", "train", &seen, &encoder(), "--epochs=3", "--out", &out], "only --fine-tune"),
    ];
    refusals
        .iter()
        .for_each(|(arguments, cause)| assert!(refusal(arguments).contains(cause), "{}", refusal(arguments)));
}

#[test]
fn a_model_from_annotations_maps_an_unseen_slide_and_its_heat_map_lies_on_the_tiles() {
    let (maps, slide) = (tempfile::tempdir().unwrap(), text(H_AND_E.join("SYN-0040.jpg")));
    let tiles = rows(&run(&[
        "tiles",
        "predict",
        &slide,
        "--mpp=0.5",
        "--model",
        &text(H_AND_E.join("tissue")),
        "--maps",
        &text(&maps),
    ]));
    let (classes, map) = (
        ["Tumor", "Lymphocytes", "Connective tissue"],
        image::open(maps.path().join("3_tumor.png")).unwrap().into_rgb8(),
    );
    assert_eq!(tiles.len(), 8);
    for tile in &tiles {
        let column = number(tile, "x") as usize / 299;
        assert_eq!(likeliest(tile, classes), classes[column.saturating_sub(1)]);
        let [x, y] = ["x", "y"].map(|axis| ((number(tile, axis) + 150.0) * f64::from(map.width()) / 1_196.0) as u32);
        let [red, _, blue] = map.get_pixel(x, y).0;
        assert_eq!(red > blue, column < 2, "{tile:?}");
    }
}

#[test]
fn an_ihc_slide_with_no_mask_is_measured_where_the_classifier_finds_tumour() {
    let folder = tempfile::tempdir().unwrap();
    let [tiles, tissue, model] = ["tiles", "tissue", "model"].map(|name| text(folder.path().join(name)));
    let stroma = |x: u32, y: u32| image::Rgb([215 - (y % 7 * 9) as u8, 160 + (x % 3) as u8, 110]);
    for (number, class) in (0..24).flat_map(|number| [(number, "tumour"), (number, "stroma")]) {
        let cells = image::open(SYNTHETIC.join(format!("SYN-{:04}/ihc_slide.jpg", 1 + number)));
        let Ok(cells) = cells.map(|cells| cells.crop_imm(0, 0, 96, 96).into_rgb8()) else { continue };
        std::fs::create_dir_all(format!("{tiles}/{class}")).unwrap();
        let tile = if class == "tumour" { cells } else { RgbImage::from_fn(96, 96, |x, y| stroma(x, y + number)) };
        tile.save(format!("{tiles}/{class}/{number}.png")).unwrap();
    }
    run(&["tiles", "train", &tiles, &encoder(), "--stain=ihc", "--resolution=0.5", "--out", &tissue]);
    let method = ["--method=logistic", "--modality=ihc=PixelIntensity_mean", "--repeats=1", "--tissue", &tissue];
    run(&[&["train", &text(SYNTHETIC.join("cohort.csv")), "--out", &model][..], &method].concat());

    let cells = image::open(example("ihc_slide.jpg")).unwrap().into_rgb8();
    let draw = |name: &str, pixel: &dyn Fn(u32, u32) -> image::Rgb<u8>| {
        RgbImage::from_fn(576, 288, pixel).save(folder.path().join(name)).unwrap()
    };
    draw("half.png", &|x, y| if x < 288 { stroma(x, y) } else { *cells.get_pixel(x - 288, y) });
    draw("none.png", &stroma);
    draw("right.png", &|x, _| [255 * u8::from(x >= 288); 3].into());
    draw("all.png", &|_, _| [255; 3].into());
    let table = "case_id,test_case,mpp,ihc_slide,ihc_mask\nA,1,0.5,half.png,\nB,1,0.5,half.png,right.png\nC,1,0.5,half.png,all.png\nD,1,0.5,none.png,\n";
    let scored = run_json(&["predict", &save(folder.path(), "cohort.csv", table), "--model", &model]);
    let stain = |case: &Value| case["inputs"]["pixelintensity_mean"].as_f64().unwrap();
    assert!(
        (stain(&scored[0]) / stain(&scored[1]) - 1.0).abs() < 0.01 && stain(&scored[2]) > 1.5 * stain(&scored[1]),
        "{scored}"
    );
    assert!(scored[0]["warnings"].to_string().contains("tumour_by_classifier"));
    assert!(scored[3]["error"].as_str().unwrap().contains("too little tumour"));
}
