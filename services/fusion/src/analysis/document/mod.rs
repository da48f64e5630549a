//! A report as sections of tables and plots.

mod deep_ct;
mod figures;
mod format;
mod monitoring;
mod study;
mod tables;

use format::{estimate, fixed, optional, p_value};
use immunofuse_report::{Block, Document, Section};

use super::Report;
use super::assessment::Assessment;
use super::survival::Survival;

fn section(title: &str, is_brief: bool, blocks: impl IntoIterator<Item = Block>) -> Section {
    Section { title: title.to_owned(), is_brief, blocks: blocks.into_iter().collect() }
}

fn paragraph(text: impl Into<String>) -> Block {
    Block::Paragraph(text.into())
}

impl Report {
    fn measure(&self) -> &'static str {
        if self.validation.auc.is_some() { "AUC" } else { "C-index" }
    }

    fn summary(&self) -> Vec<(String, String)> {
        let (validation, measure, mut facts) = (&self.validation, self.measure(), Vec::new());
        let mut add = |name: &str, value: Option<String>| {
            facts.extend(value.filter(|text| !text.is_empty()).map(|text| (name.to_owned(), text)))
        };
        let listed = |items: &mut dyn Iterator<Item = String>| Some(items.collect::<Vec<_>>().join(", "));
        let counted = if validation.auc.is_some() { "with the outcome" } else { "events" };
        let synthetic = if self.synthetic { " (synthetic)" } else { "" };
        add("Model", self.model.as_ref().map(|model| format!("{}, version {}", model.name, model.version)));
        add("Method", Some(self.method.clone()));
        add("Outcome", Some(self.definition.clone()));
        add("Patients", Some(format!("{}{synthetic}, {} {counted}", validation.patients, validation.events)));
        add(
            "Modalities",
            listed(&mut self.modalities.iter().map(|(name, columns)| format!("{name} ({})", columns.len()))),
        );
        let repeats = validation.per_repeat.len();
        add(
            "Validation",
            validation.folds.zip(validation.seed).map(|(folds, seed)| match folds {
                1 => format!("the test set of a 6:1:3 split, seed {seed}"),
                _ => format!("{folds} folds, {repeats} repeats, seed {seed}"),
            }),
        );
        let when = if self.over_time.is_empty() { "" } else { " at the first dose" };
        add(&format!("{measure}{when}"), Some(format::validation(validation)));
        for later in &self.over_time {
            let when = later.outcome.trim_start_matches(&validation.outcome);
            add(
                &format!("{measure}{when}"),
                Some(format!("{}, {} patients", format::validation(later), later.patients)),
            );
        }
        add("Antolini's C", self.antolini_c.map(fixed));
        self.curves
            .iter()
            .for_each(|curve| add(&format!("C-index, {}", curve.outcome), Some(format::validation(curve))));
        add("Chosen", listed(&mut self.chosen.iter().map(|(method, folds)| format!("{method} in {folds} fold(s)"))));
        add(
            "Shuffled",
            self.stability.permutations.map(|null| {
                format!("{} over {} runs, p {}", format::spread(null.spread), null.spread.runs, p_value(Some(null.p)))
            }),
        );
        add(
            "90/10 splits",
            self.stability.subsamples.map(|spread| format!("{} over {} runs", format::spread(spread), spread.runs)),
        );

        let Some(Assessment { mann_whitney_p, calibration, decisions, roc_threshold, .. }) = &self.assessment else {
            return facts;
        };
        add("Mann-Whitney", mann_whitney_p.map(|p| format!("p {}", p_value(Some(p)))));
        add(
            "Calibration",
            calibration.as_ref().map(|it| {
                let when = it.months.map_or(String::new(), |months| format!(" without the event at {months} months"));
                format!(
                    "{} predicted and {} observed{when}; slope {}",
                    fixed(it.mean_predicted),
                    fixed(it.observed),
                    estimate(it.slope)
                )
            }),
        );
        add(
            "ROC threshold",
            roc_threshold.as_ref().map(|it| {
                format!(
                    "sensitivity {} and specificity {} for no benefit",
                    fixed(it.sensitivity),
                    fixed(it.specificity)
                )
            }),
        );
        add(
            "Brier score",
            decisions.as_ref().map(|it| {
                format!("{}, and {} for the cohort's rate alone", fixed(it.brier_score), fixed(it.brier_score_of_rate))
            }),
        );
        add(
            "F1",
            decisions.as_ref().map(|it| {
                let [f1, precision, recall] =
                    [it.classification.f1, it.classification.precision, it.classification.recall].map(optional);
                format!(
                    "{f1}, precision {precision}, recall {recall}, at a probability of {}",
                    fixed(it.classification.threshold)
                )
            }),
        );
        facts
    }

    fn assessed<'a>(&self, assessment: &'a Assessment) -> Vec<Section> {
        let (measure, mut sections) = (self.measure(), Vec::new());
        let charts = [
            figures::roc(self, assessment),
            assessment.calibration.as_ref().map(figures::calibration),
            figures::decision_curve(assessment),
        ];
        if charts.iter().any(Option::is_some) {
            sections.push(section(
                "Ranking and calibration",
                false,
                [Block::Charts(charts.into_iter().flatten().collect())],
            ));
        }
        if !assessment.comparisons.is_empty() {
            let method = "Each row is of the patients who have both. The comparators are not fitted, and merging folds costs a \
                fitted model a little. q is p adjusted by Benjamini-Hochberg. Reclassification is between the groups \
                above and below each score's mean. LORIS takes NLR as twice dNLR where only that is known, and a missing \
                albumin or NLR as 3.8 or 6.2, as its authors did.";
            let blocks = [tables::comparisons(&assessment.comparisons, measure), paragraph(method)];
            sections.push(section("Against established predictors", self.study.is_none(), blocks));
        }
        let named =
            |it: &'a Survival| it.risk_groups.iter().map(|split| (it.outcome.to_string().to_uppercase(), split));
        if let splits @ [_, ..] = &Vec::from_iter(assessment.survival.iter().flat_map(named))[..] {
            let rule = match assessment.roc_threshold {
                Some(_) => "the score is above the threshold that did best on other patients' ROC curve",
                None => "a benefit is less likely than it is in the cohort",
            };
            let method = format!(
                "A patient is at high risk if, as of the first dose, {rule}. Stable disease is that of the first assessment, \
                 or else the best response."
            );
            let charts =
                Block::Charts(splits.iter().map(|(outcome, split)| figures::risk_groups(outcome, split)).collect());
            let is_brief = self.is_serial || self.is_broken_down || assessment.roc_threshold.is_some();
            sections.push(section("Risk groups", is_brief, [tables::risk_groups(splits), charts, paragraph(method)]));
        }
        for survival in &assessment.survival {
            let mut blocks = vec![tables::survival(survival), Block::Charts(figures::kaplan_meier(survival))];
            blocks.extend(figures::adjusted(survival));
            sections.push(section(&survival.outcome.to_string().to_uppercase(), self.is_broken_down, blocks));
        }
        if assessment.subgroups.iter().flat_map(|column| &column.groups).any(|group| group.ranking.is_some()) {
            sections.push(section(
                "Subgroups",
                self.is_broken_down,
                [
                    figures::subgroups(&assessment.subgroups, measure),
                    paragraph("Groups with too few patients to judge are not shown."),
                ],
            ));
        }
        if let Some(treatment) = &assessment.treatment {
            let meaning = "A small p for the interaction says that the score bears on the outcome differently under the \
                treatments. Unless they were assigned at random, so may whatever chose them.";
            sections.push(section("Treatment", true, [tables::treatment(treatment, measure), paragraph(meaning)]));
        }
        if !assessment.baseline_table.rows.is_empty() {
            sections.push(section("Patients", false, [tables::baseline(&assessment.baseline_table)]));
        }
        sections
    }

    pub fn document(&self) -> Document {
        let mut summary = vec![Block::Facts(self.summary())];
        summary.extend(self.validation.folds.filter(|folds| *folds > 1).map(|_| {
            paragraph(
                "Every figure is of patients whom the model had not seen: selection, scaling and fitting were done again in each \
                 fold. Brackets hold 95% intervals. AUCs and C-indices are means over the repeats, and all else is from the \
                 repeat with the median one.",
            )
        }));
        let mut sections = vec![section("Summary", true, summary)];
        sections.extend((!self.notes.is_empty()).then(|| section("Notes", false, [Block::List(self.notes.clone())])));
        sections.extend(self.deep_ct.iter().flat_map(deep_ct::sections));
        sections.extend(self.study.as_ref().map(|study| study::models(study, self.measure())));
        sections.extend(self.study.as_ref().and_then(|study| study::over_time(study, &self.over_time)));
        sections.extend(self.assessment.iter().flat_map(|assessment| self.assessed(assessment)));
        sections.extend(self.study.iter().flat_map(study::explanations));
        sections.extend(
            (!self.nuclei.is_empty())
                .then(|| section("Nuclei by predicted class", true, [tables::nuclei(&self.nuclei)])),
        );
        sections.extend(
            (!self.selection.is_empty()).then(|| section("Selection", true, [tables::selection(&self.selection)])),
        );
        sections.extend(
            (!self.coefficients.is_empty())
                .then(|| section("Coefficients", true, [tables::coefficients(&self.coefficients)])),
        );
        let synthetic = if self.synthetic { ", on synthetic data" } else { "" };
        Document {
            title: format!("immunofuse {}: {}{synthetic}", self.task, self.validation.outcome),
            sections,
            footer: self.notice.to_owned(),
        }
    }
}
