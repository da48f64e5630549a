//! One prediction as a page for an oncologist. It is self-contained, and prints on one sheet.

mod charts;
mod context;
mod page;

use immunofuse_domain::{Case, Prediction};

use crate::{ImageAccess, Model};

/// What the page says about its case beyond the prediction.
pub struct Subject {
    pub case_id: String,
    pub computed_on: chrono::NaiveDate,
    /// Whether the case has changed since.
    pub superseded: bool,
}

/// What cannot be read or drawn now is said on the page, and does not fail it.
pub fn html(
    subject: &Subject,
    model: &Model,
    case: &Case,
    prediction: &Prediction,
    access: &dyn ImageAccess,
) -> String {
    page::of(subject, &model.card, case, prediction, &context::Context::gather(model, case, prediction, access))
}

pub use page::of_failure as html_of_failure;
