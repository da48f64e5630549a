//! Nuclei by threshold and watershed, as CellProfiler finds them in Johannet 2021: Otsu's threshold on smoothed
//! haematoxylin, and touching nuclei parted where they narrow.

use std::sync::LazyLock;

use crate::picture::Picture;
use crate::stains::density;

/// Haematoxylin's share in each channel's optical density, from Ruifrok and Johnston's H&E vectors.
const UNMIXING: [f64; 3] = [1.489, -0.163, 0.512];
/// Otsu's method parts any tile in two. Below this density, what it finds is fibre or cytoplasm.
const FAINTEST_NUCLEUS: f32 = 0.6;
const BINS_PER_UNIT: f32 = 32.0;
const LEAST_AREA_UM2: f64 = 8.0;
/// Two centres are one nucleus unless the neck between them is this much nearer the edge than the shallower is.
const NECK_UM: f64 = 0.35;
/// Steps of distance to a side and to a corner (Borgefors).
const CHAMFER: [u16; 2] = [3, 4];

static SHARES: LazyLock<[[f32; 256]; 3]> =
    LazyLock::new(|| UNMIXING.map(|share| std::array::from_fn(|sample| (share * density(sample as u8)) as f32)));

/// A binomial blur of five pixels along rows or columns, with the edge repeated.
fn blurred(values: &[f32], step: usize, line: usize) -> Vec<f32> {
    let (mut blurred, mut padded) = (Vec::with_capacity(values.len()), Vec::new());
    for line in values.chunks(step * line) {
        let (first, last) = (&line[..step], &line[line.len() - step..]);
        padded.clear();
        [first, first, line, last, last].iter().for_each(|part| padded.extend_from_slice(part));
        let at = |tap: usize| &padded[tap * step..][..line.len()];
        blurred.extend(
            at(0)
                .iter()
                .zip(at(1))
                .zip(at(2))
                .zip(at(3))
                .zip(at(4))
                .map(|((((a, b), c), d), e)| (a + e + 4.0 * (b + d) + 6.0 * c) / 16.0),
        );
    }
    blurred
}

fn otsu(values: &[f32]) -> f32 {
    let mut counts = [0_u32; 256];
    values.iter().for_each(|value| counts[(value * BINS_PER_UNIT) as u8 as usize] += 1);
    let (total, sum) =
        (values.len() as f64, (0..).zip(counts).map(|(bin, count)| f64::from(bin) * f64::from(count)).sum::<f64>());
    let (mut below, mut sum_below, mut best) = (0.0, 0.0, (0.0, 256));
    for (bin, count) in (0..).zip(counts) {
        (below, sum_below) = (below + f64::from(count), sum_below + f64::from(bin) * f64::from(count));
        let between = (sum_below * total - sum * below).powi(2) / (below * (total - below));
        best = if between > best.0 { (between, bin + 1) } else { best };
    }
    best.1 as f32 / BINS_PER_UNIT
}

/// Each pixel's distance from the background, in a grid with a border of background.
fn depths(picture: &Picture) -> Vec<u16> {
    let ([width, height], shares) = (picture.size(), &*SHARES);
    let stain: Vec<f32> = picture
        .pixels()
        .iter()
        .map(|&[r, g, b]| shares[0][r as usize] + shares[1][g as usize] + shares[2][b as usize])
        .collect();
    let stain = blurred(&blurred(&stain, 1, width), width, height);
    let (threshold, stride) = (otsu(&stain).max(FAINTEST_NUCLEUS), width + 2);
    let (mut depths, mut inside) = (vec![0; stride * (height + 2)], Vec::new());
    for (y, row) in stain.chunks(width).enumerate() {
        inside.extend((0..width).filter(|&x| row[x] >= threshold).map(|x| (y + 1) * stride + x + 1));
    }
    let [side, corner] = CHAMFER;
    for &at in &inside {
        depths[at] = (depths[at - 1].min(depths[at - stride]) + side)
            .min(depths[at - stride - 1].min(depths[at - stride + 1]) + corner);
    }
    for &at in inside.iter().rev() {
        depths[at] = depths[at]
            .min(depths[at + 1].min(depths[at + stride]) + side)
            .min(depths[at + stride - 1].min(depths[at + stride + 1]) + corner);
    }
    depths
}

