//! A long table's tests that we do not know, kept for a series as the user's own variables.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use immunofuse_domain::dated::visits;
use immunofuse_domain::{Block, Moment, Result};
use immunofuse_interchange::Status;

/// One patient's, by name and time: the latest version's status, and its values.
#[derive(Clone, Default)]
pub struct OtherTests(BTreeMap<(String, NaiveDateTime), (Status, Vec<f64>)>);

impl OtherTests {
    pub fn add(&mut self, name: &str, time: Moment, status: Status, value: Option<f64>) {
        let (latest, values) = self.0.entry((name.to_owned(), time.local)).or_insert((status, Vec::new()));
        if status > *latest {
            (*latest, *values) = (status, Vec::new());
        }
        values.extend(value.filter(|_| status == *latest && status.objection().is_none()));
    }

    /// As further columns, in rows of their own.
    pub fn join(self, mut block: Block) -> Result<Block> {
        let mut results = BTreeMap::<String, Vec<_>>::new();
        for ((name, local), (_, values)) in self.0 {
            results
                .entry(name)
                .or_default()
                .extend(values.into_iter().map(|value| (Moment { local, offset: None }, value)));
        }
        let (known, (columns, mut rows)) = (block.columns.len(), visits::by_time(results)?);
        block.columns.extend(columns);
        block.rows.iter_mut().for_each(|row| row.values.resize(block.columns.len(), None));
        rows.iter_mut().for_each(|row| drop(row.values.splice(..0, vec![None; known])));
        block.rows.extend(rows);
        Ok(block)
    }
}
