//! Finds variants that are listed twice, in memory that does not grow with the file.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use immunofuse_domain::{Result, refuse};

/// At least this many of the latest variants are remembered.
const WINDOW: usize = 1 << 14;
/// A sample's first variants are remembered for good, which shows a file that was pasted in twice.
const FIRST_KEPT: usize = 16;
const MAX_INCIDENTAL: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Never,
    Already,
    OnAnotherTranscript,
}

/// Digests of variants, with that of their transcript.
#[derive(Default)]
pub struct Window {
    newer: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

#[derive(Clone, Default)]
pub struct Repeats {
    first: Vec<u64>,
    pub distinct: u64,
    pub counted: u64,
    beyond_window: u64,
}

impl Repeats {
    /// `variant` includes its sample.
    #[inline]
    pub fn see(&mut self, window: &mut Window, variant: impl Hash, transcript: Option<&str>) -> Seen {
        let (variant, transcript) =
            (FixedState::default().hash_one(variant), FixedState::default().hash_one(transcript));
        if window.newer.len() >= WINDOW {
            std::mem::swap(&mut window.newer, &mut window.older);
            window.newer.clear();
        }
        match window.newer.get(&variant).or_else(|| window.older.get(&variant)) {
            Some(&first) if first == transcript => return Seen::Already,
            Some(_) => return Seen::OnAnotherTranscript,
            None => window.newer.insert(variant, transcript),
        };
        if self.first.contains(&variant) {
            self.beyond_window += 1;
            return Seen::Already;
        }
        self.first.extend((self.first.len() < FIRST_KEPT).then_some(variant));
        self.distinct += 1;
        Seen::Never
    }

    pub fn check(&self) -> Result<()> {
        check(self.counted, self.distinct).and(check(self.beyond_window, 0))
    }
}

pub fn check(repeats: u64, distinct: u64) -> Result<()> {
    if repeats > MAX_INCIDENTAL.max(distinct / 4) {
        refuse!("repeats its mutations, which would overstate TMB; remove the duplicate rows");
    }
    Ok(())
}
