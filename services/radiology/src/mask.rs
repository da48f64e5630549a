//! A box of voxels that are each inside or outside, and its morphology.

use immunofuse_radiomics::{Bounds, cropped};

#[derive(Debug, Clone, PartialEq)]
pub struct Mask {
    pub size: [usize; 3],
    /// x fastest.
    pub inside: Vec<bool>,
}

/// `bounds` with a margin on each axis, within `size`.
pub fn widened(bounds: &Bounds, margin: [usize; 3], size: [usize; 3]) -> Bounds {
    [0, 1, 2]
        .map(|axis| bounds[axis].start.saturating_sub(margin[axis])..size[axis].min(bounds[axis].end + margin[axis]))
}

pub fn enclosing(a: &Bounds, b: &Bounds) -> Bounds {
    [0, 1, 2].map(|axis| a[axis].start.min(b[axis].start)..a[axis].end.max(b[axis].end))
}

pub fn position(place: usize, [width, height, _]: [usize; 3]) -> [usize; 3] {
    [place % width, place / width % height, place / width / height]
}

/// Numbers from 1 the face-connected components of equal class, in order of first voxel. Class 0 is background.
pub fn components<T: Copy + PartialEq + Default>(classes: &[T], [width, height, _]: [usize; 3]) -> (Vec<u32>, usize) {
    let (mut numbers, mut count, mut pending) = (vec![0; classes.len()], 0, Vec::new());
    for (seed, &class) in classes.iter().enumerate() {
        if class == T::default() || numbers[seed] > 0 {
            continue;
        }
        count += 1;
        pending.push(seed);
        // A stretch of a row at a time.
        while let Some(place) = pending.pop() {
            if numbers[place] > 0 {
                continue;
            }
            let (row, same) = (place / width, |other: &&T| **other == class);
            let first = place - classes[row * width..place].iter().rev().take_while(same).count();
            let end = place + classes[place..(row + 1) * width].iter().take_while(same).count();
            numbers[first..end].fill(count);
            let beside = [
                (row % height > 0).then(|| first - width),
                (row % height + 1 < height).then(|| first + width),
                first.checked_sub(width * height),
                Some(first + width * height).filter(|&start| start < classes.len()),
            ];
            for start in beside.into_iter().flatten() {
                let begins =
                    |&at: &usize| classes[at] == class && numbers[at] == 0 && (at == start || classes[at - 1] != class);
                pending.extend((start..start + end - first).filter(begins));
            }
        }
    }
    (numbers, count as usize)
}

impl Mask {
    pub fn empty(size: [usize; 3]) -> Self {
        Self { size, inside: vec![false; size.iter().product()] }
    }

    pub fn place(&self, [x, y, z]: [usize; 3]) -> usize {
        (z * self.size[1] + y) * self.size[0] + x
    }

    pub fn row(&self, y: usize, z: usize) -> &[bool] {
        &self.inside[self.place([0, y, z])..][..self.size[0]]
    }

    pub fn count(&self) -> usize {
        self.inside.iter().filter(|inside| **inside).count()
    }

    /// The tight box; `None` if nothing is inside.
    pub fn bounds(&self) -> Option<Bounds> {
        let of_row = |(row, inside): (usize, &[bool])| {
            let (y, z) = (row % self.size[1], row / self.size[1]);
            Some([inside.iter().position(|&is| is)?..inside.iter().rposition(|&is| is)? + 1, y..y + 1, z..z + 1])
        };
        self.inside.chunks(self.size[0].max(1)).enumerate().filter_map(of_row).reduce(|a, b| enclosing(&a, &b))
    }

    pub fn cropped(&self, bounds: &Bounds) -> Self {
        Self { size: bounds.clone().map(|bound| bound.len()), inside: cropped(&self.inside, self.size, bounds) }
    }

    pub fn inverted(mut self) -> Self {
        self.inside.iter_mut().for_each(|inside| *inside = !*inside);
        self
    }

    pub fn combined(mut self, other: &Self, rule: impl Fn(bool, bool) -> bool) -> Self {
        self.inside.iter_mut().zip(&other.inside).for_each(|(inside, other)| *inside = rule(*inside, *other));
        self
    }

    /// Adds the face neighbours along the first `axes` axes.
    fn grown(&self, axes: usize) -> Self {
        let (mut grown, mut step) = (self.clone(), 1);
        for length in &self.size[..axes] {
            for (grown, old) in grown.inside.chunks_mut(step * length).zip(self.inside.chunks(step * length)) {
                grown[step..].iter_mut().zip(old).for_each(|(inside, before)| *inside |= before);
                grown.iter_mut().zip(&old[step..]).for_each(|(inside, after)| *inside |= after);
            }
            step *= length;
        }
        grown
    }

    pub fn dilated(self, times: usize) -> Self {
        (0..times).fold(self, |mask, _| mask.grown(3))
    }

    pub fn dilated_in_plane(self) -> Self {
        self.grown(2)
    }

    /// The box's edge wears nothing away.
    pub fn eroded(self, times: usize) -> Self {
        self.inverted().dilated(times).inverted()
    }
}
