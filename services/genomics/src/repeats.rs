//! Finds variants that are listed twice, in memory that does not grow with the file.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use immunofuse_domain::{Result, refuse};

/// At least this many of the latest variants are remembered.
const WINDOW: usize = 1 << 12;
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

#[derive(Default)]
pub struct Repeats {
    /// Keeps this sample's variants apart from others' in the window.
    pub salt: u64,
    first: Vec<u64>,
    pub distinct: u64,
    pub counted: u64,
    beyond_window: u64,
}

#[inline(always)]
pub fn digest<const N: usize>(parts: [&str; N]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    // foldhash mixes in each part's length, so parts cannot run together.
    parts.iter().for_each(|part| hasher.write(part.as_bytes()));
    hasher.finish()
}

impl Repeats {
    /// Both are [`digest`]s.
    #[inline]
    pub fn see(&mut self, window: &mut Window, variant: u64, transcript: u64) -> Seen {
        if window.newer.len() >= WINDOW {
            std::mem::swap(&mut window.newer, &mut window.older);
            window.newer.clear();
        }
        let earlier = match window.newer.entry(variant ^ self.salt) {
            Entry::Occupied(known) => Some(*known.get()),
            Entry::Vacant(new) => {
                let earlier = window.older.get(new.key()).copied();
                new.insert(earlier.unwrap_or(transcript));
                earlier
            }
        };
        if let Some(first) = earlier {
            return if first == transcript { Seen::Already } else { Seen::OnAnotherTranscript };
        }
        if self.first.contains(&variant) {
            self.beyond_window += 1;
            return Seen::Already;
        }
        if self.first.len() < FIRST_KEPT {
            self.first.reserve_exact(FIRST_KEPT - self.first.len());
            self.first.push(variant);
        }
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
