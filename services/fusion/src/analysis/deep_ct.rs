//! What Saad 2023 reports of Deep-CT beyond any model's figures, all on the test set.

use immunofuse_domain::analysis::Ensemble as Kind;
use immunofuse_domain::{Outcome, Result};
use immunofuse_models::deep_ct::ensemble::Ensemble;
use immunofuse_models::deep_ct::{Role, SUBNETWORKS};
use immunofuse_stats::hypothesis::{ChiSquare, benjamini_hochberg, spearman};
use immunofuse_stats::{Estimate, Followed, Outcomes, log_rank, log_rank_cut_off, pick};
use serde::Serialize;

use super::Experiment;
use super::comparisons::reclassification_between;
use super::survival::{RiskGroup, Split};
use crate::training::chests::{ChestRisks, Trained};
use crate::training::correlates::Correlates;
use crate::training::patients::{MIN_EVIDENCE, Sample};
use crate::training::{Fold, Risks, Scored, split};

pub const JOINT_GROUPS: [&str; 4] =
    ["low by both", "high by the benchmark alone", "high by Deep-CT alone", "high by both"];

#[derive(Debug, Serialize)]
pub struct Ranked {
    /// `subnetwork`, `ensemble`, `ablation` or `model`.
    pub kind: &'static str,
    pub name: String,
    /// C-indices.
    pub os: Option<Estimate>,
    pub pfs: Option<Estimate>,
    /// What the model's risk groups gain over this one's.
    pub net_reclassification: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub struct Correlate {
    pub kind: &'static str,
    pub name: String,
    pub patients: usize,
    pub spearman: f64,
    pub p: f64,
    /// Adjusted among those of its kind.
    pub q: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct DeepCt {
    /// Whose risk the networks give, and the groups below are of.
    pub outcome: Outcome,
    pub ensemble: Kind,
    /// Cases in the training, validation and test sets.
    pub split: [usize; 3],
    pub cut_off: f64,
    /// The method that did best on the other modalities.
    pub benchmark: Option<String>,
    pub rankings: Vec<Ranked>,
    pub risk_groups: Option<Split>,
    /// In the order of [`JOINT_GROUPS`].
    pub joint_groups: Vec<RiskGroup>,
    pub joint_log_rank: Option<ChiSquare>,
    /// From the strongest, among everyone with a scan.
    pub correlates: Vec<Correlate>,
}

/// A risk for each test case that has one, and the cut-off that the others gave.
struct Tested {
    risks: Risks,
    cut_off: f64,
}

impl Tested {
    fn is_high(&self, case: usize) -> Option<bool> {
        self.risks[case].map(|risk| risk > self.cut_off)
    }

    fn on(&self, sample: &Sample) -> Scored {
        Scored::new(sample, vec![pick(&self.risks, &sample.cases)])
    }
}

fn followed(sample: &Sample) -> &[Followed] {
    if let Outcomes::Timed(followed) = &sample.outcomes { followed } else { &[] }
}

fn correlates(trained: &Trained) -> Vec<Correlate> {
    let correlate = |(&(kind, ref name), (cases, values)): <&Correlates as IntoIterator>::Item| {
        let pairs = cases
            .iter()
            .zip(values)
            .filter_map(|(&case, &value)| Some((trained.risks[case].as_ref()?.ensemble, value)));
        let (risks, values): (Vec<f64>, Vec<f64>) = pairs.unzip();
        let (spearman, p) = spearman(&risks, &values).filter(|_| risks.len() >= MIN_EVIDENCE)?;
        Some(Correlate { kind, name: name.clone(), patients: risks.len(), spearman, p, q: None })
    };
    let mut all = Vec::from_iter(trained.correlates.iter().filter_map(correlate));
    for family in all.chunk_by_mut(|a, b| a.kind == b.kind) {
        benjamini_hochberg(family.iter_mut().map(|one| (Some(one.p), &mut one.q)));
        family.sort_by(|a, b| b.spearman.abs().total_cmp(&a.spearman.abs()));
    }
    all
}

struct Study<'a> {
    experiment: &'a Experiment,
    trained: &'a Trained,
    /// Everyone with the networks' outcome, and those of them with a scan who are not in the test set.
    sample: &'a Sample,
    discovery: Sample,
}

impl Study<'_> {
    fn is_test(&self, case: usize) -> bool {
        self.trained.roles[case] == Role::Test
    }

    /// From a risk for everyone with a scan.
    fn tested(&self, risks: Risks) -> Tested {
        let seen = Vec::from_iter(pick(&risks, &self.discovery.cases).into_iter().flatten());
        let risks = risks.into_iter().enumerate().map(|(case, risk)| risk.filter(|_| self.is_test(case))).collect();
        Tested { risks, cut_off: log_rank_cut_off(&seen, followed(&self.discovery)) }
    }

    fn ensemble(&self, kind: Kind, without: Option<usize>) -> Result<Tested> {
        let kept = Vec::from_iter((0..SUBNETWORKS.len()).filter(|place| Some(*place) != without));
        let row = |case: usize| Some(pick(&self.trained.risks[case].as_ref()?.subnetworks, &kept));
        let seen = Vec::from_iter(self.discovery.cases.iter().copied().filter_map(row));
        let ensemble = Ensemble::fit(kind, &seen, followed(&self.discovery), self.experiment.protocol.seed)?;
        let everyone = 0..self.trained.risks.len();
        let mut risks =
            ensemble.risks(&Vec::from_iter(everyone.clone().filter_map(row))).unwrap_or_default().into_iter();
        Ok(self.tested(everyone.map(|case| row(case).and_then(|_| risks.next())).collect()))
    }

