//! What the supervised networks learn from. Any target may be missing.

use candle_core::{DType, Result, Tensor};
use immunofuse_stats::Followed;
use immunofuse_stats::regression::{Cox, Likelihood, Point, Ties};

use super::weights::Weights;
use crate::graph::softplus;

pub const LABELS: usize = 9;
/// The risks of the two outcomes, age, and the labels.
pub const HEADS: usize = 3 + LABELS;
/// Takes the logarithm of an age to under 1.
const LOG_AGE_SCALE: f64 = 4.75;

#[derive(Debug, Clone, Default)]
pub struct Targets {
    /// The outcome whose risk is wanted, and then the other of OS and PFS.
    pub followed: [Option<Followed>; 2],
    pub age: Option<f64>,
    pub labels: [Option<bool>; LABELS],
}

/// Minus the partial log-likelihood with Breslow's ties, for each patient who has the outcome, and its gradient.
pub fn cox_point(risks: &[f64], followed: &[Option<Followed>]) -> (f64, Vec<f64>) {
    let known = risks.iter().zip(followed).filter_map(|(&risk, followed)| Some((risk, (*followed)?)));
    let (known, outcomes): (Vec<f64>, Vec<Followed>) = known.unzip();
    if !outcomes.iter().any(|one| one.event) {
        return (0.0, vec![0.0; risks.len()]);
    }
    let (Point { loss, gradient, .. }, count) = (Cox::new(&outcomes, Ties::Breslow).at(&known), known.len() as f64);
    let mut pulls = gradient.into_iter();
    (loss / count, followed.iter().map(|one| one.and_then(|_| pulls.next()).unwrap_or(0.0) / count).collect())
}

/// Likewise in a graph, as the plane that touches it at these risks.
pub fn cox(risks: &Tensor, followed: &[Option<Followed>]) -> Result<Tensor> {
    let risks = risks.flatten_all()?;
    let (loss, gradient) = cox_point(&risks.to_dtype(DType::F64)?.to_vec1()?, followed);
    let gradient = Tensor::new(gradient, risks.device())?.to_dtype(risks.dtype())?;
    ((&risks - risks.detach())? * gradient)?.sum_all()? + loss
}

/// Of the first two heads.
pub fn survival(heads: &Tensor, targets: &[&Targets]) -> Result<Tensor> {
    let [own, other] = [0, 1].map(|outcome| {
        cox(&heads.narrow(1, outcome, 1)?, &Vec::from_iter(targets.iter().map(|one| one.followed[outcome])))
    });
    own? + other?
}

/// The mean of a loss over the targets that are known.
fn where_known(
    outputs: &Tensor,
    targets: Vec<Option<f32>>,
    loss: impl Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let tensor = |values: Vec<f32>| Tensor::from_vec(values, outputs.shape(), outputs.device());
    let share = 1.0 / targets.iter().flatten().count().max(1) as f32;
    let (wanted, shares) = targets.iter().map(|target| target.map_or((0.0, 0.0), |target| (target, share))).unzip();
    (loss(outputs, &tensor(wanted)?)? * tensor(shares)?)?.sum_all()
}

pub fn multitask(heads: &Tensor, targets: &[&Targets]) -> Result<Tensor> {
    let ages = targets.iter().map(|one| one.age.map(|years| (years.max(1.0).ln() / LOG_AGE_SCALE) as f32)).collect();
    let age = where_known(&heads.narrow(1, 2, 1)?, ages, |logit, age| (candle_nn::ops::sigmoid(logit)? - age)?.sqr())?;
    let labels = targets.iter().flat_map(|one| one.labels).map(|label| label.map(f32::from)).collect();
    let surprise = |logit: &Tensor, label: &Tensor| softplus(logit)? - (logit * label)?;
    survival(heads, targets)? + age + where_known(&heads.narrow(1, 3, LABELS)?, labels, surprise)?
}

/// The published code's L1 term: it multiplies the loss by the logarithm of the weights' summed sizes.
pub fn regularised(loss: Tensor, weights: &Weights) -> Result<Tensor> {
    let learnt = weights.0.values().filter(|tensor| tensor.is_variable());
    let sizes = learnt.map(immunofuse_networks::operations::summed_sizes).collect::<Result<Vec<_>>>()?;
    match sizes.is_empty() {
        true => Ok(loss),
        false => loss * (Tensor::stack(&sizes, 0)?.sum_all()?.log()? / std::f64::consts::LN_10)?,
    }
}
