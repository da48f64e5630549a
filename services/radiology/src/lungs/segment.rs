//! Aerated lung, by threshold and morphology (after Hu et al., IEEE TMI 2001). Vessels and enclosed nodules are
//! included. Tumour or consolidation that lies against the chest wall is not.

use immunofuse_domain::{Result, Warning, all_or_first_error, refuse};
use rayon::prelude::*;

use crate::mask::{Mask, components, position};
use crate::masks::Lesion;
use crate::scan::Scan;

/// The shape is found on blocks of about this size, and its edge on the scan's own voxels.
const BLOCK_MM: f64 = 3.0;
const AIR_HU: f64 = -400.0;
/// A second lung is at least this share of the first. Bowel gas is less, or lies below.
const LEAST_SHARE: f64 = 0.1;
const LEAST_LUNG_ML: f64 = 300.0;
/// Lung has tissue in it; a table's hollow, a stomach or a phantom has none.
const LUNG_MEAN_HU: std::ops::Range<f64> = -985.0..AIR_HU;
/// The trachea and main bronchi, in a slice where they stand apart: how large, and how near the midline.
const AIRWAY_MM2: f64 = 800.0;
const AIRWAY_OFFSET_MM: f64 = 35.0;

struct Blocks {
    /// Scan voxels per block.
    factor: [usize; 3],
    size: [usize; 3],
    spacing_mm: [f64; 3],
    means: Vec<f64>,
}

impl Blocks {
    fn of(scan: &Scan) -> Result<Self> {
        let grid = &scan.volume.grid;
        let factor = grid.spacing_mm.map(|spacing| ((BLOCK_MM / spacing).round() as usize).max(1));
        let size = [0, 1, 2].map(|axis| grid.size[axis].div_ceil(factor[axis]));
        let layer = |layer: usize| {
            let mut sums = vec![[0.0; 2]; size[0] * size[1]];
            for z in layer * factor[2]..grid.size[2].min((layer + 1) * factor[2]) {
                for (y, row) in scan.slice(z)?.chunks(grid.size[0]).enumerate() {
                    for ([sum, count], values) in sums[y / factor[1] * size[0]..].iter_mut().zip(row.chunks(factor[0]))
                    {
                        // Padding beyond the field of view is far below air.
                        *sum += values.iter().map(|value| value.max(-1_024.0)).sum::<f64>();
                        *count += values.len() as f64;
                    }
                }
            }
            Ok(sums.into_iter().map(|[sum, count]| sum / count).collect::<Vec<f64>>())
        };
        let means = all_or_first_error((0..size[2]).into_par_iter().map(layer))?.concat();
        Ok(Self { factor, size, spacing_mm: [0, 1, 2].map(|axis| grid.spacing_mm[axis] * factor[axis] as f64), means })
    }
}

#[derive(Clone, Default)]
struct Piece {
    blocks: f64,
    sum_x: f64,
    sum_hu: f64,
    at_side: bool,
    slices: std::ops::Range<usize>,
}

/// The components of a mask, or of one slice of it, after an empty one for the background.
fn pieces(inside: &[bool], size: [usize; 3], means: &[f64]) -> (Vec<u32>, Vec<Piece>) {
    let (numbers, count) = components(inside, size);
    let mut pieces = vec![Piece::default(); count + 1];
    for (place, &number) in numbers.iter().enumerate().filter(|(_, number)| **number > 0) {
        let (piece, [x, y, z]) = (&mut pieces[number as usize], position(place, size));
        piece.slices = if piece.blocks == 0.0 { z } else { piece.slices.start }..z + 1;
        (piece.blocks, piece.sum_x, piece.sum_hu) =
            (piece.blocks + 1.0, piece.sum_x + x as f64, piece.sum_hu + means[place]);
        piece.at_side |= x == 0 || y == 0 || x + 1 == size[0] || y + 1 == size[1];
    }
    (numbers, pieces)
}

/// Keeps, in each axial slice, the pieces that pass a test.
fn in_each_slice(mut mask: Mask, blocks: &Blocks, keep: impl Fn(&Piece) -> bool + Sync) -> Mask {
    let [width, height, _] = mask.size;
    mask.inside.par_chunks_mut(width * height).zip(blocks.means.par_chunks(width * height)).for_each(
        |(inside, means)| {
            let (numbers, pieces) = pieces(inside, [width, height, 1], means);
            inside
                .iter_mut()
                .zip(numbers)
                .for_each(|(inside, number)| *inside = *inside && keep(&pieces[number as usize]));
        },
    );
    mask
}

