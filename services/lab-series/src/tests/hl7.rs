use super::*;

/// An order collected on 4 March 2024 at 08:30. Each result is OBX-2 to OBX-11.
pub fn message(sent: &str, results: &[&str]) -> String {
    let results: String = results.iter().map(|result| format!("OBX|1|{result}\r")).collect();
    format!("MSH|^~\\&|LAB||EHR||{sent}||ORU^R01|1|P|2.5\rPID|1||7^^^H^MR\rOBR|1||F1|24323-8|||202403040830\r{results}")
}

fn albumin(sent: &str, value: &str, status: &str) -> String {
    message(sent, &[&format!("NM|1751-7||{value}|g/dL|||||{status}")])
}

/// A fault that users of microsoft/FHIR-Converter reported.
#[test]
fn a_structured_number_is_exact_censored_or_unusable() {
    for (value, expected, reason) in [
        ("^30", Some(30.0), "as reported"),
        ("=^30", Some(30.0), "as reported"),
        ("<^5", Some(5.0), "beyond the measuring range"),
        (">=^700", Some(700.0), "beyond the measuring range"),
        ("<>^30", None, "not a number"),
        ("^10^-^30", None, "not a number"),
        ("^1^:^128", None, "not a number"),
    ] {
        let text = message("20240304", &[&format!("SN|1742-6||{value}|U/L|||||F")]);
        assert_eq!(extract(&text).ok().and_then(|block| block.value(0, "alt_u_l")), expected, "{value}");
        assert!(reasons(&[&text])[0].starts_with(reason), "{value}");
    }
}

/// A fault that users of CDCgov/trusted-intermediary reported.
#[test]
fn numbers_and_units_are_read_as_analysers_write_them() {
    let results = [
        "NM|14682-9||065.88|umol/L|||||F",
        "NM|6690-2||+8,2|1E03/mm3|||||F",
        "NM|777-3||250|10^9/L|||||F",
        "NM|789-8||4.5|10\\S\\12/L|||||F",
        "ST|X^LDH^L^2532-0^LDH^LN||300|U/L|120-250|H|||F",
    ];
    let block = extract(&format!("\u{b}{}\u{1c}\r", message("20240304", &results))).unwrap();
    let columns = ["creatinine_umol_l", "wbc_10e9_l", "platelets_10e9_l", "rbc_10e12_l", "ldh_upper_limit_u_l"];
    assert_eq!(columns.map(|column| block.value(0, column)), [65.88, 8.2, 250.0, 4.5, 250.0].map(Some));
}

#[test]
fn a_messages_own_character_set_is_used() {
    let text = message("20240304", &["NM|14682-9||90|~mol/L|||||F"]).replace("|2.5\r", "|2.5||||||8859/1\r");
    let mut bytes = text.clone().into_bytes();
    bytes[text.rfind('~').unwrap()] = 0xb5;
    assert_eq!(Given::default().extract(&[bytes]).unwrap().value(0, "creatinine_umol_l"), Some(90.0));
}

/// A fault that users of CDCgov/prime-simplereport reported. The gateway's tests cover its effect on a stored score.
#[test]
fn later_versions_and_retractions_replace_a_result_in_any_order_of_files() {
    let (preliminary, last) = (albumin("202403040900", "3.1", "P"), albumin("202403041000", "3.2", "F"));
    let corrected = albumin("202403051000", "3.3", "C");
    let cancelled = message("202403061000", &[]).replace("0830\r", &format!("0830{}X\r", "|".repeat(18)));
    for (later, expected) in [
        (albumin("202403061000", "3.1", "P"), &[3.3][..]),
        (albumin("202403061000", "3.4", "C"), &[3.4]),
        (albumin("202403061000", "", "U"), &[3.3]),
        (albumin("202403061000", "3.3", "W"), &[]),
        (albumin("202403061000", "\"\"", "D"), &[]),
        (cancelled, &[]),
    ] {
        assert_eq!(albumins(&[&preliminary, &last, &corrected, &later]), expected, "{later}");
        assert_eq!(albumins(&[&format!("{later}{corrected}"), &last, &preliminary]), expected, "{later}");
    }
    assert_eq!(extract(&preliminary).unwrap().rows[0].warnings[0].code, "preliminary");
}

/// A fault that users of panates/hl7v2 reported.
#[test]
fn a_time_without_an_offset_takes_the_messages_and_then_the_sites() {
    let site = Some(r#"{"time_zone": "america/new_york"}"#);
    for (sent, site, expected) in [
        ("202403041200-0800", None, "2024-03-04T08:30:00-08:00"),
        ("202403041200+1100", site, "2024-03-03T16:30:00-05:00"),
        ("202403041200", site, "2024-03-04T08:30:00-05:00"),
        ("202403041200", None, "2024-03-04T08:30:00"),
    ] {
        let block = Given { patient: None, site }.extract(&[albumin(sent, "3.8", "F")]).unwrap();
        assert_eq!(results(&block, "albumin_g_dl")[0].0, expected);
    }
}

#[test]
fn a_local_code_is_read_only_through_a_site_map() {
    let text = message("20240304", &["NM|ALB^Albumin^99LAB||38||||||F", "NM|HB^Hb^99LAB||130|g/L|||||F"]);
    assert!(extract(&text).unwrap_err().message.contains("needs a site_map: ALB Albumin"));
    let site = Some(r#"{"codes": {"99LAB|alb": "albumin (g/L)", "HB": "haemoglobin (g/dL)"}}"#);
    let block = Given { patient: None, site }.extract(&[text]).unwrap();
    assert_eq!((block.value(0, "albumin_g_dl"), block.value(0, "haemoglobin_g_dl")), (Some(3.8), Some(13.0)));
}

#[test]
fn a_second_patient_and_a_cut_message_are_refused() {
    let whole = albumin("20240304", "3.8", "F");
    for (text, cause) in [
        (format!("{whole}{}", whole.replace("7^^^H", "8^^^H")), "segment 8: is another patient's"),
        (format!("{whole}{}", whole.replace("7^^^H", "7^^^J")), "another authority"),
        (whole[..whole.len() - 8].to_owned(), "may be truncated"),
        (whole.replace("ORU^R01", "ADT^A01"), "not in an ORU message"),
    ] {
        let message = extract(&text).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
