use std::collections::BTreeMap;
use std::sync::Mutex;

use immunofuse_stats::{Followed, harrell_c};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::ensemble::Kind;
use super::*;
use crate::{Spill, Spilled};

#[test]
fn each_network_has_pytorchs_outputs_loss_and_gradients() {
    let files: [(&str, &[u8]); 4] = [
        ("densenet", include_bytes!("../../fixtures/deep-ct/densenet.safetensors")),
        ("unet", include_bytes!("../../fixtures/deep-ct/unet.safetensors")),
        ("cox", include_bytes!("../../fixtures/deep-ct/cox.safetensors")),
        ("autoencoder", include_bytes!("../../fixtures/deep-ct/autoencoder.safetensors")),
    ];
    for (name, file) in files {
        let (mut trial, (_, sets)) = (
            Trial::read(file).unwrap(),
            weights::unpack::<serde_json::Value>(file, &candle_core::Device::Cpu).unwrap(),
        );
        for (part, ours) in [("predicted", trial.predict().unwrap()), ("step", trial.step(true).unwrap())] {
            let expected: Vec<f32> = sets[2].0[part].to_vec1().unwrap();
            assert_eq!(ours.len(), expected.len());
            for (place, (ours, expected)) in ours.iter().zip(expected).enumerate() {
                assert!(
                    (ours - expected).abs() < 1e-4 * expected.abs().max(1.0),
                    "{name} {part} {place}: {ours} {expected}"
                );
                assert!(*ours != 0.0 || part == "predicted", "{name}: weight {place} has no gradient");
            }
        }
    }
}

#[test]
fn a_distortion_keeps_what_is_flat_flat_and_a_flip_or_turn_loses_no_voxel() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (flat, ramp) = (Volume { side: 4, voxels: vec![[0.5; 3]; 64] }, (0..64).map(|at| [at as f32 / 100.0; 3]));
    let (ramp, mut arrangements) = (Volume { side: 4, voxels: ramp.collect() }, Vec::new());
    for _ in 0..3_000 {
        let distorted = flat.clone().distorted(&mut random).voxels;
        assert!(distorted.iter().all(|voxel| *voxel == distorted[0]) && (0.45..=0.55).contains(&distorted[0][0]));
        let moved = ramp.clone().distorted(&mut random).voxels;
        if ramp.voxels.iter().all(|voxel| moved.contains(voxel)) && !arrangements.contains(&moved) {
            arrangements.push(moved);
        }
    }
    // Two ways along the body, by the eight symmetries of a square.
    assert_eq!(arrangements.len(), 16);
}

/// Risks whose first column is the hazard's, whose second is near it, and whose others are noise.
fn followed_risks(count: usize, seed: u64) -> (Vec<Vec<f64>>, Vec<Followed>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let patient = |_| {
        let [risk, a, b, c] = [(); 4].map(|()| random.random_range(-1.7..1.7_f64));
        let time = -random.random::<f64>().ln() * (-1.5 * risk).exp();
        (vec![risk, 0.8 * risk + 0.6 * a, b, c], Followed { time: time.min(3.0), event: time < 3.0 })
    };
    (0..count).map(patient).unzip()
}

#[test]
fn every_ensemble_ranks_new_patients_and_the_learnt_ones_ignore_noise() {
    let ((rows, followed), (unseen, theirs)) = (followed_risks(300, 1), followed_risks(1_000, 2));
    let ranking = |risks: &[f64]| harrell_c(risks, &theirs).unwrap().value;
    let best = ranking(&Vec::from_iter(unseen.iter().map(|row| row[0])));
    for (kind, shortfall) in Kind::ALL.into_iter().zip([0.12, 0.02, 0.08, 0.02]) {
        let ours = ranking(&Ensemble::fit(kind, &rows, &followed, 0).unwrap().risks(&unseen).unwrap());
        assert!(ours > best - shortfall, "{kind}: {ours} of {best}");
    }
}

/// It stops the work once it has been told of so many steps.
#[derive(Default)]
struct Memory(Mutex<(BTreeMap<String, Vec<u8>>, usize)>);

impl Journal for Memory {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().0.get(name).cloned())
    }

    fn write(&self, name: &str, checkpoint: Vec<u8>) -> Result<()> {
        self.0.lock().unwrap().0.insert(name.into(), checkpoint);
        Ok(())
    }

    fn progress(&self, name: &str, _: f64) -> Result<()> {
        let left = &mut self.0.lock().unwrap().1;
        *left = left.checked_sub((!name.ends_with("features")).into()).ok_or(Error::unavailable("stopped"))?;
        Ok(())
    }

    fn interval(&self) -> std::time::Duration {
        Default::default()
    }
}

struct Cohort {
    settings: Settings,
    spill: Spill,
    followed: Vec<Followed>,
    roles: Vec<Role>,
}

