//! What became of each item of a file, and why.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Warning;

const EXAMPLES_SHOWN: usize = 8;
/// How many items of one reason are looked through for different examples.
const EXAMPLES_SOUGHT: u64 = 256;
const MAX_TEXT_CHARS: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Used,
    /// Used in another unit, or at the limit that it lies beyond.
    Converted,
    Dropped,
}

impl Fate {
    pub const ALL: [Self; 3] = [Self::Used, Self::Converted, Self::Dropped];

    pub fn name(self) -> &'static str {
        ["used", "converted", "dropped"][self as usize]
    }
}

/// Where in a file an item stands, as in `line 12`.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    /// Among the files read together.
    pub file: usize,
    pub unit: &'static str,
    pub number: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.unit, self.number)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Item {
    /// Among the files read together.
    #[serde(skip)]
    pub file: usize,
    /// Its line, segment or entry.
    pub place: String,
    /// The result or variant.
    pub item: String,
    pub fate: Fate,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Total {
    pub fate: Fate,
    pub reason: String,
    pub count: u64,
}

/// What a file holds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inspection {
    pub summary: String,
    /// Every item is counted here, listed or not.
    pub totals: Vec<Total>,
    pub items: Vec<Item>,
}

impl From<String> for Inspection {
    fn from(summary: String) -> Self {
        Self { summary: summary.replace(char::is_control, " "), ..Self::default() }
    }
}

struct Tally {
    fate: Fate,
    reason: &'static str,
    count: u64,
    examples: BTreeSet<String>,
}

pub struct Ledger {
    listed_per_reason: u64,
    tallies: Vec<Tally>,
    items: Vec<(u64, Item)>,
}

/// A user's text, cut to fit a message.
pub fn shortened(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_TEXT_CHARS).collect()
}

impl Ledger {
    /// For an upload's answer. The limit is by reason, so that a common one cannot crowd out a rare one.
    pub const LISTED_OVER_HTTP: u64 = 10_000;

    pub fn listing(listed_per_reason: u64) -> Self {
        Self { listed_per_reason, tallies: Vec::new(), items: Vec::new() }
    }

    #[inline]
    fn tally(&mut self, fate: Fate, reason: &'static str) -> &mut Tally {
        let known = self.tallies.iter().position(|tally| tally.fate == fate && tally.reason == reason);
        let place = known.unwrap_or_else(|| {
            self.tallies.push(Tally { fate, reason, count: 0, examples: BTreeSet::new() });
            self.tallies.len() - 1
        });
        self.tallies[place].count += 1;
        &mut self.tallies[place]
    }

    #[inline]
    pub fn record(&mut self, fate: Fate, reason: &'static str, place: Place, describe: impl FnOnce() -> String) {
        let listed = self.listed_per_reason;
        let tally = self.tally(fate, reason);
        let is_example =
            fate == Fate::Dropped && tally.count <= EXAMPLES_SOUGHT && tally.examples.len() < EXAMPLES_SHOWN;
        if is_example || tally.count <= listed {
            let item = shortened(&describe());
            tally.examples.extend(is_example.then(|| item.clone()));
            if tally.count <= listed {
                let item = Item { file: place.file, place: place.to_string(), item, fate, reason: reason.to_owned() };
                self.items.push((place.number, item));
            }
        }
    }

    /// Counts an item that must not be shown with this patient.
    #[inline]
    pub fn drop_unseen(&mut self, reason: &'static str) {
        self.tally(Fate::Dropped, reason);
    }

    /// One for each reason that items were dropped for.
    pub fn warnings(&self, noun: &str) -> Vec<Warning> {
        let mut shown: Vec<&Tally> = self.tallies.iter().filter(|tally| !tally.examples.is_empty()).collect();
        shown.sort_by_key(|tally| tally.reason);
        let warning = |Tally { reason, count, examples, .. }: &Tally| {
            let examples = Vec::from_iter(examples.iter().map(String::as_str)).join(", ");
            Warning::new("dropped", format!("{count} {noun}(s) left out, {reason}: {examples}"))
        };
        shown.into_iter().map(warning).collect()
    }

    /// `held` says what the used items came to.
    pub fn into_inspection(mut self, held: &str) -> Inspection {
        self.items.sort_by_key(|(number, item)| (item.file, *number));
        self.tallies.sort_by_key(|tally| (tally.fate, tally.reason));
        let count = |fate| self.tallies.iter().filter(|tally| tally.fate == fate).map(|tally| tally.count).sum::<u64>();
        let counts = Fate::ALL.map(|fate| format!("{} {}", count(fate), fate.name())).join(", ");
        let total = |tally: &Tally| Total { fate: tally.fate, reason: tally.reason.to_owned(), count: tally.count };
        Inspection {
            summary: format!("{held}; {counts}"),
            totals: self.tallies.iter().map(total).collect(),
            items: self.items.into_iter().map(|(_, item)| item).collect(),
        }
    }
}
