//! FHIR R4 as JSON: a resource, a Bundle, an array of either, or one to a line as in a bulk export.

mod references;
mod resource;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use immunofuse_domain::text::{BLOCK_BYTES, Text};
use immunofuse_domain::{Error, Place, Result, Warning, refuse};
use references::{Surroundings, tail};
use resource::{Identifier, Link, Malformed, Reference, Resource, list, parsed};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::intake::{Intake, Recognise};
use crate::patients::Whose;
use crate::{Concept, Observation, Owners, REPEATED, Status, Value};

/// Bundles within Bundles, and contained resources.
const MAX_DEPTH: u32 = 8;
const MALFORMED: &str = "not a valid FHIR Observation";

struct Reader<'a, T> {
    intake: &'a mut Intake<T>,
    recognise: Recognise<'a, T>,
    place: Place,
    entries: u64,
}

/// A resource with its text, and the id that others know it by.
struct Found<'a> {
    resource: Resource<'a>,
    json: &'a str,
    id: Option<String>,
}

fn not_json(error: serde_json::Error) -> Error {
    Error::invalid(format!("is not valid FHIR JSON; it may be truncated: {error}"))
}

fn found(json: &str) -> Result<Found<'_>> {
    let resource: Resource = serde_json::from_str(json).map_err(not_json)?;
    if resource.resource_type.is_empty() {
        refuse!("is JSON but not FHIR: it has no resourceType");
    }
    Ok(Found { resource, json, id: None })
}

/// A resource with no status is taken as final.
fn status_of(resource: &Resource) -> Option<Status> {
    resource.status.map_or(Some(Status::Final), |raw| Status::named(raw.get().trim_matches('"')))
}

fn identifiers(patient: &Resource) -> impl Iterator<Item = String> + use<> {
    list::<Identifier>(patient.identifier).into_iter().filter_map(|identifier| identifier.value)
}

