//! Factors to each canonical unit, by [`compact`] spelling. Molar factors follow from molar masses.

pub type Conversions = &'static [(&'static str, f64)];

/// `G/L` (giga per litre) is safe here, because no cell count is in grams.
pub const CELLS: Conversions = &[
    ("109l", 1.0),
    ("103ul", 1.0),
    ("103mm3", 1.0),
    ("1000ul", 1.0),
    ("kul", 1.0),
    ("kmm3", 1.0),
    ("thouul", 1.0),
    ("gl", 1.0),
    ("gptl", 1.0),
    ("nl", 1.0),
    ("ul", 0.001),
    ("mm3", 0.001),
    ("106l", 0.001),
];
pub const PERCENT: Conversions = &[("%", 1.0), ("pct", 1.0), ("percent", 1.0)];
pub const PROTEIN: Conversions = &[("gdl", 1.0), ("gl", 0.1)];
pub const HAEMOGLOBIN: Conversions = &[("gdl", 1.0), ("gl", 0.1), ("mmoll", 1.611)];
pub const ENZYME: Conversions = &[("ul", 1.0), ("iul", 1.0), ("ukatl", 60.0)];
pub const UREA: Conversions = &[("mmoll", 1.0), ("mgdl", 0.1665)];
/// The same text, mg/dL, is 2.14 times as much urea when it weighs only the nitrogen.
pub const UREA_NITROGEN: Conversions = &[("mmoll", 1.0), ("mgdl", 0.357)];
pub const CREATININE: Conversions = &[("umoll", 1.0), ("mgdl", 88.42), ("mgl", 8.842), ("mmoll", 1_000.0)];

/// One spelling for `×10⁹/L`, `10*9/L`, `10^9 cells/l` and `10e9_l`.
pub fn compact(unit: &str) -> String {
    let plain = |c: char| match c {
        'µ' | 'μ' => Some('u'),
        '³' => Some('3'),
        '⁶' => Some('6'),
        '⁹' => Some('9'),
        c if c.is_alphanumeric() || c == '%' => Some(c),
        _ => None,
    };
    let letters: String = unit.to_lowercase().chars().filter_map(plain).collect();
    letters
        .trim_start_matches('x')
        .replace("cells", "")
        .replace("10e", "10")
        .replace("mcl", "ul")
        .replace("cumm", "mm3")
}
