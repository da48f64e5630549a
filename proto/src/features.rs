use std::sync::Arc;

use immunofuse_domain::ledger::{Item, Total};
use immunofuse_domain::{self as domain, Error, Fate, FileFacts, Result, RowKey, SampleKey, refuse};

use crate::{
    Attachment, Block, ExtractRequest, FileRef, Inspection, Recipe, Row, SiteMap, Tensor, Warning, all, inspection,
    mirror, parsed, required, row, try_all,
};

mirror!(Warning, domain::Warning, [code, message]);
mirror!(Attachment, domain::Attachment, [name, bytes]);
mirror!(Recipe, domain::Recipe, [name, settings]);
mirror!(SiteMap, domain::SiteMap, [time_zone, codes]);

impl From<domain::CaseFile> for FileRef {
    fn from(file: domain::CaseFile) -> Self {
        let facts = file.facts;
        Self {
            kind: file.kind.to_string(),
            name: file.name,
            key: file.path.display().to_string(),
            sha256: file.digest,
            date: facts.date.map(|date| date.to_string()),
            mpp: facts.mpp,
            panel: facts.panel,
            panel_mb: facts.panel_mb,
            tumour_sample: facts.tumour_sample,
            series: facts.series,
            lesion_sites: facts.lesion_sites,
            layers: facts.layers,
            origin: facts.origin.map(|origin| origin.to_string()),
            belongs_to: facts.belongs_to,
            patient: facts.patient,
            site_map: facts.site_map,
            site: file.site.map(|site| Arc::unwrap_or_clone(site).into()),
        }
    }
}

impl TryFrom<FileRef> for domain::CaseFile {
    type Error = Error;

    fn try_from(file: FileRef) -> Result<Self> {
        let facts = FileFacts {
            date: file.date.as_deref().map(parsed).transpose()?,
            mpp: file.mpp,
            panel: file.panel,
            panel_mb: file.panel_mb,
            tumour_sample: file.tumour_sample,
            series: file.series,
            lesion_sites: file.lesion_sites,
            layers: file.layers,
            origin: file.origin.as_deref().map(str::parse).transpose()?,
            belongs_to: file.belongs_to,
            patient: file.patient,
            site_map: file.site_map,
        };
        let site = file.site.map(|site| Arc::new(site.into()));
        Ok(Self { kind: file.kind.parse()?, name: file.name, path: file.key.into(), digest: file.sha256, facts, site })
    }
}

impl From<domain::Inspection> for Inspection {
    fn from(found: domain::Inspection) -> Self {
        let total = |Total { fate, reason, count }| inspection::Total { fate: fate as i32, reason, count };
        let item = |Item { place, item, fate, reason, .. }| inspection::Item { place, item, fate: fate as i32, reason };
        let (totals, items) =
            (found.totals.into_iter().map(total).collect(), found.items.into_iter().map(item).collect());
        Self { summary: found.summary, totals, items }
    }
}

impl From<Inspection> for domain::Inspection {
    fn from(found: Inspection) -> Self {
        let fate = |fate: inspection::Fate| Fate::ALL[fate as usize];
        let total =
            |total: inspection::Total| Total { fate: fate(total.fate()), reason: total.reason, count: total.count };
        let item = |one: inspection::Item| Item {
            file: 0,
            fate: fate(one.fate()),
            place: one.place,
            item: one.item,
            reason: one.reason,
        };
        let (totals, items) =
            (found.totals.into_iter().map(total).collect(), found.items.into_iter().map(item).collect());
        Self { summary: found.summary, totals, items }
    }
}

impl From<domain::Extraction> for ExtractRequest {
    fn from(extraction: domain::Extraction) -> Self {
        Self { recipe: Some(extraction.recipe.into()), files: all(extraction.files) }
    }
}

impl ExtractRequest {
    pub fn into_parts(self) -> Result<(domain::Recipe, Vec<domain::CaseFile>)> {
        Ok((required(self.recipe, "recipe")?.into(), try_all(self.files)?))
    }
}

