//! What fusion and pathology say to each other about tiles.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{Error, FileKind, Recipe, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stain {
    #[default]
    He,
    Ihc,
}

impl Stain {
    pub fn slide(self) -> FileKind {
        [FileKind::HeSlide, FileKind::IhcSlide][self as usize]
    }

    pub fn mask(self) -> FileKind {
        [FileKind::HeMask, FileKind::IhcMask][self as usize]
    }
}

/// The tiles that a network is given.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// In pixels.
    pub side: usize,
    /// Micrometres to a pixel.
    pub resolution: f64,
    /// Whether each tile's colours are normalised.
    pub reinhard: bool,
}

impl Cut {
    /// Johannet 2021's.
    pub const PAPER: Self = Self { side: 299, resolution: 0.5, reinhard: true };
    pub const SIDES: RangeInclusive<usize> = 32..=1_024;
    pub const RESOLUTIONS: RangeInclusive<f64> = 0.2..=4.0;

    pub fn checked(self) -> Result<Self> {
        if !Self::SIDES.contains(&self.side) || !Self::RESOLUTIONS.contains(&self.resolution) {
            crate::refuse!("a tile has a side of 32 to 1024 pixels, and a resolution of 0.2 to 4 um a pixel");
        }
        Ok(self)
    }

    pub fn recipe(self, name: &str) -> Recipe {
        Recipe::named(name).with("side", self.side).with("resolution", self.resolution).with("reinhard", self.reinhard)
    }

    pub fn of(recipe: &Recipe) -> Result<Self> {
        let (side, resolution) =
            (recipe.setting("side", Self::PAPER.side)?, recipe.setting("resolution", Self::PAPER.resolution)?);
        Self { side, resolution, reinhard: recipe.setting("reinhard", true)? }.checked()
    }
}

/// A region that is some tiles of one cut, as a recipe's setting: their side, and then each one's corner.
#[derive(Debug, Clone, PartialEq)]
pub struct Squares {
    /// All in the slide's full-resolution pixels.
    pub side: f64,
    pub corners: Vec<[u32; 2]>,
}

impl fmt::Display for Squares {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.side)?;
        self.corners.iter().try_for_each(|[x, y]| write!(formatter, ";{x},{y}"))
    }
}

impl FromStr for Squares {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(';');
        let side = parts
            .next()
            .and_then(|side| side.parse().ok())
            .filter(|side| (*Cut::SIDES.start() as f64..1e6).contains(side));
        let corner = |text: &str| text.split_once(',').and_then(|(x, y)| Some([x.parse().ok()?, y.parse().ok()?]));
        let read = side.zip(parts.map(corner).collect()).map(|(side, corners)| Self { side, corners });
        read.ok_or_else(|| Error::invalid("expected SIDE;X,Y;X,Y"))
    }
}
