//! Outlines as stretches of each row.

use std::ops::Range;

use immunofuse_domain::{Result, refuse};

const BANDS: usize = 2_048;
/// Edges, each counted once for every band that it crosses.
const MAX_CROSSINGS: usize = 20_000_000;
/// Up to this many corners, an area is summed between every two of them, which is exact unless outlines cross.
const MAX_EXACT_CORNERS: usize = 20_000;
const MAX_COORDINATE: f64 = 1e7;

pub type Point = [f64; 2];

#[derive(Clone)]
pub struct Outline {
    /// A point is inside if an odd number of them surround it, so inner rings are holes.
    pub rings: Vec<Vec<Point>>,
    /// It is cut out of the others.
    pub is_negative: bool,
    /// Outlines cut only those of the same group, or with `None`, of any.
    pub group: Option<usize>,
}

#[derive(Clone, Copy)]
struct Edge {
    top: Point,
    bottom: Point,
    outline: usize,
}

pub struct Shapes {
    outlines: Vec<Outline>,
    boxes: Vec<[Range<f64>; 2]>,
    pub bounds: [Range<f64>; 2],
    /// The edges that cross each band of rows.
    bands: Vec<Vec<Edge>>,
}

fn bounds<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> [Range<f64>; 2] {
    [0, 1].map(|axis| {
        points.clone().fold(f64::MAX..f64::MIN, |range, point| range.start.min(point[axis])..range.end.max(point[axis]))
    })
}

impl Shapes {
    pub fn new(outlines: Vec<Outline>) -> Result<Self> {
        let points = || outlines.iter().flat_map(|outline| outline.rings.iter().flatten());
        if !points().flatten().all(|coordinate| coordinate.abs() < MAX_COORDINATE) {
            refuse!("has a coordinate beyond {MAX_COORDINATE} pixels");
        }
        let boxes = outlines.iter().map(|outline| bounds(outline.rings.iter().flatten())).collect();
        let (mut shapes, mut crossings) =
            (Self { bounds: bounds(points()), boxes, outlines: Vec::new(), bands: vec![Vec::new(); BANDS] }, 0);
        for (outline, ring) in
            outlines.iter().enumerate().flat_map(|(n, outline)| outline.rings.iter().map(move |ring| (n, ring)))
        {
            for (&a, &b) in ring.iter().zip(ring.iter().cycle().skip(1)).filter(|(a, b)| a[1] != b[1]) {
                let (top, bottom) = if a[1] < b[1] { (a, b) } else { (b, a) };
                let crossed = shapes.band(top[1])..shapes.band(bottom[1]) + 1;
                crossings += crossed.len();
                if crossings > MAX_CROSSINGS {
                    refuse!("has outlines that are too many or too intricate; export the regions without the cells");
                }
                shapes.bands[crossed].iter_mut().for_each(|band| band.push(Edge { top, bottom, outline }));
            }
        }
        Ok(Self { outlines, ..shapes })
    }

    fn band(&self, y: f64) -> usize {
        let ys = &self.bounds[1];
        (((y - ys.start) / (ys.end - ys.start) * BANDS as f64) as usize).min(BANDS - 1)
    }

    /// A negative outline spares one that was drawn within it, as an island in a hole.
    fn cuts(&self, negative: usize, positive: usize) -> bool {
        let (group, around, within) = (self.outlines[negative].group, &self.boxes[negative], &self.boxes[positive]);
        let is_island =
            (0..2).all(|axis| around[axis].start < within[axis].start && within[axis].end < around[axis].end);
        group.is_none() || (group == self.outlines[positive].group && !is_island)
    }

    /// The stretches of row `y` that are inside, in order.
    fn stretches(&self, y: f64) -> Vec<Range<f64>> {
        let crossing = |Edge { top, bottom, outline }: &Edge| {
            (top[0] + (y - top[1]) / (bottom[1] - top[1]) * (bottom[0] - top[0]), *outline)
        };
        let edges = self.bands[self.band(y)].iter().filter(|edge| (edge.top[1]..edge.bottom[1]).contains(&y));
        let mut crossings: Vec<(f64, usize)> = edges.map(crossing).collect();
        crossings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut stretches, mut within) = (Vec::new(), [const { std::collections::BTreeSet::new() }; 2]);
        for pair in crossings.windows(2) {
            let ((x, outline), (next, _)) = (pair[0], pair[1]);
            let entered = &mut within[usize::from(self.outlines[outline].is_negative)];
            if !entered.remove(&outline) {
                entered.insert(outline);
            }
            let is_inside =
                within[0].iter().any(|&positive| !within[1].iter().any(|&negative| self.cuts(negative, positive)));
            stretches.extend(is_inside.then_some(x..next));
        }
        stretches
    }

    /// In square pixels, within a box if one is given.
    pub fn area(&self, within: Option<[Range<f64>; 2]>) -> f64 {
        let ([xs, ys], own) = (within.unwrap_or(self.bounds.clone()), &self.bounds[1]);
        let corners = self.outlines.iter().flat_map(|outline| outline.rings.iter().flatten().map(|point| point[1]));
        let even = (0..=4 * BANDS).map(|row| own.start + (own.end - own.start) * row as f64 / (4 * BANDS) as f64);
        let mut rows: Vec<f64> =
            even.chain(corners.take(MAX_EXACT_CORNERS)).map(|y| y.max(ys.start).min(ys.end)).collect();
        rows.sort_by(f64::total_cmp);
        rows.dedup();
        let length = |y: f64| {
            self.stretches(y)
                .iter()
                .map(|stretch| (stretch.end.min(xs.end) - stretch.start.max(xs.start)).max(0.0))
                .sum::<f64>()
        };
        rows.windows(2).map(|rows| length((rows[0] + rows[1]) / 2.0) * (rows[1] - rows[0])).sum::<f64>() + 0.0
    }

    /// Which points of a grid are inside; `None` if none is. Both axes ascend.
    pub fn cover(&self, xs: &[f64], ys: &[f64]) -> Option<Vec<bool>> {
        let meets =
            |axis: usize, at: &[f64]| at[0] <= self.bounds[axis].end && at[at.len() - 1] >= self.bounds[axis].start;
        let mut inside = None;
        for (row, &y) in ys.iter().enumerate().filter(|_| meets(0, xs) && meets(1, ys)) {
            for stretch in self.stretches(y) {
                let [first, end] =
                    [stretch.start, stretch.end].map(|edge| row * xs.len() + xs.partition_point(|&x| x < edge));
                if first < end {
                    inside.get_or_insert_with(|| vec![false; xs.len() * ys.len()])[first..end].fill(true);
                }
            }
        }
        inside
    }
}
