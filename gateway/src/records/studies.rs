//! DICOM instances, added to each case of their patient. A study's CT instances are one file, which grows as they come.

use std::collections::BTreeMap;

use immunofuse_domain::envelope::{Instance, Patient};
use immunofuse_domain::{CaseFile, Error, FileFacts, FileKind};
use immunofuse_runtime::Stored;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::files::{self, StoredFile};
use super::patients;
use crate::auth::Caller;
use crate::limits::{check_size, max_file_bytes};
use crate::problem::{Answer, Problem};
use crate::staging::{Staged, seen_through};

const MAX_UID_BYTES: usize = 64;
/// Within what radiology reads of one study.
pub const MAX_INSTANCES: usize = 50_000;

/// With the Failure Reason of DICOM PS3.18, annex I.
#[derive(Clone)]
pub struct Failure(pub u16, pub String);

const PROCESSING_FAILURE: u16 = 0x0110;
const DUPLICATE_INSTANCE: u16 = 0x0111;
const CLASS_NOT_SUPPORTED: u16 = 0x0122;
const CANNOT_UNDERSTAND: u16 = 0xc000;

pub struct Part {
    key: String,
    stored: Stored,
    pub instance: Instance,
    pub failure: Option<Failure>,
}

fn kind_of(instance: &Instance, study: Option<&str>) -> Result<FileKind, Failure> {
    let is_uid =
        |uid: &&String| (1..=MAX_UID_BYTES).contains(&uid.len()) && uid.bytes().all(|byte| byte.is_ascii_graphic());
    let failure = |code, cause: &str| Err(Failure(code, cause.into()));
    match instance.modality.as_str() {
        _ if ![&instance.uid, &instance.study_uid].iter().all(is_uid) => {
            failure(CANNOT_UNDERSTAND, "not DICOM, or it lacks an instance or study UID")
        }
        _ if study.is_some_and(|uid| uid != instance.study_uid) => {
            failure(PROCESSING_FAILURE, "of another study than the URL's")
        }
        "CT" => Ok(FileKind::Ct),
        "RTSTRUCT" | "SEG" => Ok(FileKind::CtMask),
        _ => failure(CLASS_NOT_SUPPORTED, "only CT, RTSTRUCT and SEG are stored"),
    }
}

fn new_file(case: Uuid, kind: FileKind, part: &Part, stored: &Stored) -> StoredFile {
    let facts = FileFacts { date: part.instance.study_date, ..FileFacts::default() };
    let study_uid = Some(part.instance.study_uid.clone());
    StoredFile { study_uid, ..StoredFile::new(Uuid::new_v4(), case, kind, facts, stored) }
}

/// One case's share of a request. It notes each file that it puts in the store.
struct Adding<'a> {
    caller: &'a Caller,
    database: &'a mut PgConnection,
    case: Uuid,
    written: &'a mut Vec<(Uuid, Uuid)>,
}

impl Adding<'_> {
    async fn of_study(&mut self, study: &str, kind: FileKind) -> Answer<Vec<Json<StoredFile>>> {
        let query =
            r#"SELECT to_jsonb(files) || facts FROM files WHERE (tenant, study_uid, "case", kind) = ($1, $2, $3, $4)"#;
        Ok(self
            .caller
            .values(query)
            .bind(study)
            .bind(self.case)
            .bind(kind.name())
            .fetch_all(&mut *self.database)
            .await?)
    }

    async fn mask(&mut self, part: &Part) -> Answer<()> {
        let known = self.of_study(&part.instance.study_uid, FileKind::CtMask).await?;
        if known.iter().all(|mask| mask.sha256 != part.stored.sha256) {
            let file = new_file(self.case, FileKind::CtMask, part, &part.stored);
            self.written.push((file.case, file.id));
            self.caller.store().copy(&part.key, &file.key()).await?;
            files::insert(self.caller, self.database, &file).await?;
        }
        Ok(())
    }

    async fn scan(&mut self, parts: Vec<&mut Part>) -> Answer<()> {
        let (caller, Some(first)) = (self.caller, parts.first()) else { return Ok(()) };
        let mut file = match self.of_study(&first.instance.study_uid, FileKind::Ct).await?.pop() {
            Some(Json(file)) => file,
            None => {
                let empty = Stored { sha256: hex::encode(Sha256::digest(&first.instance.study_uid)), bytes: 0 };
                files::insert(caller, self.database, &new_file(self.case, FileKind::Ct, first, &empty)).await?
            }
        };
        self.written.push((file.case, file.id));
        let mut count = file.parts.unwrap_or(0);
        for part in parts {
            let claim = caller.rows(
                "INSERT INTO instances VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, file, uid) DO UPDATE SET uid = excluded.uid
                 RETURNING xmax = 0, sha256 = $4",
            );
            match claim
                .bind(file.id)
                .bind(&part.instance.uid)
                .bind(&part.stored.sha256)
                .fetch_one(&mut *self.database)
                .await?
            {
                (true, _) => {
                    caller.store().copy(&part.key, &format!("{}/{count}", file.key())).await?;
                    file.sha256 = hex::encode(Sha256::digest(file.sha256 + &part.stored.sha256));
                    (count, file.bytes) = (count + 1, file.bytes + part.stored.bytes as i64);
                }
                (false, true) => {}
                (false, false) => {
                    part.failure = Some(Failure(DUPLICATE_INSTANCE, "this UID is stored with other content".into()))
                }
            }
        }
        check_size("a study's CT", file.bytes as u64, max_file_bytes(FileKind::Ct))?;
        if count as usize > MAX_INSTANCES {
            return Err(Error::invalid(format!("a study may have at most {MAX_INSTANCES} instances")).into());
        }
        let update =
            caller.query("UPDATE files SET (sha256, bytes, parts) = ($3, $4, $5) WHERE tenant = $1 AND id = $2");
        Ok(update
            .bind(file.id)
            .bind(file.sha256)
            .bind(file.bytes)
            .bind(count)
            .execute(&mut *self.database)
            .await
            .map(drop)?)
    }
}

