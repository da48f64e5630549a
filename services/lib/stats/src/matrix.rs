use immunofuse_lanes::{LANES, add_scaled, dot, each, total};
use multiversion::multiversion;

const TILE: usize = 4;

/// Column after column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    width: usize,
    values: Vec<f64>,
}

#[multiversion(targets = "simd")]
fn dots(columns: &[f64], vector: &[f64], products: &mut [f64]) {
    for (product, column) in products.iter_mut().zip(columns.chunks_exact(vector.len().max(1))) {
        *product = dot(column, vector);
    }
}

#[multiversion(targets = "simd")]
fn combine(columns: &[f64], factors: &[f64], sums: &mut [f64]) {
    for (&factor, column) in factors.iter().zip(columns.chunks_exact(sums.len().max(1))) {
        if factor != 0.0 {
            add_scaled(sums, factor, column);
        }
    }
}

/// The products of each of some columns with each of others. Every value that is loaded is used `TILE` times.
#[multiversion(targets = "simd")]
fn tile_of_dots(left: [&[f64]; TILE], right: [&[f64]; TILE]) -> [[f64; TILE]; TILE] {
    let (chunks, mut sums) = (left[0].len() / LANES, [[[0.0; LANES]; TILE]; TILE]);
    let [a, b] = [left, right].map(|side| side.map(|column| &column.as_chunks::<LANES>().0[..chunks]));
    for chunk in 0..chunks {
        for (row, sums) in sums.iter_mut().enumerate() {
            for (column, sums) in sums.iter_mut().enumerate() {
                *sums = each(|lane| sums[lane] + a[row][chunk][lane] * b[column][chunk][lane]);
            }
        }
    }
    let rest = chunks * LANES;
    each(|row| each(|column| total(sums[row][column]) + dot(&left[row][rest..], &right[column][rest..])))
}

impl Matrix {
    /// Each column gives exactly `rows` values.
    pub fn from_columns<C: IntoIterator<Item = f64>>(rows: usize, columns: impl IntoIterator<Item = C>) -> Self {
        let columns = columns.into_iter();
        let mut matrix = Self { rows, width: 0, values: Vec::with_capacity(rows * columns.size_hint().0) };
        for column in columns {
            matrix.values.extend(column);
            matrix.width += 1;
        }
        assert_eq!(matrix.values.len(), rows * matrix.width);
        matrix
    }

    pub fn from_rows(width: usize, rows: &[impl AsRef<[f64]>]) -> Self {
        Self::from_columns(rows.len(), (0..width).map(|column| rows.iter().map(move |row| row.as_ref()[column])))
    }

    pub fn single(column: &[f64]) -> Self {
        Self { rows: column.len(), width: 1, values: column.to_vec() }
    }

    pub fn zeros(rows: usize, width: usize) -> Self {
        Self { rows, width, values: vec![0.0; rows * width] }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    #[inline]
    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.values[column * self.rows..][..self.rows]
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
        (0..self.width).map(|column| self.column(column))
    }

    #[inline]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[column * self.rows + row]
    }

    pub fn with_columns(&self, columns: &[usize]) -> Self {
        Self::from_columns(self.rows, columns.iter().map(|&column| self.column(column).iter().copied()))
    }

    pub fn with_rows(&self, rows: &[usize]) -> Self {
        Self::from_columns(rows.len(), self.columns().map(|column| rows.iter().map(|&row| column[row])))
    }

    /// Each row's product is the same in any batch, to the last bit.
    pub fn times(&self, factors: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.rows];
        combine(&self.values, factors, &mut sums);
        sums
    }

    pub fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        let mut products = vec![0.0; self.width];
        dots(&self.values, vector, &mut products);
        products
    }

    /// Adds `sign` times the products of each pair of another matrix's columns.
    pub(crate) fn add_gram(&mut self, other: &Self, sign: f64) {
        let width = self.width;
        let tile = |first: usize| std::array::from_fn(|place| other.column((first + place).min(width - 1)));
        for (left, right) in
            (0..width).step_by(TILE).flat_map(|left| (0..=left).step_by(TILE).map(move |right| (left, right)))
        {
            for (row, products) in (left..width).zip(tile_of_dots(tile(left), tile(right))) {
                for (column, product) in (right..=row).zip(products) {
                    self.values[column * width + row] += sign * product;
                    self.values[row * width + column] = self.values[column * width + row];
                }
            }
        }
    }

    /// The inverse of a symmetric matrix with no negative eigenvalue, by sweeping (Goodnight 1979). A column that the
    /// earlier ones explain is listed, and is zero in the inverse.
    pub(crate) fn inverse(&self) -> (Self, Vec<usize>) {
        let (mut swept, mut aliased) = (self.clone(), Vec::new());
        for place in 0..self.width {
            let pivot = swept.at(place, place);
            let mut factors = vec![0.0; self.width];
            if pivot > 1e-10 * self.at(place, place) && pivot > 1e-200 {
                let column = swept.column(place).to_vec();
                factors = column.iter().map(|value| value / pivot).collect();
                (0..self.width).for_each(|other| add_scaled(swept.column_mut(other), -factors[other], &column));
                factors[place] = -1.0 / pivot;
            } else {
                aliased.push(place);
            }
            swept.column_mut(place).copy_from_slice(&factors);
            (0..self.width).for_each(|other| swept.column_mut(other)[place] = factors[other]);
        }
        swept.values.iter_mut().for_each(|value| *value = -*value);
        (swept, aliased)
    }

    /// The columns that are constant, or a linear combination of earlier ones.
    pub fn dependent_columns(&self) -> Vec<usize> {
        let mut scaled = self.clone();
        (0..self.width).for_each(|column| crate::standardise(scaled.column_mut(column)));
        let mut gram = Self::zeros(self.width, self.width);
        gram.add_gram(&scaled, 1.0);
        gram.inverse().1
    }
}
