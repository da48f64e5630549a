//! What a hospital's systems send.

use serde_json::{Value, json};

use super::api::{Api, Reply};

pub const MRN: &str = "urn:oid:1.2.3";

/// A case whose first dose is on 18 March 2024.
pub fn patient_case(case_id: &str, number: &str) -> Value {
    json!({"case_id": case_id, "identifiers": [{"system": MRN, "value": number}], "cancer_type": "NSCLC",
        "index_date": "2024-03-18", "clinical": {"pdl1_tps": 60}})
}

pub fn albumin(subject: &str, grams_per_litre: u32) -> Value {
    json!({"resourceType": "Observation", "status": "final", "subject": {"reference": subject},
        "code": {"coding": [{"system": "http://loinc.org", "code": "1751-7"}]},
        "effectiveDateTime": "2024-03-15", "valueQuantity": {"value": grams_per_litre, "code": "g/L"}})
}

/// Of the patient `p`, who has this record number.
pub fn bundle(number: &str, resources: &[Value]) -> Value {
    let patient = json!({"resourceType": "Patient", "id": "p", "identifier": [{"system": MRN, "value": number}]});
    let entries = [&patient].into_iter().chain(resources).map(|resource| json!({"resource": resource}));
    json!({"resourceType": "Bundle", "type": "collection", "entry": Value::from_iter(entries)})
}

/// `ids` is PID-3.
pub fn oru(ids: &str, albumin_g_dl: f64) -> String {
    format!(
        "MSH|^~\\&|LAB|HOSP|IMMUNOFUSE|ONC|202403151000||ORU^R01^ORU_R01|M-17|P|2.5.1\rPID|1||{ids}\r\
         OBR|1||F1|24323-8|||202403150830\rOBX|1|NM|1751-7^Albumin^LN||{albumin_g_dl}|g/dL|||||F\r"
    )
}

pub const SIDE: usize = 24;

/// One slice of a CT with 1 mm voxels, in explicit VR little endian. `patient` is an id and its issuer.
pub fn slice(patient: [&str; 2], study: &str, z: usize, modality: &str) -> Vec<u8> {
    let mut file = [&[0; 128][..], b"DICM"].concat();
    let mut put = |group: u16, element: u16, vr: &str, value: &[u8]| {
        let padded = [value, &[if vr == "UI" { 0 } else { b' ' }][..value.len() % 2]].concat();
        let length = if vr == "OW" {
            [&[0, 0][..], &(padded.len() as u32).to_le_bytes()].concat()
        } else {
            (padded.len() as u16).to_le_bytes().into()
        };
        file.extend([&group.to_le_bytes(), &element.to_le_bytes(), vr.as_bytes(), &length, &padded].concat());
    };
    let (instance, series, position) = (format!("{study}.1.{z}"), format!("{study}.1"), format!("0\\0\\{z}"));
    for (group, element, vr, value) in [
        (0x02, 0x10, "UI", "1.2.840.10008.1.2.1"),
        (0x08, 0x16, "UI", "1.2.840.10008.5.1.4.1.1.2"),
        (0x08, 0x18, "UI", &instance),
        (0x08, 0x20, "DA", "20240310"),
        (0x08, 0x60, "CS", modality),
        (0x10, 0x20, "LO", patient[0]),
        (0x10, 0x21, "LO", patient[1]),
        (0x20, 0x0d, "UI", study),
        (0x20, 0x0e, "UI", &series),
        (0x20, 0x32, "DS", &position),
        (0x20, 0x37, "DS", "1\\0\\0\\0\\1\\0"),
    ] {
        put(group, element, vr, value.as_bytes());
    }
    put(0x28, 0x02, "US", &[1, 0]);
    [0x10, 0x11].into_iter().for_each(|side| put(0x28, side, "US", &[SIDE as u8, 0]));
    put(0x28, 0x30, "DS", b"1\\1");
    [(0x100, 16), (0x101, 16), (0x102, 15), (0x103, 1)]
        .into_iter()
        .for_each(|(element, value)| put(0x28, element, "US", &[value, 0]));
    let pixels = (0..SIDE * SIDE).flat_map(|at| (((at * at + 31 * z * z) % 300) as i16 - 200).to_le_bytes());
    put(0x7fe0, 0x10, "OW", &Vec::from_iter(pixels));
    file
}

pub fn stow(api: &Api, path: &str, headers: &[(&str, &str)], instances: &[Vec<u8>]) -> Reply {
    let part = |file: &Vec<u8>| [b"--edge\r\nContent-Type: application/dicom\r\n\r\n", &file[..], b"\r\n"].concat();
    let body = Vec::from_iter(instances.iter().flat_map(part).chain(*b"--edge--"));
    let media = ("Content-Type", "multipart/related; type=application/dicom; boundary=edge");
    api.send("POST", path, &[headers, &[media]].concat(), body)
}
