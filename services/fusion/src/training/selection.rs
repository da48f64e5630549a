//! Which columns make each modality.

use std::collections::BTreeSet;
use std::str::FromStr;

use immunofuse_domain::catalogue::{self, CT_RECIPES, service_of};
use immunofuse_domain::{Clinical, Error, Recipe, Result, Service, refuse, table};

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
    /// In lower case.
    patterns: Vec<String>,
    /// Those that it names in place of columns.
    ct_recipes: Vec<&'static str>,
    /// The user asked for it, so a column that the cohort lacks is a mistake.
    required: bool,
}

impl FromStr for ModalitySpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, columns)) = text.split_once('=').filter(|(name, _)| !table::key(name).is_empty()) else {
            refuse!("expected NAME=COLUMN,COLUMN");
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
        Ok(Self {
            name: table::key(name),
            patterns: columns.split(',').flat_map(expand).collect(),
            ct_recipes: columns.split(',').filter_map(ct_recipe).collect(),
            required: true,
        })
    }
}

pub fn or_standard(specs: &[ModalitySpec]) -> Result<Vec<ModalitySpec>> {
    if specs.len() > MAX_MODALITIES {
        refuse!("a model may have at most {MAX_MODALITIES} modalities");
    }
    if specs.iter().map(|spec| &spec.name).collect::<BTreeSet<_>>().len() < specs.len() {
        refuse!("two modalities have the same name");
    }
    match specs {
        [] => STANDARD.iter().map(|text| Ok(ModalitySpec { required: false, ..text.parse()? })).collect(),
        _ => Ok(specs.to_vec()),
    }
}

/// A model has one CT recipe, since recipes give different values under the same names.
pub fn ct_recipe(specs: &[ModalitySpec], stated: Option<Recipe>) -> Result<Recipe> {
    let mut named = specs.iter().flat_map(|spec| &spec.ct_recipes);
    let recipe = stated.or_else(|| named.next().map(|name| Recipe::named(name)));
    let recipe = recipe.unwrap_or_else(|| Service::Radiology.default_recipe());
    match named.find(|name| **name != recipe.name) {
        Some(other) => refuse!("a model has one CT recipe, but both {} and {other} are asked for", recipe.name),
        None => Ok(recipe),
    }
}

impl ModalitySpec {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn services(&self) -> impl Iterator<Item = Service> {
        self.patterns
            .iter()
            .filter_map(|pattern| service_of(pattern).or((pattern == RADIOMICS).then_some(Service::Radiology)))
    }

    /// The columns that it names, among those that have a value for any patient.
    pub fn resolve(&self, available: &BTreeSet<&str>) -> Result<Vec<String>> {
        let (mut columns, mut seen) = (Vec::new(), BTreeSet::new());
        for pattern in &self.patterns {
            let matches = |column: &&&str| match pattern.split_once('*') {
                Some((start, end)) => column.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
                None if pattern == RADIOMICS => service_of(column) == Some(Service::Radiology),
                None => **column == pattern,
            };
            let found: Vec<&str> = available.iter().filter(matches).copied().collect();
            if found.is_empty() && self.required {
                refuse!(
                    "modality {}: no patient has a value for '{pattern}', or it is an outcome or identifier",
                    self.name
                );
            }
            columns.extend(found.into_iter().filter(|column| seen.insert(*column)).map(str::to_owned));
        }
        Ok(columns)
    }
}