/// Each pixel's nucleus, or 0. Pixels are flooded from the deepest, and basins that meet at a slight neck are joined.
pub fn segment(picture: &Picture, mpp: f64) -> Vec<u32> {
    let (depths, stride) = (depths(picture), picture.width + 2);
    let mut by_depth = vec![Vec::new(); usize::from(depths.iter().copied().max().unwrap_or(0)) + 1];
    depths
        .iter()
        .enumerate()
        .filter(|(_, depth)| **depth > 0)
        .for_each(|(at, &depth)| by_depth[depth as usize].push(at));
    // Each basin's parent and greatest depth. An older basin is never shallower.
    let (mut basins, mut basin_of, neck) =
        (vec![(0_u32, 0_u16)], vec![0_u32; depths.len()], (NECK_UM / mpp * f64::from(CHAMFER[0])).round() as u16);
    let root = |basins: &[(u32, u16)], mut basin: u32| {
        while basins[basin as usize].0 != basin {
            basin = basins[basin as usize].0;
        }
        basin
    };
    for &at in by_depth.iter().rev().flatten() {
        let mut own = 0;
        for beside in [at - 1, at + 1, at - stride, at + stride] {
            let other = root(&basins, basin_of[beside]);
            let (older, younger) = (own.min(other), own.max(other));
            own = if older == 0 {
                younger
            } else if older != younger && basins[younger as usize].1 - depths[at] <= neck {
                basins[younger as usize].0 = older;
                older
            } else {
                own
            };
        }
        if own == 0 {
            own = basins.len() as u32;
            basins.push((own, depths[at]));
        }
        basin_of[at] = own;
    }
    let (roots, mut areas): (Vec<u32>, _) =
        ((0..basins.len() as u32).map(|basin| root(&basins, basin)).collect(), vec![0_u32; basins.len()]);
    basin_of.iter().for_each(|&basin| areas[roots[basin as usize] as usize] += 1);
    let kept: Vec<u32> = roots
        .iter()
        .map(|&root| if f64::from(areas[root as usize]) * mpp * mpp >= LEAST_AREA_UM2 { root } else { 0 })
        .collect();
    let rows = basin_of[stride..basin_of.len() - stride].chunks(stride);
    rows.flat_map(|row| &row[1..stride - 1]).map(|&basin| kept[basin as usize]).collect()
}

/// In the order of `NUCLEUS_COLUMNS`. Density is over the share of the tile that is tissue. Area and eccentricity are means
/// over the nuclei that the tile's edge does not cut.
pub fn summary(picture: &Picture, mpp: f64, tissue_share: f64) -> [Option<f64>; 4] {
    let (nuclei, [width, height]) = (segment(picture, mpp), picture.size());
    // Pixels, pixels at the edge, and the sums of x, y, xx, xy and yy.
    let mut sums = vec![[0_u64; 7]; nuclei.iter().copied().max().unwrap_or(0) as usize + 1];
    for (y, row) in nuclei.chunks(width).enumerate() {
        for (x, &nucleus) in row.iter().enumerate().filter(|(_, nucleus)| **nucleus > 0) {
            let at_edge = x == 0 || y == 0 || x + 1 == width || y + 1 == height;
            sums[nucleus as usize]
                .iter_mut()
                .zip([1, at_edge.into(), x, y, x * x, x * y, y * y])
                .for_each(|(sum, term)| *sum += term as u64);
        }
    }
    let eccentricity = |sums: &[u64; 7]| {
        let [_, _, x, y, xx, xy, yy] = sums.map(|sum| sum as f64 / sums[0] as f64);
        let (across, down) = (xx - x * x, yy - y * y);
        let unevenness = (across - down).hypot(2.0 * (xy - x * y));
        (2.0 * unevenness / (across + down + unevenness).max(f64::MIN_POSITIVE)).sqrt()
    };
    let (count, whole) = (
        sums.iter().filter(|sums| sums[0] > 0).count() as f64,
        Vec::from_iter(sums.iter().filter(|sums| sums[0] > 0 && sums[1] == 0)),
    );
    let mean = |term: &dyn Fn(&[u64; 7]) -> f64| {
        (!whole.is_empty()).then(|| whole.iter().map(|sums| term(sums)).sum::<f64>() / whole.len() as f64)
    };
    let tissue_mm2 = tissue_share * nuclei.len() as f64 * (mpp / 1e3).powi(2);
    [Some(count), Some(count / tissue_mm2), mean(&|sums| sums[0] as f64 * mpp * mpp), mean(&eccentricity)]
}
