use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::fhir::{bundle, observation};
use super::*;

/// A code, its column, and a unit that is a tenth of that column's.
const TESTS: [(&str, &str, &str); 3] =
    [("1751-7", "albumin_g_dl", "g/L"), ("718-7", "haemoglobin_g_dl", "g/L"), ("2885-2", "total_protein_g_dl", "g/L")];

type Standing = Vec<(&'static str, String, f64)>;

/// One history of results as NDJSON, a Bundle, HL7 and a table, each in its own order; the results that stand; and the
/// number of items.
fn history(random: &mut ChaCha8Rng) -> ([String; 4], Standing, usize) {
    let (mut resources, mut messages, mut rows, mut standing) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for day in 10..random.random_range(11..16) {
        for (loinc, column, unit) in TESTS {
            let time = format!("2024-03-{day}T08:30:00+01:00");
            let versions = [("preliminary", "P"), ("final", "F"), ("corrected", "C")];
            let mut last = 0;
            for (version, (status, letter)) in versions.into_iter().enumerate().take(random.random_range(1..=3)) {
                last = random.random_range(30..70);
                let mut resource = observation(&format!("{day}-{loinc}"), loinc, last.into(), unit);
                (resource["status"], resource["effectiveDateTime"]) = (json!(status), json!(time));
                resources.push(resource);
                let message = hl7::message(
                    &format!("202404010{version}00+0100"),
                    &[&format!("NM|{loinc}||{last}|{unit}|||||{letter}")],
                );
                messages.push(message.replace("F1|", &format!("F{day}|")).replace("20240304", &format!("202403{day}")));
                rows.push(format!("{time},{loinc},{last},{unit},{status}\n"));
            }
            standing.push((column, time, f64::from(last) / 10.0));
        }
    }
    resources.shuffle(random);
    messages.shuffle(random);
    rows.shuffle(random);
    let ndjson = resources.iter().map(|resource| format!("{resource}\r\n")).collect();
    let table = format!("time,analyte,value,unit,status\n{}", rows.concat());
    ([ndjson, bundle(&resources), messages.concat(), table], standing, rows.len())
}

#[test]
fn one_history_gives_one_series_in_every_format_and_order_and_no_item_goes_unlisted() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..60 {
        let (texts, standing, count) = history(&mut random);
        let mut each: Vec<Vec<&str>> = texts.iter().map(|text| vec![text.as_str()]).collect();
        each.push(texts.iter().map(String::as_str).collect());
        for files in each {
            let block = Given::default().extract(&files).unwrap();
            for (_, column, _) in TESTS {
                let expected =
                    standing.iter().filter(|one| one.0 == column).map(|(_, time, value)| (time.clone(), *value));
                assert_eq!(results(&block, column), expected.collect::<Vec<_>>(), "{files:?}");
            }
            assert_eq!(reasons(&files).len(), count * files.len());
        }
    }
}

#[test]
fn a_damaged_file_never_crashes_and_never_gives_an_impossible_value() {
    const SCRAPS: [&str; 16] =
        ["|", "^", "\\", "~", "\r", "\n", ",", "\"", "é", "{", "-", "+", "", "9999", "e308", "MSH|"];
    let (mut random, mut read) = (ChaCha8Rng::seed_from_u64(2), 0);
    for _ in 0..500 {
        for mut text in history(&mut random).0 {
            for _ in 0..random.random_range(1..8) {
                let start = text.floor_char_boundary(random.random_range(0..=text.len()));
                text.replace_range(
                    start..text.floor_char_boundary(start + random.random_range(0..4)),
                    SCRAPS.choose(&mut random).unwrap(),
                );
            }
            if let Ok(block) = extract(&text) {
                assert!(results(&block, "albumin_g_dl").iter().all(|(_, value)| (0.5..=7.5).contains(value)));
                read += 1;
            }
        }
    }
    assert!((200..1_800).contains(&read), "{read}");
}
