//! Which columns make each modality.

use std::collections::BTreeSet;
use std::str::FromStr;

use immunofuse_domain::analysis::{Design, Method};
use immunofuse_domain::analyte::LDH_UPPER_LIMIT;
use immunofuse_domain::catalogue::{self, CT_RECIPES, DEEP_CT_SCORE, HE_SCORE, is_blood, service_of};
use immunofuse_domain::{Clinical, Error, Recipe, Result, Service, names_an_outcome, refuse, table};

use crate::column::{Column, Reading};
use crate::messages::listed;

/// Each combination of modalities is calibrated, and there are 2^n of them.
const MAX_MODALITIES: usize = 10;

/// Stands for every feature of the CT recipe.
const RADIOMICS: &str = "radiomics";
/// For every blood value, and for every dated variable of the user's own.
const LABS: &str = "labs";
const VISITS: &str = "visits";
/// The modality that takes the columns of a series that have no dates.
pub const UNDATED: &str = "undated";

/// Used when none is asked for; whatever the cohort lacks is left out.
const STANDARD: [&str; 6] = [
    "ct=radiomics",
    "ihc=ihc-a",
    "pdl1=pdl1_tps",
    "genomics=tmb,*_driver",
    "labs=albumin_g_dl,nlr,dnlr,ldh_u_l,haemoglobin_g_dl",
    "clinical=age,ecog,pack_years,therapy_line",
];

/// Likewise for a serial method, after Yang 2021. The first three are series.
const STANDARD_SERIAL: [&str; 6] = [
    "ct=radiomics",
    "labs=labs",
    "visits=visits",
    "pdl1=pdl1_tps",
    "genomics=tmb,*_driver",
    "clinical=age,sex,ecog,pack_years,therapy_line,histology,stage",
];

/// What Johannet 2021 joins to the slides' score.
const STANDARD_TILES: [&str; 1] = ["clinical=ecog,regimen"];
/// The benchmark of Saad 2023.
const STANDARD_CHEST: [&str; 1] =
    ["clinical=age,sex,bmi,smoking,pack_years,ecog,stage,*_metastasis,histology,pdl1_tps,therapy_line"];
const HE: &str = "he=he_score";
const CHEST: &str = "chest=deep_ct_score";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Timing {
    Baseline,
    Series,
    /// A series if the cohort has dates for it.
    AsGiven,
}

/// The columns that have a value for any patient.
pub struct Available<'a> {
    pub all: BTreeSet<&'a str>,
    pub dated: BTreeSet<&'a str>,
}

/// `NAME=COLUMN,...`, where a column may hold one `*` or be a named set.
#[derive(Debug, Clone)]
pub struct ModalitySpec {
    name: String,
    /// Their names are in lower case.
    patterns: Vec<Column>,
    /// Those that it names in place of columns.
    ct_recipes: Vec<&'static str>,
    /// The user asked for it, so a column that the cohort lacks is a mistake.
    required: bool,
    pub timing: Timing,
}

impl FromStr for ModalitySpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, columns)) = text.split_once('=').filter(|(name, _)| !table::key(name).is_empty()) else {
            refuse!("modality '{text}': expected NAME=COLUMN,COLUMN");
        };
        let ct_recipe = |column: &str| CT_RECIPES.into_iter().find(|recipe| table::key(recipe) == table::key(column));
        let expand = |column: &str| match table::key(column).as_str() {
            _ if column.contains('*') => {
                vec![column.trim().to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '*', "_")]
            }
            "original_107" => vec!["original_*".to_owned()],
            _ if ct_recipe(column).is_some() => vec![RADIOMICS.to_owned()],
            "ihc_a" => catalogue::ihc_a().iter().map(|name| table::key(name)).collect(),
            "ihc_g" => catalogue::ihc_g().iter().map(|name| table::key(name)).collect(),
            _ => vec![Clinical::canonical_name(column)],
        };
        let pattern = |text: &str| {
            let text = text.trim().to_lowercase();
            let inside = |function: &str| text.strip_prefix(function)?.strip_suffix(')');
            let (inner, reading) = match (inside("log("), inside("sqrt(")) {
                (Some(inner), _) => (inner, Reading::Log),
                (_, Some(inner)) => (inner, Reading::Sqrt),
                _ => (&text[..], Reading::Plain),
            };
            expand(inner).into_iter().map(move |name| Column { name, reading: reading.clone() })
        };
        Ok(Self {
            name: table::key(name),
            patterns: columns.split(',').flat_map(pattern).collect(),
            ct_recipes: columns.split(',').filter_map(ct_recipe).collect(),
            required: true,
            timing: Timing::Baseline,
        })
    }
}

/// Every subset but the empty one, each in the order given.
pub fn combinations<T: Clone>(all: &[T]) -> Vec<Vec<T>> {
    let members = |subset: usize| (0..all.len()).filter(move |place| subset >> place & 1 == 1);
    (1..1 << all.len()).map(|subset| members(subset).map(|place| all[place].clone()).collect()).collect()
}

