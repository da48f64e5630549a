//! What laboratories call each test, and the units that it comes in.

use immunofuse_domain::analyte::{self, Analyte};
use immunofuse_domain::{Error, Result, table};

use crate::units::{self, Conversions};

pub struct Test {
    /// As [`table::key`] leaves them. LOINC codes follow the words.
    names: &'static [&'static str],
    /// The unit decides between them, as between a count and a percentage.
    measures: &'static [(&'static Analyte, Conversions)],
}

const fn test(names: &'static [&'static str], measures: &'static [(&'static Analyte, Conversions)]) -> Test {
    Test { names, measures }
}

const TESTS: [Test; 17] = [
    test(
        &[
            "wbc",
            "white_blood_cells",
            "white_blood_cell",
            "white_cell",
            "leukocytes",
            "leucocytes",
            "leukocyte",
            "6690_2",
            "26464_8",
        ],
        &[(&analyte::WBC, units::CELLS)],
    ),
    test(
        &["neutrophils", "neutrophil", "neut", "neu", "anc", "751_8", "26499_4", "770_8", "26511_6"],
        &[(&analyte::NEUTROPHILS, units::CELLS), (&analyte::NEUTROPHILS_PERCENT, units::PERCENT)],
    ),
    test(
        &["lymphocytes", "lymphocyte", "lymph", "lymphs", "lym", "alc", "731_0", "26474_7", "736_9", "26478_8"],
        &[(&analyte::LYMPHOCYTES, units::CELLS), (&analyte::LYMPHOCYTES_PERCENT, units::PERCENT)],
    ),
    test(
        &["monocytes", "monocyte", "mono", "742_7", "26484_6", "5905_5", "26485_3"],
        &[(&analyte::MONOCYTES, units::CELLS), (&analyte::MONOCYTES_PERCENT, units::PERCENT)],
    ),
    test(
        &["eosinophils", "eosinophil", "eos", "711_2", "26449_9", "713_8", "26450_7"],
        &[(&analyte::EOSINOPHILS, units::CELLS), (&analyte::EOSINOPHILS_PERCENT, units::PERCENT)],
    ),
    test(
        &["basophils", "basophil", "baso", "704_7", "26444_0", "706_2", "30180_4"],
        &[(&analyte::BASOPHILS, units::CELLS), (&analyte::BASOPHILS_PERCENT, units::PERCENT)],
    ),
    test(&["haemoglobin", "hemoglobin", "hb", "hgb", "718_7"], &[(&analyte::HAEMOGLOBIN, units::HAEMOGLOBIN)]),
    test(&["platelets", "platelet", "plt", "thrombocytes", "777_3", "26515_7"], &[(&analyte::PLATELETS, units::CELLS)]),
    test(&["total_protein", "protein_total", "2885_2"], &[(&analyte::TOTAL_PROTEIN, units::PROTEIN)]),
    test(&["albumin", "alb", "1751_7"], &[(&analyte::ALBUMIN, units::PROTEIN)]),
    test(&["ldh", "ld", "lactate_dehydrogenase", "2532_0"], &[(&analyte::LDH, units::ENZYME)]),
    test(&["ldh_upper_limit", "ldh_uln"], &[(&analyte::LDH_UPPER_LIMIT, units::ENZYME)]),
    test(&["alt", "sgpt", "alanine_aminotransferase", "1742_6"], &[(&analyte::ALT, units::ENZYME)]),
    test(&["ast", "sgot", "aspartate_aminotransferase", "1920_8"], &[(&analyte::AST, units::ENZYME)]),
    test(&["urea", "22664_7", "3091_6"], &[(&analyte::UREA, units::UREA)]),
    test(
        &["bun", "urea_nitrogen", "blood_urea_nitrogen", "3094_0", "6299_2"],
        &[(&analyte::UREA, units::UREA_NITROGEN)],
    ),
    test(
        &["creatinine", "creat", "crea", "2160_0", "38483_4", "14682_9"],
        &[(&analyte::CREATININE, units::CREATININE)],
    ),
];

/// Words that do not change which test is meant.
const FILLERS: [&str; 7] = ["absolute", "abs", "count", "serum", "plasma", "auto", "level"];

/// An analyte, and the factor to its canonical unit.
pub type Measure = (&'static Analyte, f64);

impl Test {
    pub fn named(name: &str) -> Option<&'static Self> {
        let key = table::key(name);
        let bare = key.split('_').filter(|word| !FILLERS.contains(word)).collect::<Vec<_>>().join("_");
        TESTS.iter().find(|test| test.names.contains(&bare.as_str()))
    }

    pub fn in_unit(&self, unit: Option<&str>) -> Result<Measure> {
        let compact = unit.map(units::compact);
        let measure = self.measures.iter().find_map(|(analyte, conversions)| {
            conversions
                .iter()
                .find(|(spelling, _)| Some(*spelling) == compact.as_deref())
                .map(|(_, factor)| (*analyte, *factor))
        });
        measure.ok_or_else(|| {
            let (name, usual) = (self.names[0], self.measures[0].0.unit);
            Error::invalid(match unit {
                Some(unit) => format!("{name} has the unit '{unit}', which we cannot convert to {usual}"),
                None => format!("{name} has no unit, and units are never guessed; add one, such as {usual}"),
            })
        })
    }
}

/// The test in a label such as `Albumin (g/L)`, `NEUT%` or `albumin_g_dl`, with the unit if the label holds one.
pub fn split_label(label: &str) -> Option<(&'static Test, Option<&str>)> {
    if let Some(test) = Test::named(label).filter(|_| !label.contains('%')) {
        return Some((test, None));
    }
    let breaks =
        label.char_indices().rev().filter(|(_, c)| !c.is_alphanumeric()).map(|(place, _)| label.split_at(place));
    // `ldh_upper_limit_u_l` starts with two tests' names, so the longest name is tried first.
    let mut splits = breaks.filter_map(|(name, unit)| Some((Test::named(name)?, unit, name)));
    let known_unit = splits.clone().find(|(test, unit, _)| test.in_unit(Some(unit)).is_ok());
    // Anything else in brackets is reported as a unit; other endings, as in `Albumin/globulin`, make another test.
    let (test, unit, _) =
        known_unit.or_else(|| splits.find(|(_, unit, _)| unit.starts_with(['(', '[']) && unit.contains('/')))?;
    Some((test, Some(unit.trim_matches([' ', '(', ')', '[', ']', '_', ',']))))
}
