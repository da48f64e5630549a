use crate::{Result, refuse};

/// The decimal mark that a table's unambiguous numbers use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimals {
    Point,
    Comma,
    Unknown,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `mark` could be grouping thousands here: `1,234` or `12,345,678`, but not `0,123` or `1,23`.
fn is_grouped(text: &str, mark: char) -> bool {
    text.split_once(mark).is_some_and(|(first, rest)| {
        let leads = is_digits(first) && first.len() <= 3 && !first.starts_with('0');
        leads && rest.split(mark).all(|group| group.len() == 3 && is_digits(group))
    })
}

impl Decimals {
    pub fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut shown = Self::Unknown;
        for cell in cells {
            let is_decimal = |mark| {
                cell.split_once(mark).is_some_and(|(whole, part)| is_digits(whole) && is_digits(part))
                    && !is_grouped(cell, mark)
            };
            if is_decimal('.') {
                return Self::Point;
            } else if is_decimal(',') {
                shown = Self::Comma;
            }
        }
        shown
    }
}

/// Spells a number without grouping and with a decimal point.
fn plain(digits: &str, decimals: &dyn Fn() -> Decimals) -> Result<Option<String>> {
    // Most cells are plain already.
    let mut marks = digits.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_digit());
    if let (Some((place, b'.')), None) = (marks.next(), marks.next())
        && (digits.len() != place + 4 || decimals() != Decimals::Comma)
    {
        return Ok(None);
    }
    for (group, decimal) in [(',', '.'), ('.', ','), (' ', ','), (' ', '.'), ('\'', '.')] {
        let (whole, part) = digits.split_once(decimal).unwrap_or((digits, ""));
        if !is_grouped(whole, group) || !(part.is_empty() || is_digits(part)) {
            continue;
        }
        let one_mark = part.is_empty() && whole.matches(group).count() == 1;
        let is_decimal = match (group, one_mark.then(decimals)) {
            ('.', Some(Decimals::Point | Decimals::Unknown)) | (',', Some(Decimals::Comma)) => true,
            ('.', Some(Decimals::Comma)) | (',', Some(Decimals::Unknown)) => {
                refuse!("in '{digits}' the '{group}' could mark decimals or thousands; write it without grouping")
            }
            _ => false,
        };
        return Ok(Some(if is_decimal { whole.replace(group, ".") } else { whole.replace(group, "") + "." + part }));
    }
    Ok(digits.contains(',').then(|| digits.replacen(',', ".", 1)))
}

pub fn number_with(text: &str, decimals: &dyn Fn() -> Decimals) -> Result<f64> {
    if let Ok(whole) = text.parse::<u32>() {
        return Ok(whole.into());
    }
    let trimmed = text.trim();
    let (sign, digits) = match trimmed.strip_prefix(['-', '\u{2212}']) {
        Some(digits) if !digits.starts_with(['-', '+']) => (-1.0, digits),
        _ => (1.0, trimmed),
    };
    let respaced = (!digits.is_ascii()).then(|| digits.replace(char::is_whitespace, " "));
    let digits = respaced.as_deref().unwrap_or(digits);
    match plain(digits, decimals)?.as_deref().unwrap_or(digits).parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(sign * number),
        _ => refuse!("'{trimmed}' is not a number"),
    }
}

/// A number that stands alone, with no table to show its decimal mark.
pub fn parse_number(text: &str) -> Result<f64> {
    number_with(text, &|| Decimals::Unknown)
}

pub fn parse_flag(text: &str) -> Result<bool> {
    let is_any = |words: &[&str]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    if is_any(&["1", "true", "yes", "y", "positive"]) {
        return Ok(true);
    }
    if is_any(&["0", "false", "no", "n", "negative"]) {
        return Ok(false);
    }
    match parse_number(text) {
        Ok(number @ (0.0 | 1.0)) => Ok(number == 1.0),
        _ => refuse!("'{text}' is not yes or no; write 1 or 0"),
    }
}

#[cfg(test)]
mod tests {
    use super::Decimals::*;
    use super::*;

    #[test]
    fn marks_are_read_by_what_the_table_shows() {
        for (text, decimals, expected) in [
            ("3,8", Unknown, Some(3.8)),
            ("0,123", Unknown, Some(0.123)),
            ("\u{2212}1,5e3", Unknown, Some(-1500.0)),
            ("065.88", Unknown, Some(65.88)),
            ("1,234.5", Unknown, Some(1234.5)),
            ("1.234,5", Unknown, Some(1234.5)),
            ("1\u{a0}234,5", Unknown, Some(1234.5)),
            ("1,234,567", Unknown, Some(1_234_567.0)),
            ("1.234", Unknown, Some(1.234)),
            ("1,234", Point, Some(1234.0)),
            ("1,234", Comma, Some(1.234)),
            ("1,234", Unknown, None),
            ("1.234", Comma, None),
            ("1,2,3", Unknown, None),
            ("--2", Unknown, None),
            ("NaN", Unknown, None),
        ] {
            assert_eq!(number_with(text, &|| decimals).ok(), expected, "{text} with {decimals:?}");
        }
    }
}
