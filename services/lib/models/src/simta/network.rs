//! The whole network, forward and backward: an encoder and a pooling for each series, and an MLP over their summaries.

use super::batch::{Batch, Track, context_width};
use super::layer::{Layer, add_product, elu, through_elu};
use super::recurrent::{Gru, Unrolled};
use super::{Pooling, attention};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pool {
    /// With the place of its rate, unless that is fixed at 0.
    Attention(Option<usize>),
    Recurrent(Gru),
}

/// Where each weight lies among the parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    pub series: Vec<(Layer, Pool)>,
    /// Of each summary.
    pub width: usize,
    pub fusion: Layer,
    pub output: Layer,
    pub size: usize,
}

enum Pooled {
    Shares(Vec<[f32; 2]>),
    Unrolled(Unrolled),
}

/// One series' activations, with a row for each visit.
pub struct Summarised {
    encoded: Vec<f32>,
    pub summaries: Vec<f32>,
    pooled: Pooled,
}

impl Summarised {
    /// Each visit's in the last summary. A recurrent network has none.
    pub fn weights(&self) -> Option<Vec<f64>> {
        if let Pooled::Shares(shares) = &self.pooled { Some(attention::weights(shares)) } else { None }
    }
}

pub struct Pass {
    pub series: Vec<Summarised>,
    joined: Vec<f32>,
    hidden: Vec<f32>,
    pub logits: Vec<f32>,
}

impl Network {
    /// `features` are each series' number, and `widths` the summaries' and the final MLP's.
    pub fn new(pooling: Pooling, features: &[usize], statics: usize, [width, fused]: [usize; 2]) -> Self {
        let mut size = 0;
        let mut layer = |inputs: usize, width: usize| {
            size += (inputs + 1) * width;
            Layer { start: size - (inputs + 1) * width, inputs, width }
        };
        let fusion = layer(features.len() * width + context_width(features.len(), statics), fused);
        let encoders: Vec<Layer> = features.iter().map(|count| layer(count + 1, width)).collect();
        let pool = |encoder: Layer| match pooling {
            Pooling::Attention => (encoder, Pool::Attention(Some(layer(0, 1).start))),
            Pooling::Mean => (encoder, Pool::Attention(None)),
            Pooling::Recurrent => (
                encoder,
                Pool::Recurrent(Gru { from_visit: layer(width, 3 * width), from_state: layer(width, 3 * width) }),
            ),
        };
        let series = encoders.into_iter().map(pool).collect();
        Self { series, width, fusion, output: layer(fused, 1), size }
    }

    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        let of_series = self.series.iter().flat_map(|(encoder, pool)| match pool {
            Pool::Recurrent(gru) => vec![*encoder, gru.from_visit, gru.from_state],
            Pool::Attention(_) => vec![*encoder],
        });
        of_series.chain([self.fusion, self.output])
    }

    /// The places of the rates of decay.
    pub fn rates(&self) -> impl Iterator<Item = usize> {
        self.series.iter().filter_map(|(_, pool)| if let Pool::Attention(rate) = pool { *rate } else { None })
    }

    pub fn forward(&self, parameters: &[f32], batch: &Batch) -> Pass {
        let summarise = |((encoder, pool), track): (&(Layer, Pool), &Track)| {
            let encoded = elu(encoder.forward(parameters, &track.rows));
            let (summaries, pooled) = match pool {
                Pool::Attention(rate) => {
                    let shares = attention::shares(&track.intervals, rate.map_or(0.0, |at| parameters[at].max(0.0)));
                    (attention::forward(&encoded, &shares, self.width), Pooled::Shares(shares))
                }
                Pool::Recurrent(gru) => {
                    let (states, unrolled) = gru.forward(parameters, &encoded, &track.intervals);
                    (states, Pooled::Unrolled(unrolled))
                }
            };
            Summarised { encoded, summaries, pooled }
        };
        let series: Vec<Summarised> = self.series.iter().zip(&batch.tracks).map(summarise).collect();

        let (mut joined, absent) = (Vec::with_capacity(batch.questions * self.fusion.inputs), vec![0.0; self.width]);
        for (question, context) in batch.context.chunks(self.fusion.inputs - series.len() * self.width).enumerate() {
            for (Summarised { summaries, .. }, track) in series.iter().zip(&batch.tracks) {
                let summary = track.lasts[question].map(|last| &summaries[last * self.width..][..self.width]);
                joined.extend_from_slice(summary.unwrap_or(&absent));
            }
            joined.extend_from_slice(context);
        }
        let hidden = elu(self.fusion.forward(parameters, &joined));
        let (weights, bias) = (&parameters[self.output.weights()], parameters[self.output.biases().start]);
        let logit = |units: &[f32]| units.iter().zip(weights).fold(bias, |sum, (unit, weight)| sum + unit * weight);
        Pass { logits: hidden.chunks(self.fusion.width).map(logit).collect(), series, joined, hidden }
    }

    /// `pulls` are the loss's derivatives by the logits.
    pub fn backward(&self, parameters: &[f32], batch: &Batch, pass: Pass, pulls: &[f32], gradient: &mut [f32]) {
        let (width, fused) = (self.width, self.fusion.width);
        add_product(&mut gradient[self.output.weights()], pulls, &pass.hidden, fused);
        gradient[self.output.biases().start] += pulls.iter().sum::<f32>();
        let mut on_hidden = vec![0.0; pass.hidden.len()];
        add_product(&mut on_hidden, pulls, &parameters[self.output.weights()], fused);
        through_elu(&pass.hidden, &mut on_hidden);
        self.fusion.add_gradient(&pass.joined, &on_hidden, gradient);

        for (place, Summarised { encoded, summaries, pooled }) in pass.series.into_iter().enumerate() {
            let ((encoder, pool), track) = (self.series[place], &batch.tracks[place]);
            let (mut on_lasts, mut on_visits) = (vec![0.0; pulls.len() * width], vec![0.0; encoded.len()]);
            let back = self.fusion.reversed(parameters, place * width..(place + 1) * width);
            add_product(&mut on_lasts, &on_hidden, &back, width);
            for (last, pulls) in track.lasts.iter().zip(on_lasts.chunks(width)) {
                let Some(last) = last else { continue };
                on_visits[last * width..].iter_mut().zip(pulls).for_each(|(sum, pull)| *sum += pull);
            }
            match (pool, pooled) {
                (Pool::Recurrent(gru), Pooled::Unrolled(unrolled)) => {
                    gru.backward(parameters, (&encoded, &track.intervals), unrolled, &mut on_visits, gradient);
                }
                (Pool::Attention(rate), Pooled::Shares(shares)) => {
                    let on_rate = attention::backward(&encoded, &shares, &summaries, width, &mut on_visits);
                    rate.filter(|&at| parameters[at] >= 0.0).into_iter().for_each(|at| gradient[at] += on_rate);
                }
                _ => unreachable!("a pass is of its own network"),
            }
            through_elu(&encoded, &mut on_visits);
            encoder.add_gradient(&track.rows, &on_visits, gradient);
        }
    }
}
