//! Factors to each canonical unit, by [`compact`] spelling. Molar factors follow from molar masses.

pub type Conversions = &'static [(&'static [&'static str], f64)];

/// `G/L` (giga per litre) is safe here, because no cell count is in grams.
pub const CELLS: Conversions = &[
    (&["109l", "103ul", "103mm3", "1000ul", "kul", "kmm3", "thouul", "thousandul", "gl", "gptl", "gigal", "nl"], 1.0),
    (&["ul", "mm3", "106l"], 0.001),
];
pub const RED_CELLS: Conversions =
    &[(&["1012l", "106ul", "106mm3", "mul", "millul", "millionul", "mioul", "tl", "tptl", "teral", "pl"], 1.0)];
const HUNDREDTHS: &[&str] = &["%", "pct", "percent", "100"];
pub const PERCENT: Conversions = &[(HUNDREDTHS, 1.0)];
pub const SHARE: Conversions = &[(HUNDREDTHS, 1.0), (&["1", "ll", "fraction"], 100.0), (&["mll"], 0.1)];
pub const VOLUME: Conversions = &[(&["fl", "um3"], 1.0)];
pub const PROTEIN: Conversions = &[(&["gdl", "g100ml"], 1.0), (&["gl"], 0.1)];
pub const HAEMOGLOBIN: Conversions = &[(&["gdl", "g100ml"], 1.0), (&["gl"], 0.1), (&["mmoll"], 1.611)];
pub const ENZYME: Conversions = &[(&["ul", "iul", "unitsl", "muml"], 1.0), (&["ukatl"], 60.0)];
pub const UREA_MOLES: Conversions = &[(&["mmoll"], 1.0)];
pub const UREA: Conversions = &[(&["mmoll"], 1.0), (&["mgdl"], 0.1665), (&["gl"], 16.65)];
/// The same text, mg/dL, is 2.14 times as much urea when it weighs only the nitrogen.
pub const UREA_NITROGEN: Conversions = &[(&["mmoll"], 1.0), (&["mgdl"], 0.357)];
pub const CREATININE: Conversions = &[(&["umoll"], 1.0), (&["mgdl"], 88.42), (&["mgl"], 8.842), (&["mmoll"], 1_000.0)];

// These three have their unit in their definition, so it may be left out.
pub const GRADE: Conversions = &[(&["", "1", "score"], 1.0)];
pub const TUMOUR_PROPORTION: Conversions = &[(HUNDREDTHS, 1.0), (&[""], 1.0)];
pub const PER_MEGABASE: Conversions = &[
    (&["", "11000000", "1000000", "mb", "permb", "mutmb", "mutsmb"], 1.0),
    (&["mutationsmb", "mutationspermb", "mutationsmegabase", "mutationspermegabase"], 1.0),
];

/// UCUM's braces hold remarks, as in `{cells}/uL`.
fn without_remarks(unit: &str) -> String {
    let mut parts = unit.split('{');
    let first = parts.next().unwrap_or_default();
    [first].into_iter().chain(parts.map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))).collect()
}

/// One spelling for `×10⁹/L`, `10*9/L`, `10*9.L-1`, `10^9 cells/l` and `10e9_l`.
pub fn compact(unit: &str) -> String {
    // Germany's Medizininformatik-Initiative writes a percentage as a remark.
    let unit = without_remarks(if unit == "{/100}" { "%" } else { unit.trim() }).to_lowercase();
    let unit = unit.strip_suffix("-1").filter(|_| !unit.contains('/')).unwrap_or(&unit);
    let plain = |c: char| match c {
        'µ' | 'μ' => Some('u'),
        '¹' => Some('1'),
        '²' => Some('2'),
        '³' => Some('3'),
        '⁶' => Some('6'),
        '⁹' => Some('9'),
        // A damaged µ must not vanish, or µg/L would read as g/L.
        c if c.is_alphanumeric() || ['%', '?', char::REPLACEMENT_CHARACTER].contains(&c) => Some(c),
        _ => None,
    };
    let letters: String = unit.chars().filter_map(plain).collect();
    let respellings = [("cells", ""), ("10e", "10"), ("1e0", "10"), ("1e", "10"), ("mcl", "ul"), ("cumm", "mm3")];
    let respell =
        |unit: String, (from, to): (&str, &str)| if unit.contains(from) { unit.replace(from, to) } else { unit };
    respellings.into_iter().fold(letters.trim_start_matches('x').to_owned(), respell)
}
