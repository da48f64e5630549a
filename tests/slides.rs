//! Slides through the services and through training.

use futures::StreamExt;
use immunofuse_domain::{CaseFile, ErrorKind, Extraction, FileKind, Recipe, Service};
use immunofuse_fusion::FeatureClients;
use serde_json::json;

use crate::support::*;

#[test]
fn fusion_reads_an_uploaded_slides_tiles_as_a_stream() {
    let (system, folder) = (SixProcesses::start(), tempfile::tempdir().unwrap());
    let slide = text(folder.path().join("slide.png"));
    let pixel = |x: u32, y: u32| image::Rgb([200 - (x * y % 60) as u8, 120 + (x % 40) as u8, 180 - (y / 20) as u8]);
    image::RgbImage::from_fn(2_400, 1_500, pixel).save(&slide).unwrap();
    let expected = rows(&run(&["features", "he", &slide, "--mpp", "0.5"]));

    let case = system.api.create_case(&json!({}));
    let stored = system.api.upload(&case, "kind=he_slide&mpp=0.5", &slide).expect(201);
    assert_eq!(stored["summary"], "a slide of 2400 x 1500 pixels of 0.5 um");
    let [case, id] = [case.rsplit('/').next(), stored["id"].as_str()].map(|id| id.unwrap().parse().unwrap());
    let mut file = CaseFile::local(FileKind::HeSlide, immunofuse_runtime::Store::file_key(case, id).as_ref());
    file.facts.mpp = Some(0.5);
    let trust = immunofuse_runtime::Trust::from_settings(system.data.path()).unwrap();
    let tiles = |recipe: Recipe, wanted: usize| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let fusion = FeatureClients::new(|service| system.processes[service.name()].url.clone(), &trust).unwrap();
            let extraction = Extraction { service: Service::Pathology, recipe, files: vec![file.clone()] };
            fusion.stream(&Default::default(), &extraction).await.unwrap().take(wanted).collect::<Vec<_>>().await
        })
    };
    // Readers that leave early must not keep the service's threads.
    (0..8).for_each(|_| assert!(tiles(Recipe::named("he-tiles"), 1)[0].is_ok()));
    let streamed = tiles(Recipe::named("he-tiles"), usize::MAX);
    assert_eq!((streamed.len(), expected.len()), (40, 40));
    for (tile, row) in streamed.into_iter().map(Result::unwrap).zip(&expected) {
        let red = tile.bytes.iter().step_by(3).map(|&red| f64::from(red)).sum::<f64>() / (299.0 * 299.0);
        assert_eq!((&tile.shape[..], red), (&[299, 299, 3][..], number(row, "normalised_r")));
    }
    let refused = tiles(Recipe::named("he-tiles").with("resolution", 20), usize::MAX).remove(0);
    assert_eq!(refused.unwrap_err().kind, ErrorKind::Invalid);
}

#[test]
fn annotations_are_checked_at_upload_and_their_layers_reach_the_prediction() {
    let (system, folder) = (SixProcesses::start(), tempfile::tempdir().unwrap());
    let layer = |name: &str, side: u32| {
        format!(
            r#"<Annotation Name="{name}"><Regions><Region Type="Rectangle"><Vertices><V X="20" Y="20"/><V X="{side}" Y="{side}"/></Vertices></Region></Regions></Annotation>"#
        )
    };
    let drawn = save(
        folder.path(),
        "drawn.annotations",
        format!("<Annotations>{}{}</Annotations>", layer("A", 100), layer("B", 260)),
    );
    let table =
        format!("case_id,test_case,ihc_slide,ihc_mask,mpp,layers\nA,1,{},{drawn},0.5,B\n", example("ihc_slide.jpg"));
    let expected =
        run_json(&["predict", &save(folder.path(), "cohort.csv", table), "--model", &text(SYNTHETIC.join("model"))]);

    let case = system.api.create_case(&json!({"test_case": true}));
    system.api.upload(&case, "kind=ihc_slide&mpp=0.5", &example("ihc_slide.jpg")).expect(201);
    system.api.upload(&case, "kind=ihc_mask", &drawn).refused(422, "It has 'A', 'B'");
    assert_eq!(
        system.api.upload(&case, "kind=ihc_mask&layers=B&origin=scan", &drawn).expect(201)["summary"],
        "regions of B"
    );
    crate::six_processes::assert_same_numbers(&system.api.predict(&case, "synthetic"), &expected[0]);
}

#[test]
fn a_model_keeps_its_sites_stain_vectors() {
    let (folder, stains) = (tempfile::tempdir().unwrap(), "0.72,0.64,0.268,0.36,0.52,0.775");
    let method = ["--method=dyam", "--outcome=response", "--repeats=1", "--modality=ihc=ihc-a", "--stains", stains];
    run(&[&["train", &text(SYNTHETIC.join("cohort.csv")), "--out", &text(folder.path().join("model"))], &method[..]]
        .concat());
    assert!(std::fs::read_to_string(folder.path().join("model/manifest.json")).unwrap().contains(stains));
}
