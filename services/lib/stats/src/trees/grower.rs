//! Grows one tree at a time, on features that are sorted into bins once.

use super::{Node, Trees};
use crate::Matrix;
use crate::summary::order;

const BINS: usize = 256;

/// A feature with a bin for each distinct value, or if it has too many, bins of like size.
struct Binned {
    bin_of: Vec<u8>,
    /// Each bin's least and greatest value.
    ranges: Vec<[f64; 2]>,
}

impl Binned {
    fn new(values: &[f64]) -> Self {
        let order = order(values);
        let distinct = || order.chunk_by(|&a, &b| values[a] == values[b]);
        let (is_exact, mut below) = (distinct().count() <= BINS, 0);
        let (mut bin_of, mut ranges) = (vec![0; values.len()], Vec::<[f64; 2]>::new());
        for tied in distinct() {
            match ranges.len() {
                bins if is_exact || below * BINS >= bins * values.len() => ranges.push([values[tied[0]]; 2]),
                bins => ranges[bins - 1][1] = values[tied[0]],
            }
            tied.iter().for_each(|&row| bin_of[row] = (ranges.len() - 1) as u8);
            below += tied.len();
        }
        Self { bin_of, ranges }
    }
}

/// What a kind of tree decides.
pub trait Rule {
    /// Gives each of a node's rows a residual and a weight. A split's worth is the sum over its two sides of the
    /// residuals' sum squared, over the weights' sum.
    fn residuals(&mut self, rows: &[u32], residuals: &mut Vec<[f64; 2]>);

    /// The feature to try next in a node, if it may try another.
    fn feature(&mut self, tried: usize, has_split: bool) -> Option<usize>;

    /// The output of the leaf at this place among the nodes.
    fn leaf(&mut self, rows: &[u32], place: usize) -> f64;
}

struct Split {
    worth: f64,
    feature: usize,
    /// The last bin on the left, and the first on the right.
    bins: [usize; 2],
}

pub struct Grower {
    features: Vec<Binned>,
    leaf_size: usize,
    max_depth: usize,
    /// Each bin's residuals, weights and rows; all zero between uses.
    histogram: Box<[[f64; 4]; BINS]>,
    residuals: Vec<[f64; 2]>,
    spare: Vec<u32>,
    pub trees: Trees,
}

impl Grower {
    pub fn new(features: &Matrix, leaf_size: usize, max_depth: usize) -> Self {
        Self {
            features: features.columns().map(Binned::new).collect(),
            leaf_size,
            max_depth,
            histogram: Box::new([[0.0; 4]; BINS]),
            residuals: Vec::new(),
            spare: vec![0; features.rows()],
            trees: Trees::default(),
        }
    }

    /// Visits only the bins that the rows fall in, so a small node costs no more than its rows.
    fn improve(&mut self, best: &mut Option<Split>, feature: usize, rows: &[u32], [residual, weight]: [f64; 2]) {
        let (bin_of, mut filled) = (&self.features[feature].bin_of, [0_u64; BINS / 64]);
        for (&row, &[residual, weight]) in rows.iter().zip(&self.residuals) {
            let bin = usize::from(bin_of[row as usize]);
            let [residuals, weights, count, _] = self.histogram[bin];
            self.histogram[bin] = [residuals + residual, weights + weight, count + 1.0, 0.0];
            filled[bin / 64] |= 1 << (bin % 64);
        }
        let mut to_beat = best.as_ref().map_or(residual * residual / weight + 1e-9, |best| best.worth);
        let (sizes, mut left, mut last) = (self.leaf_size as f64..=(rows.len() - self.leaf_size) as f64, [0.0; 3], 0);
        for (word, mut bits) in filled.into_iter().enumerate() {
            while bits != 0 {
                let bin = word * 64 + bits.trailing_zeros() as usize;
                let (right, right_weight) = (residual - left[0], weight - left[1]);
                let (above, below) =
                    (left[0] * left[0] * right_weight + right * right * left[1], left[1] * right_weight);
                if above > to_beat * below && sizes.contains(&left[2]) && below > 1e-9 {
                    to_beat = above / below;
                    *best = Some(Split { worth: to_beat, feature, bins: [last, bin] });
                }
                let sums = std::mem::take(&mut self.histogram[bin]);
                (left, last, bits) =
                    ([left[0] + sums[0], left[1] + sums[1], left[2] + sums[2]], bin, bits & (bits - 1));
            }
        }
    }

    fn best_split(&mut self, rows: &[u32], rule: &mut impl Rule) -> Option<Split> {
        self.residuals.clear();
        rule.residuals(rows, &mut self.residuals);
        let totals = self.residuals.iter().fold([0.0; 2], |sums, one| [sums[0] + one[0], sums[1] + one[1]]);
        let (mut best, mut tried) = (None, 0);
        while let Some(feature) = rule.feature(tried, best.is_some()).filter(|_| totals[1] > 0.0) {
            self.improve(&mut best, feature, rows, totals);
            tried += 1;
        }
        best
    }

    /// Moves the left side's rows first, and gives their number. Both sides keep their order.
    fn partition(&mut self, rows: &mut [u32], split: &Split) -> usize {
        let (bin_of, mut left, mut right) = (&self.features[split.feature].bin_of, 0, 0);
        for place in 0..rows.len() {
            let (row, is_left) = (rows[place], usize::from(bin_of[rows[place] as usize]) <= split.bins[0]);
            (rows[left], self.spare[right]) = (row, row);
            (left, right) = (left + usize::from(is_left), right + usize::from(!is_left));
        }
        rows[left..].copy_from_slice(&self.spare[..right]);
        left
    }

    /// A row may be listed several times, but there are no more than the features have.
    pub fn grow(&mut self, rows: &mut [u32], rule: &mut impl Rule) {
        let root = self.trees.nodes.len();
        self.trees.roots.push(root as u32);
        self.trees.nodes.push(Node::default());
        let mut waiting = vec![(root, 0, rows)];
        while let Some((place, depth, rows)) = waiting.pop() {
            let may_split = depth < self.max_depth && rows.len() >= 2 * self.leaf_size;
            let Some(split) = may_split.then(|| self.best_split(rows, rule)).flatten() else {
                self.trees.nodes[place].value = rule.leaf(rows, place);
                continue;
            };
            let (child, ranges) = (self.trees.nodes.len(), &self.features[split.feature].ranges);
            let value = ranges[split.bins[0]][1].midpoint(ranges[split.bins[1]][0]);
            self.trees.nodes[place] = Node { feature: split.feature as u32, child: child as u32, value };
            self.trees.nodes.extend([Node::default(); 2]);
            let middle = self.partition(rows, &split);
            let (left, right) = rows.split_at_mut(middle);
            waiting.extend([(child + 1, depth + 1, right), (child, depth + 1, left)]);
        }
    }
}
