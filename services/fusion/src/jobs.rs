//! Uploaded tables: reading them, and their analyses, one at a time on threads that yield to predictions.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use immunofuse_domain::analysis::Task;
use immunofuse_domain::cohort::{self, Member, Rename};
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{Case, CaseFile, Error, Extraction, FileKind, Recipe, Result, Service, refuse};
use immunofuse_proto as proto;
use immunofuse_runtime::{Compute, Feed, Feeder, Store};
use prost::Message;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::analysis::{self, Finished};
use crate::messages::all_good;
use crate::remote::Remote;
use crate::{Cohort, FeatureClients, Model};

/// As for `nice`. Linux keeps it for each thread.
const NICENESS: i32 = 10;
/// A message of a batch's rows ends at whichever comes first.
const ROWS_AT_ONCE: usize = 1_000;
const BYTES_AT_ONCE: usize = 1 << 20;

pub struct Jobs {
    features: Arc<FeatureClients>,
    threads: Arc<rayon::ThreadPool>,
    /// Uploads do not wait for an analysis.
    reading: Compute,
    analysing: Compute,
}

/// An uploaded cohort's tables, where this process can read them.
struct Tables {
    cohort: Option<Uuid>,
    paths: Vec<PathBuf>,
    renames: Vec<Rename>,
    stored_cases: bool,
}

impl Tables {
    fn locate(store: &Store, cohort: &proto::Cohort) -> Result<Self> {
        let places = cohort.tables.iter().map(|key| store.locate_file(Path::new(key))).collect::<Result<Vec<_>>>()?;
        let renames = cohort.renames.iter().map(|text| text.parse().map_err(|error: Error| error.at("map")));
        Ok(Self {
            cohort: places.first().map(|place| place.case),
            paths: places.into_iter().map(|place| place.path).collect(),
            renames: renames.collect::<Result<_>>()?,
            stored_cases: cohort.stored_cases,
        })
    }

    /// A path in an uploaded table is never opened: it would be a path on the server.
    fn read(&self) -> Result<(Vec<Member>, Vec<String>)> {
        let Some((table, features)) = self.paths.split_first() else { refuse!("the cohort has no table") };
        let mut members = cohort::read_members(table, &self.renames).map_err(|error| error.at("the cohort's table"))?;
        for case in members.iter_mut().flat_map(|member| &mut member.case) {
            if let Some(file) = std::mem::take(&mut case.files).first().filter(|_| !self.stored_cases) {
                refuse!("the table has a {} column; upload those files to cases, and add stored_cases=true", file.kind);
            }
        }
        let mut notes = Vec::new();
        for (number, path) in (1..).zip(features) {
            notes.extend(cohort::add_features(&mut members, path, &format!("feature table {number}"), &self.renames)?);
        }
        all_good(members.iter().map(|member| (member.line, member.case.as_ref().map_err(Clone::clone))))?;
        Ok((members, notes))
    }
}

/// What the table states wins, as it does over a file.
fn join_stored(members: &mut [Member], mut stored: BTreeMap<String, proto::Case>, store: &Store) -> Result<()> {
    for member in members {
        let (Some(found), Ok(case)) = (stored.remove(&member.case_id), &mut member.case) else {
            member.case = Err(Error::invalid("no stored case has this case_id"));
            continue;
        };
        let Case { cancer_type, index_date, test_case, clinical, files, .. } = found.try_into()?;
        case.clinical.fill_from(clinical);
        (case.cancer_type, case.index_date) = (case.cancer_type.take().or(cancer_type), case.index_date.or(index_date));
        (case.test_case, case.files) = (case.test_case || test_case, files);
        for file in case.files.iter_mut().filter(|file| file.kind == FileKind::Assessments) {
            file.path = store.locate_file(&file.path)?.path;
        }
    }
    Ok(())
}

pub fn yielding_threads() -> Result<Arc<rayon::ThreadPool>> {
    let threads = rayon::ThreadPoolBuilder::new().start_handler(|_| _ = rustix::process::nice(NICENESS)).build();
    threads.map(Arc::new).map_err(Error::internal)
}

