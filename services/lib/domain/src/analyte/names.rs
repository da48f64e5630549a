//! What laboratories call each test, in words and in LOINC.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::units::{self, Conversions};
use super::*;
use crate::table;

/// One way to report an analyte, with its LOINC codes.
type Measure = (&'static Analyte, Conversions, &'static [&'static str]);

/// Names as [`table::key`] leaves them. The unit decides between a name's measures, as between a count and a share.
#[rustfmt::skip]
static TESTS: [(&str, &[Measure]); 30] = [
    ("wbc white_blood_cells white_blood_cell white_cell white_cells leukocytes leucocytes leukocyte leucocyte",
        &[(&WBC, units::CELLS, &["6690-2", "26464-8"])]),
    ("neutrophils neutrophil neut neu anc", &[
        (&NEUTROPHILS, units::CELLS, &["751-8", "26499-4"]),
        (&NEUTROPHILS_PERCENT, units::SHARE, &["770-8", "26511-6", "23761-0"]),
    ]),
    ("lymphocytes lymphocyte lymph lymphs lym alc", &[
        (&LYMPHOCYTES, units::CELLS, &["731-0", "26474-7"]),
        (&LYMPHOCYTES_PERCENT, units::SHARE, &["736-9", "26478-8"]),
    ]),
    ("monocytes monocyte mono", &[
        (&MONOCYTES, units::CELLS, &["742-7", "26484-6"]),
        (&MONOCYTES_PERCENT, units::SHARE, &["5905-5", "26485-3"]),
    ]),
    ("eosinophils eosinophil eos eo", &[
        (&EOSINOPHILS, units::CELLS, &["711-2", "26449-9"]),
        (&EOSINOPHILS_PERCENT, units::SHARE, &["713-8", "26450-7"]),
    ]),
    ("basophils basophil baso", &[
        (&BASOPHILS, units::CELLS, &["704-7", "26444-0"]),
        (&BASOPHILS_PERCENT, units::SHARE, &["706-2", "30180-4"]),
    ]),
    ("haemoglobin hemoglobin hb hgb", &[(&HAEMOGLOBIN, units::HAEMOGLOBIN, &["718-7", "20509-6", "59260-0"])]),
    ("rbc red_blood_cells red_blood_cell red_cell red_cells erythrocytes erythrocyte",
        &[(&RBC, units::RED_CELLS, &["789-8", "26453-1", "11273-0"])]),
    ("haematocrit hematocrit hct pcv", &[(&HAEMATOCRIT, units::SHARE, &["4544-3", "20570-8"])]),
    ("mchc", &[(&MCHC, units::HAEMOGLOBIN, &["786-4", "28540-3"])]),
    ("rdw_cv", &[(&RDW_CV, units::PERCENT, &["788-0", "30385-9"])]),
    ("rdw_sd", &[(&RDW_SD, units::VOLUME, &["21000-5", "30384-2"])]),
    ("rdw red_cell_distribution_width", &[(&RDW_CV, units::PERCENT, &[]), (&RDW_SD, units::VOLUME, &[])]),
    ("platelets platelet plt thrombocytes", &[(&PLATELETS, units::CELLS, &["777-3", "26515-7"])]),
    ("p_lcr plcr platelet_large_cell_ratio", &[(&P_LCR, units::SHARE, &["48386-7"])]),
    // PCT is also procalcitonin, whose units are not these.
    ("plateletcrit pct", &[(&PLATELETCRIT, units::SHARE, &["51637-7"])]),
    ("mpv mean_platelet_volume", &[(&MPV, units::VOLUME, &["32623-1", "28542-9"])]),
    ("pdw platelet_distribution_width", &[(&PDW, units::VOLUME, &["32207-3", "51631-0"])]),
    ("total_protein protein_total", &[(&TOTAL_PROTEIN, units::PROTEIN, &["2885-2"])]),
    ("albumin alb", &[(&ALBUMIN, units::PROTEIN, &["1751-7", "61151-7", "61152-5"])]),
    ("ldh ld lactate_dehydrogenase", &[(&LDH, units::ENZYME, &["2532-0", "14804-9", "14805-6"])]),
    ("ldh_upper_limit ldh_uln", &[(&LDH_UPPER_LIMIT, units::ENZYME, &[])]),
    ("alt alat sgpt alanine_aminotransferase", &[(&ALT, units::ENZYME, &["1742-6", "1743-4"])]),
    ("ast asat sgot aspartate_aminotransferase", &[(&AST, units::ENZYME, &["1920-8", "30239-8"])]),
    // A mass under the molar code could be urea or its nitrogen.
    ("urea", &[(&UREA, units::UREA, &["3091-6"]), (&UREA, units::UREA_MOLES, &["22664-7"])]),
    ("bun urea_nitrogen", &[(&UREA, units::UREA_NITROGEN, &["3094-0", "6299-2"])]),
    ("creatinine creat crea", &[(&CREATININE, units::CREATININE, &["2160-0", "38483-4", "14682-9"])]),
    ("ecog ecog_ps ecog_performance_status", &[(&ECOG, units::GRADE, &["89247-1"])]),
    // The second code does not say which score it is, so a bare number may be a combined positive score.
    ("pdl1_tps pd_l1_tps", &[
        (&PDL1_TPS, units::TUMOUR_PROPORTION, &["83053-9"]),
        (&PDL1_TPS, units::PERCENT, &["85147-7"]),
    ]),
    ("tmb tumour_mutational_burden tumor_mutational_burden", &[(&TMB, units::PER_MEGABASE, &["94076-7"])]),
];

/// Words that do not change which test is meant.
const FILLERS: [&str; 8] = ["absolute", "abs", "count", "serum", "plasma", "blood", "auto", "level"];

/// What a name or code stands for.
#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    measures: &'static [Measure],
    /// From its label, as in `Albumin (g/L)`.
    pub unit: Option<String>,
    /// From a site map, whose unit also stands in for one that cannot be read.
    pub is_local: bool,
}

impl Test {
    pub fn coded(loinc: &str) -> Option<Self> {
        static BY_CODE: LazyLock<HashMap<&str, &Measure>> = LazyLock::new(|| {
            let measures = TESTS.iter().flat_map(|(_, measures)| *measures);
            measures.flat_map(|measure| measure.2.iter().map(move |code| (*code, measure))).collect()
        });
        let measure = *BY_CODE.get(loinc)?;
        Some(Self { measures: std::slice::from_ref(measure), unit: None, is_local: false })
    }

    fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, &[Measure]>> = LazyLock::new(|| {
            TESTS.iter().flat_map(|(names, measures)| names.split(' ').map(|name| (name, *measures))).collect()
        });
        let key = table::key(name);
        let bare = key.split('_').filter(|word| !FILLERS.contains(word)).collect::<Vec<_>>().join("_");
        let known = BY_NAME.get(key.as_str()).or_else(|| BY_NAME.get(bare.as_str()));
        known
            .map(|measures| Self { measures, unit: None, is_local: false })
            .or_else(|| Self::coded(&key.replace('_', "-")))
    }

    /// The test in a label such as `Albumin (g/L)`, `NEUT%` or `albumin_g_dl`.
    pub fn labelled(label: &str) -> Option<Self> {
        // No name is this long, and each break in the label is tried.
        let label = Some(label).filter(|label| label.len() <= 100)?;
        if let Some(test) = Self::named(label) {
            return Some(Self { unit: label.contains('%').then(|| "%".to_owned()), ..test });
        }
        let breaks =
            label.char_indices().rev().filter(|(_, c)| !c.is_alphanumeric()).map(|(place, _)| label.split_at(place));
        // `ldh_upper_limit_u_l` starts with two tests' names, so the longest name is tried first.
        let mut splits = breaks.filter_map(|(name, unit)| Some((Self::named(name)?, unit)));
        let known_unit = splits.clone().find(|(test, unit)| test.in_unit(Some(unit)).is_some());
        // Anything else in brackets is reported as a unit; other endings, as in `Albumin/globulin`, make another test.
        let (test, unit) =
            known_unit.or_else(|| splits.find(|(_, unit)| unit.starts_with(['(', '[']) && unit.contains('/')))?;
        Some(Self { unit: Some(unit.trim_matches([' ', '(', ')', '[', ']', '_', ',']).to_owned()), ..test })
    }

    pub(crate) fn vouched_for(self) -> Self {
        Self { is_local: true, ..self }
    }

    /// The analyte that it most often is.
    pub fn usual(&self) -> &'static Analyte {
        self.measures[0].0
    }

    /// The analyte, and the factor to its canonical unit. With no unit given, the label's is taken.
    pub fn in_unit(&self, unit: Option<&str>) -> Option<(&'static Analyte, f64)> {
        let compact = units::compact(unit.or(self.unit.as_deref()).unwrap_or_default());
        self.measures.iter().find_map(|(analyte, conversions, _)| {
            let conversion = conversions.iter().find(|(spellings, _)| spellings.contains(&compact.as_str()));
            conversion.map(|(_, factor)| (*analyte, *factor))
        })
    }
}
