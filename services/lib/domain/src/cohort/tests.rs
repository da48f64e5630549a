use super::*;
use crate::Value;

fn cohort(patients: &str, renames: &[&str], files: Option<&str>) -> Result<Vec<Member>> {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let renames: Vec<Rename> = renames.iter().map(|rename| rename.parse().unwrap()).collect();
    read(&save("cohort.csv", patients), &renames, files.map(|files| save("files.csv", files)).as_deref(), None)
}

#[test]
fn a_bad_row_spoils_no_other_and_outcomes_are_not_facts() {
    let members = cohort("patient_id,pdl1_tps,bor,os_months\nA,140,PR,3\nB,60,PD,4\nB,5,PD,4\n", &[], None).unwrap();
    assert!(members[0].case.as_ref().unwrap_err().message.contains("140 is impossible"));
    let facts: Vec<_> = members[1].case.as_ref().unwrap().clinical.iter().collect();
    assert_eq!(facts, [("pdl1_tps", &Value::Number(60.0))]);
    assert!(members[2].case.as_ref().unwrap_err().message.contains("repeats line 3"));
}

#[test]
fn a_renamed_column_displaces_its_namesake() {
    let members = cohort("MRN,pdl1_tps,Report\nA,,80\nB,10,20\n", &["case_id=MRN", "pdl1_tps=report"], None).unwrap();
    let tps = |member: &Member| member.case.as_ref().unwrap().clinical.number("pdl1_tps").unwrap();
    assert_eq!(members.iter().map(tps).collect::<Vec<_>>(), [Some(80.0), Some(20.0)]);
}

#[test]
fn percentages_stored_as_fractions_are_not_scored_as_one_percent() {
    let members = cohort("case_id,pdl1_tps\nA,0.6\nB,1\nC,0\n", &[], None).unwrap();
    assert_eq!(members.iter().map(|member| member.case.is_ok()).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn the_files_table_adds_dated_files_to_known_cases_only() {
    let files = "case_id;kind;path;date;mpp\nA;IHC slide;slides\\a.png;14.03.2024;0,5\n";
    let members = cohort("case_id\nA\n", &[], Some(files)).unwrap();
    let file = &members[0].case.as_ref().unwrap().files[0];
    assert!(file.path.ends_with("slides/a.png"));
    assert_eq!((file.facts.date.unwrap().to_string().as_str(), file.facts.mpp), ("2024-03-14", Some(0.5)));
    assert!(cohort("case_id\nB\n", &[], Some(files)).err().unwrap().message.contains("not in the cohort"));
}

#[test]
fn a_study_folder_joins_samples_to_patients_and_keeps_outcomes_out() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("case_lists")).unwrap();
    assert!(read(folder.path(), &[], None, None).err().unwrap().message.contains("no data_clinical_sample.txt"));
    for (name, text) in [
        ("data_clinical_sample.txt", "#Sample\tPatient\nSAMPLE_ID\tPATIENT_ID\nA-1\tA\nA-2\tA\n"),
        (
            "data_clinical_patient.txt",
            "PATIENT_ID\tALBUMIN\tPACK_YEARS\tOS_STATUS\tBOR\nA\t3.8\tCigars\t1:DECEASED\tPOD/brain\n",
        ),
        ("data_mutations.txt", ""),
        ("case_lists/cases_sequenced.txt", "case_list_ids: A-1\n"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let members = read(folder.path(), &[], None, None).unwrap();
    let [first, second] = [0, 1].map(|place| members[place].case.as_ref().unwrap());
    assert_eq!(
        (&*members[1].case_id, &*members[1].patient_id, first.files.len(), second.files.len()),
        ("A-2", "A", 2, 0)
    );
    let facts: Vec<&str> = first.clinical.iter().map(|(name, _)| name).collect();
    assert_eq!(facts, ["albumin_g_dl", "pack_years_remark", "sample_id"]);
    assert_eq!(
        crate::Outcome::DiseaseControl.observed(&members[0].recorded),
        Ok(Some(crate::Observed::Benefit(false)))
    );
}

#[test]
fn a_table_of_features_adds_to_each_case_and_may_not_contradict_it() {
    let folder = tempfile::tempdir().unwrap();
    let (cohort, features) = (folder.path().join("cohort.csv"), folder.path().join("features.csv"));
    std::fs::write(&cohort, "case_id,age\nA,60\nB,70\nC,50\nD,40\nE,30\n").unwrap();
    let rows = "Main index;age;texture;cancer_type\nA;60;1,5;\nB;71;2;\nC;;3;\nC;;4;\nD;;;Melanoma\nZ;;5;\n";
    std::fs::write(&features, rows).unwrap();
    let mut members = read(&cohort, &[], None, None).unwrap();
    assert!(
        add_features(&mut members, &features, "f", &[]).unwrap().unwrap().contains("1 id(s) are not in the cohort")
    );
    let texture = |place: usize| members[place].case.clone().and_then(|case| case.clinical.number("texture"));
    assert_eq!((texture(0), texture(4)), (Ok(Some(1.5)), Ok(None)));
    for (place, cause) in [(1, "f: age is not what"), (2, "f: line 5: case_id repeats line 4"), (3, "cancer_type")] {
        assert!(texture(place).unwrap_err().message.contains(cause), "{:?}", texture(place));
    }
}

#[test]
fn events_are_read_as_people_write_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = "case_id;OS (months);OS event\nA;1,5;1:DECEASED\nB;2;Alive\nC;3;dead\nD;4;no\nE;;1\nF;5;2\n";
    std::fs::write(&file, rows).unwrap();
    let members = read(file.path(), &[], None, None).unwrap();
    let observed: Vec<_> = members.iter().map(|member| crate::Outcome::Os.observed(&member.recorded)).collect();
    let expected = [(1.5, true), (2.0, false), (3.0, true), (4.0, false)];
    assert_eq!(observed[..4], expected.map(|(months, event)| Ok(Some(crate::Observed::Timed { months, event }))));
    assert!(observed[4] == Ok(None) && observed[5].is_err() && members[5].case.is_ok());
}
