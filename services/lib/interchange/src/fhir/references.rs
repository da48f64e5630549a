//! The many ways in which one resource points to another, brought to the other's id.

use foldhash::HashMap;

use super::resource::Reference;

/// What a resource's references are read within: a Bundle, a container, or nothing.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub scope: u32,
    pub depth: u32,
    /// Ids by `fullUrl`, by `Type/id`, and by `#id` for contained resources.
    pub ids: HashMap<String, String>,
    /// The container's subject.
    pub patient: Option<&'a str>,
    pub outer: Option<&'a Self>,
}

/// The id in `Patient/7`, `urn:uuid:7`, `https://host/Patient/7/_history/2` or `Patient?identifier=system|7`.
pub fn tail(reference: &str) -> &str {
    let current = reference.split_once("/_history").map_or(reference, |(current, _)| current);
    current.rsplit(['/', '|', '=']).next().unwrap_or(current).trim_start_matches("urn:uuid:")
}

impl Surroundings<'_> {
    /// The id of a resource that is here too.
    pub fn local(&self, reference: &str) -> Option<&str> {
        self.ids.get(reference).map(String::as_str).or_else(|| self.outer?.local(reference))
    }

    pub fn id<'a>(&'a self, target: &'a Reference) -> Option<&'a str> {
        match &target.reference {
            Some(reference) => Some(self.local(reference).unwrap_or_else(|| tail(reference))),
            None => target.identifier.as_ref()?.value.as_deref(),
        }
    }

    /// A subject may be given by name alone.
    pub fn patient<'a>(&'a self, subject: Option<&'a Reference>) -> Option<&'a str> {
        subject.and_then(|subject| self.id(subject).or(subject.display.as_deref())).or(self.patient)
    }
}
