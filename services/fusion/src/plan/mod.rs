//! Which of a case's files are baseline, and so which extractions a model needs.

mod series;
mod slides;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};
use immunofuse_domain::{
    Case, CaseFile, ChestReport, Extraction, FileKind, Recipe, Result, Service, SlideReport, Warning, refuse,
};
use immunofuse_stats::pick;
use serde::{Deserialize, Serialize};
pub use slides::slides_with_masks;

use crate::slides::Tiles;
use crate::training::chests::Sampled;

/// Saad 2023 takes a scan from the three months before the first dose.
const CHEST_DAYS: i64 = 90;

/// How many days before the first dose an input may be. Tissue has no limit: archival biopsies are the norm.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Windows {
    pub ct_days: i64,
    pub lab_days: i64,
}

impl Default for Windows {
    /// Those of Vanguri 2022 and Yang 2021.
    fn default() -> Self {
        Self { ct_days: 30, lab_days: 14 }
    }
}

/// What a model asks of the feature services.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    pub recipes: BTreeMap<Service, Recipe>,
    pub windows: Windows,
    /// The kinds of file that are read at every date.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub series: BTreeMap<FileKind, Recipe>,
    /// Whether H&E slides are read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub he: bool,
    /// Whether the whole chest is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chest: bool,
}

impl Needs {
    pub fn of(services: impl IntoIterator<Item = Service>) -> Self {
        let recipes = services.into_iter().map(|service| (service, service.default_recipe())).collect();
        Self { recipes, windows: Windows::default(), series: BTreeMap::new(), he: false, chest: false }
    }