impl From<domain::BlockRow> for Row {
    fn from(row: domain::BlockRow) -> Self {
        let key = match row.key {
            RowKey::Whole => None,
            RowKey::Lesion { label, name, site, perturbation } => Some(row::Key::Lesion(row::Lesion {
                label,
                name,
                site: site.map(|site| site.to_string()),
                perturbation,
            })),
            RowKey::Tile { x, y, label } => Some(row::Key::Tile(row::Tile { x, y, label })),
            RowKey::Layer { name } => Some(row::Key::Layer(name)),
            RowKey::Sample(SampleKey { id, date, panel, tmb_rule, evidence }) => Some(row::Key::Sample(row::Sample {
                id,
                date: date.map(|date| date.to_string()),
                panel,
                tmb_rule,
                evidence,
            })),
            RowKey::Visit { time } => Some(row::Key::VisitTime(time.map(|time| time.to_string()).unwrap_or_default())),
        };
        Self {
            key,
            values: row.values.iter().map(|value| value.unwrap_or(f64::NAN)).collect(),
            warnings: all(row.warnings),
        }
    }
}

impl TryFrom<Row> for domain::BlockRow {
    type Error = Error;

    fn try_from(row: Row) -> Result<Self> {
        let key = match row.key {
            None => RowKey::Whole,
            Some(row::Key::Lesion(row::Lesion { label, name, site, perturbation })) => {
                RowKey::Lesion { label, name, site: site.as_deref().map(str::parse).transpose()?, perturbation }
            }
            Some(row::Key::Tile(row::Tile { x, y, label })) => RowKey::Tile { x, y, label },
            Some(row::Key::Layer(name)) => RowKey::Layer { name },
            Some(row::Key::Sample(row::Sample { id, date, panel, tmb_rule, evidence })) => RowKey::Sample(SampleKey {
                id,
                date: date.as_deref().map(parsed).transpose()?,
                panel,
                tmb_rule,
                evidence,
            }),
            Some(row::Key::VisitTime(time)) => {
                RowKey::Visit { time: (!time.is_empty()).then(|| parsed(&time)).transpose()? }
            }
        };
        let values = row.values.into_iter().map(|value| value.is_finite().then_some(value)).collect();
        Ok(Self { key, values, warnings: all(row.warnings) })
    }
}

impl From<domain::Block> for Block {
    fn from(block: domain::Block) -> Self {
        Self {
            recipe: Some(block.recipe.into()),
            columns: block.columns,
            rows: all(block.rows),
            warnings: all(block.warnings),
            attachments: all(block.attachments),
        }
    }
}

impl TryFrom<Block> for domain::Block {
    type Error = Error;

    fn try_from(block: Block) -> Result<Self> {
        if block.rows.iter().any(|row| row.values.len() != block.columns.len()) {
            refuse!("a block's rows do not fit its columns");
        }
        let recipe = required(block.recipe, "recipe")?.into();
        Ok(Self {
            recipe,
            columns: block.columns,
            rows: try_all(block.rows)?,
            warnings: all(block.warnings),
            attachments: all(block.attachments),
        })
    }
}

impl From<domain::Tensor> for Tensor {
    fn from(tensor: domain::Tensor) -> Self {
        Self { row: Some(tensor.row.into()), shape: tensor.shape, bytes: tensor.bytes }
    }
}

impl TryFrom<Tensor> for domain::Tensor {
    type Error = Error;

    fn try_from(tensor: Tensor) -> Result<Self> {
        if tensor.shape.iter().try_fold(1_usize, |count, &side| count.checked_mul(side as usize))
            != Some(tensor.bytes.len())
        {
            refuse!("a tensor's bytes do not fit its shape");
        }
        Ok(Self { row: required(tensor.row, "row")?.try_into()?, shape: tensor.shape, bytes: tensor.bytes })
    }
}
