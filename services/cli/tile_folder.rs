//! The images in a folder, and their labels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use immunofuse_domain::table::{self, Table};
use immunofuse_fusion::slides::labelled::LabelledImage;
use walkdir::{DirEntry, WalkDir};

const MAX_IMAGES: usize = 1_000_000;
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "tif", "tiff"];
const GROUP_COLUMNS: [&str; 4] = ["group", "patient_id", "case_id", "slide"];

/// Relative to the folder, in order. What a file manager or an archiver left there is passed over in silence.
pub fn images(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_litter = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&&*name))
    };
    let (mut images, mut others) = (Vec::new(), Vec::new());
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| !is_litter(it))
    {
        let entry = entry.with_context(|| format!("{} cannot be read", folder.display()))?;
        let path = entry.path().strip_prefix(folder)?.to_owned();
        match path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))) {
            _ if entry.file_type().is_dir() => {}
            true => images.push(path),
            false => others.push(path),
        }
        ensure!(
            images.len() + others.len() <= MAX_IMAGES,
            "{} has over the limit of {MAX_IMAGES} files",
            folder.display()
        );
    }
    ensure!(!images.is_empty(), "{} has no PNG, JPEG or TIFF image", folder.display());
    if let Some(first) = others.first() {
        eprintln!(
            "note: {} file(s) that are not PNG, JPEG or TIFF were passed over, such as {}",
            others.len(),
            first.display()
        );
    }
    Ok(images)
}

/// Each file's patient or slide, by its path within the folder.
fn groups(path: &Path) -> immunofuse_domain::Result<HashMap<PathBuf, String>> {
    let is_header = |keys: &[String]| table::has_any(keys, &["file"]) && table::has_any(keys, &GROUP_COLUMNS);
    let table = Table::read(path, "the columns file and group", is_header)?;
    let (file, group) = (table.required(&["file"])?, table.required(&GROUP_COLUMNS)?);
    let within = |written: &str| PathBuf::from(written.replace('\\', "/").trim_start_matches("./"));
    Ok(table.rows().filter_map(|row| Some((within(row.text(file)?), row.text(group)?.to_owned()))).collect())
}

/// An image's class is its first folder. Its group is in the table, or else is its second folder.
pub fn labelled(folder: &Path, table: Option<&Path>) -> anyhow::Result<Vec<LabelledImage>> {
    let stated = table.map(|path| groups(path).map_err(|error| error.at(path.display()))).transpose()?;
    let label = |path: PathBuf| {
        let names = Vec::from_iter(path.iter().map(|name| name.to_string_lossy().into_owned()));
        let [class, within @ .., _] = &names[..] else {
            bail!("{} is in no class; put each image in a subfolder that is named for its class", path.display())
        };
        let group = match &stated {
            Some(stated) => {
                Some(stated.get(&path).with_context(|| format!("--groups has no row for {}", path.display()))?)
            }
            None => within.first(),
        };
        Ok(LabelledImage { path: folder.join(&path), class: class.clone(), group: group.cloned() })
    };
    images(folder)?.into_iter().map(label).collect()
}
