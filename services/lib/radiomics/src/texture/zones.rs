//! The sizes of 26-connected zones of one grey level (GLSZM), by union-find in one pass.

use std::sync::LazyLock;

use super::size_matrix::{self, Cell};
use crate::Levels;
use crate::region::offset;

/// Zones up to this size, nearly all of them, are counted in a table. The rest are sorted.
const SMALL: usize = 32;

/// For each set of earlier neighbours, the directions of enough of them to reach the rest: two that touch were joined
/// already. Four always suffice, and the first is repeated to fill any gap. An empty set gives [`ITSELF`].
static REPRESENTATIVES: LazyLock<Vec<[u8; 4]>> = LazyLock::new(|| {
    let touches = |a: usize, b: usize| offset(a).into_iter().zip(offset(b)).all(|(a, b)| a.abs_diff(b) <= 1);
    let mut touching: [(u8, usize); 13] =
        std::array::from_fn(|a| (a as u8, (0..13).map(|b| usize::from(touches(a, b)) << b).sum()));
    touching.sort_by_key(|(_, others)| others.count_zeros());
    let mut kept = vec![[ITSELF; 4]; 1 << 13];
    for set in 1..kept.len() {
        let (best, reached) =
            touching.into_iter().find(|(direction, _)| set >> direction & 1 == 1).expect("the set is not empty");
        let [a, b, c, _] = kept[set & !reached];
        let unless_repeated = |other: u8, before: u8| if other == before { best } else { other };
        kept[set] = [best, unless_repeated(a, ITSELF), unless_repeated(b, a), unless_repeated(c, a)];
    }
    kept
});
const ITSELF: u8 = 13;

/// A provisional zone. Its parent is never younger than itself.
#[derive(Clone, Copy, Default)]
struct Zone {
    parent: u32,
    size: u32,
    level: u16,
}

fn root(zones: &mut [Zone], mut zone: u32) -> u32 {
    while zones[zone as usize].parent != zone {
        zones[zone as usize].parent = zones[zones[zone as usize].parent as usize].parent;
        zone = zones[zone as usize].parent;
    }
    zone
}

/// Gives each voxel the zone of an earlier neighbour, or a new one. Noise makes every choice here unpredictable, so
/// none is a branch: zones that meet are only listed, and joined after each slice.
fn provisional(levels: &Levels, equal_earlier: &[u16]) -> Vec<Zone> {
    let (region, representatives, mut steps) = (levels.region, &REPRESENTATIVES[..], [0; 16]);
    steps[..13].copy_from_slice(&region.steps());
    // Only this slice's zones and the last one's are needed.
    let plane = region.size[0] * region.size[1];
    let (mut zone_of, mut zones, mut meetings) = (vec![0_u32; 2 * plane], Vec::new(), Vec::new());
    for spans in region.slices() {
        let voxels: usize = spans.iter().map(|span| span.cells.len()).sum();
        let (mut fresh, mut met, last_slice) = (zones.len(), 0, (spans[0].cells.start / plane - 1) * plane);
        zone_of.copy_within(plane.., 0);
        zones.resize(fresh + voxels, Zone::default());
        meetings.resize(meetings.len().max(3 * voxels), [0; 2]);
        for cell in spans.iter().flat_map(|span| span.cells.clone()) {
            zones[fresh] = Zone { parent: fresh as u32, size: 0, level: levels.grid[cell] };
            zone_of[cell - last_slice] = fresh as u32;
            let directions = representatives[equal_earlier[cell] as usize];
            let beside = |place: usize| zone_of[cell - last_slice - steps[directions[place] as usize % 16]];
            let zone = beside(0);
            for place in 1..if directions[2] == directions[0] { 2 } else { 4 } {
                meetings[met] = [zone, beside(place)];
                met += usize::from(zone != beside(place));
            }
            zone_of[cell - last_slice] = zone;
            zones[zone as usize].size += 1;
            fresh += usize::from(directions[0] == ITSELF);
        }
        zones.truncate(fresh);
        for &[a, b] in &meetings[..met] {
            if zones[a as usize].parent != zones[b as usize].parent {
                let (first, second) = (root(&mut zones, a), root(&mut zones, b));
                for zone in [a, b, first, second] {
                    zones[zone as usize].parent = first.min(second);
                }
            }
        }
    }
    zones
}

pub fn features(levels: &Levels, equal_earlier: &[u16]) -> [f64; 16] {
    let mut zones = provisional(levels, equal_earlier);
    let (mut small, mut large) = (vec![0; levels.histogram.len() * SMALL], Vec::new());
    // One pass from the youngest gathers every size.
    while let Some(Zone { parent, size, level }) = zones.pop() {
        match zones.get_mut(parent as usize) {
            Some(parent) => parent.size += size,
            None if size as usize <= SMALL => small[level as usize * SMALL + size as usize - 1] += 1,
            None => large.push((usize::from(level), size as usize)),
        }
    }
    large.sort_unstable();
    let cell = |equal: &[(usize, usize)]| Cell { level: equal[0].0, size: equal[0].1, count: equal.len() as u32 };
    let small = small.chunks(SMALL).enumerate().flat_map(|(level, counts)| size_matrix::occupied(level, counts));
    size_matrix::statistics(
        &small.chain(large.chunk_by(|a, b| a == b).map(cell)).collect::<Vec<_>>(),
        levels.region.voxels,
    )
}
