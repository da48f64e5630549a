//! The columns that results are described, adjusted and broken down by. No model reads them from here.

use std::collections::BTreeSet;

use immunofuse_domain::analysis::Breakdown;
use immunofuse_domain::catalogue::{DRIVER_GENES, driver_column};
use immunofuse_domain::{Clinical, Result, refuse};
use immunofuse_stats::quartiles;

use crate::column::{MAX_LEVELS, level_of};
use crate::formulas::loris;
use crate::inputs::Inputs;
use crate::messages::significant;

const MAX_COLUMNS: usize = 50;
/// A number with no more values than this is a category.
const FEW_VALUES: usize = 5;
const DESCRIBED: [&str; 14] = [
    "age",
    "sex",
    "ecog",
    "smoking",
    "pack_years",
    "histology",
    "stage",
    "therapy_line",
    "pdl1_tps",
    "tmb",
    "albumin_g_dl",
    "nlr",
    "dnlr",
    "ldh_u_l",
];
const SUBGROUPS: [&str; 6] = ["sex", "age", "ecog", "therapy_line", "histology", "pdl1_tps"];
const COVARIATES: [&str; 10] =
    ["age", "sex", "ecog", "pack_years", "therapy_line", "albumin_g_dl", "nlr", "dnlr", "pdl1_tps", "tmb"];

#[derive(Clone)]
pub struct Fact {
    pub name: String,
    /// For each case, unless the column holds text.
    pub numbers: Option<Vec<Option<f64>>>,
    /// Its groups: a category's levels, or ranges of a number.
    pub levels: Vec<String>,
    pub level_of: Vec<Option<usize>>,
    /// Whether the levels are all that there is to it.
    pub is_category: bool,
}

impl Fact {
    fn of_text(name: &str, texts: Vec<Option<String>>) -> Self {
        let levels: Vec<String> = BTreeSet::from_iter(texts.iter().flatten()).into_iter().cloned().collect();
        let level_of = texts.iter().map(|text| levels.binary_search(text.as_ref()?).ok()).collect();
        Self { name: name.to_owned(), numbers: None, levels, level_of, is_category: true }
    }

    fn of_numbers(name: &str, numbers: Vec<Option<f64>>) -> Self {
        let known: Vec<f64> = numbers.iter().flatten().copied().collect();
        let mut starts = known.clone();
        starts.sort_by(f64::total_cmp);
        starts.dedup();
        let is_category = starts.len() <= FEW_VALUES;
        let mut levels: Vec<String> = starts.iter().take(FEW_VALUES).map(f64::to_string).collect();
        if !is_category {
            // The cut-offs in clinical use, or else the median.
            let cuts = match name {
                "pdl1_tps" => vec![1.0, 50.0],
                "tmb" => vec![10.0],
                "therapy_line" => vec![2.0],
                _ => vec![significant(quartiles(&known)[1].max(starts[1]), 3)],
            };
            let between = cuts.windows(2).map(|pair| format!("{} to under {}", pair[0], pair[1]));
            let (first, last) = (format!("under {}", cuts[0]), format!("{} or more", cuts[cuts.len() - 1]));
            levels = [first].into_iter().chain(between).chain([last]).collect();
            starts = [&[f64::MIN], &cuts[..]].concat();
        }
        let level_of =
            numbers.iter().map(|number| number.map(|x| starts.partition_point(|start| *start <= x) - 1)).collect();
        Self { name: name.to_owned(), numbers: Some(numbers), levels, level_of, is_category }
    }

    fn read(name: &str, cases: &[&Inputs]) -> Result<Self> {
        let numbers: Result<Vec<_>> = cases.iter().map(|inputs| inputs.get(name)).collect();
        let fact = match numbers {
            Ok(sexes) if name == "sex" => {
                let word = |sex: f64| if sex == 1.0 { "male" } else { "female" }.to_owned();
                Self::of_text(name, sexes.into_iter().map(|sex| sex.map(word)).collect())
            }
            Ok(numbers) => Self::of_numbers(name, numbers),
            Err(_) => {
                Self::of_text(name, cases.iter().map(|inputs| inputs.case.clinical.get(name).map(level_of)).collect())
            }
        };
        match fact.levels.len() {
            0 => refuse!("no patient has a value for '{name}', or it is an outcome or identifier"),
            1 => refuse!("{name} is the same for every patient"),
            2..=MAX_LEVELS => Ok(fact),
            count => refuse!("{name} is text with {count} different values; a category may have {MAX_LEVELS}"),
        }
    }
}

pub struct Facts {
    pub described: Vec<Fact>,
    pub subgroups: Vec<Fact>,
    pub covariates: Vec<Fact>,
    pub treatment: Option<Fact>,
    /// The established predictors, each higher where a response is likelier.
    pub comparators: Vec<(&'static str, Vec<Option<f64>>)>,
}

impl Facts {
    pub fn of(cases: &[&Inputs], breakdown: &Breakdown) -> Result<Self> {
        if breakdown.subgroups.len().max(breakdown.covariates.len()) > MAX_COLUMNS {
            refuse!("there may be {MAX_COLUMNS} subgroup columns, and as many covariates");
        }
        let asked = |name: &String| Fact::read(&Clinical::canonical_name(name), cases);
        let usual = DESCRIBED.map(str::to_owned).into_iter().chain(DRIVER_GENES.map(driver_column));
        let mut described: Vec<Fact> = usual.filter_map(|name| Fact::read(&name, cases).ok()).collect();
        let or_usual = |names: &[String], is_usual: &dyn Fn(&Fact) -> bool| match names {
            [] => Ok(described.iter().filter(|fact| is_usual(fact)).cloned().collect()),
            _ => names.iter().map(asked).collect::<Result<Vec<_>>>(),
        };
        let is_common = |fact: &Fact| fact.level_of.iter().flatten().count() * 10 >= cases.len() * 9;
        let subgroups = or_usual(&breakdown.subgroups, &|fact| SUBGROUPS.contains(&fact.name.as_str()))?;
        let covariates =
            or_usual(&breakdown.covariates, &|fact| COVARIATES.contains(&fact.name.as_str()) && is_common(fact))?;
        let treatment = breakdown.treatment.as_ref().map(asked).transpose()?;
        for fact in subgroups.iter().chain(&covariates).chain(&treatment) {
            if described.iter().all(|other| other.name != fact.name) {
                described.push(fact.clone());
            }
        }

        let column = |name: &str| cases.iter().map(|inputs| inputs.get(name).ok().flatten()).collect();
        let loris = cases.iter().map(|inputs| loris::as_comparator(inputs)).collect();
        let comparators = vec![("PD-L1 TPS", column("pdl1_tps")), ("TMB", column("tmb")), ("LORIS", loris)];
        Ok(Self { described, subgroups, covariates, treatment, comparators })
    }
}
