//! Walks a document's resources, and takes its Observations with what Patients, reports and Specimens say of them.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use immunofuse_domain::envelope::BundleHeader;
use immunofuse_domain::{Place, Result, Warning, refuse};

use super::fields;
use super::json::Json;
use super::references::{Surroundings, tail};
use crate::intake::{Intake, Recognise};
use crate::observation::NO_DAY;
use crate::patients::Whose;
use crate::{Observation, Owners, REPEATED, Status};

/// Bundles within Bundles, and contained resources.
const MAX_DEPTH: u32 = 8;

pub struct Reader<'a, T> {
    intake: &'a mut Intake<T>,
    recognise: Recognise<'a, T>,
    place: Place,
    entries: u64,
}

struct Resource<'a> {
    json: Json<'a>,
    kind: &'a str,
    /// What others know it by, where that is not simply its id.
    name: Option<String>,
    /// If it is a document by itself.
    text: Option<&'a str>,
}

impl<'a> Resource<'a> {
    fn of(json: Json<'a>) -> Result<Self> {
        match json.at("resourceType").text() {
            Some(kind) => Ok(Self { json, kind, name: None, text: None }),
            None => refuse!("is JSON but not FHIR: it has no resourceType"),
        }
    }

    fn id(&self) -> Option<String> {
        self.name.clone().or_else(|| self.json.at("id").owned())
    }
}

impl<'a, T: Clone> Reader<'a, T> {
    pub fn new(intake: &'a mut Intake<T>, recognise: Recognise<'a, T>, file: usize) -> Self {
        Self { intake, recognise, place: Place { file, unit: "line", number: 1 }, entries: 0 }
    }

    pub fn document(&mut self, line: u64, json: Json, text: &str) -> Result<()> {
        self.place.number = line;
        match json.is_list() {
            true => json.items().try_for_each(|item| self.entry(Resource::of(item)?, &Surroundings::default())),
            false => self.resource(Resource { text: Some(text), ..Resource::of(json)? }, &Surroundings::default()),
        }
    }

    fn entry(&mut self, resource: Resource, around: &Surroundings) -> Result<()> {
        self.entries += 1;
        let place = Place { unit: "entry", number: self.entries, ..self.place };
        let outer = std::mem::replace(&mut self.place, place);
        self.resource(resource, around).map_err(|error| error.at(place))?;
        self.place = outer;
        Ok(())
    }

    fn resource(&mut self, resource: Resource, around: &Surroundings) -> Result<()> {
        if around.depth > MAX_DEPTH {
            refuse!("nests resources deeper than the limit of {MAX_DEPTH}");
        }
        match resource.kind {
            "Bundle" => return self.bundle(resource.json, around),
            "Patient" => self.introduce(&resource),
            "Observation" | "DiagnosticReport" | "Specimen" if resource.json.at("contained").exists() => {
                return self.container(&resource, around);
            }
            "Observation" | "DiagnosticReport" | "Specimen" => return self.clinical(&resource, around),
            _ => {}
        }
        Ok(())
    }

    fn introduce(&mut self, patient: &Resource) {
        if let Some(heard) = &mut self.intake.heard {
            let identifiers = patient.json.at("identifier").items().filter_map(fields::current_identifier);
            heard.patient(patient.id().as_deref().unwrap_or_default(), identifiers.collect());
        }
        if let Some(id) = patient.id() {
            fields::identifiers(patient.json).for_each(|other| self.intake.patients.also_known_as(&id, &other));
        }
    }

    fn bundle(&mut self, bundle: Json, around: &Surroundings) -> Result<()> {
        if bundle.at("link").items().any(|link| link.at("relation").text() == Some("next")) {
            self.intake.warn(Warning::new("paged_bundle", "a Bundle is one page of several; give every page"));
        }
        if let Some(heard) = &mut self.intake.heard {
            let (kind, entries) = (bundle.at("type").owned().unwrap_or_default(), bundle.at("entry").items().count());
            heard.envelope.bundle.get_or_insert(BundleHeader { kind, entries: entries as u32 });
        }
        self.intake.scopes += 1;
        let (scope, depth) = (self.intake.scopes, around.depth + 1);
        let (mut inside, mut members) = (Surroundings { scope, depth, ..Surroundings::default() }, Vec::new());
        for entry in bundle.at("entry").items() {
            let [method, url] = ["method", "url"].map(|name| entry.at("request").at(name).text());
            if let (Some("DELETE"), Some(url)) = (method, url.filter(|url| url.contains("Observation/"))) {
                self.intake.withdraw(&self.intake.patients.everyone(), 0, tail(url).to_owned());
            }
            let mut member = Some(entry.at("resource")).filter(|json| json.exists()).map(Resource::of).transpose()?;
            if let Some(member) = &mut member {
                let url = entry.at("fullUrl").owned();
                member.name = member.id().or_else(|| Some(tail(url.as_ref()?).to_owned()));
                if let Some(id) = &member.name {
                    let names = url.into_iter().chain([format!("{}/{id}", member.kind)]);
                    inside.ids.extend(names.map(|name| (name, id.clone())));
                }
                // A patient may stand after their results.
                if member.kind == "Patient" {
                    self.introduce(member);
                }
            }
            members.push(member);
        }
        for member in members {
            match member {
                Some(member) => self.entry(member, &inside)?,
                None => self.entries += 1,
            }
        }
        Ok(())
    }