    /// With its method's name. Its cut-off is from its out-of-fold risks.
    fn benchmark(&self) -> Result<Option<(String, Tested)>> {
        let Experiment { data, protocol, candidate } = self.experiment;
        let is_held_out = |place: usize| self.is_test(self.sample.cases[place]);
        let fold = Fold::new(data, protocol.select, self.sample, is_held_out, protocol.seed);
        let Some(benchmark) = fold.benchmark(candidate)? else { return Ok(None) };
        let (seen, mut risks) =
            (Scored::new(&fold.training, vec![benchmark.out_of_fold]), vec![None; self.trained.roles.len()]);
        benchmark.fit.held_out.iter().zip(benchmark.fit.risks()).for_each(|(&case, risk)| risks[case] = risk);
        let cut_off = log_rank_cut_off(&seen.repeats[0], followed(&seen.sample));
        Ok(Some((benchmark.fit.chosen.learner.to_string(), Tested { risks, cut_off })))
    }

    /// `rival` is what the reclassification is towards.
    fn ranked(&self, kind: &'static str, name: &str, tested: &Tested, rival: Option<&Tested>) -> Ranked {
        let ranking =
            |outcome| Some(tested.on(self.experiment.data.patients.samples.get(&outcome)?).ranking()?.estimate());
        let reclassified = |rival: &Tested| {
            let both =
                self.sample.pick(&self.sample.places(|case| tested.risks[case].and(rival.risks[case]).is_some()));
            let groups = |of: &Tested| Vec::from_iter(both.cases.iter().filter_map(|&case| of.is_high(case)));
            reclassification_between(&groups(rival), &groups(tested), &both.outcomes)
        };
        let net_reclassification = rival.and_then(reclassified);
        Ranked { kind, name: name.into(), os: ranking(Outcome::Os), pfs: ranking(Outcome::Pfs), net_reclassification }
    }
}

/// `model` is the test set's risks from every modality.
pub fn report(experiment: &Experiment, trained: &Trained, model: &Scored) -> Result<DeepCt> {
    let sample = &experiment.data.patients.samples[&trained.outcome];
    let discovery =
        sample.pick(&sample.places(|case| trained.roles[case] != Role::Test && trained.risks[case].is_some()));
    let study = Study { experiment, trained, sample, discovery };
    let of_each = |risk: &dyn Fn(&ChestRisks) -> f64| {
        study.tested(trained.risks.iter().map(|it| it.as_ref().map(risk)).collect())
    };
    let (deep_ct, mut rankings) = (Tested { cut_off: trained.cut_off, ..of_each(&|risks| risks.ensemble) }, Vec::new());
    for (place, name) in SUBNETWORKS.into_iter().enumerate() {
        rankings.push(study.ranked("subnetwork", name, &of_each(&|risks| risks.subnetworks[place]), Some(&deep_ct)));
    }
    for kind in Kind::ALL {
        rankings.push(study.ranked("ensemble", &kind.to_string(), &study.ensemble(kind, None)?, None));
    }
    for (place, name) in SUBNETWORKS.into_iter().enumerate() {
        let tested = study.ensemble(trained.ensemble, Some(place))?;
        rankings.push(study.ranked("ablation", &format!("without {name}"), &tested, None));
    }
    rankings.push(study.ranked("model", "deep-ct", &deep_ct, None));

    let (benchmark, clinical) = study.benchmark()?.unzip();
    let (mut joint_groups, mut joint_log_rank) = (Vec::new(), None);
    if let Some(clinical) = &clinical {
        // Its risks are standardised by the training cases', so this is their mean.
        let mut composite = Tested { risks: vec![None; trained.roles.len()], cut_off: 0.0 };
        model.sample.cases.iter().zip(&model.repeats[0]).for_each(|(&case, &risk)| composite.risks[case] = Some(risk));
        rankings.push(study.ranked("model", "benchmark", clinical, Some(&composite)));
        rankings.push(study.ranked("model", "composite", &composite, None));
        let group = |case: usize| Some(2 * usize::from(deep_ct.is_high(case)?) + usize::from(clinical.is_high(case)?));
        let both = sample.pick(&sample.places(|case| group(case).is_some()));
        let places = |number: usize| both.places(|case| group(case) == Some(number));
        joint_groups = (0..JOINT_GROUPS.len()).map(|number| RiskGroup::of(followed(&both), &places(number))).collect();
        joint_log_rank = log_rank(followed(&both), &Vec::from_iter(both.cases.iter().copied().filter_map(group)));
    }
    Ok(DeepCt {
        outcome: trained.outcome,
        ensemble: trained.ensemble,
        split: [0, 1, 2].map(|set| trained.roles.iter().filter(|role| split::set_of(**role) == set).count()),
        cut_off: trained.cut_off,
        benchmark,
        rankings,
        risk_groups: Split::of("the test set", &deep_ct.on(sample).sample, |case| deep_ct.is_high(case) == Some(true)),
        joint_groups,
        joint_log_rank,
        correlates: correlates(trained),
    })
}
