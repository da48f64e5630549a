use std::fmt;

use immunofuse_domain::analyte::{Analyte, Test};
use immunofuse_domain::{Result, table};

use crate::Concept;

pub const NOT_A_NUMBER: &str = "not a number";
pub const RANGE: &str = "a range, and not a value";
/// What laboratories print after a result that is out of range.
const FLAGS: [&str; 9] = ["", "h", "l", "hh", "ll", "n", "high", "low", "normal"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Censored {
    Below,
    AtMost,
    Above,
    AtLeast,
}

const COMPARATORS: [(&str, Option<Censored>); 7] = [
    ("<=", Some(Censored::AtMost)),
    (">=", Some(Censored::AtLeast)),
    ("≤", Some(Censored::AtMost)),
    ("≥", Some(Censored::AtLeast)),
    ("<", Some(Censored::Below)),
    (">", Some(Censored::Above)),
    ("=", None),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Quantity {
    pub number: f64,
    pub censored: Option<Censored>,
    /// The unit's code, and then its text.
    pub units: [Option<String>; 2],
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Absent,
    Quantity(Quantity),
    Concept(Box<Concept>),
    /// Why, and what was written.
    Unusable(&'static str, String),
}

/// The digits that a text starts with, marks and exponent included, and the rest.
fn split_number(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    let digit_at = |place: usize| bytes.get(place).is_some_and(u8::is_ascii_digit);
    let belongs = |&(place, c): &(usize, char)| match c {
        '0'..='9' | '.' | ',' => true,
        '+' | '-' | '\u{2212}' => place == 0 || bytes[place - 1].eq_ignore_ascii_case(&b'e'),
        'e' | 'E' => place > 0 && (digit_at(place + 1) || digit_at(place + 2)),
        // Thousands, but not the 10 of `5 10^9/L`.
        ' ' | '\'' | '\u{a0}' | '\u{202f}' => (0..3).all(|next| digit_at(place + c.len_utf8() + next)),
        _ => false,
    };
    text.split_at(text.char_indices().find(|at| !belongs(at)).map_or(text.len(), |(place, _)| place))
}

/// The top of `120-250`, `120 to 250 U/L` or `<250`.
pub fn upper_end(range: &str) -> Option<&str> {
    let (_, top) = ["to", "-", "–", "<=", "<", "≤", "_"].iter().find_map(|mark| range.split_once(mark))?;
    Some(split_number(top.trim_start()).0).filter(|digits| !digits.is_empty())
}

impl Quantity {
    /// The top of a reference range in a message.
    pub(crate) fn top_of(range: &str) -> Option<Self> {
        Value::in_message(upper_end(range)?, [None, None]).into_quantity()
    }

    /// Its analyte and the factor to that one's unit. A unit's code comes before its text, and both before the unit in
    /// a label or site map.
    pub fn measure(&self, test: &Test) -> Option<(&'static Analyte, f64)> {
        let mut stated = self.units.iter().flatten().peekable();
        let may_fall_back = stated.peek().is_none() || (test.unit.is_some() && test.is_local);
        stated.find_map(|unit| test.in_unit(Some(unit))).or_else(|| test.in_unit(None).filter(|_| may_fall_back))
    }
}

impl Value {
    /// Reads `3.8`, `<5`, `12.1 (L)` or `38 g/L`. Only `number` can fail, on digits that it cannot settle.
    pub fn written(text: &str, mut units: [Option<String>; 2], number: impl Fn(&str) -> Result<f64>) -> Result<Self> {
        let text = text.trim();
        if table::is_missing(text) {
            return Ok(Self::Absent);
        }
        let compared = COMPARATORS.iter().find_map(|(sign, censored)| Some((*censored, text.strip_prefix(sign)?)));
        let (censored, rest) = compared.unwrap_or((None, text));
        let (digits, rest) = split_number(rest.trim_start());
        let rest = rest.trim_matches([' ', '(', ')', '!', '*', '↑', '↓']);
        let is_flag = FLAGS.iter().any(|flag| rest.eq_ignore_ascii_case(flag));
        // Not the rest of `0/1` or of `3-5 g/dL`.
        let is_quotient = rest.split_once('/').is_some_and(|(_, below)| below.contains(char::is_alphabetic));
        let is_unit = (is_quotient && !rest.starts_with(['-', '–'])) || ["%", "fl", "fL"].contains(&rest);
        if !digits.contains(|c: char| c.is_ascii_digit()) || !(is_flag || is_unit) {
            return Ok(Self::Unusable(NOT_A_NUMBER, text.to_owned()));
        }
        if is_unit {
            // The unit beside the number is the more particular.
            units = [Some(rest.to_owned()), None];
        }
        Ok(Self::Quantity(Quantity { number: number(digits)?, censored, units }))
    }

    /// The same for a message, where one bad result must not lose the others.
    pub(crate) fn in_message(text: &str, units: [Option<String>; 2]) -> Self {
        Self::written(text, units, table::parse_number)
            .unwrap_or_else(|_| Self::Unusable(NOT_A_NUMBER, text.to_owned()))
    }

    pub(crate) fn into_quantity(self) -> Option<Quantity> {
        if let Self::Quantity(quantity) = self { Some(quantity) } else { None }
    }

    pub(crate) fn compared(sign: Option<&str>, number: f64, units: [Option<String>; 2]) -> Self {
        match COMPARATORS.iter().find(|(known, _)| *known == sign.unwrap_or("=")) {
            Some(&(_, censored)) => Self::Quantity(Quantity { number, censored, units }),
            None => Self::Unusable(NOT_A_NUMBER, format!("{}{number}", sign.unwrap_or_default())),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => Ok(()),
            Self::Quantity(Quantity { number, censored, units }) => {
                let sign = censored.and(COMPARATORS.iter().find(|(_, known)| known == censored));
                write!(formatter, "{}{number}", sign.map_or("", |(sign, _)| sign))?;
                units.iter().flatten().next().map_or(Ok(()), |unit| write!(formatter, " {unit}"))
            }
            Self::Concept(concept) => formatter.write_str(&concept.label()),
            Self::Unusable(_, written) => formatter.write_str(written),
        }
    }
}