    fn container(&mut self, container: &Resource, around: &Surroundings) -> Result<()> {
        self.intake.scopes += 1;
        let prefix = container.id().unwrap_or_else(|| format!("#{}", self.intake.scopes));
        let (scope, depth) = (around.scope, around.depth + 1);
        let mut inside = Surroundings { scope, depth, outer: Some(around), ..Surroundings::default() };
        let mut members = container.json.at("contained").items().map(Resource::of).collect::<Result<Vec<_>>>()?;
        for member in &mut members {
            let Some(own) = member.id() else { continue };
            let number = fields::identifiers(member.json).next().filter(|_| member.kind == "Patient");
            let id = number.unwrap_or_else(|| format!("{prefix}#{own}"));
            inside.ids.insert(format!("#{own}"), member.name.insert(id).clone());
        }
        let patient = inside.patient(container.json.at("subject")).map(str::to_owned);
        inside.patient = patient.as_deref();
        members.into_iter().try_for_each(|member| self.resource(member, &inside))?;
        self.clinical(container, &inside)
    }

    /// An Observation, DiagnosticReport or Specimen.
    fn clinical(&mut self, resource: &Resource, around: &Surroundings) -> Result<()> {
        let subject = resource.json.at("subject");
        if subject.is_list() || subject.number().is_some() {
            refuse!("has a subject that is not a FHIR reference, so its patient is unknown");
        }
        let patient = around.patient(subject);
        if let (Some(heard), Some(patient)) = (&mut self.intake.heard, patient) {
            heard.patient(patient, fields::subject_identifiers(subject));
        }
        if resource.kind == "Observation" {
            self.intake.owners(patient)?.inspect(|owners| self.observation(resource, owners, around));
            return Ok(());
        }
        let owners = match self.intake.patients.whose(patient)? {
            Whose::Ours(owners) => owners,
            Whose::Not(_) if patient.is_none() => Owners::default(),
            Whose::Not(_) => return Ok(()),
        };
        if resource.kind == "DiagnosticReport" {
            self.report(resource.json, &owners, around);
        } else if let (Some(id), Ok(Some(collected))) = (resource.id(), fields::collected(resource.json)) {
            self.intake.specimens.insert((around.scope, id), collected);
        }
        Ok(())
    }

    fn report(&mut self, report: Json, owners: &Owners, around: &Surroundings) {
        let (collected, issued) = (fields::collected(report).ok().flatten(), fields::issued(report));
        let specimen = report.at("specimen").items().next().and_then(|first| around.id(first));
        let is_withdrawn = fields::status(report).is_some_and(|status| status >= Status::Cancelled);
        for result in report.at("result").items() {
            let Some(id) = around.id(result).map(str::to_owned) else { continue };
            let is_here = result.at("reference").text().is_some_and(|reference| around.local(reference).is_some());
            let scope = if is_here { around.scope } else { 0 };
            if is_withdrawn {
                self.intake.withdraw(owners, scope, id.clone());
            }
            let known = self.intake.reports.entry((scope, id)).or_default();
            (known.collected, known.issued) = (known.collected.or(collected), known.issued.or(issued));
            known.specimen = known.specimen.take().or(specimen.map(str::to_owned));
        }
    }

    fn observation(&mut self, resource: &Resource, owners: &Owners, around: &Surroundings) {
        let (json, code) = (resource.json, fields::concept(resource.json.at("code")));
        let wanted: Vec<(T, Json)> = match (self.recognise)(&code) {
            Ok(test) => vec![(test, json)],
            Err(reason) => {
                // A panel may hold its results as components, and a retraction may have lost its code.
                let recognised = |part: Json<'_>| (self.recognise)(&fields::concept(part.at("code"))).ok();
                let parts: Vec<_> =
                    json.at("component").items().filter_map(|part| Some((recognised(part)?, part))).collect();
                if parts.is_empty() {
                    self.intake.leave(owners, reason, self.place, || code.label());
                    if let Some(id) = (fields::status(json) == Some(Status::Withdrawn)).then(|| resource.id()).flatten()
                    {
                        self.intake.withdraw(owners, 0, id);
                    }
                    return;
                }
                parts
            }
        };
        if resource.text.is_some_and(|text| !self.intake.seen.insert(FixedState::default().hash_one(text))) {
            return self.intake.leave(owners, REPEATED, self.place, || code.label());
        }
        for (test, holder) in wanted {
            let mut observation = Observation::new(self.place, test, fields::status(json), fields::value(holder));
            match fields::collected(json) {
                Ok(collected) => observation.collected = collected,
                Err(_) => observation.spoil(NO_DAY),
            }
            if json.at("modifierExtension").items().next().is_some() {
                observation.spoil("has a modifierExtension, which may change its meaning");
            }
            observation.specimen = around.id(json.at("specimen")).map(str::to_owned);
            (observation.id, observation.scope) = (resource.id(), around.scope);
            (observation.issued, observation.details) = (fields::issued(json), fields::details(holder));
            self.intake.take(owners, observation);
        }
    }
}
