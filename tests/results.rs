//! Lab and genomics results from a hospital's systems, through to a score.

use serde_json::{Value, json};

use crate::support::*;

fn albumin_message(sent: &str, status: &str) -> String {
    format!(
        "MSH|^~\\&|LAB||EHR||{sent}||ORU^R01|1|P|2.5\rPID|1||7\rOBR|1||F1|CMP|||202403040830\r\
         OBX|1|NM|ALB^Albumin^L||38|g/L|||||{status}\rOBX|2|NM|NA^Sodium^L||140|mmol/L|||||{status}\r"
    )
}

fn observation(patient: &str, loinc: &str, date: Option<&str>, value: f64, unit: &str) -> String {
    let resource = json!({"resourceType": "Observation", "subject": {"reference": format!("Patient/{patient}")},
        "code": {"coding": [{"code": loinc}]}, "effectiveDateTime": date, "valueQuantity": {"value": value, "code": unit}});
    format!("{resource}\n")
}

fn codes(prediction: &Value) -> Vec<&str> {
    prediction["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}

/// Users of CDCgov/prime-simplereport reported a retraction that never reached its receiver.
#[test]
fn a_dry_run_keeps_nothing_and_a_retraction_supersedes_the_score() {
    let server = Server::start();
    let (api, folder) = (&server.api, tempfile::tempdir().unwrap());
    let case =
        api.create_case(&json!({"cancer_type": "NSCLC", "index_date": "2024-03-10", "clinical": {"pdl1_tps": 60}}));
    let result = save(folder.path(), "final.hl7", albumin_message("202403041000", "F"));
    api.upload(&case, "kind=labs&dry_run=true", &result).refused(422, "needs a site_map");
    api.upload(&case, "kind=labs&site_map=main", &result).refused(422, "no site map 'main'");

    let put = |api: &Api, map: Value| api.send("PUT", "/v1/site-maps/main", &[], map.to_string());
    let client = Api::new(&api.url, api.post("/v1/keys", &json!({"name": "EHR"})).expect(201)["key"].as_str().unwrap());
    let map = json!({"time_zone": "Europe/Berlin", "codes": {"ALB": "albumin"}});
    put(&client, map.clone()).refused(403, "scope 'admin'");
    put(api, json!({"codes": {"ALB": "albumen"}})).refused(422, "not a test that we use");
    put(api, json!({"codes": {"ALB": "albumin (mg/L)"}})).refused(422, "cannot be converted");
    put(api, json!({"time_zone": "EST"})).refused(422, "America/New_York");
    put(api, map.clone()).expect(200);
    assert_eq!(client.get("/v1/site-maps/main").expect(200), map);

    let trial = client.upload(&case, "kind=labs&site_map=main&dry_run=true", &result).expect(200);
    let item = json!({"place": "segment 4", "item": "albumin 38 g/L as 3.8 g/dL", "fate": "converted", "reason": "in another unit"});
    assert_eq!(
        (&trial["items"][0], &trial["items"][1]["fate"], &trial["totals"][1]["count"]),
        (&item, &json!("dropped"), &json!(1))
    );
    assert_eq!(api.get(&case).expect(200)["files"], json!([]));
    assert!(files_under(&server.data.path().join("store/default/cases")).is_empty());

    assert_eq!(client.upload(&case, "kind=labs&site_map=main", &result).expect(201)["items"], trial["items"]);
    let is_superseded = |scored: &Value| {
        api.result(&format!("/v1/predictions/{}", scored["id"].as_str().unwrap()))["superseded"] == true
    };
    let first = api.predict(&case, "nsclc");
    assert!(first["inputs"]["albumin_g_dl"] == 3.8 && !is_superseded(&first));

    let retraction = save(folder.path(), "wrong.hl7", albumin_message("202403051000", "W"));
    client.upload(&case, "kind=labs&site_map=main", &retraction).expect(201);
    let second = api.predict(&case, "nsclc");
    assert!(is_superseded(&first) && !is_superseded(&second));
    assert!(second["status"] == "succeeded" && second["inputs"]["albumin_g_dl"].is_null(), "{second}");
    put(api, json!({"codes": {"ALB": "total protein"}})).expect(200);
    assert!(is_superseded(&second));
}

#[test]
fn a_bulk_export_serves_a_cohort_and_gives_the_same_numbers_over_http() {
    let folder = tempfile::tempdir().unwrap();
    let export = [
        observation("A", "1751-7", Some("2024-03-04"), 38.0, "g/L"),
        observation("B", "1751-7", Some("2024-03-04"), 2.9, "g/dL"),
        observation("A", "1751-7", Some("2024-03-11"), 2.0, "g/dL"),
        observation("A", "89247-1", Some("2024-02-15"), 1.0, "{score}"),
        observation("B", "89247-1", Some("2023-12-01"), 0.0, "{score}"),
        observation("A", "83053-9", Some("2022-05-01"), 70.0, "%"),
        observation("A", "83053-9", Some("2024-08-01"), 5.0, "%"),
        observation("B", "94076-7", None, 12.6, "1/1000000"),
    ];
    let labs = save(folder.path(), "Observation.ndjson", export.concat());
    let cohort: String = ["A", "B", "C"].map(|id| format!("{id},NSCLC,1,2024-03-10,Observation.ndjson\n")).concat();
    let cohort =
        save(folder.path(), "cohort.csv", format!("patient_id,cancer_type,test_case,index_date,labs\n{cohort}"));
    let with_ecog = run_json(&["predict", &cohort, "--model", &text(SYNTHETIC.join("model"))]);
    assert_eq!(with_ecog[0]["inputs"], json!({"albumin_g_dl": 3.8, "ecog": 1.0, "pdl1_tps": 70.0}));
    assert_eq!(with_ecog[1]["inputs"], json!({"albumin_g_dl": 2.9, "tmb": 12.6}));
    let scored = run_json(&["predict", &cohort]);
    assert!(["tmb_assay", "assumed_baseline", "not_baseline"].iter().all(|code| codes(&scored[1]).contains(code)));
    assert!(scored[2]["error"].as_str().unwrap().contains("nothing of patient 'C'"));

    let server = Server::start();
    let case = server.api.create_case(&json!({"cancer_type": "NSCLC", "index_date": "2024-03-10"}));
    server.api.upload(&case, "kind=labs", &labs).refused(422, "another patient's");
    assert_eq!(
        server.api.upload(&case, "kind=labs&patient=B", &labs).expect(201)["items"].as_array().unwrap().len(),
        3
    );
    crate::six_processes::assert_same_numbers(&server.api.predict(&case, "nsclc"), &scored[1]);
}

#[test]
fn a_vcf_is_scored_with_its_evidence_and_a_later_report_plays_no_part() {
    let folder = tempfile::tempdir().unwrap();
    let vcf = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b\n\
        12 25398285 . C A . PASS ANN=A|missense_variant||KRAS|||NM_004985||||p.Gly12Cys GT 0/0 0/1\n";
    let vcf = save(folder.path(), "calls.vcf", vcf.replace(' ', "\t"));
    let report = save(folder.path(), "report.json", observation("A", "94076-7", Some("2024-08-01"), 40.0, "/Mb"));
    let server = Server::start();
    let case = server.api.create_case(&json!({"cancer_type": "NSCLC", "index_date": "2024-03-10"}));
    server.api.upload(&case, "kind=mutations", &vcf).refused(422, "name it in tumour_sample");
    server.api.upload(&case, "kind=mutations&tumour_sample=b&panel=IMPACT468@msk", &vcf).expect(201);
    server.api.upload(&case, "kind=mutations&date=2024-01-05", &report).expect(201);
    let scored = server.api.predict(&case, "nsclc");
    let evidence = [
        "TMB: 1 variant(s) in cBioPortal's nine classes over 1.139294 Mb (IMPACT468@msk)",
        "KRAS p.Gly12Cys at 12:25398285 C>A (a hotspot)",
    ];
    assert_eq!((&scored["evidence"], &scored["inputs"]["tmb"]), (&json!(evidence), &json!(1.0 / 1.139294)), "{scored}");
    assert!(codes(&scored).contains(&"not_baseline") && !codes(&scored).contains(&"tmb_assay"));
    assert!(codes(&scored).contains(&"assumed_baseline"), "the VCF has no date");
}

#[test]
fn a_negative_stain_in_the_labs_sets_the_slide_aside() {
    let folder = tempfile::tempdir().unwrap();
    let labs = save(folder.path(), "labs.csv", "date,PD-L1 TPS,Albumin (g/L)\n2024-03-04,<1%,38\n");
    let cohort = format!("case_id,test_case,mpp,ihc_slide,labs\nA,1,0.5,{},{labs}\n", example("ihc_slide.jpg"));
    let scored =
        run_json(&["predict", &save(folder.path(), "cohort.csv", cohort), "--model", &text(SYNTHETIC.join("model"))]);
    assert!(codes(&scored[0]).contains(&"pdl1_negative"), "{scored}");
    assert!(scored[0]["inputs"]["pdl1_tps"] == 0.0 && scored[0]["unused"].to_string().contains("ihc_slide"));
}

#[test]
fn text_from_a_file_cannot_become_a_formula() {
    let folder = tempfile::tempdir().unwrap();
    let labs = "date,test,value,unit\n2024-03-04,=1+1,1,\n2024-03-04,a;@SUM(A1),1,\n2024-03-04,b; -2,1,\n";
    let listed = rows(&run(&["features", "labs", &save(folder.path(), "labs.csv", labs), "--items"]));
    assert_eq!(listed.iter().map(|row| &*row["item"]).collect::<Vec<_>>(), ["'=1+1", "a;'@SUM(A1)", "b; '-2"]);
}
