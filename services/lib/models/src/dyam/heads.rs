//! Every modality's two linear heads as one Candle operation.
//!
//! A matrix product would multiply each feature by every other modality's zeros, and Candle would also work out the
//! gradient of the constant features. Here a case's result is also the same in any batch, to the last bit.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};
use multiversion::multiversion;

/// Independent sums, so that a dot product vectorises without being reordered.
const LANES: usize = 16;

#[derive(Clone)]
pub struct Heads {
    /// Each feature's value for every case, feature after feature.
    columns: Arc<Vec<f64>>,
    /// Each modality's features.
    modalities: Arc<[Range<usize>]>,
    cases: usize,
    features: usize,
}

/// No target has fused multiply-add, so every processor gives the same bits.
#[multiversion(targets("x86_64+avx2"))]
fn add_scaled(risks: &mut [f64], gates: &mut [f64], [w, v]: [f64; 2], column: &[f64]) {
    for ((risk, gate), x) in risks.iter_mut().zip(gates).zip(column) {
        (*risk, *gate) = (*risk + w * x, *gate + v * x);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (((a_chunks, a_rest), (b_chunks, b_rest)), mut sums) =
        ((a.as_chunks::<LANES>(), b.as_chunks::<LANES>()), [0.0; LANES]);
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

impl Heads {
    /// `rows` has a row of features per case.
    pub fn new(rows: &[f64], sizes: &[usize]) -> Self {
        let mut features = 0;
        let span = |size: &usize| {
            features += size;
            features - size..features
        };
        let modalities = sizes.iter().map(span).collect();
        let cases = rows.len() / features;
        let mut columns = Vec::with_capacity(rows.len());
        (0..features).for_each(|feature| columns.extend(rows.chunks_exact(features).map(|row| row[feature])));
        Self { columns: columns.into(), modalities, cases, features }
    }

    /// From weights of 2 by features, to 2 by modalities by cases: risk first, then attention.
    pub fn apply(&self, weights: &Tensor) -> Result<Tensor> {
        weights.contiguous()?.apply_op1(self.clone())
    }

    fn column(&self, feature: usize) -> &[f64] {
        &self.columns[feature * self.cases..][..self.cases]
    }
}

impl CustomOp1 for Heads {
    fn name(&self) -> &'static str {
        "dyam-heads"
    }

    fn cpu_fwd(&self, weights: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (for_risk, for_gate) = weights.as_slice::<f64>()?[layout.start_offset()..].split_at(self.features);
        let mut outputs = vec![0.0; 2 * self.modalities.len() * self.cases];
        let (risks, gates) = outputs.split_at_mut(self.modalities.len() * self.cases);
        let per_modality = risks.chunks_mut(self.cases).zip(gates.chunks_mut(self.cases));
        for ((risks, gates), features) in per_modality.zip(&*self.modalities) {
            for feature in features.clone() {
                add_scaled(risks, gates, [for_risk[feature], for_gate[feature]], self.column(feature));
            }
        }
        Ok((CpuStorage::F64(outputs), (2, self.modalities.len(), self.cases).into()))
    }

    fn bwd(&self, weights: &Tensor, _: &Tensor, upstream: &Tensor) -> Result<Option<Tensor>> {
        let (upstream, mut gradient) = (upstream.to_vec3::<f64>()?, vec![0.0; 2 * self.features]);
        for (modality, features) in self.modalities.iter().enumerate() {
            for (feature, head) in features.clone().flat_map(|feature| [(feature, 0), (feature, 1)]) {
                gradient[head * self.features + feature] = dot(self.column(feature), &upstream[head][modality]);
            }
        }
        Tensor::from_vec(gradient, weights.shape(), weights.device()).map(Some)
    }
}
