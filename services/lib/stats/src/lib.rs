//! Statistics for training and validation. It knows nothing of patients, files or Candle.

mod auc;
mod calibration;
mod folds;
mod summary;

pub use auc::auc;
pub use calibration::{Calibrated, Calibration, sigmoid};
pub use folds::stratified_group_folds;
pub use summary::{mean, quantile, standard_deviation};
