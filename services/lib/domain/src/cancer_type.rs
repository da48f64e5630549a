use crate::{Result, checked_text, table};

/// Each type with the other spellings that mean exactly it. "Lung" is absent: it may be small-cell.
const SPELLINGS: [(&str, &[&str]); 16] = [
    (
        "NSCLC",
        &[
            "non_small_cell_lung_cancer",
            "non_small_cell_lung_carcinoma",
            "luad",
            "lusc",
            "lung_adenocarcinoma",
            "lung_squamous_cell_carcinoma",
            "large_cell_lung_carcinoma",
        ],
    ),
    ("SCLC", &["small_cell_lung_cancer", "small_cell_lung_carcinoma"]),
    ("Melanoma", &["cutaneous_melanoma", "skcm"]),
    ("Bladder", &["urothelial", "urothelial_carcinoma"]),
    ("Breast", &[]),
    ("Colorectal", &["crc", "colon", "rectal"]),
    ("Endometrial", &[]),
    ("Oesophageal", &["esophageal"]),
    ("Gastric", &["stomach"]),
    ("Head and neck", &["head_neck", "hnscc"]),
    ("Hepatobiliary", &["hcc", "hepatocellular_carcinoma"]),
    ("Mesothelioma", &[]),
    ("Ovarian", &[]),
    ("Pancreatic", &[]),
    ("Renal", &["kidney", "rcc", "renal_cell_carcinoma"]),
    ("Sarcoma", &[]),
];

/// The usual name of a cancer type. One that is not in the list stays as written.
pub fn canonical_cancer_type(text: &str) -> Result<String> {
    let key = table::key(text);
    let short = key.strip_suffix("_cancer").unwrap_or(&key);
    let known = SPELLINGS
        .iter()
        .find(|(name, others)| table::key(name) == short || others.contains(&short) || others.contains(&key.as_str()));
    checked_text(known.map_or(text, |(name, _)| name)).map_err(|error| error.at("cancer_type"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_meet_and_lung_alone_is_not_nsclc() {
        for (written, usual) in [
            ("nsclc", "NSCLC"),
            ("Non-Small Cell Lung Cancer", "NSCLC"),
            ("Small cell lung cancer", "SCLC"),
            ("Head & Neck", "Head and neck"),
            ("Bladder Cancer", "Bladder"),
            ("Lung cancer", "Lung cancer"),
        ] {
            assert_eq!(canonical_cancer_type(written).unwrap(), usual);
        }
    }
}
