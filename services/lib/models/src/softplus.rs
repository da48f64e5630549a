//! `ln(1 + e^x)`. Candle has none, and one built from its parts overflows above 709 and is zero below -37.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};

struct Softplus;

/// Never quite zero, so that a sum of them can be divided by.
pub fn softplus(values: &Tensor) -> Result<Tensor> {
    values.contiguous()?.apply_op1(Softplus)
}

impl CustomOp1 for Softplus {
    fn name(&self) -> &'static str {
        "softplus"
    }

    fn cpu_fwd(&self, values: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let values = &values.as_slice::<f64>()?[layout.start_offset()..][..layout.shape().elem_count()];
        let softplus = |&x: &f64| match x {
            ..-15.0 => x.max(-100.0).exp(),
            40.0.. => x,
            _ => (1.0 + x.exp()).ln(),
        };
        Ok((CpuStorage::F64(values.iter().map(softplus).collect()), layout.shape().clone()))
    }

    /// The derivative is the sigmoid, which is `1 - e^-y`.
    fn bwd(&self, _: &Tensor, result: &Tensor, upstream: &Tensor) -> Result<Option<Tensor>> {
        (result.detach().neg()?.exp()?.affine(-1.0, 1.0)? * upstream).map(Some)
    }
}
