//! A melanoma cohort with an H&E slide for each patient. Tumours that will not respond have larger nuclei.

use std::io;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rayon::prelude::*;

use crate::{COHORT_FILE, MPP, Random, normal, recist};

const ANNOTATED_FILE: &str = "annotated.csv";
const REGIONS_FILE: &str = "regions.geojson";
const ANNOTATED: usize = 10;
const TILE: u32 = 299;
const ROWS: u32 = 2;
/// Of each column of tiles.
const TISSUES: [&str; 4] = ["Tumor", "Tumor", "Lymphocytes", "Connective tissue"];
const REGIMENS: [&str; 3] = ["anti-CTLA-4", "anti-PD-1", "combination"];

fn slide(signal: f64, random: &mut Random) -> io::Result<Vec<u8>> {
    // A cell's width, and its nucleus's half axes.
    let tumour = (8.0 - 1.5 * signal).clamp(4.0, 12.0);
    let cells = [(30, [tumour; 2]), (30, [tumour; 2]), (13, [5.0; 2]), (46, [11.0, 2.0])];
    let offsets = Vec::from_iter((0..997).map(|_| [(); 2].map(|()| random.random_range(-1.5..1.5))));
    let picture = RgbImage::from_fn(TISSUES.len() as u32 * TILE, ROWS * TILE, |x, y| {
        let (width, axes) = cells[(x / TILE) as usize];
        let offset = offsets[(x / width * 131 + y / width) as usize % offsets.len()];
        let along =
            |axis: usize| (f64::from([x, y][axis] % width) - f64::from(width) / 2.0 + offset[axis]) / axes[axis];
        let (colour, grain) =
            (if along(0).hypot(along(1)) < 1.0 { [85, 55, 140] } else { [225, 150, 195] }, random.random_range(0..12));
        Rgb(colour.map(|level| level + grain))
    });
    let mut jpeg = Vec::new();
    picture.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 90)).map(|()| jpeg).map_err(io::Error::other)
}

fn regions() -> String {
    let feature = |(column, name): (u32, &str)| {
        let (left, right, bottom) = (column * TILE, (column + 1) * TILE, ROWS * TILE);
        let geometry = format!(
            r#"{{"type":"Polygon","coordinates":[[[{left},0],[{right},0],[{right},{bottom}],[{left},{bottom}],[{left},0]]]}}"#
        );
        format!(r#"{{"type":"Feature","geometry":{geometry},"properties":{{"classification":{{"name":"{name}"}}}}}}"#)
    };
    format!(
        r#"{{"type":"FeatureCollection","features":[{}]}}"#,
        Vec::from_iter((0..).zip(TISSUES).map(feature)).join(",")
    )
}

/// Gives the patient's row.
fn write_patient(folder: &Path, number: usize, seed: u64) -> io::Result<String> {
    let random = &mut Random::seed_from_u64(seed);
    random.set_stream(number as u64);
    let (case_id, tendency) = (format!("SYN-{:04}", number + 1), normal(random));
    let (ecog, regimen) = (random.random_range(0..3), random.random_range(0..REGIMENS.len()));
    let outcome = 0.3 + tendency + 0.3 * (regimen as f64 - f64::from(ecog)) + 0.3 * normal(random);
    let months = 6.0 * (0.8 * outcome).exp() * random.sample::<f64, _>(Exp1);
    std::fs::write(folder.join(format!("{case_id}.jpg")), slide(tendency + 0.3 * normal(random), random)?)?;
    let followed = format!("{},{:.2},{}", recist(outcome), months.min(36.0), u8::from(months < 36.0));
    Ok(format!("{case_id},Melanoma,1,{ecog},{},{followed},{MPP},{case_id}.jpg", REGIMENS[regimen]))
}

/// With a second table of its first few patients, whose slides are annotated.
pub fn write_he_cohort(folder: &Path, patients: usize, seed: u64) -> io::Result<()> {
    const HEADER: &str = "case_id,cancer_type,test_case,ecog,regimen,bor,pfs_months,pfs_event,mpp,he_slide";
    std::fs::create_dir_all(folder)?;
    let rows: Vec<String> =
        (0..patients).into_par_iter().map(|number| write_patient(folder, number, seed)).collect::<io::Result<_>>()?;
    let annotated = Vec::from_iter(rows.iter().take(ANNOTATED).map(|row| format!("{row},{REGIONS_FILE}")));
    std::fs::write(folder.join(REGIONS_FILE), regions())?;
    std::fs::write(folder.join(ANNOTATED_FILE), format!("{HEADER},he_mask\n{}\n", annotated.join("\n")))?;
    std::fs::write(folder.join(COHORT_FILE), format!("{HEADER}\n{}\n", rows.join("\n")))
}
