//! One modality of a cohort as numbers.

use std::collections::BTreeMap;
use std::ops::Range;

use immunofuse_domain::catalogue::{DEEP_CT_SCORE, HE_SCORE};
use immunofuse_domain::{Result, Site, Value, refuse};
use immunofuse_stats::{Matrix, order, pick};

use super::patients::MIN_EVIDENCE;
use crate::column::{Column, MAX_LEVELS, Reading, Source, level_of};
use crate::inputs::Inputs;
use crate::instances::Instances;
use crate::lesions::Contour;
use crate::messages::{all_good, listed};
use crate::scaling::{Feature, Modality};
use crate::visits::Series;

/// Sums of squares of such values are still finite.
const MAX_SIZE: f64 = 1e100;
/// Yang 2021 drops a field that is missing more often.
const MOST_MISSING: f64 = 0.1;

#[derive(Clone)]
pub struct Part {
    pub name: String,
    pub group: String,
    pub source: Source,
    pub columns: Vec<Column>,
    pub raw: Instances,
    /// Each row's mean and standard deviation over its perturbed contours.
    pub perturbed: Option<[Matrix; 2]>,
    pub is_radiomics: bool,
    /// Each row's, in a modality of all lesions.
    pub sites: Vec<Option<Site>>,
    /// For each column, the rows that have a value, from the lowest. A fold's quartiles then take one pass.
    sorted: Vec<Vec<u32>>,
    /// Where a series network reads it: the last day of each case that is learnt from.
    last_days: Option<Vec<i32>>,
}

/// A column of text becomes one for each level but the commonest. Any other stays as it is.
pub fn with_levels(column: Column, cases: &[Inputs], notes: &mut Vec<String>) -> Result<Vec<Column>> {
    let mut counts = BTreeMap::<String, usize>::new();
    for value in cases.iter().filter_map(|inputs| inputs.case.clinical.get(&column.name)) {
        // Among numbers, a word is a slip, and is reported with its line.
        if matches!(value, Value::Number(_)) || column.name == "sex" {
            return Ok(vec![column]);
        }
        *counts.entry(level_of(value)).or_default() += 1;
    }
    let known: Vec<String> = counts.keys().cloned().collect();
    if known.is_empty() || column.reading != Reading::Plain {
        return Ok(vec![column]);
    }
    if known.len() > MAX_LEVELS {
        let (name, count, example) = (&column.name, known.len(), &known[0]);
        refuse!(
            "{name} is {count} different texts such as '{example}', and not numbers; a category may have {MAX_LEVELS}"
        );
    }
    if let rare @ [_, ..] = &Vec::from_iter(known.iter().filter(|level| counts[*level] < MIN_EVIDENCE))[..] {
        notes.push(format!(
            "{}: few patients have {}; each is a level of its own, so check its spelling",
            column.name,
            listed(rare)
        ));
    }
    let commonest = counts.iter().max_by_key(|(_, count)| **count).map(|(level, _)| level);
    let reading = |level: &String| Reading::Level { level: level.clone(), known: known.clone() };
    // A lone level stays, to be reported as a constant.
    let others = known.iter().filter(|level| Some(*level) != commonest || known.len() == 1);
    Ok(others.map(|level| Column { name: column.name.clone(), reading: reading(level) }).collect())
}

fn check_values(columns: &[Column], rows: Series) -> Result<Series> {
    for (column, &value) in rows.1.iter().flat_map(|row| columns.iter().zip(row)) {
        if value.abs() > MAX_SIZE {
            refuse!("{}: {value:e} is too large to be a feature", column.name);
        }
        if value < 0.0 && column.reading != Reading::Plain {
            refuse!("{column} needs values that are not negative, and this one is {value}");
        }
    }
    Ok(rows)
}

fn sorted_rows(values: &[f64]) -> Vec<u32> {
    order(values).into_iter().filter(|&row| !values[row].is_nan()).map(|row| row as u32).collect()
}

