//! Run lengths, zone sizes and dependence counts all make a matrix of grey level by size, with one set of formulas.

use crate::entropy;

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

/// The occupied cells of one level, from its counts of sizes 1, 2 and so on.
pub fn occupied(level: usize, counts: &[u32]) -> impl Iterator<Item = Cell> {
    (1..).zip(counts).filter(|(_, count)| **count > 0).map(move |(size, &count)| Cell { level, size, count })
}

pub fn statistics(cells: &[Cell], voxels: usize) -> [f64; 16] {
    let (highest, largest) = cells.iter().fold((0, 0), |(i, j), cell| (cell.level.max(i), cell.size.max(j)));
    let (mut by_level, mut by_size) = (vec![0_u32; highest + 1], vec![0_u32; largest + 1]);
    let mut emphases = [0.0; 8];
    for cell in cells {
        by_level[cell.level] += cell.count;
        by_size[cell.size] += cell.count;
        let (high, long) = ((cell.level * cell.level) as f64, (cell.size * cell.size) as f64);
        let (low, short) = (high.recip(), long.recip());
        let terms = [short, long, low, high, short * low, short * high, long * low, long * high];
        emphases.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(cell.count) * term);
    }
    let total: f64 = by_level.iter().copied().map(f64::from).sum();
    let non_uniformity_and_variance = |counts: &[u32]| {
        let present: Vec<_> = (0..).zip(counts).filter(|(_, n)| **n > 0).map(|(k, &n)| [k, n].map(f64::from)).collect();
        let mean_of =
            |term: &dyn Fn(f64, f64) -> f64| present.iter().map(|&[k, n]| n * term(k, n)).sum::<f64>() / total;
        let mean = mean_of(&|k, _| k);
        (mean_of(&|_, n| n), mean_of(&|k, _| (k - mean).powi(2)))
    };
    let (by_level, level_variance) = non_uniformity_and_variance(&by_level);
    let (by_size, size_variance) = non_uniformity_and_variance(&by_size);
    let entropy = entropy::of_counts(cells.iter().map(|cell| cell.count), total);
    let percentage = total / voxels as f64;
    let rest =
        [by_level, by_level / total, by_size, by_size / total, percentage, level_variance, size_variance, entropy];
    std::array::from_fn(|place| if place < 8 { emphases[place] / total } else { rest[place - 8] })
}

/// The places of a family's features, in pyradiomics' alphabetical order.
pub fn in_order(names: &Names) -> Vec<usize> {
    let mut places: Vec<usize> = (0..names.len()).filter(|&place| !names[place].is_empty()).collect();
    places.sort_by_key(|&place| names[place]);
    places
}
