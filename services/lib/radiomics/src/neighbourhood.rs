//! Features of each voxel's 26 neighbours: dependence (GLDM) and grey-tone difference (NGTDM).

use crate::{Levels, Named, size_matrix};

/// A dependence count includes the centre, so it runs from 1 to 27.
const DEPENDENCE_SIZES: usize = 28;

/// GLDM's features, then NGTDM's.
pub fn features(levels: &Levels) -> (Vec<Named>, Vec<Named>) {
    let mut dependence = vec![0; levels.histogram.len() * DEPENDENCE_SIZES];
    let mut differences = vec![0.0; levels.histogram.len()];
    let [mut equal, mut inside, mut sums] = [(); 3].map(|()| vec![0_u16; levels.size[0]]);
    let steps = levels.directions();
    for span in &levels.spans {
        let (centres, length) = (&levels.grid[span.clone()], span.len());
        let (equal, inside, sums) = (&mut equal[..length], &mut inside[..length], &mut sums[..length]);
        equal.fill(1);
        inside.fill(0);
        sums.fill(0);
        for step in steps {
            let (before, after) = (&levels.before(span, step)[..length], &levels.after(span, step)[..length]);
            for x in 0..length {
                equal[x] += u16::from(before[x] == centres[x]) + u16::from(after[x] == centres[x]);
                inside[x] += u16::from(before[x] > 0) + u16::from(after[x] > 0);
                sums[x] += before[x] + after[x];
            }
        }
        for (x, &level) in centres.iter().enumerate() {
            dependence[level as usize * DEPENDENCE_SIZES + equal[x] as usize] += 1;
            if inside[x] > 0 {
                differences[level as usize] += (f64::from(level) - f64::from(sums[x]) / f64::from(inside[x])).abs();
            }
        }
    }
    let statistics = size_matrix::statistics(&size_matrix::occupied(&dependence, DEPENDENCE_SIZES), levels.voxels);
    (size_matrix::named(&size_matrix::DEPENDENCE, statistics), tone_difference(levels, &differences))
}

/// Amadasun and King's five features. A flat lesion gets pyradiomics' constants.
fn tone_difference(levels: &Levels, differences: &[f64]) -> Vec<Named> {
    let voxels = levels.voxels as f64;
    let present = levels.histogram.iter().zip(differences).enumerate().filter(|(_, (count, _))| **count > 0);
    let tones: Vec<[f64; 3]> =
        present.map(|(level, (&count, &s))| [level as f64, f64::from(count) / voxels, s]).collect();
    let over_pairs = |term: fn([f64; 3], [f64; 3]) -> f64| -> f64 {
        tones.iter().flat_map(|&a| tones.iter().map(move |&b| term(a, b))).sum()
    };
    let ratio = |above: f64, below: f64| if below == 0.0 { 0.0 } else { above / below };
    let (weighted, total): (f64, f64) = (tones.iter().map(|[_, p, s]| p * s).sum(), differences.iter().sum());
    let ordered_pairs = (tones.len() * (tones.len() - 1)) as f64;
    vec![
        ("Busyness", ratio(weighted, over_pairs(|[i, p, _], [j, q, _]| (i * p - j * q).abs()))),
        ("Coarseness", if weighted == 0.0 { 1e6 } else { 1.0 / weighted }),
        ("Complexity", over_pairs(|[i, p, s], [j, q, t]| (i - j).abs() * (p * s + q * t) / (p + q)) / voxels),
        ("Contrast", ratio(over_pairs(|[i, p, _], [j, q, _]| p * q * (i - j).powi(2)), ordered_pairs) * total / voxels),
        ("Strength", ratio(over_pairs(|[i, p, _], [j, q, _]| (p + q) * (i - j).powi(2)), total)),
    ]
}