impl Part {
    /// `lines` are the cases' in the cohort. Columns that are the same for everyone go to `constant`.
    pub fn read(
        name: &str,
        columns: Vec<Column>,
        is_series: bool,
        cases: &[Inputs],
        lines: &[u32],
        constant: &mut Vec<String>,
    ) -> Result<Self> {
        let has_lesion_column = |inputs: &Inputs| {
            !inputs.lesions.each.is_empty() && columns.iter().any(|column| inputs.lesions.place(&column.name).is_some())
        };
        let source = match is_series {
            true => Source::Visits,
            false if cases.iter().any(has_lesion_column) => Source::Lesions,
            false => Source::Case,
        };
        let read = |contour: Contour| {
            let rows = |inputs| check_values(&columns, source.read(columns.iter(), inputs, contour, i32::MAX)?);
            all_good(lines.iter().copied().zip(cases.iter().map(rows))).map(|rows| Instances::new(columns.len(), &rows))
        };
        let raw = read(Contour::Drawn)?;
        let is_perturbed = source == Source::Lesions && cases.iter().any(|inputs| inputs.lesions.are_perturbed());
        let perturbed =
            if is_perturbed { Some([read(Contour::PerturbedMean)?, read(Contour::PerturbedSd)?]) } else { None };

        let varies = |&place: &usize| {
            let mut known = raw.values.column(place).iter().filter(|value| !value.is_nan());
            known.next().is_some_and(|first| known.any(|value| value != first))
        };
        let (kept, flat): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(varies);
        constant.extend(flat.iter().map(|&place| columns[place].to_string()));
        let mut values = raw.values.with_columns(&kept);
        let mut spans = raw.spans;
        if source == Source::Case {
            // A case whose only values were in constant columns lacks the modality, as it would in a prediction.
            let has_any = |row: &usize| values.columns().any(|column| !column[*row].is_nan());
            let rows: Vec<Vec<usize>> = spans.iter().map(|span| span.clone().filter(has_any).collect()).collect();
            Instances { values, spans, .. } = Instances::of_rows(&values, &rows);
        }
        // A case with no lesion may still have a row of stated values.
        let sites = cases.iter().zip(&spans).filter(|_| source == Source::Lesions).flat_map(|(inputs, span)| {
            (0..span.len()).map(|lesion| inputs.lesions.each.get(lesion).and_then(|lesion| lesion.site))
        });
        Ok(Self {
            sites: sites.collect(),
            name: name.to_owned(),
            group: name.to_owned(),
            source,
            columns: pick(&columns, &kept),
            perturbed: perturbed.map(|both| both.map(|perturbed| perturbed.values.with_columns(&kept))),
            is_radiomics: false,
            sorted: values.columns().map(sorted_rows).collect(),
            raw: Instances { values, spans, days: raw.days },
            last_days: None,
        })
    }

    pub fn at_site(&self, site: Site) -> Self {
        let there = |span: &Range<usize>| span.clone().filter(|&row| self.sites[row] == Some(site)).collect();
        let rows: Vec<Vec<usize>> = self.raw.spans.iter().map(there).collect();
        let raw = Instances::of_rows(&self.raw.values, &rows);
        Self {
            name: format!("{}_{site}", self.name),
            group: self.group.clone(),
            source: Source::Site(site),
            columns: self.columns.clone(),
            perturbed: self
                .perturbed
                .as_ref()
                .map(|both| both.each_ref().map(|values| values.with_rows(&rows.concat()))),
            is_radiomics: self.is_radiomics,
            sites: Vec::new(),
            last_days: self.last_days.clone(),
            sorted: raw.values.columns().map(sorted_rows).collect(),
            raw,
        }
    }

    pub fn is_he(&self) -> bool {
        self.columns.iter().any(|column| column.name == HE_SCORE)
    }

    pub fn is_chest(&self) -> bool {
        self.columns.iter().any(|column| column.name == DEEP_CT_SCORE)
    }

    /// A modality of one column, with each case's value replaced.
    pub fn with_values(&self, values: &[f64]) -> Self {
        let values = pick(values, &self.raw.owners());
        let raw = Instances { values: Matrix::single(&values), ..self.raw.clone() };
        Self { raw, sorted: vec![sorted_rows(&values)], ..self.clone() }
    }

    pub fn has_by(&self, case: usize, day: i32) -> bool {
        !self.raw.known_by(case, day).is_empty()
    }

    /// By the first dose.
    pub fn has(&self, case: usize) -> bool {
        self.has_by(case, 0)
    }

    pub fn teach_until(&mut self, last_days: &[i32]) {
        self.last_days = Some(last_days.to_vec());
    }

    /// A case's rows that may be learnt from.
    fn taught(&self, case: usize) -> Range<usize> {
        self.raw.known_by(case, self.last_days.as_ref().map_or(0, |days| days[case]))
    }

    /// Every column, unless a series network reads it. Then those that nine in ten of the cases with any rows have a
    /// value of. A share of visits would drop every test that is drawn on a day of its own.
    pub fn dense_columns(&self, cases: &[usize]) -> Vec<usize> {
        let spans = cases.iter().filter(|_| self.last_days.is_some()).map(|&case| self.taught(case));
        let spans: Vec<_> = spans.filter(|span| !span.is_empty()).collect();
        let is_dense = |&column: &usize| {
            let lacks =
                |span: &&Range<usize>| self.raw.values.column(column)[(*span).clone()].iter().all(|x| x.is_nan());
            spans.iter().filter(lacks).count() as f64 <= MOST_MISSING * spans.len() as f64
        };
        (0..self.columns.len()).filter(is_dense).collect()
    }

    /// Scaling fitted on some cases, for those of `columns` that vary among them; and which those are.
    pub fn fit_scaling(&self, cases: &[usize], columns: &[usize]) -> (Modality, Vec<usize>) {
        let (mut is_training, mut sorted) = (vec![0; self.raw.values.rows()], vec![0.0; self.raw.values.rows()]);
        cases.iter().flat_map(|&case| self.taught(case)).for_each(|row| is_training[row] = 1);
        let fit = |&column: &usize| {
            let (values, mut count) = (self.raw.values.column(column), 0);
            for &row in &self.sorted[column] {
                sorted[count] = values[row as usize];
                count += is_training[row as usize];
            }
            let varies = count > 0 && sorted[0] < sorted[count - 1];
            varies.then(|| (Feature::fit(&self.columns[column], &mut sorted[..count]), column))
        };
        let (features, kept) = columns.iter().filter_map(fit).unzip();
        let (name, group) = (self.name.clone(), self.group.clone());
        (Modality { name, group, source: self.source, features, summariser: None }, kept)
    }
}
