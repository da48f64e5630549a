//! What a report shows beside the prediction: the usual biomarkers, lab trends and pictures. They are read from the
//! case as the prediction saw it, under the same baseline rule, whether or not the model uses them.

use immunofuse_domain::analyte::{PDL1_TPS, TMB};
use immunofuse_domain::{AsOf, Block, Case, CaseFile, Extraction, FileKind, Prediction, Result, RowKey, Service};

use crate::formulas::{Formula, lipi, loris};
use crate::inputs::Inputs;
use crate::lesions::is_drawn;
use crate::plan::{self, Needs};
use crate::{ImageAccess, Model};

/// Those that bear on a checkpoint inhibitor come first.
const TRENDS: [(&str, &str, &str); 6] = [
    ("nlr", "Neutrophils / lymphocytes", "Ratio"),
    ("albumin_g_dl", "Albumin", "g/dL"),
    ("ldh_u_l", "LDH", "U/L"),
    ("dnlr", "Derived NLR", "Ratio"),
    ("haemoglobin_g_dl", "Haemoglobin", "g/dL"),
    ("platelets_10e9_l", "Platelets", "10^9/L"),
];
const MOST_LESIONS: usize = 3;

pub struct Trend {
    pub name: &'static str,
    pub unit: &'static str,
    /// Days from the first dose, or with none from the last result, and values.
    pub points: Vec<[f64; 2]>,
}

pub struct Picture {
    pub caption: String,
    pub png: Vec<u8>,
}

#[derive(Default)]
pub struct Context {
    pub pdl1_tps: Option<f64>,
    pub tmb: Option<f64>,
    /// Each one's score and group.
    pub lipi: Option<(f64, String)>,
    pub loris: Option<(f64, String)>,
    pub trends: Vec<Trend>,
    pub pictures: Vec<Picture>,
    /// What could not be shown, and why.
    pub gaps: Vec<String>,
}

/// Only for a patient whom it was made for, and with all its inputs.
fn by_formula(formula: &Formula, inputs: &Inputs) -> Option<(f64, String)> {
    let mut scored = Prediction::default();
    (formula.population)().admit(inputs.case).and_then(|()| formula.score(inputs, &mut scored)).ok()?;
    Some(scored.score).zip(scored.group)
}

fn trends(labs: &Block, case: &Case, prediction: &Prediction) -> Vec<Trend> {
    let date = |key: &RowKey| if let RowKey::Visit { time } = key { time.map(|time| time.date()) } else { None };
    let dated = labs.rows.iter().enumerate().filter_map(|(place, row)| Some((place, date(&row.key)?)));
    let known = Vec::from_iter(dated.filter(|(_, date)| prediction.as_of.is_none_or(|as_of| *date <= as_of)));
    let Some(origin) = case.index_date.or(known.last().map(|(_, date)| *date)) else { return Vec::new() };
    let trend = |(column, name, unit)| {
        let point = |&(row, date): &(usize, chrono::NaiveDate)| {
            Some([(date - origin).num_days() as f64, labs.value(row, column)?])
        };
        Trend { name, unit, points: known.iter().filter_map(point).collect() }
    };
    TRENDS.into_iter().map(trend).filter(|trend| trend.points.len() > 1).collect()
}

impl Context {
    fn read_results(
        &mut self,
        model: &Model,
        case: &Case,
        prediction: &Prediction,
        access: &dyn ImageAccess,
    ) -> Result<()> {
        let needs = Needs { windows: model.windows(), ..Needs::of([Service::Genomics, Service::LabSeries]) };
        let plan = plan::plan(case, &needs, earlier_day(case))?;
        let blocks = plan.extractions.iter().map(|asked| access.extract(&asked.recipe, &asked.files));
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        let inputs = Inputs::assemble(case, &plan, &Vec::from_iter(&blocks))?;
        (self.pdl1_tps, self.tmb) = (inputs.get(PDL1_TPS.column)?, inputs.get(TMB.column)?);
        // Only these two formulas' own populations are scored, so a case of no stated cancer has the model's.
        let is_lung = case.cancer_type.as_ref().or(model.card.cancer_types.first()).is_some_and(|it| it == "NSCLC");
        self.lipi = by_formula(&lipi::LIPI, &inputs).filter(|_| is_lung);
        self.loris = by_formula(if is_lung { &loris::NSCLC } else { &loris::PAN_CANCER }, &inputs);
        let labs = plan.extractions.iter().zip(&blocks).find(|(asked, _)| asked.service == Service::LabSeries);
        self.trends = labs.map(|(_, labs)| trends(labs, case, prediction)).unwrap_or_default();
        Ok(())
    }