impl Cohort {
    fn new() -> Self {
        let settings =
            Settings { side: 16, stages: vec![4, 4], members: 2, epochs: 3, crop_epochs: 2, ..Settings::small() };
        let ((rows, followed), mut random) = (followed_risks(40, 3), ChaCha8Rng::seed_from_u64(4));
        let spill = Spill::new(Volume::byte_count(16)).unwrap();
        for row in rows {
            let voxel = |_| ((20_000.0 + 9_000.0 * row[0]) * random.random::<f64>()) as u16;
            spill.push(&Vec::from_iter((0..3 * 16 * 16 * 16).map(voxel).flat_map(u16::to_le_bytes))).unwrap();
        }
        let role = |case: usize| [Role::Test, Role::Validation, Role::Training(0), Role::Training(1)][case % 4];
        Self { settings, spill, followed, roles: (0..40).map(role).collect() }
    }

    fn fit(&self, journal: &Memory, steps: usize) -> Result<Fitted> {
        journal.0.lock().unwrap().1 = steps;
        let chest = |(number, followed): (u64, &Followed)| Chest {
            volume: Spilled(&self.spill, number),
            targets: Targets { followed: [Some(*followed), None], ..Targets::default() },
        };
        let (chests, patients) = (&Vec::from_iter((0..).zip(&self.followed).map(chest)), &Vec::from_iter(0..40));
        let (settings, roles) = (&self.settings, &self.roles);
        Fitting { settings, ensemble: Kind::Trees, chests, roles, patients, seed: 1, journal }.run()
    }
}

#[test]
fn a_training_that_is_stopped_every_few_steps_ends_with_the_same_bytes() {
    let (cohort, journal) = (Cohort::new(), Memory::default());
    let whole = cohort.fit(&Memory::default(), usize::MAX).unwrap().model.to_bytes().unwrap();
    let (stops, resumed) = (0..100).find_map(|stops| Some((stops, cohort.fit(&journal, 5).ok()?))).unwrap();
    assert!(stops > 8 && resumed.model.to_bytes().unwrap() == whole, "{stops}");
}

#[test]
fn no_outcome_reaches_its_own_patients_risk_and_a_saved_model_gives_the_test_sets() {
    let mut cohort = Cohort::new();
    let before = cohort.fit(&Memory::default(), usize::MAX).unwrap();
    let saved = DeepCt::from_bytes(&before.model.to_bytes().unwrap()).unwrap();
    let scored = saved.score(Volume::from_bytes(&Spilled(&cohort.spill, 4).read().unwrap(), 16)).unwrap();
    assert!(scored.subnetworks.iter().zip(&before.subnetworks[4]).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3));
    assert!((scored.risk - before.risks[4]).abs() < 1e-3 && scored.attention.len() == 8);
    assert!(saved.score(Volume { side: 16, voxels: vec![[1.0; 3]; 4_096] }).unwrap().is_unfamiliar);

    let mut changed = |role: Role| {
        let having = cohort.followed.iter_mut().zip(&cohort.roles).filter(|(_, own)| **own == role);
        having.for_each(|(followed, _)| *followed = Followed { time: 1.0 / followed.time, event: true });
        cohort.fit(&Memory::default(), usize::MAX).unwrap()
    };
    assert!(changed(Role::Test).model.to_bytes().unwrap() == before.model.to_bytes().unwrap());
    let after = changed(Role::Training(0));
    assert_eq!(after.subnetworks[2][..3], before.subnetworks[2][..3]);
    assert_ne!(after.subnetworks[3][..3], before.subnetworks[3][..3]);
}

mod slow {
    use candle_core::Device;
    use immunofuse_networks::operations::Adam;

    use super::*;

    #[test]
    #[ignore = "slow"]
    fn the_papers_size_takes_a_step_on_two_chests_in_under_16_gb() {
        let (settings, random) = (Settings::paper(), || ChaCha8Rng::seed_from_u64(1));
        let targets = [1.0, 2.0]
            .map(|time| Targets { followed: [Some(Followed { time, event: true }); 2], ..Targets::default() });
        let volumes = Tensor::rand(0_f32, 1.0, (2, 128, 128, 128, 3), &Device::Cpu).unwrap();
        for network in [Some(Supervised::DenseNet), Some(Supervised::Autoencoder), None] {
            let loss = |pass: &mut Pass, count: usize| {
                let volumes = volumes.narrow(0, 0, count)?;
                match network {
                    Some(network) => network.loss(pass, &settings, &volumes, &targets.each_ref()[..count]),
                    None => networks::unet_errors(pass, &settings, &volumes.narrow(4, 0, 1)?)?.mean_all(),
                }
            };
            let mut pass = Pass::new(&Weights::default(), Mode::Creating(random()), &Device::Cpu);
            loss(&mut pass, 1).unwrap();
            let weights = pass.weights.learning(&Device::Cpu).unwrap();
            let mode = Mode::Training { random: random(), earlier_steps: 0 };
            let loss = loss(&mut Pass::new(&weights, mode, &Device::Cpu), 2).unwrap();
            Adam::new(weights.variables().unwrap(), 0.0).unwrap().step(&loss.backward().unwrap(), 0.001).unwrap();
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let peak =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
            let gigabytes = peak.map_or(f64::NAN, |kibibytes: f64| kibibytes * 1_024e-9);
            println!("{network:?}: {gigabytes:.1} GB");
            assert!(loss.to_scalar::<f32>().unwrap().is_finite() && gigabytes < 16.0, "{network:?}: {gigabytes}");
        }
    }
}
