use super::*;
use crate::cohort::{self, Member};
use crate::{Block, FileKind, FollowUp, Observed, Outcome, RowKey, Target};

fn saved(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).map(|()| file).unwrap()
}

/// Each value as `date name value`, sorted.
fn values(text: &str, patient: Option<&str>) -> Result<Vec<String>> {
    let saved = saved(text);
    let mut file = CaseFile::local(FileKind::Visits, saved.path());
    file.facts.patient = patient.map(Into::into);
    let Block { columns, rows, .. } = visits::read(&[&file])?.remove(0)?;
    let mut all = Vec::new();
    for row in rows {
        let RowKey::Visit { time: Some(time) } = row.key else { panic!() };
        all.extend(
            columns.iter().zip(row.values).filter_map(|(name, x)| Some(format!("{} {name} {}", time.date(), x?))),
        );
    }
    all.sort();
    Ok(all)
}

#[test]
fn visits_read_the_same_wide_or_long_and_however_they_were_saved() {
    let expected =
        ["2024-03-04 steroids 1", "2024-03-04 weight_kg 70.5", "2024-04-25 weight_kg 68", "2024-04-25 weight_kg 69"];
    for (text, patient) in [
        ("time,weight_kg,steroids\n2024-03-04,70.5,1\n2024-04-25,68,\n2024-04-25,69,NA\n,,\n", None),
        (
            "Clinic\n\nVisit date;Weight (kg);Steroids;Note;BOR\n25/04/2024;69;;tired;PD\n04/03/2024;70,5;Yes;;\n25/04/2024;68;;;\n",
            None,
        ),
        (
            "date,variable,value,unit\n2024-04-25,Weight,69,kg\n2024-03-04,steroids,yes,\n2024-03-04,weight,70.5,KG\n2024-04-25,weight,68,kg\n",
            None,
        ),
        (
            "mrn,time,weight_kg,steroids\nA,2024-03-04,70.5,1\nB,2024-03-04,99,0\nA2,2024-04-25,68,\nA,2024-04-25,69,\n",
            Some("A; A2"),
        ),
    ] {
        assert_eq!(values(text, patient).unwrap(), expected, "{text}");
    }
}

#[test]
fn doubtful_visits_are_refused_with_their_cause() {
    for (text, patient, cause) in [
        ("time,x\n2024-03-04,1\n2024-03-05,1o\n", None, "line 3: x: '1o' is not a number"),
        ("time,x\n2024-03-04,1\n,2\n", None, "line 3: has a value but no date"),
        ("time,x\n03/04/2024,1\n", None, "day or month"),
        ("day,x\n14,1\n", None, "a time column with dates"),
        ("time,albumin_g_dl\n2024-03-04,38\n", None, "38 g/dL is impossible"),
        ("time,x,X\n2024-03-04,1,2\n", None, "two columns named x"),
        ("patient_id,time,x\nA,2024-03-04,1\nB,2024-03-04,2\n", None, "several patients"),
        ("patient_id,time,x\nA,2024-03-04,1\n", Some("a"), "no dated number of this patient"),
    ] {
        let message = values(text, patient).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}

/// Each case starts on 1 January 2024. `cases` give the id and PFS.
fn assessed(cases: &str, assessments: &str) -> Vec<Member> {
    let file = saved(&format!("case_id,time,bor\n{assessments}"));
    let rows = cases.lines().map(|case| format!("{case},2024-01-01,{}\n", file.path().display()));
    let table = saved(&format!("case_id,pfs_months,pfs_event,index_date,assessments\n{}", String::from_iter(rows)));
    let mut members = cohort::read(table.path(), &[], None, None).unwrap();
    assessments::load(&mut members);
    members
}

#[test]
fn the_outcome_at_a_horizon_counts_those_who_progressed_or_died_before_it() {
    let members = assessed(
        "late,,\nearly,,\ndied,2,1\nlost,30,1\nflare,,\nnone,1,0",
        "late,2024-05-01,PR\nlate,2024-02-15,SD\nlate,2024-05-01,pr\nlate,2023-12-20,PD\nearly,2024-02-15,PD\n\
         died,2024-02-15,SD\nlost,2024-02-15,PR\nflare,2024-02-15,PD\nflare,2024-03-31,SD\nflare,2024-03-01,NE\n",
    );
    let benefits = |horizon_days| {
        let target = Target { horizon_days, ..Outcome::DiseaseControl.into() };
        Vec::from_iter(members.iter().map(|one| target.observed(one).unwrap().map(|it| it == Observed::Benefit(true))))
    };
    let (yes, no) = (Some(true), Some(false));
    assert_eq!(benefits(Some(90)), [yes, no, no, None, yes, None]);
    assert_eq!(benefits(Some(30)), [yes, no, yes, yes, no, None]);
    assert_eq!(benefits(None), [yes, no, yes, yes, no, None]);
    assert_eq!(Vec::from_iter(members.iter().map(FollowUp::starts_stable)), [true, false, true, false, false, false]);
}

#[test]
fn a_bad_assessment_fails_only_its_own_case() {
    let members = assessed("A,,\nB,,\nC,,", "A,2024-03-01,PR\nA,2024-03-01,PD\nB,2024-03-01,mixed\nC,2024-03-01,SD\n");
    let errors = Vec::from_iter(members.iter().map(|member| FollowUp::of(member).err().map(|error| error.message)));
    assert!(
        errors[0].as_ref().unwrap().contains("day 60") && errors[1].as_ref().unwrap().contains("line 4: bor: 'mixed'")
    );
    assert_eq!(errors[2], None);
}
