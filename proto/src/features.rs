use immunofuse_domain::{self as domain, Error, FileFacts, Result, RowKey, refuse};

use crate::{
    Attachment, Block, ExtractRequest, FileRef, Recipe, Row, Tensor, Warning, all, mirror, parsed, required, row,
    try_all,
};

mirror!(Warning, domain::Warning, [code, message]);
mirror!(Attachment, domain::Attachment, [name, bytes]);
mirror!(Recipe, domain::Recipe, [name, settings]);

impl From<domain::CaseFile> for FileRef {
    fn from(file: domain::CaseFile) -> Self {
        let FileFacts { date, mpp, panel, panel_mb, tumour_sample, series, lesion_sites, layers, origin, belongs_to } =
            file.facts;
        let (kind, key, date) =
            (file.kind.to_string(), file.path.display().to_string(), date.map(|date| date.to_string()));
        let origin = origin.map(|origin| origin.to_string());
        Self {
            kind,
            name: file.name,
            key,
            sha256: file.digest,
            date,
            mpp,
            panel,
            panel_mb,
            tumour_sample,
            series,
            lesion_sites,
            layers,
            origin,
            belongs_to,
        }
    }
}

impl TryFrom<FileRef> for domain::CaseFile {
    type Error = Error;

    fn try_from(file: FileRef) -> Result<Self> {
        let FileRef {
            kind,
            name,
            key,
            sha256,
            date,
            mpp,
            panel,
            panel_mb,
            tumour_sample,
            series,
            lesion_sites,
            layers,
            origin,
            belongs_to,
        } = file;
        let (date, origin) = (date.as_deref().map(parsed).transpose()?, origin.as_deref().map(str::parse).transpose()?);
        let facts =
            FileFacts { date, mpp, panel, panel_mb, tumour_sample, series, lesion_sites, layers, origin, belongs_to };
        Ok(Self { kind: kind.parse()?, name, path: key.into(), digest: sha256, facts })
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
            RowKey::Sample { id, panel } => Some(row::Key::Sample(row::Sample { id, panel })),
            RowKey::Visit { time } => Some(row::Key::VisitTime(time.format("%Y-%m-%dT%H:%M:%S%.f").to_string())),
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
            Some(row::Key::Sample(row::Sample { id, panel })) => RowKey::Sample { id, panel },
            Some(row::Key::VisitTime(time)) => RowKey::Visit { time: parsed(&time)? },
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
