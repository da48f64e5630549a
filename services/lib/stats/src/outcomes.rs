use crate::regression::{Cox, Likelihood, Logistic, Ties};
use crate::{Ranking, auc, harrell_c, pick};

/// A time to an event, or to the end of follow-up without one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Followed {
    pub time: f64,
    pub event: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcomes {
    /// Whether each had the event.
    Binary(Vec<bool>),
    Timed(Vec<Followed>),
}

impl Outcomes {
    pub fn pick(&self, places: &[usize]) -> Self {
        match self {
            Self::Binary(events) => Self::Binary(pick(events, places)),
            Self::Timed(followed) => Self::Timed(pick(followed, places)),
        }
    }

    pub fn events(&self) -> Vec<bool> {
        match self {
            Self::Binary(events) => events.clone(),
            Self::Timed(followed) => followed.iter().map(|one| one.event).collect(),
        }
    }

    /// The events, or for a binary outcome the size of the smaller class: what limits how much can be learnt.
    pub fn evidence(&self) -> usize {
        let events = self.events();
        let count = events.iter().filter(|event| **event).count();
        if matches!(self, Self::Binary(_)) { count.min(events.len() - count) } else { count }
    }

    /// The AUC, or Harrell's C.
    pub fn ranking(&self, risks: &[f64]) -> Option<Ranking> {
        match self {
            Self::Binary(events) => auc(risks, events),
            Self::Timed(followed) => harrell_c(risks, followed),
        }
    }

    /// Logistic, or Cox with Efron's ties.
    pub fn likelihood(&self) -> Box<dyn Likelihood> {
        match self {
            Self::Binary(events) => Box::new(Logistic::new(events)),
            Self::Timed(followed) => Box::new(Cox::new(followed, Ties::Efron)),
        }
    }

    /// Likewise, with the two classes weighing the same.
    pub fn balanced_likelihood(&self) -> Box<dyn Likelihood> {
        match self {
            Self::Binary(events) => Box::new(Logistic::balanced(events)),
            Self::Timed(_) => self.likelihood(),
        }
    }
}
