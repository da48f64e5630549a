//! The driver genes, by each name and number that files know them by.

use std::sync::LazyLock;

use immunofuse_domain::catalogue::DRIVER_GENES;
use immunofuse_domain::table::{self, Row};

/// A place in [`DRIVER_GENES`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gene(pub usize);

/// Entrez, HGNC and Ensembl, in the order of [`DRIVER_GENES`].
const IDS: [[&str; 3]; DRIVER_GENES.len()] = [
    ["1956", "HGNC:3236", "ENSG00000146648"],
    ["238", "HGNC:427", "ENSG00000171094"],
    ["6098", "HGNC:10261", "ENSG00000047936"],
    ["5979", "HGNC:9967", "ENSG00000165731"],
    ["4233", "HGNC:7029", "ENSG00000105976"],
    ["2064", "HGNC:3430", "ENSG00000141736"],
    ["673", "HGNC:1097", "ENSG00000157764"],
    ["3845", "HGNC:6407", "ENSG00000133703"],
    ["6794", "HGNC:11389", "ENSG00000118046"],
    ["9817", "HGNC:23177", "ENSG00000079999"],
    ["8289", "HGNC:11110", "ENSG00000117713"],
];
const ALIASES: [(&str, &str); 4] = [("HER2", "ERBB2"), ("LKB1", "STK11"), ("C-MET", "MET"), ("K-RAS", "KRAS")];

pub const SYMBOL_COLUMNS: [&str; 3] = ["hugo_symbol", "gene_symbol", "gene"];
pub const ENTREZ_COLUMNS: [&str; 2] = ["entrez_gene_id", "locus_id"];
pub const DATE_FOR_SYMBOL: &str = "with a date for a gene symbol: a spreadsheet has changed this file";

/// What a spreadsheet makes of MARCH1 or SEPT2: `1-Mar`, `Sep-02`, `2024-03-01` or a day number.
#[inline]
pub fn is_date(symbol: &str) -> bool {
    match symbol.as_bytes() {
        [b'0'..=b'9', ..] => symbol.contains(['-', '/', '.']) || (symbol.len() == 5 && symbol.parse::<u32>().is_ok()),
        [_, b'a'..=b'z', b'a'..=b'z', b'-', b'0'..=b'9', ..] => true,
        _ => false,
    }
}

/// The same in either letter case.
#[inline]
fn start(symbol: &str) -> Option<u32> {
    let &[first, second, third] = symbol.as_bytes().first_chunk()?;
    Some(u32::from_le_bytes([first, second, third, 0]) | 0x0020_2020)
}

impl Gene {
    pub const MET: Self = Self(4);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..DRIVER_GENES.len()).map(Self)
    }

    pub fn symbol(self) -> &'static str {
        DRIVER_GENES[self.0]
    }

    #[inline]
    pub fn named(symbol: &str) -> Option<Self> {
        // Every row of a MAF comes through here, so most are turned away by their first three letters.
        static STARTS: LazyLock<Vec<u32>> = LazyLock::new(|| {
            DRIVER_GENES.into_iter().chain(ALIASES.map(|(alias, _)| alias)).filter_map(start).collect()
        });
        if !STARTS.contains(&start(symbol)?) {
            return None;
        }
        let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(symbol));
        let symbol = alias.map_or(symbol, |(_, usual)| usual);
        DRIVER_GENES.iter().position(|gene| gene.eq_ignore_ascii_case(symbol)).map(Self)
    }

    /// With or without a version, or the `.0` that pandas adds.
    pub fn numbered(id: &str) -> Option<Self> {
        let bare = id.split('.').next()?;
        IDS.iter().position(|ids| ids.contains(&bare)).map(Self)
    }

    /// The Entrez id serves where the symbol is missing or damaged.
    #[inline]
    pub fn of_row(row: Row, symbol: Option<usize>, entrez: Option<usize>) -> Option<Self> {
        match symbol.map(|column| row.raw(column)).filter(|symbol| !table::is_missing(symbol) && !is_date(symbol)) {
            Some(id) if id.starts_with("ENSG") => Self::numbered(id),
            Some(symbol) => Self::named(symbol),
            None => Self::numbered(row.text(entrez)?),
        }
    }

    pub fn is_suppressor(self) -> bool {
        ["STK11", "KEAP1", "ARID1A"].contains(&self.symbol())
    }

    /// Mutations alone cannot show these to be normal.
    pub fn acts_by_fusion(self) -> bool {
        ["ALK", "ROS1", "RET"].contains(&self.symbol())
    }
}
