//! A table of sums that is kept in several copies while it is filled. Adding to one cell twice in quick succession
//! costs four times as much as adding to two, and neighbouring voxels usually fall in the same cell.

use std::ops::AddAssign;

use crate::region::BLOCK;
use immunofuse_lanes::each;

const MOST_COPIES: usize = 8;

pub struct Counts<T> {
    sums: Vec<T>,
    cells: usize,
    /// Where each lane's copy starts.
    starts: [u32; BLOCK],
}

impl<T: Copy + Default + AddAssign> Counts<T> {
    /// Copies are made only as far as `additions` repay gathering them.
    pub fn new(cells: usize, additions: usize) -> Self {
        let copies = (additions / cells).clamp(1, MOST_COPIES);
        Self { sums: vec![T::default(); cells * copies], cells, starts: each(|lane| (lane % copies * cells) as u32) }
    }

    pub fn clear(&mut self) {
        self.sums.fill(T::default());
    }

    #[inline(always)]
    pub fn add(&mut self, cells: [u32; BLOCK], amount: impl Fn(usize) -> T) {
        let places: [u32; BLOCK] = each(|lane| cells[lane] + self.starts[lane]);
        let sums = &mut self.sums[..];
        // Reading the lanes back from memory is faster than extracting them from a register.
        for (lane, &place) in std::hint::black_box(&places).iter().enumerate() {
            sums[place as usize] += amount(lane);
        }
    }

    /// Gathers the copies. Nothing may be added afterwards until it is cleared.
    #[inline(always)]
    pub fn gather(&mut self) {
        let (totals, copies) = self.sums.split_at_mut(self.cells);
        for copy in copies.chunks_exact(self.cells) {
            totals.iter_mut().zip(copy).for_each(|(total, sum)| *total += *sum);
        }
    }

    pub fn totals(&self) -> &[T] {
        &self.sums[..self.cells]
    }
}

/// How often each of `cells` numbers occurs.
#[inline(always)]
pub fn histogram(numbers: &[u16], cells: usize) -> Vec<u32> {
    let (mut counts, (blocks, rest)) = (Counts::new(cells, numbers.len()), numbers.as_chunks::<BLOCK>());
    for block in blocks {
        counts.add(each(|lane| block[lane].into()), |_| 1);
    }
    rest.iter().for_each(|&number| counts.sums[number as usize] += 1);
    counts.gather();
    counts.totals().to_vec()
}
