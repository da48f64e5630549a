//! Run lengths, zone sizes and dependence counts all make a matrix of grey level by size, with one set of formulas.

use std::collections::BTreeMap;

use crate::{Named, entropy_term};

/// The name of each of [`statistics`]' results in one family; empty where the family lacks it.
pub type Names = [&'static str; 16];

pub const RUNS: Names = [
    "ShortRunEmphasis",
    "LongRunEmphasis",
    "LowGrayLevelRunEmphasis",
    "HighGrayLevelRunEmphasis",
    "ShortRunLowGrayLevelEmphasis",
    "ShortRunHighGrayLevelEmphasis",
    "LongRunLowGrayLevelEmphasis",
    "LongRunHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "GrayLevelNonUniformityNormalized",
    "RunLengthNonUniformity",
    "RunLengthNonUniformityNormalized",
    "RunPercentage",
    "GrayLevelVariance",
    "RunVariance",
    "RunEntropy",
];

pub const ZONES: Names = [
    "SmallAreaEmphasis",
    "LargeAreaEmphasis",
    "LowGrayLevelZoneEmphasis",
    "HighGrayLevelZoneEmphasis",
    "SmallAreaLowGrayLevelEmphasis",
    "SmallAreaHighGrayLevelEmphasis",
    "LargeAreaLowGrayLevelEmphasis",
    "LargeAreaHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "GrayLevelNonUniformityNormalized",
    "SizeZoneNonUniformity",
    "SizeZoneNonUniformityNormalized",
    "ZonePercentage",
    "GrayLevelVariance",
    "ZoneVariance",
    "ZoneEntropy",
];

pub const DEPENDENCE: Names = [
    "SmallDependenceEmphasis",
    "LargeDependenceEmphasis",
    "LowGrayLevelEmphasis",
    "HighGrayLevelEmphasis",
    "SmallDependenceLowGrayLevelEmphasis",
    "SmallDependenceHighGrayLevelEmphasis",
    "LargeDependenceLowGrayLevelEmphasis",
    "LargeDependenceHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "",
    "DependenceNonUniformity",
    "DependenceNonUniformityNormalized",
    "",
    "GrayLevelVariance",
    "DependenceVariance",
    "DependenceEntropy",
];

pub struct Cell {
    pub level: usize,
    pub size: usize,
    pub count: u32,
}

/// The occupied cells of a dense matrix with one row of `sizes` per level.
pub fn occupied(counts: &[u32], sizes: usize) -> Vec<Cell> {
    let cells = counts.iter().enumerate().filter(|(_, count)| **count > 0);
    cells.map(|(index, &count)| Cell { level: index / sizes, size: index % sizes, count }).collect()
}

pub fn statistics(cells: &[Cell], voxels: usize) -> [f64; 16] {
    let total: f64 = cells.iter().map(|cell| f64::from(cell.count)).sum();
    let expected = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        cells.iter().map(|cell| f64::from(cell.count) * term(cell.level as f64, cell.size as f64)).sum::<f64>() / total
    };
    let non_uniformity = |group: fn(&Cell) -> usize| -> f64 {
        let mut sums = BTreeMap::<usize, f64>::new();
        cells.iter().for_each(|cell| *sums.entry(group(cell)).or_default() += f64::from(cell.count));
        sums.values().map(|sum| sum * sum).sum::<f64>() / total
    };
    let (by_level, by_size) = (non_uniformity(|cell| cell.level), non_uniformity(|cell| cell.size));
    let (mean_level, mean_size) = (expected(&|i, _| i), expected(&|_, j| j));
    [
        expected(&|_, j| 1.0 / (j * j)),
        expected(&|_, j| j * j),
        expected(&|i, _| 1.0 / (i * i)),
        expected(&|i, _| i * i),
        expected(&|i, j| 1.0 / (i * j).powi(2)),
        expected(&|i, j| (i / j).powi(2)),
        expected(&|i, j| (j / i).powi(2)),
        expected(&|i, j| (i * j).powi(2)),
        by_level,
        by_level / total,
        by_size,
        by_size / total,
        total / voxels as f64,
        expected(&|i, _| (i - mean_level).powi(2)),
        expected(&|_, j| (j - mean_size).powi(2)),
        cells.iter().map(|cell| entropy_term(f64::from(cell.count) / total)).sum(),
    ]
}

pub fn named(names: &Names, values: [f64; 16]) -> Vec<Named> {
    let mut features: Vec<Named> = names.iter().copied().zip(values).filter(|(name, _)| !name.is_empty()).collect();
    features.sort_by_key(|(name, _)| *name);
    features
}
