//! Scaled modalities as a series network takes them.

use immunofuse_domain::analysis::Method;
use immunofuse_models::simta::{Course, Pooling, Simta, Visits, squashed};

use crate::scaling::Scaled;

/// What a network makes of a series. All but the first are comparators, which a study tests and nothing saves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum History {
    Weighed,
    PlainMean,
    FirstVisit,
    /// The last visit by the first dose.
    Baseline,
}

impl History {
    pub fn pooling(self, method: Method) -> Pooling {
        match (method, self) {
            (Method::Recurrent, _) => Pooling::Recurrent,
            (_, Self::Weighed) => Pooling::Attention,
            _ => Pooling::Mean,
        }
    }

    /// The places that it reads among a case's days.
    fn reads(self, days: &[i32]) -> std::ops::Range<usize> {
        let before = days.partition_point(|day| *day <= 0);
        match self {
            Self::Weighed | Self::PlainMean => 0..days.len(),
            Self::FirstVisit => 0..days.len().min(1),
            Self::Baseline => before.saturating_sub(1)..before,
        }
    }

    pub fn courses(self, modalities: &[&Scaled], cases: usize) -> Vec<Course> {
        let mut courses = vec![Course { series: Vec::new(), statics: Vec::new() }; cases];
        for modality in modalities {
            let instances = &modality.instances;
            let values = if modality.is_series { &instances.values } else { modality.per_case() };
            let columns: Vec<Vec<f32>> = values.columns().map(squashed).collect();
            let add = |row: usize, to: &mut Vec<f32>| to.extend(columns.iter().map(|column| column[row]));
            for (case, (course, span)) in courses.iter_mut().zip(&instances.spans).enumerate() {
                if modality.is_series {
                    let days = &instances.days[span.clone()];
                    let mut values = Vec::with_capacity(days.len() * columns.len());
                    self.reads(days).for_each(|visit| add(span.start + visit, &mut values));
                    course.series.push(Visits { days: days[self.reads(days)].to_vec(), values });
                } else {
                    add(case, &mut course.statics);
                }
            }
        }
        courses
    }
}

/// Each case's logit as of the first dose.
pub fn at_first_dose(network: &Simta, courses: &[Course]) -> Vec<f64> {
    network.logits(courses.iter().map(|course| (course, &[0][..])))
}
