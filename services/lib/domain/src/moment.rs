use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone};
use chrono_tz::Tz;

/// When a sample was taken. Days are counted on the local clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub local: NaiveDateTime,
    pub offset: Option<FixedOffset>,
}

impl Moment {
    /// This also turns away two-digit years, which leave the order of all three parts open.
    pub const YEARS: Range<i32> = 1900..2200;

    pub fn date(self) -> NaiveDate {
        self.local.date()
    }

    /// Equal for one time written in two zones.
    pub fn instant(self) -> NaiveDateTime {
        self.offset.map_or(self.local, |offset| self.local - offset)
    }

    /// On a site's clock. A bare date is the same day everywhere.
    pub fn in_zone(self, zone: Option<Tz>) -> Self {
        let zoned = match (zone, self.offset) {
            (Some(zone), Some(_)) => Some(zone.from_utc_datetime(&self.instant())),
            (Some(zone), None) if self.local.time() != NaiveTime::MIN => {
                zone.from_local_datetime(&self.local).earliest()
            }
            _ => None,
        };
        zoned.map_or(self, |time| Self { local: time.naive_local(), offset: Some(time.offset().fix()) })
    }
}

impl From<NaiveDate> for Moment {
    fn from(date: NaiveDate) -> Self {
        Self { local: date.into(), offset: None }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.local)?;
        self.offset.map_or(Ok(()), |offset| offset.fmt(formatter))
    }
}

/// ISO 8601, as [`Display`](fmt::Display) writes it.
impl FromStr for Moment {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let zoned = DateTime::parse_from_rfc3339(text);
        zoned
            .map(|time| Self { local: time.naive_local(), offset: Some(*time.offset()) })
            .or_else(|_| text.parse().map(|local| Self { local, offset: None }))
    }
}
