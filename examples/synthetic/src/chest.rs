//! A cohort with a whole chest CT for each patient. The hazard rises with the mottling of the lungs, and apart from that
//! with ECOG and a liver metastasis.

use std::f64::consts::TAU;
use std::io;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, UnitSphere};
use rayon::prelude::*;

use crate::images::nifti;
use crate::{COHORT_FILE, Random, normal, recist};

const SIZE: [usize; 3] = [80, 56, 44];
const SPACING_MM: [f32; 3] = [4.5, 4.5, 6.0];
const WAVES: usize = 8;

/// The chest's size, its lungs' density and the scanner's noise vary too, and mean nothing.
fn scan(mottling: f64, random: &mut Random) -> io::Result<Vec<u8>> {
    let (scale, density, noise) =
        (random.random_range(0.9..1.05), random.random_range(-830.0..-770.0), random.random_range(10.0..30.0));
    let depth = (45.0 * (0.45 * mottling).exp()).min(150.0) / (WAVES as f64 / 2.0).sqrt();
    let waves = [(); WAVES].map(|()| {
        let (direction, pace): ([f64; 3], f64) = (random.sample(UnitSphere), TAU / random.random_range(30.0..50.0));
        (direction.map(|part| part * pace), random.random_range(0.0..TAU))
    });
    let voxel = |index: usize| {
        let at = [index % SIZE[0], index / SIZE[0] % SIZE[1], index / SIZE[0] / SIZE[1]];
        let [x, y, z] =
            [0, 1, 2].map(|axis| (at[axis] as f64 + 0.5 - SIZE[axis] as f64 / 2.0) * f64::from(SPACING_MM[axis]));
        let in_lung =
            ((x.abs() / scale - 75.0) / 55.0).powi(2) + (y / scale / 70.0).powi(2) + (z / scale / 110.0).powi(2) < 1.0;
        let pattern = || waves.iter().map(|([a, b, c], phase)| (a * x + b * y + c * z + phase).sin()).sum::<f64>();
        let tissue = match () {
            () if in_lung => (density + depth * pattern()).clamp(-1_000.0, -450.0),
            () if (x / 160.0).hypot(y / 105.0) < scale => 40.0,
            () => return -1_000,
        };
        (tissue + noise * normal(random)) as i16
    };
    nifti(SIZE, SPACING_MM, &Vec::from_iter((0..SIZE.iter().product()).map(voxel)))
}

/// Gives the patient's row.
fn write_patient(folder: &Path, number: usize, seed: u64) -> io::Result<String> {
    let random = &mut Random::seed_from_u64(seed);
    random.set_stream(number as u64);
    let (case_id, mottling) = (format!("SYN-{:04}", number + 1), normal(random));
    let (ecog, [liver, male, kras]) =
        (random.random_range(0..3), [0.3, 0.5, 0.3].map(|share| u8::from(random.random_bool(share))));
    let risk = mottling + 0.6 * (f64::from(ecog) - 1.0) + 0.9 * (f64::from(liver) - 0.3);
    let (death, follow_up) = (14.0 * (-risk).exp() * random.sample::<f64, _>(Exp1), random.random_range(18.0..48.0));
    let progression = death.min(8.0 * (-risk).exp() * random.sample::<f64, _>(Exp1));
    let [pfs, os] = [progression, death]
        .map(|months| format!("{:.2},{}", months.clamp(0.01, follow_up), u8::from(months < follow_up)));
    let (age, dnlr, ldh) =
        (random.random_range(45..85), 2.5 * (0.3 * normal(random)).exp(), random.random_range(150..350));
    let (response, sex) = (recist(0.5 * normal(random) - risk), ["female", "male"][usize::from(male)]);
    std::fs::write(folder.join(format!("{case_id}.nii.gz")), scan(mottling, random)?)?;
    Ok(format!(
        "{case_id},NSCLC,1,{age},{sex},{ecog},{liver},{kras},{dnlr:.2},{ldh},250,{mottling:.3},{response},{pfs},{os},{case_id}.nii.gz"
    ))
}

pub fn write_chest_cohort(folder: &Path, patients: usize, seed: u64) -> io::Result<()> {
    const HEADER: &str = "case_id,cancer_type,test_case,age,sex,ecog,liver_metastasis,kras_driver,dnlr,ldh_u_l,\
        ldh_upper_limit_u_l,planted_mottling,bor,pfs_months,pfs_event,os_months,os_event,ct";
    std::fs::create_dir_all(folder)?;
    let rows: Vec<String> =
        (0..patients).into_par_iter().map(|number| write_patient(folder, number, seed)).collect::<io::Result<_>>()?;
    std::fs::write(folder.join(COHORT_FILE), format!("{HEADER}\n{}\n", rows.join("\n")))
}