impl<T: Clone> Reader<'_, T> {
    fn document(&mut self, json: &str) -> Result<()> {
        if !json.trim_start().starts_with('[') {
            return self.resource(found(json)?, &Surroundings::default());
        }
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(not_json)?;
        items.into_iter().try_for_each(|item| self.entry(found(item.get())?, &Surroundings::default()))
    }

    fn entry(&mut self, found: Found, around: &Surroundings) -> Result<()> {
        self.entries += 1;
        let place = Place { unit: "entry", number: self.entries, ..self.place };
        let outer = std::mem::replace(&mut self.place, place);
        self.resource(found, around).map_err(|error| error.at(place))?;
        self.place = outer;
        Ok(())
    }

    fn resource(&mut self, mut found: Found, around: &Surroundings) -> Result<()> {
        if around.depth > MAX_DEPTH {
            refuse!("nests resources deeper than the limit of {MAX_DEPTH}");
        }
        match &*found.resource.resource_type {
            "Bundle" => return self.bundle(found.resource, around),
            "Patient" => self.introduce(&found),
            "Observation" | "DiagnosticReport" | "Specimen" => match found.resource.contained.take() {
                Some(contained) => return self.container(found, contained, around),
                None => return self.clinical(found, around),
            },
            _ => {}
        }
        Ok(())
    }

    fn introduce(&mut self, patient: &Found) {
        if let Some(id) = patient.id.clone().or_else(|| patient.resource.id()) {
            identifiers(&patient.resource).for_each(|other| self.intake.patients.also_known_as(&id, &other));
        }
    }

    fn bundle(&mut self, bundle: Resource, around: &Surroundings) -> Result<()> {
        if list::<Link>(bundle.link).iter().any(|link| link.relation.as_deref() == Some("next")) {
            self.intake.warn(Warning::new("paged_bundle", "a Bundle is one page of several; give every page"));
        }
        self.intake.bundles += 1;
        let (scope, depth) = (self.intake.bundles, around.depth + 1);
        let (mut inside, mut members) = (Surroundings { scope, depth, ..Surroundings::default() }, Vec::new());
        for entry in bundle.entry.into_iter().flatten() {
            let deleted = entry.request.filter(|request| request.method.as_deref() == Some("DELETE"));
            if let Some(url) = deleted.and_then(|request| request.url).filter(|url| url.contains("Observation/")) {
                self.intake.withdraw(&self.intake.patients.everyone(), 0, tail(&url).to_owned());
            }
            let mut member = entry.resource.map(|raw| found(raw.get())).transpose()?;
            if let Some(member) = &mut member {
                member.id = member.resource.id().or_else(|| Some(tail(entry.full_url.as_ref()?).to_owned()));
                if let Some(id) = &member.id {
                    let typed = format!("{}/{id}", member.resource.resource_type);
                    inside.ids.extend(entry.full_url.into_iter().chain([typed]).map(|name| (name, id.clone())));
                }
                // A patient may stand after their results.
                if member.resource.resource_type == "Patient" {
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

    fn container(&mut self, container: Found, contained: Vec<&RawValue>, around: &Surroundings) -> Result<()> {
        let digest = || FixedState::default().hash_one(container.json).to_string();
        let prefix = container.id.clone().or_else(|| container.resource.id()).unwrap_or_else(digest);
        let (scope, depth) = (around.scope, around.depth + 1);
        let mut inside = Surroundings { scope, depth, outer: Some(around), ..Surroundings::default() };
        let mut members = contained.into_iter().map(|raw| found(raw.get())).collect::<Result<Vec<_>>>()?;
        for member in &mut members {
            let Some(own) = member.resource.id() else { continue };
            let number = identifiers(&member.resource).next().filter(|_| member.resource.resource_type == "Patient");
            let id = number.unwrap_or_else(|| format!("{prefix}#{own}"));
            inside.ids.insert(format!("#{own}"), member.id.insert(id).clone());
        }
        let subject = parsed(container.resource.subject).ok().flatten();
        let patient = inside.patient(subject.as_ref()).map(str::to_owned);
        inside.patient = patient.as_deref();
        members.into_iter().try_for_each(|member| self.resource(member, &inside))?;
        self.clinical(container, &inside)
    }

    /// An Observation, DiagnosticReport or Specimen.
    fn clinical(&mut self, Found { resource, json, id }: Found, around: &Surroundings) -> Result<()> {
        let Ok(subject) = parsed::<Reference>(resource.subject) else {
            refuse!("has a subject that is not a FHIR reference, so its patient is unknown");
        };
        let (patient, id) = (around.patient(subject.as_ref()), || id.clone().or_else(|| resource.id()));
        if resource.resource_type == "Observation" {
            let Some(owners) = self.intake.owners(patient)? else { return Ok(()) };
            if self.observation(&resource, json, id(), &owners, around).is_err() {
                self.intake.leave(&owners, MALFORMED, self.place, || id().unwrap_or_default());
            }
            return Ok(());
        }
        let owners = match self.intake.patients.whose(patient)? {
            Whose::Ours(owners) => owners,
            Whose::Not(_) if patient.is_none() => Owners::default(),
            Whose::Not(_) => return Ok(()),
        };
        if resource.resource_type == "DiagnosticReport" {
            self.report(&resource, &owners, around);
        } else if let (Some(id), Ok(Some(collected))) = (id(), resource.collected()) {
            self.intake.specimens.insert((around.scope, id), collected);
        }
        Ok(())
    }

    fn report(&mut self, report: &Resource, owners: &Owners, around: &Surroundings) {
        let (collected, issued) = (report.collected().ok().flatten(), report.issued());
        let specimen = list::<Reference>(report.specimen).first().and_then(|first| around.id(first)).map(str::to_owned);
        let is_withdrawn = status_of(report).is_some_and(|status| status >= Status::Cancelled);
        for result in list::<Reference>(report.result) {
            let Some(id) = around.id(&result).map(str::to_owned) else { continue };
            let is_here = result.reference.as_deref().is_some_and(|reference| around.local(reference).is_some());
            let scope = if is_here { around.scope } else { 0 };
            if is_withdrawn {
                self.intake.withdraw(owners, scope, id.clone());
            }
            let known = self.intake.reports.entry((scope, id)).or_default();
            (known.collected, known.issued) = (known.collected.or(collected), known.issued.or(issued));
            known.specimen = known.specimen.take().or_else(|| specimen.clone());
        }
    }

    fn observation(
        &mut self,
        resource: &Resource,
        json: &str,
        id: Option<String>,
        owners: &Owners,
        around: &Surroundings,
    ) -> Result<(), Malformed> {
        let code: Concept = parsed(resource.code)?.unwrap_or_default();
        let (mut wanted, components) = (Vec::new(), parsed::<Vec<Resource>>(resource.component)?.unwrap_or_default());
        match (self.recognise)(&code) {
            Ok(test) => wanted.push((test, resource, code)),
            Err(reason) => {
                // A panel may hold its results as components, and a retraction may have lost its code.
                for component in &components {
                    let code: Concept = parsed(component.code)?.unwrap_or_default();
                    wanted.extend((self.recognise)(&code).ok().map(|test| (test, component, code)));
                }
                if wanted.is_empty() {
                    self.intake.leave(owners, reason, self.place, || code.label());
                    if let Some(id) = id.clone().filter(|_| status_of(resource) == Some(Status::Withdrawn)) {
                        self.intake.withdraw(owners, 0, id);
                    }
                    return Ok(());
                }
            }
        }
        let is_new = self.intake.seen.insert(FixedState::default().hash_one((around.scope, &id, json)));
        for (test, holder, code) in wanted {
            if !is_new {
                self.intake.leave(owners, REPEATED, self.place, || code.label());
                continue;
            }
            let value = holder.value().unwrap_or_else(|_| Value::Unusable(MALFORMED, String::new()));
            let mut observation = Observation::new(self.place, test, status_of(resource), value);
            match resource.collected() {
                Ok(collected) => observation.collected = collected,
                Err(Malformed) => observation.spoil(crate::observation::NO_DAY),
            }
            if !list::<IgnoredAny>(resource.modifier_extension).is_empty() {
                observation.spoil("has a modifierExtension, which may change its meaning");
            }
            let specimen = parsed::<Reference>(resource.specimen).ok().flatten();
            observation.specimen = specimen.as_ref().and_then(|specimen| around.id(specimen)).map(str::to_owned);
            (observation.id, observation.scope) = (id.clone(), around.scope);
            (observation.issued, observation.details) = (resource.issued(), holder.details()?);
            self.intake.take(owners, observation);
        }
        Ok(())
    }
}

pub fn read<T: Clone>(intake: &mut Intake<T>, file: usize, mut text: Text, recognise: Recognise<T>) -> Result<()> {
    let mut reader = Reader { intake, recognise, place: Place { file, unit: "line", number: 1 }, entries: 0 };
    let first = text.peek(BLOCK_BYTES)?.iter().map(|(_, line)| line).find(|line| !line.trim().is_empty());
    if first.is_some_and(|line| serde_json::from_str::<IgnoredAny>(line).is_ok()) {
        return text.each_line(|number, line| {
            reader.place.number = number;
            reader.document(line)
        });
    }
    let mut documents = serde_json::Deserializer::from_str(text.whole()?).into_iter::<&RawValue>();
    documents.try_for_each(|document| reader.document(document.map_err(not_json)?.get()))
}
