//! DICOM files up to their pixels, in a folder or zip, for CT and for slides. Clause numbers are the standard's. It
//! may depend on the domain crate only.

mod collection;
mod dataset;
mod envelope;
pub mod run_length;
mod syntax;

pub use collection::Collection;
pub use dataset::{File, ITEM, Item, SEQUENCE_END, damaged};
pub use dicom_core::{Tag, VR};
pub use dicom_dictionary_std::tags;
pub use envelope::envelope;
pub use syntax::{Codec, Layout};

/// `None` unless the file starts as a zip or DICOM does.
pub fn open_if_recognised(path: &std::path::Path, start: &[u8]) -> Option<immunofuse_domain::Result<Collection>> {
    match start {
        [b'P', b'K', 3 | 5, ..] => Some(Collection::of_zip(path)),
        _ => dataset::recognises(start).then(|| Ok(Collection::Files(path.into(), vec![path.into()]))),
    }
}
