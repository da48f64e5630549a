mod properties;
mod reports;
mod tables;
mod vcf;

use immunofuse_domain::{FileFacts, SampleKey};

use super::*;

const MAF: &str =
    "Hugo_Symbol,Variant_Classification,Tumor_Sample_Barcode,HGVSp_Short,Start_Position,End_Position,FILTER\n";

fn with_files<T>(texts: &[&[u8]], facts: &FileFacts, read: impl Fn(&[CaseFile]) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(place, text): (usize, &&[u8])| {
        let path = folder.path().join(place.to_string());
        std::fs::write(&path, text).unwrap();
        Ok(CaseFile { facts: facts.clone(), ..CaseFile::local(kind_of(&path)?, &path) })
    };
    read(&texts.iter().enumerate().map(save).collect::<Result<Vec<_>>>()?)
}

fn extract_with(texts: &[&str], facts: &[(&str, &str)]) -> Result<Block> {
    let mut stated = FileFacts::default();
    facts.iter().for_each(|(name, text)| stated.set(name, text).unwrap());
    let bytes: Vec<&[u8]> = texts.iter().map(|text| text.as_bytes()).collect();
    with_files(&bytes, &stated, |files| Genomics.extract(&Service::Genomics.default_recipe(), files))
}

fn extract(texts: &[&str], panel: Option<&str>) -> Result<Block> {
    extract_with(texts, &Vec::from_iter(panel.map(|panel| ("panel", panel))))
}

/// The reason given for each item, in order.
fn reasons(text: &str) -> Vec<String> {
    let found = with_files(&[text.as_bytes()], &FileFacts::default(), items).unwrap();
    found.items.into_iter().map(|item| item.reason).collect()
}

fn key(block: &Block, row: usize) -> &SampleKey {
    let RowKey::Sample(key) = &block.rows[row].key else { panic!("not a sample") };
    key
}

fn warning<'a>(block: &'a Block, code: &str) -> Option<&'a str> {
    block.rows[0].warnings.iter().find(|warning| warning.code == code).map(|warning| warning.message.as_str())
}

fn count(block: &Block) -> Option<f64> {
    block.value(0, "nonsynonymous_count")
}
