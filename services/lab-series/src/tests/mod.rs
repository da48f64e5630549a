mod fhir;
mod hl7;
mod properties;
mod tables;

use immunofuse_domain::{FileKind, RowKey, SiteMap};

use super::*;

#[derive(Default)]
struct Given<'a> {
    patient: Option<&'a str>,
    /// As JSON.
    site: Option<&'a str>,
}

impl Given<'_> {
    fn read<T>(&self, texts: &[impl AsRef<[u8]>], read: impl Fn(&[CaseFile]) -> Result<T>) -> Result<T> {
        let folder = tempfile::tempdir().unwrap();
        let site = self.site.map(|json| Arc::new(serde_json::from_str::<SiteMap>(json).unwrap()));
        let mut files = Vec::new();
        for (place, text) in texts.iter().enumerate() {
            let mut file = CaseFile {
                site: site.clone(),
                ..CaseFile::local(FileKind::Labs, &folder.path().join(place.to_string()))
            };
            std::fs::write(&file.path, text).unwrap();
            file.facts.patient = self.patient.map(Into::into);
            files.push(file);
        }
        read(&files)
    }

    fn extract(&self, texts: &[impl AsRef<[u8]>]) -> Result<Block> {
        self.read(texts, |files| LabSeries.extract(&Service::LabSeries.default_recipe(), files))
    }
}

fn extract(text: &str) -> Result<Block> {
    Given::default().extract(&[text])
}

/// The reason given for each item, in order.
fn reasons(texts: &[&str]) -> Vec<String> {
    Given::default().read(texts, items).unwrap().items.into_iter().map(|item| item.reason).collect()
}

/// Each result of a column, with its time.
fn results(block: &Block, column: &str) -> Vec<(String, f64)> {
    let result = |(place, row): (usize, &immunofuse_domain::BlockRow)| {
        let RowKey::Visit { time } = row.key else { panic!("not a visit") };
        Some((time.map(|time| time.to_string()).unwrap_or_default(), block.value(place, column)?))
    };
    block.rows.iter().enumerate().filter_map(result).collect()
}

fn albumins(texts: &[&str]) -> Vec<f64> {
    results(&Given::default().extract(texts).unwrap(), "albumin_g_dl").into_iter().map(|(_, value)| value).collect()
}
