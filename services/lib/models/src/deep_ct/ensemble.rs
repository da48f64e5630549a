//! The ways that the paper compares to join the subnetworks' standardised risks.

use candle_core::{Device, Tensor};
use immunofuse_domain::Result;
pub use immunofuse_domain::analysis::Ensemble as Kind;
use immunofuse_networks::device::failed;
use immunofuse_networks::operations::softmax;
use immunofuse_stats::trees::{self, Forest, Trees};
use immunofuse_stats::{Clusters, Followed, Matrix, harrell_c, log_rank_cut_off};
use serde::{Deserialize, Serialize};

use super::loss::cox;
use crate::adam::descend;

const TREES: usize = 1_000;
const ATTENTION_STEPS: usize = 100;
const ATTENTION_RATE: f64 = 0.02;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ensemble {
    /// Each subnetwork's cut-off.
    Voting(Vec<f64>),
    /// Each subnetwork's score, and then what each gains for the size of its risk.
    Attention(Vec<f32>),
    Clustering(Clusters),
    Trees(Vec<f64>),
}

/// With the second as the one that fares worse, which is all that the outcomes decide.
pub fn clusters_by_risk(rows: &[Vec<f64>], followed: &[Followed], seed: u64) -> Clusters {
    let mut clusters = Clusters::fit(rows, seed);
    let leanings = Vec::from_iter(rows.iter().map(|row| clusters.leaning(row)));
    if harrell_c(&leanings, followed).is_some_and(|ranking| ranking.value < 0.5) {
        clusters.swap();
    }
    clusters
}

/// The mean of each row's risks, weighted by a softmax of their scores.
fn attended(parameters: &Tensor, rows: &[Vec<f64>]) -> candle_core::Result<Tensor> {
    let risks = Tensor::new(rows.to_vec(), &Device::Cpu)?.to_dtype(parameters.dtype())?;
    let parameters = parameters.reshape((2, ()))?;
    let scores = risks.abs()?.broadcast_mul(&parameters.get(1)?)?.broadcast_add(&parameters.get(0)?)?;
    (softmax(&scores)? * risks)?.sum(1)
}

impl Ensemble {
    /// A row for each patient, of whom there is at least one.
    pub fn fit(kind: Kind, rows: &[Vec<f64>], followed: &[Followed], seed: u64) -> Result<Self> {
        let risks = Matrix::from_rows(rows[0].len(), rows);
        Ok(match kind {
            Kind::Voting => Self::Voting(risks.columns().map(|risks| log_rank_cut_off(risks, followed)).collect()),
            Kind::Attention => {
                let (start, followed) =
                    (vec![0.0; 2 * risks.width()], Vec::from_iter(followed.iter().copied().map(Some)));
                let rates = std::iter::repeat_n(ATTENTION_RATE, ATTENTION_STEPS);
                let loss = |parameters: &Tensor| cox(&attended(parameters, rows)?, &followed);
                Self::Attention(descend(&start, rates, &Device::Cpu, loss).map_err(failed)?)
            }
            Kind::Clustering => Self::Clustering(clusters_by_risk(rows, followed, seed)),
            Kind::Trees => {
                // The paper's leaves of 15 would never split a small cohort, and would make a large one's trees huge.
                let settings = trees::Settings { trees: TREES, leaf_size: (rows.len() / 15).max(3) };
                Self::Trees(Forest::fit(&risks, followed, settings, seed).trees.to_numbers())
            }
        })
    }

    /// `None` if a stored one does not fit the rows.
    pub fn risks(&self, rows: &[Vec<f64>]) -> Option<Vec<f64>> {
        Some(match self {
            Self::Voting(cut_offs) => {
                let votes = |row: &Vec<f64>| row.iter().zip(cut_offs).filter(|(risk, cut_off)| risk > cut_off).count();
                rows.iter().map(|row| votes(row) as f64).collect()
            }
            Self::Attention(parameters) => {
                let risks = attended(&Tensor::new(&parameters[..], &Device::Cpu).ok()?, rows).ok()?;
                risks.to_vec1::<f32>().ok()?.into_iter().map(f64::from).collect()
            }
            Self::Clustering(clusters) => rows.iter().map(|row| clusters.leaning(row)).collect(),
            Self::Trees(numbers) => {
                let width = rows.first()?.len();
                Forest::from(Trees::from_numbers(numbers, width)?).log_risks(&Matrix::from_rows(width, rows))
            }
        })
    }
}
