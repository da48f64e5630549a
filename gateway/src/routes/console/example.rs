//! The synthetic patient of `examples/patient`, for a first look.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use immunofuse_domain::Error;
use serde_json::json;

use super::predictions;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::{cases, files};
use crate::routes::cases::NewCase;
use crate::routes::files::expected;

macro_rules! example {
    ($name:literal) => {
        include_bytes!(concat!("../../../../examples/patient/", $name))
    };
}

const FACTS: [&str; 6] = ["age", "ecog", "pack_years", "therapy_line", "pdl1_tps", "gene_panel"];
const FILES: [(&str, &[u8]); 6] = [
    ("ct", example!("SYN-0001/ct.nii.gz")),
    ("ct_mask", example!("SYN-0001/ct_mask.nii.gz")),
    ("ihc_slide", example!("SYN-0001/ihc_slide.jpg")),
    ("ihc_mask", example!("SYN-0001/ihc_mask.png")),
    ("mutations", example!("SYN-0001/mutations.maf")),
    ("labs", example!("SYN-0001/labs.csv")),
];

/// Each time it makes a new test case.
pub async fn score(caller: Caller) -> Answer<Redirect> {
    let row = csv::Reader::from_reader(&example!("cohort.csv")[..]).into_deserialize().next().transpose();
    let row: std::collections::HashMap<String, String> = row.map_err(Error::internal)?.unwrap_or_default();
    let new = NewCase {
        case_id: Some(format!("synthetic-example-{:04x}", rand::random::<u16>())),
        cancer_type: row.get("cancer_type").cloned(),
        index_date: row.get("index_date").cloned(),
        test_case: Some(true),
        clinical: Some(FACTS.into_iter().map(|name| (name.to_owned(), json!(row.get(name)))).collect()),
        ..NewCase::default()
    };
    let case = cases::create(&caller, new.checked()?).await?.listed.id;
    for (kind, bytes) in FILES {
        let mpp =
            row.get_key_value("mpp").filter(|_| kind == "ihc_slide").map(|(name, value)| (name.clone(), value.clone()));
        let expected = expected([("kind".into(), kind.into())].into_iter().chain(mpp).collect(), &Default::default())?;
        files::upload(caller.clone(), case, expected, futures::stream::iter([Ok(bytes.into())])).await?;
    }
    predictions::create(caller, Path(case), Form::default()).await
}