    /// With these recipes in place of the defaults.
    pub fn with(mut self, recipes: &BTreeMap<Service, Recipe>) -> Self {
        self.recipes.iter_mut().for_each(|(service, recipe)| *recipe = recipes.get(service).unwrap_or(recipe).clone());
        self
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Those of the baseline, and then those of series.
    pub extractions: Vec<Extraction>,
    /// For each extraction of a series, the date of rows that have none.
    pub(crate) series: Vec<Option<NaiveDate>>,
    pub(crate) series_kinds: Vec<FileKind>,
    /// Each with its masks, until it is read. It is then scored for a prediction, or sampled for training.
    pub(crate) he_slides: Vec<Vec<CaseFile>>,
    pub(crate) scored: Vec<SlideReport>,
    pub(crate) sampled: Vec<Arc<Tiles>>,
    /// Likewise the scan for Deep-CT.
    pub(crate) chest: Option<CaseFile>,
    pub(crate) chest_scored: Option<ChestReport>,
    pub(crate) chest_sampled: Option<Arc<Sampled>>,
    /// The first dose, or an earlier as-of date in its place.
    pub(crate) index_date: Option<NaiveDate>,
    /// How many days after that a series may reach, and how many scans lie beyond.
    pub(crate) last_day: i32,
    pub(crate) later_scans: usize,
    /// The day of the first assessment that showed progression.
    pub(crate) progressed: Option<i32>,
    pub(crate) tumour_sample: Option<String>,
    /// Places in the case's files.
    pub(crate) used: Vec<usize>,
    pub(crate) windows: Windows,
    pub(crate) warnings: Vec<Warning>,
}

/// Why something dated `date` is not baseline, if it is not.
pub fn outside_baseline(date: NaiveDate, index_date: NaiveDate, window_days: Option<i64>) -> Option<String> {
    match (index_date - date).num_days() {
        ..0 => Some("after the index date".to_owned()),
        days => window_days
            .filter(|window| days > *window)
            .map(|window| format!("over {window} days before the index date")),
    }
}

/// Vanguri 2022 uses texture only where there is stain to have one.
pub fn unstained(pdl1_tps: Option<f64>) -> Option<Warning> {
    let warning = || Warning::new("pdl1_negative", "PD-L1 TPS is under 1%, so the slide's texture is not used");
    pdl1_tps.is_some_and(|tps| tps < 1.0).then(warning)
}

struct Planner<'a> {
    case: &'a Case,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn of_kind(&self, kind: FileKind) -> impl Iterator<Item = (usize, &'a CaseFile)> + use<'a> {
        self.case.files.iter().enumerate().filter(move |(_, file)| file.kind == kind)
    }

    /// A scan may be chosen twice, for its lesions and for Deep-CT.
    fn warn(&mut self, code: &str, message: String) {
        let warning = Warning::new(code, message);
        if self.plan.warnings.last() != Some(&warning) {
            self.plan.warnings.push(warning);
        }
    }

    fn note_if_assumed(&mut self, kind: FileKind, date: Option<NaiveDate>) {
        if date.and(self.plan.index_date).is_none() {
            let missing = if date.is_none() { "it has no date" } else { "the case has no index_date" };
            self.warn("assumed_baseline", format!("the {kind} file is assumed to be baseline: {missing}"));
        }
    }

    /// The files of a kind from the latest baseline date, or failing any, the undated ones.
    fn baseline(&mut self, kind: FileKind, window_days: Option<i64>) -> Result<Vec<usize>> {
        let mut by_date = BTreeMap::<Option<NaiveDate>, Vec<usize>>::new();
        for (place, file) in self.of_kind(kind) {
            let dates = file.facts.date.zip(self.plan.index_date);
            match dates.and_then(|(date, index_date)| outside_baseline(date, index_date, window_days)) {
                Some(reason) => self.warn("not_baseline", format!("{file} is dated {reason} and was not used")),
                None => by_date.entry(file.facts.date).or_default().push(place),
            }
        }
        if self.plan.index_date.is_none() && by_date.len() > 1 {
            refuse!("the case has {kind} files of several dates; give its index_date to tell which is baseline");
        }
        let Some((date, mut places)) = by_date.pop_last() else { return Ok(Vec::new()) };
        // A report's correction or retraction may come without the date that the report was given.
        let undated = by_date.remove(&None).filter(|_| kind == FileKind::Mutations);
        let date = date.filter(|_| undated.is_none());
        places.extend(undated.into_iter().flatten());
        if kind != FileKind::PanelMatrix {
            self.note_if_assumed(kind, date);
        }
        Ok(places)
    }

    /// The places of each image's masks.
    fn masks(&self, image_kind: FileKind, mask_kind: FileKind) -> Result<HashMap<usize, Vec<usize>>> {
        let (images, mut masks) = (Vec::from_iter(self.of_kind(image_kind)), HashMap::<_, Vec<_>>::new());
        for (place, mask) in self.of_kind(mask_kind) {
            let is_its_image = |image: &CaseFile| match &mask.facts.belongs_to {
                Some(name) => image.name == *name,
                None => images.len() == 1 || (mask.facts.date.is_some() && image.facts.date == mask.facts.date),
            };
            match images.iter().filter(|(_, image)| is_its_image(image)).collect::<Vec<_>>()[..] {
                [(image, _)] => masks.entry(*image).or_default().push(place),
                _ => refuse!("{mask} does not say which {image_kind} it was drawn on; name that file in belongs_to"),
            }
        }
        Ok(masks)
    }

    fn image(&mut self, kind: FileKind, window_days: Option<i64>) -> Result<Option<usize>> {
        match &self.baseline(kind, window_days)?[..] {
            several @ [_, _, ..] => {
                refuse!("the case has {} baseline {kind} files; date them, or remove all but one", several.len())
            }
            chosen => Ok(chosen.first().copied()),
        }
    }

    /// The baseline scan or slide, followed by its masks.
    fn image_and_masks(&mut self, kind: FileKind, mask_kind: FileKind, window_days: Option<i64>) -> Result<Vec<usize>> {
        let Some(image) = self.image(kind, window_days)? else { return Ok(Vec::new()) };
        Ok([vec![image], self.masks(kind, mask_kind)?.remove(&image).unwrap_or_default()].concat())
    }

    fn choose(&mut self, service: Service) -> Result<Vec<usize>> {
        let mut chosen = Vec::new();
        match service {
            Service::Radiology if self.case.lesions.is_some() => {}
            Service::Radiology => {
                chosen = self.image_and_masks(FileKind::Ct, FileKind::CtMask, Some(self.plan.windows.ct_days))?;
                if chosen.len() == 1 {
                    self.warn("no_lesion_mask", "the CT has no ct_mask, so it has no lesion features".into());
                    chosen.clear();
                }
            }
            Service::Pathology => {
                chosen = self.image_and_masks(FileKind::IhcSlide, FileKind::IhcMask, None)?;
                if !chosen.is_empty()
                    && let Some(warning) = unstained(self.case.clinical.number("pdl1_tps")?)
                {
                    self.plan.warnings.push(warning);
                    chosen.clear();
                }
            }
            Service::Genomics => {
                for kind in [FileKind::Mutations, FileKind::CopyNumber, FileKind::Fusions] {
                    chosen.extend(self.baseline(kind, None)?);
                }
                if !chosen.is_empty() {
                    chosen.extend(self.baseline(FileKind::PanelMatrix, None)?);
                }
            }
            // Lab results carry their own dates.
            Service::LabSeries => chosen.extend(self.of_kind(FileKind::Labs).map(|(place, _)| place)),
        }
        Ok(chosen)
    }

    /// Gives the files the case's sample and panel if they name none.
    fn settle_genomics(&mut self, files: &mut [CaseFile]) -> Result<()> {
        let mut named: Vec<String> = files.iter_mut().filter_map(|file| file.facts.tumour_sample.take()).collect();
        named.dedup();
        if named.len() > 1 {
            refuse!("the genomics files disagree on tumour_sample");
        }
        self.plan.tumour_sample = named.pop().or_else(|| self.case.clinical.text("sample_id").map(str::to_owned));
        if files.iter().all(|file| file.facts.panel.is_none()) {
            files[0].facts.panel = self.case.clinical.text("gene_panel").map(str::to_owned);
        }
        for file in files {
            (file.facts.date, file.facts.tumour_sample) = (None, self.plan.tumour_sample.clone());
        }
        Ok(())
    }
}

