//! SimTA and its comparators in stock operations. Each question has its own padded row of the visits that it may see.

use candle_core::{Result, Tensor};

use super::batch::{Batch, Track};
use super::layer::Layer;
use super::network::{Network, Pool};
use super::recurrent::Gru;
use crate::graph::{cross_entropy, masked_softmax};

fn dense(layer: Layer, parameters: &Tensor, rows: &Tensor) -> Result<Tensor> {
    let weights = parameters.narrow(0, layer.start, layer.weights().len())?.reshape((layer.inputs, layer.width))?;
    rows.contiguous()?.matmul(&weights)?.broadcast_add(&parameters.narrow(0, layer.biases().start, layer.width)?)
}

/// For each question, its visits' rows and ages from the earliest.
fn histories(track: &Track) -> Vec<Vec<(usize, f32)>> {
    let earlier = |&(row, age): &(usize, f32)| track.intervals[row].map(|interval| (row - 1, age + interval));
    let history = |last: &Option<usize>| {
        Vec::from_iter(std::iter::successors(last.map(|row| (row, 0.0)), earlier)).into_iter().rev().collect()
    };
    track.lasts.iter().map(history).collect()
}

fn recur(gru: Gru, parameters: &Tensor, visits: &Tensor, is_seen: &Tensor) -> Result<Tensor> {
    let sigmoid = |sums: Tensor| ((sums * 0.5)?.tanh()? + 1.0)? * 0.5;
    (0..visits.dim(1)?).try_fold(visits.get_on_dim(1, 0)?.zeros_like()?, |state, turn| {
        let own = dense(gru.from_visit, parameters, &visits.get_on_dim(1, turn)?)?.chunk(3, 1)?;
        let kept = dense(gru.from_state, parameters, &state)?.chunk(3, 1)?;
        let candidate = (&own[2] + (sigmoid((&own[0] + &kept[0])?)? * &kept[2])?)?.tanh()?;
        let change = ((1.0 - sigmoid((&own[1] + &kept[1])?)?)? * (candidate - &state)?)?;
        state + change.broadcast_mul(&is_seen.narrow(1, turn, 1)?)?
    })
}

fn summaries((encoder, pool): (Layer, Pool), parameters: &Tensor, track: &Track) -> Result<Tensor> {
    let (histories, device) = (histories(track), parameters.device());
    let (questions, longest) = (histories.len(), histories.iter().map(Vec::len).fold(1, usize::max));
    let padded = || histories.iter().flat_map(|history| (0..longest).map(|turn| history.get(turn)));
    let table = |cell: fn(Option<&(usize, f32)>) -> f32| {
        Tensor::from_iter(padded().map(cell), device)?.reshape((questions, longest))
    };
    // The padding is a row of zeros before the others.
    let rows = Tensor::from_iter(std::iter::repeat_n(0.0, encoder.inputs).chain(track.rows.iter().copied()), device)?;
    let places = Tensor::from_iter(padded().map(|visit| visit.map_or(0, |(row, _)| *row as u32 + 1)), device)?;
    let encoded = dense(encoder, parameters, &rows.reshape(((), encoder.inputs))?)?.elu(1.0)?;
    let (visits, is_seen) =
        (encoded.index_select(&places, 0)?.reshape((questions, longest, ()))?, table(|visit| visit.is_some().into())?);
    let scores = match pool {
        Pool::Recurrent(gru) => return recur(gru, parameters, &visits, &is_seen),
        Pool::Attention(None) => is_seen.zeros_like()?,
        Pool::Attention(Some(rate)) => {
            table(|visit| visit.map_or(0.0, |(_, age)| -age))?.broadcast_mul(&parameters.narrow(0, rate, 1)?.relu()?)?
        }
    };
    let weights = (masked_softmax(&scores, &((&is_seen - 1.0)? * 1e30)?)? * is_seen)?;
    visits.broadcast_mul(&weights.unsqueeze(2)?)?.sum(1)
}

/// Of a batch with at least one question.
pub fn logits(network: &Network, parameters: &Tensor, batch: &Batch) -> Result<Tensor> {
    let context = Tensor::from_slice(&batch.context, (batch.questions, ()), parameters.device());
    let series = network.series.iter().zip(&batch.tracks).map(|(series, track)| summaries(*series, parameters, track));
    let joined = Tensor::cat(&series.chain([context]).collect::<Result<Vec<_>>>()?, 1)?;
    dense(network.output, parameters, &dense(network.fusion, parameters, &joined)?.elu(1.0)?)?.flatten_all()
}

pub fn loss(
    network: &Network,
    parameters: &Tensor,
    batch: &Batch,
    signed_weights: &[f64],
    penalty: f32,
) -> Result<Tensor> {
    network.layers().try_fold(cross_entropy(&logits(network, parameters, batch)?, signed_weights)?, |loss, layer| {
        loss + (parameters.narrow(0, layer.start, layer.weights().len())?.sqr()?.sum_all()? * f64::from(penalty / 2.0))?
    })
}
