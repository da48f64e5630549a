//! Trains the four subnetworks and their ensemble, so that every patient's risk is from what had not learnt that patient's
//! outcome.

use std::array::from_fn;

use immunofuse_domain::{Error, Result};
use immunofuse_stats::{Followed, Matrix, Standard, log_rank_cut_off, pick};

use super::descent::{Descent, Journal, Task, for_each_case};
use super::ensemble::{Ensemble, Kind, clusters_by_risk};
use super::networks::FIRST_BLOCK;
use super::settings::Settings;
use super::tasks::{Chest, Reconstruction, Supervised, Survival};
use super::volumes::WINDOWS;
use super::weights::Weights;
use super::{DeepCt, Description, distance, standardised, unet_features};

const ENSEMBLE_FOLDS: usize = 5;
/// Times the other networks', since an epoch on features takes next to nothing.
const COX_EPOCHS: usize = 4;

/// Where a patient is in the paper's split of 6:1:3.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Held out from the member of this number, and learnt from by the others.
    Training(usize),
    Validation,
    Test,
}

pub struct Fitting<'a> {
    pub settings: &'a Settings,
    pub ensemble: Kind,
    pub chests: &'a [Chest<'a>],
    pub roles: &'a [Role],
    /// Each chest's patient.
    pub patients: &'a [usize],
    pub seed: u64,
    pub journal: &'a dyn Journal,
}

pub struct Fitted {
    pub model: DeepCt,
    /// For each chest: the subnetworks' standardised risks, and the ensemble's.
    pub subnetworks: Vec<Vec<f64>>,
    pub risks: Vec<f64>,
}

fn unfit() -> Error {
    Error::internal("an ensemble does not fit its own risks")
}

/// Of each column. There is at least one row.
fn standards(rows: &[Vec<f64>]) -> Vec<Standard> {
    Matrix::from_rows(rows[0].len(), rows).columns().map(Standard::of).collect()
}

