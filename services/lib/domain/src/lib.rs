//! The words that every part of immunofuse shares: cases, files, feature blocks, predictions and errors, and the one
//! reader of tables. It may not depend on tokio, tonic, sqlx or Candle.

pub mod analysis;
pub mod analyte;
mod as_of;
mod block;
mod cancer_type;
mod case;
pub mod catalogue;
mod clinical;
pub mod cohort;
pub mod dated;
pub mod envelope;
mod error;
mod extractor;
mod file;
mod follow_up;
pub mod ledger;
mod lesion;
mod moment;
mod outcome;
mod prediction;
pub mod scores;
mod site_map;
pub mod spreadsheet;
pub mod table;
pub mod text;
pub mod tiles;
pub mod wording;

pub use as_of::AsOf;
pub use block::{Attachment, Block, BlockRow, RowKey, SampleKey, Tensor, Warning};
pub use cancer_type::canonical_cancer_type;
pub use case::{Case, checked_text};
pub use clinical::{Clinical, Value};
pub use error::{Error, ErrorKind, Result, all_or_first_error};
pub use extractor::{Extraction, Extractor, Recipe, Service};
pub use file::{CaseFile, FileFacts, FileKind, Origin};
pub use follow_up::{FollowUp, Recist, Target};
pub use ledger::{Fate, Inspection, Ledger, Place};
pub use lesion::{LesionSites, Site};
pub use moment::Moment;
pub use outcome::{Observed, Outcome, Recorded, Reported, names_an_outcome};
pub use prediction::{
    ChestReport, Interval, ModalityReport, ModelCard, Prediction, SlideReport, SurvivalCurve, SurvivalPoint,
    TimelinePoint, Validation, VisitWeight,
};
pub use site_map::SiteMap;

pub const DEFAULT_MODEL: &str = "nsclc";
pub const RESEARCH_NOTICE: &str = "For research use. Not a certified medical device.";
