//! The greatest distances between mesh vertices. A farthest pair lies on the convex hull, and a hull vertex is the
//! first or last on every line through it, which leaves few candidates to compare.

use nalgebra::Vector3;

use crate::Levels;

/// In half voxels, so that edge midpoints are whole numbers.
type Vertex = [u32; 3];

pub struct Diameters {
    pub in_space: f64,
    /// Within one plane at right angles to x, y and z.
    pub across: [f64; 3],
}

fn vertices(levels: &Levels) -> Vec<Vertex> {
    let [width, height, _] = levels.region.size;
    let mut vertices = Vec::new();
    for span in &levels.region.spans {
        let [x, y, z] = levels.region.position(span.cells.start).map(|index| 2 * index as u32);
        vertices.extend([[x - 1, y, z], [x + 2 * span.cells.len() as u32 - 1, y, z]]);
        let (first, slice) = (span.cells.start, width * height);
        for (beside, y, z) in
            [(first - width, y - 1, z), (first + width, y + 1, z), (first - slice, y, z - 1), (first + slice, y, z + 1)]
        {
            let neighbours = &levels.grid[beside..][..span.cells.len()];
            vertices.extend((0..).zip(neighbours).filter(|(_, level)| **level == 0).map(|(at, _)| [x + 2 * at, y, z]));
        }
    }
    vertices
}

/// Whether each vertex is the first or last on its line along `axis`.
fn line_ends(vertices: &[Vertex], size: [usize; 3], axis: usize) -> Vec<bool> {
    let (u, v) = ((axis + 1) % 3, (axis + 2) % 3);
    let line = |vertex: &Vertex| vertex[u] as usize * 2 * size[v] + vertex[v] as usize;
    let mut ends = vec![[u32::MAX, 0]; 4 * size[u] * size[v]];
    for vertex in vertices {
        let [first, last] = &mut ends[line(vertex)];
        (*first, *last) = (vertex[axis].min(*first), vertex[axis].max(*last));
    }
    vertices.iter().map(|vertex| ends[line(vertex)].contains(&vertex[axis])).collect()
}

/// The greatest distance between two of the points, or `best` if that is greater.
fn farthest(points: &[Vector3<f64>], mut best: f64) -> f64 {
    let Some(first) = points.first() else { return best };
    let (low, high) = points.iter().fold((*first, *first), |(low, high), point| (low.inf(point), high.sup(point)));
    let mut outermost: Vec<_> = points.iter().map(|point| ((point - (low + high) / 2.0).norm(), *point)).collect();
    outermost.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    for (place, (reach, point)) in outermost.iter().enumerate() {
        // Two points are no farther apart than the sum of their distances from the centre.
        let rivals = outermost[place..].iter().take_while(|(other_reach, _)| reach + other_reach > best);
        best = best.max(rivals.map(|(_, other)| (point - other).norm_squared()).fold(0.0, f64::max).sqrt());
    }
    best
}

pub fn of(levels: &Levels, spacing_mm: [f64; 3]) -> Diameters {
    let mut in_space = Vec::new();
    let mut planes = levels.region.size.map(|size| vec![Vec::new(); 2 * size]);
    let vertices = vertices(levels);
    let is_end = [0, 1, 2].map(|axis| line_ends(&vertices, levels.region.size, axis));
    for (index, vertex) in vertices.iter().enumerate() {
        let point = Vector3::from_fn(|axis, _| f64::from(vertex[axis]) * spacing_mm[axis] / 2.0);
        for normal in 0..3 {
            if is_end[(normal + 1) % 3][index] && is_end[(normal + 2) % 3][index] {
                planes[normal][vertex[normal] as usize].push(point);
            }
        }
        if is_end.iter().all(|along| along[index]) {
            in_space.push(point);
        }
    }
    let across = planes.map(|planes| planes.iter().fold(0.0, |best, plane| farthest(plane, best)));
    Diameters { in_space: farthest(&in_space, across.into_iter().fold(0.0, f64::max)), across }
}
