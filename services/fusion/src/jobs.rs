//! Analyses of uploaded cohorts, one at a time, on threads that yield to predictions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use immunofuse_domain::analysis::Task;
use immunofuse_domain::cohort::{self, Member, Rename};
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{Case, CaseFile, Error, Extraction, FileKind, Recipe, Result, Service, refuse};
use immunofuse_proto as proto;
use immunofuse_runtime::{Compute, Store};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::analysis::{self, Finished};
use crate::messages::all_good;
use crate::remote::Remote;
use crate::{Cohort, FeatureClients, Model};

/// As for `nice`. Linux keeps it for each thread.
const NICENESS: i32 = 10;

pub struct Jobs {
    store: Store,
    features: Arc<FeatureClients>,
    threads: Arc<rayon::ThreadPool>,
    /// Uploads do not wait for an analysis.
    reading: Compute,
    analysing: Compute,
}

/// An uploaded cohort's tables, where this process can read them.
struct Tables {
    paths: Vec<PathBuf>,
    renames: Vec<Rename>,
    stored_cases: bool,
}

impl Tables {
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
            file.path = store.locate_file(&file.path)?.1;
        }
    }
    Ok(())
}

impl Jobs {
    pub fn new(store: Store, features: Arc<FeatureClients>) -> Result<Self> {
        let threads = rayon::ThreadPoolBuilder::new().start_handler(|_| _ = rustix::process::nice(NICENESS)).build();
        let (reading, analysing) = (Compute::limited_to(1), Compute::limited_to(1));
        Ok(Self { store, features, threads: Arc::new(threads.map_err(Error::internal)?), reading, analysing })
    }

    fn locate(&self, cohort: proto::Cohort) -> Result<Tables> {
        let path = |key: &String| Ok(self.store.locate_file(Path::new(key))?.1);
        let renames = cohort.renames.iter().map(|text| text.parse().map_err(|error: Error| error.at("map")));
        Ok(Tables {
            paths: cohort.tables.iter().map(path).collect::<Result<_>>()?,
            renames: renames.collect::<Result<_>>()?,
            stored_cases: cohort.stored_cases,
        })
    }

    pub async fn inspect(&self, cohort: proto::Cohort) -> Result<proto::CohortContents> {
        let tables = self.locate(cohort)?;
        let (members, notes) = self.reading.run(move || tables.read()).await?;
        Ok(proto::CohortContents { case_ids: members.into_iter().map(|member| member.case_id).collect(), notes })
    }

    /// Dropping it stops the work.
    pub async fn run(
        &self,
        task: Task,
        model: Option<Arc<Model>>,
        cohort: proto::Cohort,
        stored: BTreeMap<String, proto::Case>,
    ) -> Result<Finished> {
        let (tables, cancel, runtime) = (self.locate(cohort)?, CancellationToken::new(), Handle::current());
        let (_stop, store, features, threads) =
            (cancel.clone().drop_guard(), self.store.clone(), Arc::clone(&self.features), Arc::clone(&self.threads));
        let work = move || {
            let (mut members, notes) = tables.read()?;
            if tables.stored_cases {
                join_stored(&mut members, stored, &store)?;
                assessments::load(&mut members);
            }
            let remote = Remote { store, features, runtime, cancel: cancel.clone(), wants_pictures: false };
            let extract = |service: Service, recipe: &Recipe, cases: &[&[CaseFile]]| {
                let one = |files: &&[CaseFile]| {
                    let extraction = Extraction { service, recipe: recipe.clone(), files: files.to_vec() };
                    remote.wait(remote.features.extract(&extraction)).map(Arc::new)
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