    fn draw(&mut self, asked: &Extraction, prediction: &Prediction, access: &dyn ImageAccess) -> Result<()> {
        let block = access.extract(&asked.recipe.clone().with("previews", true), &asked.files)?;
        let unused =
            if prediction.unused.contains(&asked.files[0].to_string()) { "; not used in this score" } else { "" };
        let pictures = block.attachments.into_iter();
        if asked.service == Service::Pathology {
            let region = pictures.filter(|picture| picture.name == "region.png");
            self.pictures.extend(
                region
                    .map(|it| Picture { caption: format!("PD-L1 slide, its region outlined{unused}"), png: it.bytes }),
            );
            return Ok(());
        }
        let lesions = block.rows.iter().filter(|row| is_drawn(row)).count();
        let of_all = if lesions > 1 { format!(" of {lesions}") } else { String::new() };
        for (number, picture) in (1..).zip(pictures.take(MOST_LESIONS)) {
            self.pictures.push(Picture { caption: format!("CT, lesion {number}{of_all}{unused}"), png: picture.bytes });
        }
        Ok(())
    }

    /// The slide's region is the one that the model measured, if it measured any.
    fn draw_images(
        &mut self,
        model: &Model,
        case: &Case,
        prediction: &Prediction,
        access: &dyn ImageAccess,
    ) -> Result<()> {
        let needs = Needs { windows: model.windows(), ..Needs::of([Service::Radiology, Service::Pathology]) };
        let mut plan = plan::plan(case, &needs, earlier_day(case))?;
        model.run_networks(&mut plan, access)?;
        for asked in plan.extractions.iter().filter(|asked| asked.service != Service::Genomics) {
            if let Err(error) = self.draw(asked, prediction, access) {
                self.gaps.push(format!("the {} file cannot be drawn: {error}", asked.files[0].kind));
            }
        }
        Ok(())
    }

    fn fetch_maps(&mut self, case: &Case, prediction: &Prediction, access: &dyn ImageAccess) {
        let heat = "H&E heat map: from lower risk at the left of its scale to higher at the right";
        let slides = prediction.slides.iter().filter_map(|slide| Some((heat, slide.pictures.get("heat_map")?)));
        let chest = prediction
            .chest
            .iter()
            .filter_map(|chest| Some(("CT, where Deep-CT saw risk", chest.attention_map.as_ref()?)));
        let is_image = |file: &&CaseFile| [FileKind::Ct, FileKind::HeSlide].contains(&file.kind);
        let files = Vec::from_iter(case.files.iter().find(is_image).cloned());
        for (caption, name) in chest.chain(slides) {
            match access.picture(&files, name) {
                Ok(Some(png)) => self.pictures.push(Picture { caption: caption.into(), png }),
                _ => self.gaps.push("a map is no longer stored; a new prediction draws it again".into()),
            }
        }
    }

    pub fn gather(model: &Model, case: &Case, prediction: &Prediction, access: &dyn ImageAccess) -> Self {
        let mut context = Self::default();
        if let Err(error) = context.read_results(model, case, prediction, access) {
            context.gaps.push(format!("biomarkers and lab trends cannot be read: {error}"));
        }
        for (shown, column) in [(&mut context.pdl1_tps, PDL1_TPS.column), (&mut context.tmb, TMB.column)] {
            *shown = prediction.inputs.get(column).copied().or(*shown);
        }
        context.fetch_maps(case, prediction, access);
        if let Err(error) = context.draw_images(model, case, prediction, access) {
            context.gaps.push(format!("the images cannot be drawn: {error}"));
        }
        context
    }
}

/// Of an as-of date before the first dose. Any later one has the first dose's baseline.
fn earlier_day(case: &Case) -> i32 {
    match (case.as_of, case.index_date) {
        (Some(AsOf::Date(as_of)), Some(first_dose)) => (as_of - first_dose).num_days().min(0) as i32,
        _ => 0,
    }
}
