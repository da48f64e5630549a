//! A FHIR Bundle or an HL7 v2 message, added as a file to each case of its patient.

use axum::body::Bytes;
use futures::Stream;
use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::{CaseFile, Error, FileFacts, FileKind, SiteMap};
use immunofuse_runtime::Stored;
use uuid::Uuid;

use super::cases::{self, ListedCase};
use super::files::{self, StoredFile};
use super::{patients, site_maps};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::staging::{Staged, seen_through};

pub struct Message {
    staged: Staged,
    stored: Stored,
    facts: FileFacts,
    site: Option<SiteMap>,
    /// As the lab series reads it.
    pub envelope: Envelope,
}

impl Message {
    fn as_file(&self, kind: FileKind) -> CaseFile {
        let (name, site) = ("(this message)".into(), self.site.clone().map(Into::into));
        CaseFile { kind, name, path: (&self.staged.key).into(), digest: None, facts: self.facts.clone(), site }
    }

    pub async fn read(
        caller: &Caller,
        site_map: Option<String>,
        body: impl Stream<Item = Answer<Bytes>>,
    ) -> Answer<Self> {
        let (site, staged) = (site_maps::named(caller, site_map.as_deref()).await?, Staged::new(caller));
        let (stored, facts) =
            (caller.store().write(&staged.key, body).await?, FileFacts { site_map, ..FileFacts::default() });
        let message = Self { staged, stored, facts, site, envelope: Envelope::default() };
        Ok(Self { envelope: caller.fusion().envelope(message.as_file(FileKind::Labs)).await?, ..message })
    }

    /// `system` is for an identifier that names none.
    pub async fn cases(&self, caller: &Caller, system: Option<&str>) -> Answer<Vec<ListedCase>> {
        match (&self.envelope.patients[..], &self.envelope.refusal) {
            ([_, _, ..], _) => Err(patients::mismatch("the message is about more than one patient")),
            (_, Some(refusal)) => Err(Error::invalid(refusal).at("the message").into()),
            ([], None) => Err(Error::invalid("the message names no patient").into()),
            ([patient], None) => patients::cases_of(caller, &patient.clone().assuming(system)).await,
        }
    }

    /// A file for each case and each service that it has something for. A withdrawal need not say what it is of, so
    /// it is kept as labs, and as sequencing too where a case has any.
    async fn files(&self, caller: &Caller, cases: &[ListedCase]) -> Answer<Vec<StoredFile>> {
        let (ids, mut files) = (Vec::from_iter(cases.iter().map(|case| case.id)), Vec::new());
        let sequencing = caller.fusion().envelope(self.as_file(FileKind::Mutations)).await?;
        let known = if sequencing.withdraws { cases::among(caller, &ids).await? } else { Vec::new() };
        let is_sequenced = known.iter().flat_map(|case| &case.files).any(|file| file.kind == FileKind::Mutations);
        let has_labs = self.envelope.has_results || self.envelope.withdraws;
        for (kind, is_wanted) in
            [(FileKind::Labs, has_labs), (FileKind::Mutations, sequencing.has_results || is_sequenced)]
        {
            if is_wanted {
                let summary = Some(caller.fusion().inspect(self.as_file(kind)).await?.summary);
                let file = |case| StoredFile::new(Uuid::new_v4(), case, kind, self.facts.clone(), &self.stored);
                files.extend(ids.iter().map(|&case| StoredFile { summary: summary.clone(), ..file(case) }));
            }
        }
        files.sort_by_key(|file| file.case);
        Ok(files)
    }

    async fn record(&self, caller: &Caller, files: &[StoredFile]) -> Answer<Vec<StoredFile>> {
        let (mut transaction, mut recorded) = (caller.begin().await?, Vec::new());
        if let Some(first) = files.first() {
            caller.claim_for(&mut transaction, first.sha256.as_bytes(), first.id, Some(first.case)).await?;
        }
        for file in files {
            caller.store().copy(&self.staged.key, &file.key()).await?;
            recorded.push(files::insert(caller, &mut transaction, file).await?);
        }
        caller.commit(transaction, None).await.map(|()| recorded)
    }

    /// All or nothing. A message with nothing that any model could use gives no file.
    pub async fn add_to(self, caller: Caller, cases: &[ListedCase]) -> Answer<Vec<StoredFile>> {
        let files = self.files(&caller, cases).await?;
        seen_through(async move {
            let recorded = self.record(&caller, &files).await;
            for file in files {
                files::settle(&caller, file.case, file.id).await;
            }
            recorded
        })
        .await
    }
}