/// As of `day` days after the first dose. Before it, the case is taken as if treatment began that day.
pub fn plan(case: &Case, needs: &Needs, day: i32) -> Result<Plan> {
    let index_date = case.index_date.map(|date| date + TimeDelta::days(day.min(0).into()));
    let (windows, series_kinds) = (needs.windows, needs.series.keys().copied().collect());
    let mut planner =
        Planner { case, plan: Plan { windows, series_kinds, index_date, last_day: day.max(0), ..Plan::default() } };
    if needs.chest
        && let Some(scan) = planner.image(FileKind::Ct, Some(CHEST_DAYS))?
    {
        planner.plan.chest = Some(case.files[scan].clone());
        planner.plan.used.push(scan);
    }
    for service in Service::ALL {
        // Sequencing is always read, because a targetable driver is flagged whatever the model.
        let always = (service == Service::Genomics).then(|| service.default_recipe());
        let Some(recipe) = needs.recipes.get(&service).cloned().or(always) else { continue };
        let chosen = planner.choose(service)?;
        let mut files = pick(&case.files, &chosen);
        if files.is_empty() {
            continue;
        }
        if service == Service::Genomics {
            planner.settle_genomics(&mut files)?;
        }
        planner.plan.used.extend(chosen);
        planner.plan.extractions.push(Extraction { service, recipe, files });
    }
    if needs.he {
        planner.he_slides()?;
    }
    needs.series.iter().try_for_each(|(&kind, recipe)| planner.series(kind, recipe))?;
    Ok(planner.plan)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Kind, name and facts.
    type File<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);

    fn chosen(index_date: Option<&str>, files: &[File]) -> Result<Vec<String>> {
        let file = |(kind, name, facts): &File| {
            let mut file = CaseFile::local(kind.parse().unwrap(), Path::new(name));
            facts.iter().for_each(|(fact, text)| file.facts.set(fact, text).unwrap());
            file
        };
        let index_date = index_date.map(|date| date.parse().unwrap());
        let case = Case { index_date, files: files.iter().map(file).collect(), ..Case::default() };
        let extractions = plan(&case, &Needs::of(Service::ALL), 0)?.extractions;
        Ok(extractions.into_iter().flat_map(|extraction| extraction.files).map(|file| file.name).collect())
    }

    #[test]
    fn the_latest_scan_in_the_window_is_baseline_with_its_own_mask() {
        let files: [File; 6] = [
            ("ct", "february", &[("date", "2024-02-01")]),
            ("ct_mask", "february mask", &[("belongs_to", "february")]),
            ("ct", "march", &[("date", "2024-03-01")]),
            ("ct_mask", "march mask", &[("date", "2024-03-01")]),
            ("mutations", "relapse", &[("date", "2024-09-01")]),
            ("labs", "labs", &[]),
        ];
        assert_eq!(chosen(Some("2024-03-01"), &files).unwrap(), ["march", "march mask", "labs"]);
        assert_eq!(chosen(Some("2024-02-29"), &files).unwrap(), ["february", "february mask", "labs"]);
        assert_eq!(chosen(Some("2024-04-01"), &files).unwrap(), ["labs"]);
        assert!(chosen(None, &files).unwrap_err().message.contains("index_date"));
    }

    #[test]
    fn an_undated_mutations_file_is_read_with_the_dated_one() {
        let files: [File; 2] = [("mutations", "report", &[("date", "2024-01-05")]), ("mutations", "retraction", &[])];
        assert_eq!(chosen(Some("2024-03-01"), &files).unwrap(), ["report", "retraction"]);
    }

    #[test]
    fn a_mask_is_never_paired_by_guess() {
        let (first, second) = (("ct", "a", &[("date", "2024-03-01")][..]), ("ct", "b", &[("date", "2024-03-05")][..]));
        let refusal = chosen(Some("2024-03-10"), &[first, second, ("ct_mask", "mask", &[])]).unwrap_err();
        assert!(refusal.message.contains("belongs_to"));
    }
}
