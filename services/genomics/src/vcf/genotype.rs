//! Whether a sample's column shows an allele.

use crate::somatic::{Reads, read_count};

/// What one column says of one allele.
#[derive(Clone, Copy, Default)]
pub struct Support {
    called: Option<bool>,
    reads: Option<Reads>,
}

impl Support {
    /// `allele` counts from 1, among `alleles` with the reference.
    pub fn of(format: &str, column: &str, allele: usize, alleles: usize) -> Self {
        let (mut called, mut depths, mut reference_depth) = (None, None, None);
        for (key, value) in format.split(':').zip(column.split(':')) {
            match key {
                "GT" => {
                    called =
                        value.split(['/', '|']).filter_map(|one| one.parse().ok()).map(|one: usize| one == allele).max()
                }
                "AD" => depths = Some(value),
                "RD" => reference_depth = read_count(value),
                _ => {}
            }
        }
        let reads = depths.and_then(|depths| {
            let counts = depths.split(',').map(read_count);
            match counts.clone().count() {
                listed if listed == alleles => {
                    Some(Reads { variant: counts.clone().nth(allele)??, all: counts.flatten().sum() })
                }
                // VarScan gives the reference's reads apart.
                1 if alleles == 2 => read_count(depths)
                    .zip(reference_depth)
                    .map(|(variant, other)| Reads { variant, all: variant + other }),
                _ => None,
            }
        });
        Self { called, reads }
    }

    pub fn is_inherited(self) -> bool {
        self.called == Some(true) || self.reads.is_some_and(Reads::is_inherited)
    }

    /// Callers write 0/0 for a variant in few of a tumour's cells. Where the file is one tumour's, a record with no
    /// genotype is that tumour's too.
    pub fn is_in_tumour(self, is_one_tumours: bool) -> bool {
        self.called.unwrap_or(is_one_tumours) || self.reads.is_some_and(|reads| reads.reach(2))
    }

    pub fn is_plainly_absent(self) -> bool {
        self.reads.map_or(self.called == Some(false), |reads| reads.all > 0 && !reads.reach(5))
    }
}
