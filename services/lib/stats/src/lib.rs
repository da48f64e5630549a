//! Statistics for training and validation. It knows nothing of patients, files or Candle.
//!
//! A *risk* is any score that is higher where the event is likelier or sooner. What is undefined is `None`, never NaN.

mod calibration;
pub mod classification;
mod clustering;
mod concordance;
mod distributions;
mod folds;
mod hazard_calibration;
pub mod hypothesis;
mod kaplan_meier;
mod matrix;
mod outcomes;
mod pca;
mod ranking;
pub mod regression;
mod summary;
pub mod trees;
mod yeo_johnson;

pub use calibration::Calibration;
pub use clustering::Clusters;
pub use concordance::{antolini_c, harrell_c};
pub use distributions::Estimate;
pub use folds::{shuffled, stratified_group_folds};
pub use hazard_calibration::HazardCalibration;
pub use immunofuse_lanes::sigmoid;
pub use kaplan_meier::{KaplanMeier, Step, log_rank, log_rank_cut_off};
pub use matrix::Matrix;
pub use outcomes::{Followed, Outcomes};
pub use pca::{Component, principal_components};
pub use ranking::{Ranking, auc, roc_curve, youden_threshold};
pub use summary::{Standard, mean, order, pick, quantile, quartiles, standard_deviation, standardise};
pub use yeo_johnson::yeo_johnson;

#[cfg(test)]
mod tests;
