//! Deep-CT's own sections.

use immunofuse_report::{Block, Section};

use super::format::{estimate, fixed, p_value, rounded};
use super::tables::{self, table};
use super::{figures, paragraph, section};
use crate::analysis::deep_ct::{Correlate, DeepCt, JOINT_GROUPS, Ranked};
use crate::analysis::survival::RiskGroup;
use crate::training::correlates::RADIOMICS;

const RADIOMICS_SHOWN: usize = 10;

fn rankings(report: &DeepCt) -> Section {
    let row = |it: &Ranked| {
        [format!("{}: {}", it.kind, it.name), estimate(it.os), estimate(it.pfs), estimate(it.net_reclassification)]
    };
    let ([training, validation, test], ensemble) = (report.split, report.ensemble);
    let benchmark = report.benchmark.as_ref().map_or(String::new(), |method| {
        format!(" The benchmark is {method} on the other modalities, and the composite is the whole model.")
    });
    let method = format!(
        "The networks learnt from {training} cases and were stopped by {validation}. Every figure is of the other {test}, \
         with 95% intervals. Deep-CT and its ablations are by {ensemble}.{benchmark} Reclassification is what Deep-CT's two \
         groups gain over a subnetwork's, or the composite's over the benchmark's."
    );
    let header = ["", "C-index, OS", "C-index, PFS", "Net reclassification"];
    section("Deep-CT", true, [table(header, report.rankings.iter().map(row)), paragraph(method)])
}

fn groups(report: &DeepCt) -> Section {
    let (outcome, mut blocks, mut charts) = (report.outcome.to_string().to_uppercase(), Vec::new(), Vec::new());
    if let Some(split) = &report.risk_groups {
        blocks.push(tables::risk_groups(&[(outcome.clone(), split)]));
        charts.push(figures::risk_groups(&outcome, split));
    }
    if !report.joint_groups.is_empty() {
        let row = |(number, (name, group)): (usize, (&str, &RiskGroup))| {
            let median = group.median[0].map_or("not reached".to_owned(), rounded);
            [format!("{number}: {name}"), group.patients.to_string(), group.events.to_string(), median]
        };
        let title = format!("Joint group, log-rank p {}", p_value(report.joint_log_rank.map(|test| test.p)));
        let rows = (1..).zip(JOINT_GROUPS.into_iter().zip(&report.joint_groups)).map(row);
        blocks.push(table([&title, "Patients", "Events", "Median months"], rows));
        charts.push(figures::groups(&format!("{outcome} by joint group"), &report.joint_groups));
    }
    let method = "Each cut-off is the one that the log-rank test favoured among the training and validation sets.";
    section("Deep-CT's risk groups", true, blocks.into_iter().chain([Block::Charts(charts), paragraph(method)]))
}

fn correlates(all: &[Correlate]) -> Section {
    let families = all.chunk_by(|a, b| a.kind == b.kind);
    let shown =
        families.flat_map(|all| all.iter().take(if all[0].kind == RADIOMICS { RADIOMICS_SHOWN } else { all.len() }));
    let row = |it: &Correlate| {
        [it.name.clone(), it.patients.to_string(), fixed(it.spearman), p_value(Some(it.p)), p_value(it.q)]
    };
    let method = format!(
        "Among everyone with a scan. Of radiomics, the strongest {RADIOMICS_SHOWN} are shown. q is p adjusted within \
         radiomics, or within genes."
    );
    section(
        "What Deep-CT's score goes with",
        false,
        [table(["", "Patients", "Spearman", "p", "q"], shown.map(row)), paragraph(method)],
    )
}

pub fn sections(report: &DeepCt) -> [Section; 3] {
    [rankings(report), groups(report), correlates(&report.correlates)]
}
