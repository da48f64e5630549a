//! Analyses of seeded synthetic tables.

mod findings;
mod lesions;
mod methods;
mod refusals;
mod series;

use immunofuse_domain::cohort::{self, Member};
use immunofuse_domain::{Block, CaseFile, Prediction, Recipe, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::*;
use crate::slides::TileModel;
use crate::{Asker, ImageAccess, Progress};

const RESPONSE_METHODS: [&str; 6] = ["dyam", "uniform", "logistic", "logistic-average", "mil", "auto"];
const SURVIVAL_METHODS: [&str; 4] = ["cox", "survival-forest", "boosted-cox", "auto"];

struct Draws(ChaCha8Rng);

impl Draws {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }

    /// `responder`, `os_months` and `os_event` at these log odds of response. The hazard is 0.1 over their root.
    fn outcomes(&mut self, logit: f64) -> String {
        let responder = self.0.random_bool(immunofuse_stats::sigmoid(logit));
        let months = 10.0 * (logit / 2.0).exp() * self.0.sample::<f64, _>(rand_distr::Exp1);
        format!("{},{:.2},{}", u8::from(responder), months.min(30.0), u8::from(months < 30.0))
    }
}

/// `signal` gives log odds of `shift + 2 * signal`, `noise` says nothing, and `rare` is known for eight patients.
fn table(patients: usize, shift: f64, seed: u64) -> Vec<String> {
    let mut draws = Draws::new(seed);
    let rows = (0..patients).map(|n| {
        let (signal, noise, rare) = (draws.normal(), draws.normal(), if n < 8 { n.to_string() } else { String::new() });
        format!("P{n:04},{},{signal:.4},{noise:.4},{rare},7,NSCLC", draws.outcomes(shift + 2.0 * signal))
    });
    ["patient_id,responder,os_months,os_event,signal,noise,rare,constant,cancer_type".to_owned()]
        .into_iter()
        .chain(rows)
        .collect()
}

/// With one more column, from each row's number and cells.
fn with_column(table: &[String], name: &str, mut cell: impl FnMut(usize, &[&str]) -> String) -> Vec<String> {
    let rows =
        table[1..].iter().enumerate().map(|(n, row)| format!("{row},{}", cell(n, &Vec::from_iter(row.split(',')))));
    [format!("{},{name}", table[0])].into_iter().chain(rows).collect()
}

/// From a cohort's lines, and then those of any tables of features.
fn members(tables: &[&[String]]) -> Result<Vec<Member>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let saved = |lines: &[String]| std::fs::write(&file, lines.join("\n")).map(|()| file.path()).unwrap();
    let mut members = cohort::read(saved(tables[0]), &[], None, None)?;
    tables[1..]
        .iter()
        .try_for_each(|lines| cohort::add_features(&mut members, saved(lines), "features", &[]).map(drop))?;
    Ok(members)
}

/// Images are tested through the real services.
struct NoImages;

impl ImageAccess for NoImages {
    fn extract(&self, _: &Recipe, _: &[CaseFile]) -> Result<Block> {
        unreachable!()
    }

    fn stream(&self, _: &Recipe, _: &[CaseFile], _: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        unreachable!()
    }

    fn cached(&self, _: &Recipe, _: &[CaseFile], _: &dyn Fn() -> Result<Block>) -> Result<Block> {
        unreachable!()
    }

    fn wants_pictures(&self) -> bool {
        false
    }

    fn keep_picture(&self, _: &[CaseFile], _: &str, _: Vec<u8>) -> Result<()> {
        unreachable!()
    }

    fn picture(&self, _: &[CaseFile], _: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn tile_model(&self, _: &str) -> Result<TileModel> {
        unreachable!()
    }

    fn checkpoint(&self, _: &str, _: &str) -> Result<Option<Vec<u8>>> {
        unreachable!()
    }

    fn keep_checkpoint(&self, _: &str, _: &str, _: Vec<u8>) -> Result<()> {
        unreachable!()
    }

    fn drop_checkpoints(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    fn asker(&self) -> Asker {
        Asker::Client
    }

    fn progress(&self) -> Progress {
        |_, _| ()
    }
}

fn cohort(members: &[Member]) -> Cohort<'_> {
    let ct_recipe = |name: &str| Ok(Recipe::named(name));
    Cohort {
        members,
        notes: Vec::new(),
        extract: &|_, _, _| unreachable!("there are no files"),
        images: &NoImages,
        ct_recipe,
        cancel: Default::default(),
    }
}

fn design(method: &str, outcome: &str, modalities: &[&str]) -> Value {
    json!({"method": method, "outcome": outcome, "modalities": modalities, "folds": 5, "repeats": 2, "seed": 3})
}

/// Every report passes through here, and so is checked for numbers that are not.
fn analyse(tables: &[&[String]], task: Value, model: Option<&Model>) -> Result<Finished> {
    let finished = run(&serde_json::from_value(task).unwrap(), &cohort(&members(tables)?), model)?;
    for shown in [format!("{:?}", finished.report), finished.report.document().html()] {
        let mut words = shown.split(|c: char| !c.is_alphabetic());
        assert_eq!(words.find(|word| word.contains("NaN") || *word == "inf"), None, "{shown}");
    }
    Ok(finished)
}

fn cross_validate(tables: &[&[String]], design: Value) -> Result<Report> {
    Ok(analyse(tables, json!({"task": "cross-validate", "design": design}), None)?.report)
}

fn train(tables: &[&[String]], design: Value) -> Result<Model> {
    Ok(Model::trained(
        "m",
        analyse(tables, json!({"task": "train", "name": "m", "design": design}), None)?.bundle.unwrap(),
    ))
}

fn predict(model: &Model, tables: &[&[String]]) -> Vec<Result<Prediction>> {
    crate::local::predict(model, &members(tables).unwrap(), cohort(&[]).extract, &NoImages)
}

fn ranking(report: &Report) -> f64 {
    report.validation.auc.or(report.validation.c_index).unwrap()
}

fn each_method() -> impl Iterator<Item = (&'static str, &'static str)> {
    RESPONSE_METHODS.map(|method| (method, "response")).into_iter().chain(SURVIVAL_METHODS.map(|method| (method, "os")))
}
