//! The interfaces that hospital systems already speak.

pub mod cds_hooks;
pub mod dicomweb;
pub mod fhir;
pub mod hl7;
mod markdown;
mod risk_assessment;

use serde::Deserialize;
use utoipa::IntoParams;

/// Of a Bundle or a message: years of one patient's record.
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Site {
    /// The name of the site's local codes and time zone.
    site_map: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes")]
struct Issuer {
    /// The system of a patient's id that names none.
    #[param(rename = "Identifier-System")]
    system: Option<String>,
}