fn on_blocks(blocks: &Blocks) -> Result<(Mask, Vec<Warning>)> {
    let air = Mask { size: blocks.size, inside: blocks.means.iter().map(|&mean| mean < AIR_HU).collect() };
    // Slice by slice, since the airway joins the lungs to the room. Dilating lets the room through a table's shell.
    let room = in_each_slice(air.clone().dilated_in_plane(), blocks, |piece| piece.at_side);
    let (numbers, pieces) = pieces(&air.combined(&room, |air, room| air && !room).inside, blocks.size, &blocks.means);

    let is_lung_like = |piece: &&Piece| LUNG_MEAN_HU.contains(&(piece.sum_hu / piece.blocks));
    let block_ml = blocks.spacing_mm.iter().product::<f64>() / 1_000.0;
    let largest = pieces.iter().filter(is_lung_like).max_by(|a, b| a.blocks.total_cmp(&b.blocks));
    let Some(largest) = largest.filter(|piece| piece.blocks * block_ml >= LEAST_LUNG_ML) else {
        refuse!("shows no lungs; expected a chest CT in Hounsfield units, with the whole chest wall in view");
    };
    let is_lung = |piece: &Piece| {
        let beside = largest.slices.contains(&((piece.slices.start + piece.slices.end) / 2));
        is_lung_like(&piece) && piece.blocks >= LEAST_SHARE * largest.blocks && beside
    };
    let kept: Vec<bool> = pieces.iter().map(is_lung).collect();
    let lungs = Mask { size: blocks.size, inside: numbers.iter().map(|&number| kept[number as usize]).collect() };

    let body =
        room.inside.iter().enumerate().filter(|(_, room)| !**room).map(|(place, _)| (place % blocks.size[0]) as f64);
    let (sum_x, count) = body.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    let (midline, [across_mm, down_mm, _]) = (sum_x / count, blocks.spacing_mm);
    let is_airway = |piece: &Piece| {
        piece.blocks * across_mm * down_mm < AIRWAY_MM2
            && (piece.sum_x / piece.blocks - midline).abs() * across_mm < AIRWAY_OFFSET_MM
    };
    let closed = in_each_slice(lungs, blocks, |piece| !is_airway(piece)).dilated(2).eroded(2);
    // What the lungs enclose in a slice is lung, unless they have met around the mediastinum.
    let is_outside =
        |piece: &Piece| piece.at_side || (piece.sum_x / piece.blocks - midline).abs() * across_mm < AIRWAY_OFFSET_MM;
    let lungs = in_each_slice(closed.inverted(), blocks, is_outside).inverted();

    let on_right = lungs
        .inside
        .iter()
        .enumerate()
        .filter(|&(place, &inside)| inside && ((place % blocks.size[0]) as f64) < midline);
    let is_one_sided = !(LEAST_SHARE..1.0 - LEAST_SHARE).contains(&(on_right.count() as f64 / lungs.count() as f64));
    let slice_mm2 = |z: usize| {
        (0..blocks.size[1]).flat_map(|y| lungs.row(y, z)).filter(|inside| **inside).count() as f64 * across_mm * down_mm
    };
    let is_cut = [0, blocks.size[2] - 1].into_iter().any(|z| slice_mm2(z) > 2.0 * AIRWAY_MM2);
    let warnings = [
        is_one_sided.then(|| {
            Warning::new("one_lung", "only one lung was found; the other is removed, collapsed or out of view")
        }),
        is_cut.then(|| Warning::new("lungs_cut_off", "the lungs run beyond the first or last slice")),
    ];
    Ok((lungs, warnings.into_iter().flatten().collect()))
}

pub fn lungs(scan: &Scan) -> Result<(Lesion, Vec<Warning>)> {
    let blocks = Blocks::of(scan)?;
    let (coarse, warnings) = on_blocks(&blocks)?;
    let (core, rim) = (coarse.clone().eroded(1), coarse.dilated(1));
    let around = rim.bounds().unwrap_or_default();
    let bounds = [0, 1, 2].map(|axis| {
        around[axis].start * blocks.factor[axis]
            ..scan.volume.grid.size[axis].min(around[axis].end * blocks.factor[axis])
    });
    let [xs, ys, zs] = &bounds;
    let columns: Vec<usize> = xs.clone().map(|x| x / blocks.factor[0]).collect();
    let in_slice = |z: usize| {
        let mut inside = Vec::with_capacity(xs.len() * ys.len());
        for (y, values) in ys.clone().zip(scan.plane(xs, ys, z)?.0.chunks(xs.len())) {
            let [core, rim] = [&core, &rim].map(|mask| mask.row(y / blocks.factor[1], z / blocks.factor[2]));
            inside.extend(values.iter().zip(&columns).map(|(&value, &x)| core[x] | (rim[x] & (value < AIR_HU))));
        }
        Ok(inside)
    };
    let inside = all_or_first_error(zs.clone().into_par_iter().map(in_slice))?.concat();
    match Lesion::new(&bounds, &Mask { size: bounds.clone().map(|bound| bound.len()), inside }) {
        Some(lungs) => Ok((lungs, warnings)),
        None => refuse!("shows no lungs apart from the airway"),
    }
}
