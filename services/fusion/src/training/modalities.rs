//! Which columns make each modality.

use std::collections::BTreeSet;
use std::str::FromStr;

use immunofuse_domain::catalogue::{self, CT_RECIPES, service_of};
use immunofuse_domain::{Clinical, Error, Recipe, Result, Service, names_an_outcome, refuse, table};

use crate::column::{Column, Reading};

/// Each combination of modalities is calibrated, and there are 2^n of them.
const MAX_MODALITIES: usize = 10;

/// Stands for every feature of the CT recipe.
const RADIOMICS: &str = "radiomics";

/// Used when none is asked for; whatever the cohort lacks is left out.
const STANDARD: [&str; 6] = [
    "ct=radiomics",
    "ihc=ihc-a",
    "pdl1=pdl1_tps",
    "genomics=tmb,*_driver",
    "labs=albumin_g_dl,nlr,dnlr,ldh_u_l,haemoglobin_g_dl",
    "clinical=age,ecog,pack_years,therapy_line",
];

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
        })
    }
}

/// Every subset but the empty one, each in the order given.
pub fn combinations<T: Clone>(all: &[T]) -> Vec<Vec<T>> {
    let members = |subset: usize| (0..all.len()).filter(move |place| subset >> place & 1 == 1);
    (1..1 << all.len()).map(|subset| members(subset).map(|place| all[place].clone()).collect()).collect()
}

pub fn or_standard(texts: &[String]) -> Result<Vec<ModalitySpec>> {
    let specs: Vec<ModalitySpec> = texts.iter().map(|text| text.parse()).collect::<Result<_>>()?;
    if specs.len() > MAX_MODALITIES {
        refuse!("a model may have at most {MAX_MODALITIES} modalities");
    }
    if specs.iter().map(|spec| &spec.name).collect::<BTreeSet<_>>().len() < specs.len() {
        refuse!("two modalities have the same name");
    }
    match texts {
        [] => STANDARD.iter().map(|text| Ok(ModalitySpec { required: false, ..text.parse()? })).collect(),
        _ => Ok(specs),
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

    pub fn services(&self) -> impl Iterator<Item = Service> {
        let names = self.patterns.iter().map(|pattern| &pattern.name);
        names.filter_map(|name| service_of(name).or((name == RADIOMICS).then_some(Service::Radiology)))
    }

    /// Whether it may have so many radiomics that they are selected from.
    pub fn may_be_selected(&self) -> bool {
        let is_set = |pattern: &Column| pattern.name == RADIOMICS || pattern.name.contains('*');
        let is_many = self.patterns.len() > super::selection::FEW_FEATURES || self.patterns.iter().any(is_set);
        is_many && self.services().any(|service| service == Service::Radiology)
    }

    /// The columns that it names, among those that have a value for any patient.
    pub fn resolve(&self, available: &BTreeSet<&str>, is_radiomics: impl Fn(&str) -> bool) -> Result<Vec<Column>> {
        let (mut columns, mut seen) = (Vec::new(), BTreeSet::new());
        for Column { name: pattern, reading } in &self.patterns {
            let among = |matches: &dyn Fn(&str) -> bool| {
                available.iter().copied().filter(|column| matches(column) && !names_an_outcome(column)).collect()
            };
            let found: Vec<&str> = match pattern.split_once('*') {
                Some((start, end)) => among(&|column| {
                    column != "sample_id" && column.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
                }),
                None if pattern == RADIOMICS => among(&is_radiomics),
                None if names_an_outcome(pattern) => {
                    refuse!(
                        "modality {}: {pattern} is an outcome, so a model that read it would be given the answer",
                        self.name
                    )
                }
                None => Vec::from_iter(available.get(pattern.as_str()).copied()),
            };
            if found.is_empty() && self.required {
                refuse!("modality {}: no patient has a value for '{pattern}', or it is an identifier", self.name);
            }
            let new = found.into_iter().filter(|column| seen.insert(*column));
            columns.extend(new.map(|name| Column { name: name.to_owned(), reading: reading.clone() }));
        }
        Ok(columns)
    }
}
