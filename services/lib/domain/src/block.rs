use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Moment, Recipe, Result, Site, refuse};

/// Something that the reader of a result should know. `code` is stable; `message` is for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub code: String,
    pub message: String,
}

impl Warning {
    pub const TOO_LITTLE_TISSUE: &str = "too_little_tissue";
    pub const UNUSABLE_IMAGE: &str = "unusable_image";
    pub const UNCONFIRMED_LESION: &str = "unconfirmed_lesion";

    /// Features that carry such a warning can be looked at, but no prediction is made from them.
    pub fn forbids_prediction(&self) -> bool {
        [Self::TOO_LITTLE_TISSUE, Self::UNUSABLE_IMAGE, Self::UNCONFIRMED_LESION].contains(&self.code.as_str())
    }

    /// Its rank, if it should be seen before the number is.
    pub fn seriousness(&self) -> Option<usize> {
        let first = [
            "driver",
            "out_of_range",
            "synthetic_model",
            "population",
            "tmb_assay",
            "weak_evidence",
            "not_calibrated",
            "progressed",
            "conflict",
        ];
        first.iter().position(|code| *code == self.code)
    }

    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into().replace(char::is_control, " ") }
    }
}

/// What one row of a block describes.
#[derive(Debug, Clone, PartialEq)]
pub enum RowKey {
    /// A slide, or both lungs.
    Whole,
    Lesion {
        label: u32,
        /// What the mask calls it, if anything.
        name: Option<String>,
        site: Option<Site>,
        /// 0 for the contour as drawn.
        perturbation: u32,
    },
    /// Its corner in the slide's full-resolution pixels, and the annotation's layer that it lies in.
    Tile {
        x: u32,
        y: u32,
        label: Option<String>,
    },
    Layer {
        name: String,
    },
    Sample(SampleKey),
    /// `None` holds the findings that have no date.
    Visit {
        time: Option<Moment>,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SampleKey {
    /// Empty when the files name no sample.
    pub id: String,
    /// Where the files date their findings, a sample has a row for each date, with what was known by then.
    pub date: Option<NaiveDate>,
    /// The panel or assay behind TMB.
    pub panel: Option<String>,
    pub tmb_rule: Option<String>,
    /// A line for each driver.
    pub evidence: Vec<String>,
}

impl SampleKey {
    /// Whether an id says only that this is the tumour, as variant callers' default does.
    pub fn is_placeholder(id: &str) -> bool {
        ["", "tumor", "tumour"].iter().any(|word| id.eq_ignore_ascii_case(word))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct BlockRow {
    pub key: RowKey,
    /// One per column. `None` was not measured or is undefined; it is never a stand-in for a failure.
    pub values: Vec<Option<f64>>,
    pub warnings: Vec<Warning>,
}

impl BlockRow {
    /// Empty for a row that is not a sample's.
    pub fn sample_id(&self) -> &str {
        if let RowKey::Sample(sample) = &self.key { &sample.id } else { "" }
    }
}

/// A picture or volume that the recipe asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Attachment {
    /// A file name that holds none of the user's text.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A row with its pixels, one of a stream too large to be a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub row: BlockRow,
    /// The slowest axis first.
    pub shape: Vec<u32>,
    /// One for each value.
    pub bytes: Vec<u8>,
}

/// A table of named features from one service.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    /// With every default written out.
    pub recipe: Recipe,
    pub columns: Vec<String>,
    pub rows: Vec<BlockRow>,
    /// Those that concern every row, including what was dropped and why.
    pub warnings: Vec<Warning>,
    pub attachments: Vec<Attachment>,
}

impl Block {
    pub fn new(recipe: Recipe, columns: Vec<String>, rows: Vec<BlockRow>, warnings: Vec<Warning>) -> Self {
        Self { recipe, columns, rows, warnings, attachments: Vec::new() }
    }

    pub fn value(&self, row: usize, column: &str) -> Option<f64> {
        let column = self.columns.iter().position(|name| name == column)?;
        self.rows.get(row)?.values[column]
    }

    /// One patient's rows in a genomics block, which is in order of id and date. Which is the tumour is never guessed.
    pub fn sample_rows(&self, wanted: Option<&str>) -> Result<&[BlockRow]> {
        let id = BlockRow::sample_id;
        let only = self.rows.first().map(id).filter(|&first| self.rows.last().map(id) == Some(first));
        if only.is_some_and(|only| wanted.is_none() || SampleKey::is_placeholder(only)) {
            return Ok(&self.rows);
        }
        let Some(wanted) = wanted else {
            refuse!("the genomics files hold {} samples; name this patient's in tumour_sample", self.rows.len())
        };
        let rest = &self.rows[self.rows.partition_point(|row| id(row) < wanted)..];
        match &rest[..rest.partition_point(|row| id(row) == wanted)] {
            [] => refuse!("sample '{wanted}' is not in the genomics files; if it has no mutations, add a panel_matrix"),
            rows => Ok(rows),
        }
    }
}
