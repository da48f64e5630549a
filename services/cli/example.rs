//! Synthetic data for a first try.

use std::path::Path;

use anyhow::{Context, ensure};
use immunofuse_domain::FileKind;
use immunofuse_synthetic::{COHORT_FILE, MPP, PANEL, write_cohort};
use serde_json::{Map, Value, json};

pub fn synthesize(folder: &Path, write: impl FnOnce() -> std::io::Result<()>) -> anyhow::Result<()> {
    let is_vacant = std::fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_vacant, "{} is not empty; choose a new folder", folder.display());
    write().with_context(|| format!("{} cannot be written", folder.display()))?;
    println!("{}", folder.join(COHORT_FILE).display());
    Ok(())
}

/// Writes the example patient into the data folder, so that an installed binary has it too, and gives the shell
/// commands that score it with the key in `$KEY`.
pub fn request(data_dir: &Path, url: &str) -> anyhow::Result<String> {
    let folder = std::path::absolute(data_dir.join("example"))?;
    let patient = write_cohort(&folder, 1, 0, false).context("the example cannot be written")?.remove(0);
    let clinical: Map<String, Value> =
        patient.facts.iter().map(|&(name, value)| (name.to_owned(), json!(value as i64))).collect();
    let case =
        json!({"cancer_type": "NSCLC", "index_date": patient.index_date, "test_case": true, "clinical": clinical});
    let quoted_folder = folder.display().to_string().replace('\'', r"'\''");

    let mut lines = vec![
        format!("FILES='{quoted_folder}'"),
        format!(r#"api() {{ curl -sS -H "Authorization: Bearer $KEY" "{url}/v1/$@"; echo; }}"#),
        format!(r#"CASE=$(api cases -d '{case}' | cut -d'"' -f4)"#),
    ];
    for (kind, path) in &patient.files {
        let facts = match kind {
            FileKind::IhcSlide => format!("&mpp={MPP}"),
            FileKind::Mutations => format!("&panel={PANEL}"),
            _ => String::new(),
        };
        lines.push(format!(r#"api "cases/$CASE/files?kind={kind}{facts}" --data-binary "@$FILES/{path}""#));
    }
    lines.push(r#"api "cases/$CASE/predictions" -H 'Prefer: wait=30' -d '{}'"#.to_owned());
    Ok(lines.join("\n") + "\n")
}
