//! Whose each file is, and where it belongs.

use std::io::Read;
use std::path::Path;

use chrono::NaiveDate;
use immunofuse_domain::envelope::{Envelope, Identifier, Instance, Patient};
use immunofuse_domain::{Error, Result};
use rayon::prelude::*;

use crate::{Collection, File, open_if_recognised, tags};

fn instance(File { header, .. }: File) -> Result<Instance> {
    let text = |tag| header.text(tag).unwrap_or_default();
    let qualifiers = header.items(tags::ISSUER_OF_PATIENT_ID_QUALIFIERS_SEQUENCE).first();
    let universal = qualifiers.and_then(|item| item.text(tags::UNIVERSAL_ENTITY_ID));
    let issued = |id: String| Identifier::issued_by(&id, header.text(tags::ISSUER_OF_PATIENT_ID), universal);
    Ok(Instance {
        patient: header.text(tags::PATIENT_ID).map(|id| Patient { identifiers: issued(id) }),
        class_uid: text(tags::SOP_CLASS_UID),
        uid: text(tags::SOP_INSTANCE_UID),
        study_uid: text(tags::STUDY_INSTANCE_UID),
        modality: text(tags::MODALITY),
        study_date: NaiveDate::parse_from_str(&text(tags::STUDY_DATE), "%Y%m%d").ok(),
    })
}

/// Of a DICOM file, folder or zip. Any other file has no instances.
pub fn envelope(path: &Path) -> Result<Envelope> {
    let files = match path.is_dir() {
        true => Some(Collection::of_folder(path)?),
        false => {
            let (file, mut start) = (std::fs::File::open(path).map_err(Error::unreadable)?, Vec::new());
            file.take(1_024).read_to_end(&mut start).map_err(Error::unreadable)?;
            open_if_recognised(path, &start).transpose()?
        }
    };
    let each = |files: Collection| {
        (0..files.len()).into_par_iter().map(|entry| files.read(entry, instance).unwrap_or_default()).collect()
    };
    Ok(Envelope { instances: files.map(each).unwrap_or_default(), ..Envelope::default() })
}
