use super::{Likelihood, Regression};
use crate::Matrix;

/// The columns that backward elimination keeps. The one with the least Wald statistic goes while that lowers the AIC.
pub fn backward_stepwise(features: &Matrix, likelihood: &dyn Likelihood) -> Vec<usize> {
    let aic = |fit: &Regression| 2.0 * (fit.variances.len() as f64 - fit.log_likelihood);
    let (mut kept, mut fit) = (Vec::from_iter(0..features.width()), Regression::fit(features, likelihood));
    loop {
        let wald = |place: usize| fit.linear.coefficients[place].powi(2) / fit.variances[place].max(f64::MIN_POSITIVE);
        // A separating column's Wald statistic is near 0 however much it explains, so the likelihood decides.
        let sound = (0..kept.len()).filter(|place| !fit.diverging.contains(place));
        let candidates = sound.min_by(|&a, &b| wald(a).total_cmp(&wald(b))).into_iter().chain(fit.diverging.clone());
        let mut smaller = candidates.map(|place| {
            let rest = [&kept[..place], &kept[place + 1..]].concat();
            (Regression::fit(&features.with_columns(&rest), likelihood), rest)
        });
        match smaller.find(|(without, _)| aic(without) < aic(&fit)) {
            Some(better) => (fit, kept) = better,
            None => return kept,
        }
    }
}
