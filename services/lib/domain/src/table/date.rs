use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, NaiveDateTime};

use crate::{Moment, Result, refuse};

/// Spellings that can mean only one day. With dots the day comes first wherever that spelling is used.
const UNAMBIGUOUS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%Y%m%d",
];
const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const TIMES: [&str; 7] =
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f %#z"];

fn at_time(date: NaiveDate, text: &str, format: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    Some(Moment { local: date.and_time(parsed.to_naive_time().ok()?), offset: parsed.to_fixed_offset().ok() })
}

fn in_any(text: &str, formats: &[&str]) -> Option<Moment> {
    formats.iter().find_map(|format| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let date = Some(date).filter(|date| Moment::YEARS.contains(&date.year()))?;
        match rest.trim_start_matches(['T', 't', ' ', ',']) {
            "" => Some(date.into()),
            time => TIMES.iter().find_map(|format| at_time(date, time, format)),
        }
    })
}

/// Whether a column's dates put the day first, when some can be read only one way and none only the other.
pub fn day_first<'a>(column: impl Iterator<Item = &'a str>) -> Option<bool> {
    let mut shown = column.filter_map(|text| match (in_any(text, &DAY_FIRST), in_any(text, &MONTH_FIRST)) {
        (Some(_), None) => Some(true),
        (None, Some(_)) => Some(false),
        _ => None,
    });
    let first = shown.next()?;
    shown.all(|other| other == first).then_some(first)
}

pub fn time_with(text: &str, day_first: &dyn Fn() -> Option<bool>) -> Result<Moment> {
    let text = text.trim();
    let iso = text.parse().ok().filter(|moment: &Moment| Moment::YEARS.contains(&moment.local.year()));
    if let Some(time) = iso.or_else(|| in_any(text, &UNAMBIGUOUS)) {
        return Ok(time);
    }
    match (in_any(text, &DAY_FIRST), in_any(text, &MONTH_FIRST)) {
        (Some(by_day), Some(by_month)) if by_day != by_month => match day_first() {
            Some(true) => Ok(by_day),
            Some(false) => Ok(by_month),
            None => refuse!("'{text}' could start with the day or month; write dates as YYYY-MM-DD"),
        },
        (Some(time), _) | (_, Some(time)) => Ok(time),
        (None, None) if text.parse().is_ok_and(|day: f64| (20_000.0..80_000.0).contains(&day)) => {
            refuse!("'{text}' looks like a spreadsheet's day number; format the column as dates before saving")
        }
        (None, None) => refuse!("'{text}' is not a date with a four-digit year; write dates as YYYY-MM-DD"),
    }
}

/// A date that stands alone, with no column to show its order.
pub fn parse_moment(text: &str) -> Result<Moment> {
    time_with(text, &|| None)
}

/// The same, on its own clock.
pub fn parse_time(text: &str) -> Result<NaiveDateTime> {
    parse_moment(text).map(|moment| moment.local)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_day_agree() {
        for text in
            ["2024-03-14", "2024/3/14", "14.03.2024", "14 Mar 2024", "14-MAR-2024", "March 14, 2024", "20240314"]
                .into_iter()
                .chain(["3/14/2024", "14/03/2024", "2024-03-14T00:00:00Z"])
        {
            assert_eq!(parse_time(text).unwrap().to_string(), "2024-03-14 00:00:00", "{text}");
        }
        for text in ["2024-03-14T21:05:00-05:00", "3/14/2024 9:05 PM", "14.03.2024, 21:05"] {
            assert_eq!(parse_time(text).unwrap().to_string(), "2024-03-14 21:05:00", "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for text in ["03/04/2024", "14/03/24", "45365", "2024-02-30", "2024-03-14 soon", "2024-03"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
        assert_eq!(day_first(["03/04/2024", "25/04/2024"].into_iter()), Some(true));
        assert_eq!(day_first(["04/25/2024", "25/04/2024"].into_iter()), None);
    }
}