/// The design's modalities and series. Without the first, the standard ones whose names no series has.
pub fn or_standard(design: &Design) -> Result<Vec<ModalitySpec>> {
    let read = |text: &str, timing: Timing, required: bool| Ok(ModalitySpec { timing, required, ..text.parse()? });
    let timing = if design.is_serial() { Timing::AsGiven } else { Timing::Baseline };
    let implied =
        [(design.has_chest() && !design.names(DEEP_CT_SCORE), CHEST), (design.has_he() && !design.names(HE_SCORE), HE)];
    let implied =
        implied.into_iter().filter(|(is_implied, _)| *is_implied).map(|(_, text)| read(text, Timing::Baseline, true));
    let asked = implied.chain(design.modalities.iter().map(|text| read(text, timing, true)));
    let mut specs: Vec<ModalitySpec> =
        asked.chain(design.series.iter().map(|text| read(text, Timing::Series, true))).collect::<Result<_>>()?;
    let names = BTreeSet::from_iter(specs.iter().map(|spec| spec.name.clone()));
    if names.len() < specs.len() {
        refuse!("two modalities have the same name");
    }
    if design.has_series() && names.contains(UNDATED) {
        refuse!("beside a series, the name {UNDATED} is taken; call the modality something else");
    }
    let standard: &[&str] = match design.method {
        Some(Method::Tiles) => &STANDARD_TILES,
        Some(Method::DeepCt) => &STANDARD_CHEST,
        _ if design.is_serial() => &STANDARD_SERIAL,
        _ => &STANDARD,
    };
    for (place, text) in standard.iter().enumerate().filter(|_| design.modalities.is_empty()) {
        let spec = read(text, if place < 3 { timing } else { Timing::Baseline }, false)?;
        // Beside series that were named, a serial method reads no others.
        specs.extend(
            (!names.contains(&spec.name) && (design.series.is_empty() || !spec.may_be_series())).then_some(spec),
        );
    }
    if specs.len() > MAX_MODALITIES {
        refuse!("a model may have at most {MAX_MODALITIES} modalities");
    }
    Ok(specs)
}

/// The service that gives a column or a set at baseline.
pub fn service_for(pattern: &str) -> Option<Service> {
    match pattern {
        RADIOMICS => Some(Service::Radiology),
        LABS => Some(Service::LabSeries),
        column => service_of(column),
    }
}

/// The one that was asked for, if any. A model has only one, since recipes give different values under the same names.
pub fn ct_recipe(specs: &[ModalitySpec], stated: Option<Recipe>) -> Result<Option<Recipe>> {
    let mut named = specs.iter().flat_map(|spec| &spec.ct_recipes);
    let Some(recipe) = stated.or_else(|| named.next().map(|name| Recipe::named(name))) else { return Ok(None) };
    match named.find(|name| **name != recipe.name) {
        Some(other) => refuse!("a model has one CT recipe, but both {} and {other} are asked for", recipe.name),
        None => Ok(Some(recipe)),
    }
}

impl ModalitySpec {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.name.as_str())
    }

    pub fn may_be_series(&self) -> bool {
        self.timing != Timing::Baseline
    }

    /// Whether it may have so many radiomics that they are selected from.
    pub fn may_be_selected(&self) -> bool {
        let is_set = |pattern: &Column| pattern.name == RADIOMICS || pattern.name.contains('*');
        let is_many = self.patterns.len() > super::selection::FEW_FEATURES || self.patterns.iter().any(is_set);
        is_many
            && !self.may_be_series()
            && self.patterns().any(|pattern| service_for(pattern) == Some(Service::Radiology))
    }

    /// The columns that it names.
    pub fn resolve(
        &self,
        Available { all, dated }: &Available,
        is_radiomics: impl Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        let available = if self.may_be_series() { &all.union(dated).copied().collect() } else { all };
        let (mut columns, mut seen) = (Vec::new(), BTreeSet::new());
        for Column { name: pattern, reading } in &self.patterns {
            let among = |matches: &dyn Fn(&str) -> bool| {
                let is_input = |column: &str| !names_an_outcome(column) && ![HE_SCORE, DEEP_CT_SCORE].contains(&column);
                available.iter().copied().filter(|column| matches(column) && is_input(column)).collect()
            };
            let found: Vec<&str> = match pattern.split_once('*') {
                Some((start, end)) => among(&|column| {
                    column != "sample_id" && column.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
                }),
                None if pattern == RADIOMICS => among(&is_radiomics),
                None if pattern == LABS => among(&|column| is_blood(column) && column != LDH_UPPER_LIMIT.column),
                None if pattern == VISITS => {
                    among(&|column| dated.contains(column) && !is_blood(column) && !is_radiomics(column))
                }
                None if names_an_outcome(pattern) => {
                    refuse!(
                        "modality {}: {pattern} is an outcome, so a model that read it would be given the answer",
                        self.name
                    )
                }
                None => Vec::from_iter(available.get(pattern.as_str()).copied()),
            };
            if found.is_empty() && self.required {
                let start = format!("{pattern}_");
                let hint = match listed(available.iter().filter(|column| column.starts_with(&start))) {
                    longer if longer.is_empty() => ", or it is an identifier".to_owned(),
                    longer => format!("; there is {longer}"),
                };
                refuse!("modality {}: no patient has a value for '{pattern}'{hint}", self.name);
            }
            let new = found.into_iter().filter(|column| seen.insert(*column));
            columns.extend(new.map(|name| Column { name: name.to_owned(), reading: reading.clone() }));
        }
        Ok(columns)
    }
}