impl Fitting<'_> {
    fn having(&self, is_wanted: impl Fn(Role) -> bool) -> Vec<usize> {
        (0..self.roles.len()).filter(|&case| is_wanted(self.roles[case])).collect()
    }

    /// Those not in the test set who have the outcome, with it.
    fn discovery(&self) -> (Vec<usize>, Vec<Followed>) {
        let outcome = |case: usize| Some((case, self.chests[case].targets.followed[0]?));
        self.having(|role| role != Role::Test).into_iter().filter_map(outcome).unzip()
    }

    fn descent<'a>(&'a self, name: String, task: &'a dyn Task, sets: [&'a [usize]; 2], number: usize) -> Descent<'a> {
        let (&Settings { batch, epochs, rate, patience, .. }, [training, validation]) = (self.settings, sets);
        let seed = self.seed ^ (number as u64 + 1) << 16;
        Descent { name, task, training, validation, batch, epochs, rate, patience, seed, journal: self.journal }
    }

    /// No outcome is read, so one for each window serves every member. Only its first block is kept.
    fn unet(&self, window: usize, validation: &[usize]) -> Result<Weights> {
        let (settings, training) = (self.settings, self.having(|role| matches!(role, Role::Training(_))));
        let task = Reconstruction { window, settings, chests: self.chests };
        let descent =
            self.descent(format!("U-Net {} of {WINDOWS}", window + 1), &task, [&training, validation], window);
        let mut weights = Descent { batch: settings.crops_at_once, epochs: settings.crop_epochs, ..descent }.run()?;
        weights.0.retain(|name, _| name.starts_with(FIRST_BLOCK));
        Ok(weights)
    }

    /// It adds its risks to the sums for those whom it has not seen. They are standardised by the validation set's, which
    /// no member has.
    fn member(&self, task: &Survival, member: usize, sums: &mut [Vec<f64>]) -> Result<(Weights, Standard)> {
        let (validation, members) = (self.having(|role| role == Role::Validation), self.settings.members);
        let training = self.having(|role| matches!(role, Role::Training(own) if own != member));
        let (network, name) =
            (task.network as usize, ["DenseNet", "Cox network", "autoencoder"][task.network as usize]);
        let number = WINDOWS + member * Supervised::ALL.len() + network;
        let mut descent =
            self.descent(format!("{name} {} of {members}", member + 1), task, [&training, &validation], number);
        if task.network == Supervised::Cox {
            (descent.epochs, descent.patience) = (COX_EPOCHS * descent.epochs, COX_EPOCHS * descent.patience);
        }
        let weights = descent.run()?;
        let unseen =
            [validation.clone(), self.having(|role| role == Role::Test || role == Role::Training(member))].concat();
        let risks = Vec::from_iter(descent.outputs(&weights, &unseen)?.iter().map(|heads| heads[0]));
        let standard = Standard::of(&risks[..validation.len()]);
        for (case, risk) in unseen.into_iter().zip(risks) {
            let among = if self.roles[case] == Role::Training(member) { 1 } else { members };
            sums[case][network] += standard.apply(risk) / among as f64;
        }
        Ok((weights, standard))
    }

    /// The discovery set's risks are each from an ensemble of the other folds.
    fn joined(&self, subnetworks: &[Vec<f64>]) -> Result<(Ensemble, Vec<f64>)> {
        let (cases, followed) = self.discovery();
        let fit = |places: &[usize]| {
            Ensemble::fit(self.ensemble, &pick(subnetworks, &pick(&cases, places)), &pick(&followed, places), self.seed)
        };
        let whole = fit(&Vec::from_iter(0..cases.len()))?;
        let mut risks = whole.risks(subnetworks).ok_or_else(unfit)?;
        let events = Vec::from_iter(followed.iter().map(|one| one.event));
        let folds =
            immunofuse_stats::stratified_group_folds(&pick(self.patients, &cases), &events, ENSEMBLE_FOLDS, self.seed);
        for fold in 0..ENSEMBLE_FOLDS {
            let (unseen, seen): (Vec<usize>, Vec<usize>) = (0..cases.len()).partition(|&place| folds[place] == fold);
            if let (unseen @ [_, ..], [_, ..]) = (&pick(&cases, &unseen)[..], &seen[..]) {
                let own = fit(&seen)?.risks(&pick(subnetworks, unseen)).ok_or_else(unfit)?;
                unseen.iter().zip(own).for_each(|(&case, risk)| risks[case] = risk);
            }
        }
        Ok((whole, risks))
    }

    fn usual_places(&self, model: &DeepCt, cases: &[usize]) -> Result<Vec<Standard>> {
        let map = |&case: &usize| model.run(self.chests[case].read(self.settings.side)?).map(|(_, [map, ..])| map);
        Ok(standards(&cases.iter().map(map).collect::<Result<Vec<_>>>()?))
    }

    /// Every role has patients with the outcome.
    pub fn run(&self) -> Result<Fitted> {
        let (settings, chests, (discovery, followed)) = (self.settings, self.chests, self.discovery());
        let validation = self.having(|role| role == Role::Validation);
        let mut weights = (0..WINDOWS).map(|window| self.unet(window, &validation)).collect::<Result<Vec<_>>>()?;
        let volume = |case: usize| {
            self.journal.progress("the U-Nets' features", case as f64 / chests.len() as f64)?;
            chests[case].read(settings.side)?.into_tensor().map_err(immunofuse_networks::device::failed)
        };
        let run = |volumes: &_| unet_features(&weights, settings, volumes);
        let raw = for_each_case(&self.having(|_| true), settings.crops_at_once, volume, run)?;
        let scales = standards(&pick(&raw, &discovery));
        let features = Vec::from_iter(raw.iter().map(|row| standardised(row, &scales)));

        let clusters = clusters_by_risk(&pick(&features, &discovery), &followed, self.seed);
        let leanings = Vec::from_iter(features.iter().map(|row| clusters.leaning(row)));
        let leaning = Standard::of(&pick(&leanings, &discovery));
        let mut subnetworks = Vec::from_iter(leanings.iter().map(|&own| vec![0.0, 0.0, 0.0, leaning.apply(own)]));
        let mut members = vec![from_fn(|_| Standard::of(&[])); settings.members];
        for (member, standards) in members.iter_mut().enumerate() {
            for (network, standard) in Supervised::ALL.into_iter().zip(standards) {
                let own;
                (own, *standard) = self.member(
                    &Survival { network, settings, chests, features: &features },
                    member,
                    &mut subnetworks,
                )?;
                weights.push(own);
            }
        }

        let (ensemble, risks) = self.joined(&subnetworks)?;
        let description = Description {
            settings: settings.clone(),
            scales,
            furthest: discovery.iter().map(|&case| distance(&features[case])).fold(0.0, f64::max),
            clusters,
            leaning,
            members,
            places: Vec::new(),
            ensemble,
            cut_off: log_rank_cut_off(&pick(&risks, &discovery), &followed),
        };
        let mut model = DeepCt { description, weights };
        model.description.places = self.usual_places(&model, &validation)?;
        Ok(Fitted { model, subnetworks, risks })
    }
}
