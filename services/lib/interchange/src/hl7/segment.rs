//! The syntax of HL7 v2 (chapter 2): separators, escapes and times.

use chrono::{Datelike, FixedOffset, NaiveDate};
use encoding_rs::{Encoding, UTF_8};
use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::{Moment, Result, refuse};

/// The last that we need is OBR-25.
const FIELDS_READ: usize = 26;
const USUAL_MARKS: [char; 5] = ['|', '^', '~', '\\', '&'];
/// The longest field of MSH is an HD.
const MAX_ECHOED_CHARS: usize = 227;

/// What a message's MSH segment declares.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// Field, component, repetition, escape and subcomponent.
    marks: [char; 5],
    pub encoding: &'static Encoding,
}

pub struct Segment<'a> {
    fields: Vec<&'a str>,
    marks: [char; 5],
}

impl Syntax {
    pub fn declared_in(header: &[u8]) -> Result<Self> {
        let Some(marks) = header.get(3..8).filter(|marks| marks.iter().all(u8::is_ascii_punctuation)) else {
            refuse!("is not a whole MSH segment");
        };
        let charset = String::from_utf8_lossy(header.split(|&byte| byte == marks[0]).nth(17).unwrap_or_default());
        let encoding = Encoding::for_label(charset.replace("8859/", "iso-8859-").as_bytes()).unwrap_or(UTF_8);
        Ok(Self { marks: std::array::from_fn(|place| char::from(marks[place])), encoding })
    }

    pub fn split<'a>(&self, text: &'a str) -> Segment<'a> {
        let mut fields: Vec<&str> = text.split(self.marks[0]).take(FIELDS_READ).collect();
        // The first separator is itself MSH-1.
        if fields[0] == "MSH" {
            fields.insert(1, "");
        }
        Segment { fields, marks: self.marks }
    }
}

impl<'a> Segment<'a> {
    pub fn name(&self) -> &'a str {
        self.fields[0]
    }

    pub fn reaches(&self, field: usize) -> bool {
        self.fields.len() > field
    }

    pub fn repetitions(&self, field: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        self.fields.get(field).copied().unwrap_or_default().split(self.marks[2])
    }

    /// Counted from 1, and unescaped. `""` is HL7's null.
    pub fn component_of(&self, repetition: &str, component: usize) -> Option<String> {
        let text = repetition.split(self.marks[1]).nth(component - 1)?.split(self.marks[4]).next()?.trim();
        let pieces = text.split(self.marks[3]).enumerate().map(|(place, piece)| {
            let escaped = ["F", "S", "R", "E", "T"].iter().position(|code| place % 2 == 1 && piece == *code);
            escaped.map_or_else(|| piece.to_owned(), |mark| self.marks[mark].to_string())
        });
        (!text.is_empty() && text != "\"\"").then(|| pieces.collect())
    }

    /// A whole field, with the usual separators in place of the message's own.
    pub fn with_usual_marks(&self, field: usize) -> String {
        let usual = |c: char| match self.marks.iter().position(|mark| *mark == c) {
            Some(place) => USUAL_MARKS[place],
            None if USUAL_MARKS.contains(&c) || c.is_control() => ' ',
            None => c,
        };
        self.fields.get(field).copied().unwrap_or_default().chars().map(usual).take(MAX_ECHOED_CHARS).collect()
    }

    /// Of a CX. Its assigning authority has a local name, a universal one, or both.
    pub fn identifiers(&self, repetition: &str) -> Vec<Identifier> {
        let authority = repetition.split(self.marks[1]).nth(3).unwrap_or_default();
        let [local, universal] = [0, 1].map(|part| self.component_of(authority.split(self.marks[4]).nth(part)?, 1));
        self.component_of(repetition, 1).map_or(Vec::new(), |value| Identifier::issued_by(&value, local, universal))
    }

    /// Of the field's first repetition.
    pub fn get(&self, field: usize, component: usize) -> Option<String> {
        self.component_of(self.repetitions(field).next()?, component)
    }
}

/// `YYYYMMDD[HH[MM[SS[.S]]]][+ZZZZ]`. A time of day with no offset takes the message's.
pub fn moment(text: &str, default_offset: Option<FixedOffset>) -> Option<Moment> {
    let (digits, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let digits = digits.split('.').next().filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    if ![8, 10, 12, 14].contains(&digits.len()) {
        return None;
    }
    let part = |start: usize| digits.get(start..start + 2).and_then(|part| part.parse().ok()).unwrap_or(0);
    let date = NaiveDate::from_ymd_opt(digits[..4].parse().ok()?, part(4), part(6))?;
    let offset = if offset.is_empty() { default_offset } else { Some(offset.parse().ok()?) };
    let local = date.and_hms_opt(part(8), part(10), part(12)).filter(|_| Moment::YEARS.contains(&date.year()))?;
    Some(Moment { local, offset: offset.filter(|_| digits.len() > 8) })
}