fn row_of(Member { line, case_id, case, .. }: Member) -> proto::table_rows::Row {
    let case = case.and_then(|case| match case.files.first() {
        Some(file) => refuse!("the row names a {} file; upload files to cases, and score those", file.kind),
        None => Ok(proto::Case::from(case).encode_to_vec()),
    });
    proto::table_rows::Row { line, case_id, error: case.as_ref().err().map(Error::to_string), case: case.ok() }
}

impl Jobs {
    pub fn new(features: Arc<FeatureClients>) -> Result<Self> {
        let (reading, analysing) = (Compute::limited_to(2), Compute::limited_to(1));
        Ok(Self { features, threads: yielding_threads()?, reading, analysing })
    }

    pub async fn inspect(&self, store: &Store, cohort: proto::Cohort) -> Result<proto::CohortContents> {
        let tables = Tables::locate(store, &cohort)?;
        let (members, notes) = self.reading.run(move || tables.read()).await?;
        Ok(proto::CohortContents { case_ids: members.into_iter().map(|member| member.case_id).collect(), notes })
    }

    /// Of its first table.
    pub fn rows(&self, store: &Store, cohort: proto::Cohort) -> Result<Feed<proto::TableRows>> {
        let (Tables { mut paths, renames, .. }, (sender, feed)) = (Tables::locate(store, &cohort)?, Feeder::new(2));
        let Some(table) = paths.pop() else { refuse!("the batch has no table") };
        sender.clone().run(&self.reading, move || {
            let (mut message, mut bytes) = (proto::TableRows::default(), 0);
            let each = |member| {
                bytes += message.rows.push_mut(row_of(member)).encoded_len();
                if message.rows.len() == ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                    bytes = 0;
                    sender.send(std::mem::take(&mut message))?;
                }
                Ok(())
            };
            cohort::each_member(&table, &renames, each).map_err(|error| error.at("the batch's table"))?;
            sender.send(message)
        });
        Ok(feed)
    }

    pub async fn redact(&self, store: &Store, request: proto::RedactRequest) -> Result<()> {
        let (cohort, kept) = (request.cohort.unwrap_or_default(), Arc::new(HashSet::from_iter(request.kept_case_ids)));
        let Tables { paths, renames, .. } = Tables::locate(store, &cohort)?;
        for (key, path) in cohort.tables.iter().zip(paths) {
            let (renames, kept) = (renames.clone(), Arc::clone(&kept));
            store.put(key, self.reading.run(move || cohort::with_only(&path, &renames, &kept)).await?).await?;
        }
        Ok(())
    }

    /// Dropping it stops the work.
    pub async fn run(
        &self,
        store: &Store,
        task: Task,
        model: Option<Arc<Model>>,
        cohort: proto::Cohort,
        stored: BTreeMap<String, proto::Case>,
    ) -> Result<Finished> {
        let (tables, cancel, runtime) = (Tables::locate(store, &cohort)?, CancellationToken::new(), Handle::current());
        let (_stop, store, features, threads) =
            (cancel.clone().drop_guard(), store.clone(), Arc::clone(&self.features), Arc::clone(&self.threads));
        let work = move || {
            let (mut members, notes) = tables.read()?;
            if tables.stored_cases {
                join_stored(&mut members, stored, &store)?;
                assessments::load(&mut members);
            }
            let remote = Remote { store, features, runtime, cancel: cancel.clone(), cohort: tables.cohort };
            let extract = |service: Service, recipe: &Recipe, cases: &[&[CaseFile]]| {
                let one = |files: &&[CaseFile]| {
                    let extraction = Extraction { service, recipe: recipe.clone(), files: files.to_vec() };
                    remote.wait(remote.features.extract(&remote.store.tenant, &extraction)).map(Arc::new)
                };
                cases.iter().map(one).collect()
            };
            // Only a name: a client may not have a file of the server's read as a recipe.
            let ct_recipe = |name: &str| Ok(Recipe::named(name));
            analysis::run(
                &task,
                &Cohort { members: &members, notes, extract: &extract, images: &remote, ct_recipe, cancel },
                model.as_deref(),
            )
        };
        self.analysing.run(move || threads.install(work)).await
    }
}