/// One patient's parts of one study, all or nothing.
async fn add_study(
    caller: &Caller,
    (patient, study): (&Patient, &str),
    parts: &mut [(FileKind, &mut Part)],
    written: &mut Vec<(Uuid, Uuid)>,
) -> Answer<()> {
    let cases = Vec::from_iter(patients::cases_of(caller, patient).await?.iter().map(|case| case.id));
    let mut transaction = caller.begin().await?;
    let elsewhere = caller.query(r#"SELECT FROM files WHERE tenant = $1 AND study_uid = $2 AND "case" <> ALL($3)"#);
    if elsewhere.bind(study).bind(&cases).fetch_optional(&mut *transaction).await?.is_some() {
        return Err(patients::mismatch("the study is stored for another patient"));
    }
    caller.claim_for(&mut transaction, parts[0].1.stored.sha256.as_bytes(), cases[0], Some(cases[0])).await?;
    for &case in &cases {
        files::lock_case(caller, &mut transaction, case).await?;
        let (mut adding, mut scan) = (Adding { caller, database: &mut transaction, case, written }, Vec::new());
        for (kind, part) in parts.iter_mut() {
            if *kind == FileKind::Ct { scan.push(&mut **part) } else { adding.mask(part).await? }
        }
        adding.scan(scan).await?;
    }
    // Whichever came first.
    let pair = caller.query(
        r#"UPDATE files SET facts = jsonb_build_object('belongs_to', scan.id) || files.facts FROM files AS scan
           WHERE (files.tenant, files.study_uid, files.kind) = ($1, $2, 'ct_mask') AND NOT files.facts ? 'belongs_to'
               AND (scan.tenant, scan.study_uid, scan.kind, scan."case") = ($1, $2, 'ct', files."case")"#,
    );
    pair.bind(study).execute(&mut *transaction).await?;
    caller.commit(transaction, None).await
}

async fn add_parts(caller: &Caller, parts: &mut [Part], study: Option<&str>, system: Option<&str>) -> Answer<()> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for part in parts {
        match kind_of(&part.instance, study) {
            Ok(kind) => {
                let patient = part.instance.patient.clone().unwrap_or_default().assuming(system);
                groups.entry((patient.identifiers, part.instance.study_uid.clone())).or_default().push((kind, part));
            }
            Err(failure) => part.failure = Some(failure),
        }
    }
    let studies = Vec::from_iter(groups.keys().map(|(_, study)| study.clone()));
    let mut caller = caller.clone();
    for ((identifiers, study), mut parts) in groups {
        let (patient, mut written) = (Patient { identifiers }, Vec::new());
        let added = match studies.iter().filter(|other| **other == study).count() {
            1 => add_study(&caller, (&patient, &study), &mut parts, &mut written).await,
            _ => Err(patients::mismatch("the study's instances name several patients")),
        };
        for (case, file) in written {
            files::settle(&caller, case, file).await;
        }
        match added {
            Err(outage @ Problem { status: 500.., .. }) => return Err(outage),
            Err(refusal) => parts
                .iter_mut()
                .for_each(|(_, part)| part.failure = Some(Failure(PROCESSING_FAILURE, refusal.detail.clone()))),
            Ok(()) => caller = caller.without_key(),
        }
    }
    Ok(())
}

/// `stored` are the parts under `staged`, numbered from 0. Each is given back with what became of it.
pub async fn add(
    caller: Caller,
    staged: Staged,
    stored: Vec<Stored>,
    study: Option<String>,
    system: Option<String>,
) -> Answer<Vec<Part>> {
    let all = CaseFile::local(FileKind::Ct, format!("{}:{}", staged.key, stored.len()).as_ref());
    let instances = caller.fusion().envelope(all).await?.instances.into_iter().zip(stored).enumerate();
    let part = |(number, (instance, stored))| Part {
        key: format!("{}/{number}", staged.key),
        stored,
        instance,
        failure: None,
    };
    let mut parts = Vec::from_iter(instances.map(part));
    seen_through(async move {
        let added = add_parts(&caller, &mut parts, study.as_deref(), system.as_deref()).await;
        drop(staged);
        added.map(|()| parts)
    })
    .await
}
