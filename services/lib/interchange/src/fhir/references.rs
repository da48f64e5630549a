//! The many ways in which one resource points to another, brought to the other's id.

use foldhash::HashMap;

use super::json::Json;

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
    let mut parts = reference.rsplit(['/', '|', '=']);
    let last = parts.next().unwrap_or(reference);
    let id = if parts.next() == Some("_history") { parts.next().unwrap_or(last) } else { last };
    id.strip_prefix("urn:uuid:").unwrap_or(id)
}

impl Surroundings<'_> {
    /// The id of a resource that is here too.
    pub fn local(&self, reference: &str) -> Option<&str> {
        self.ids.get(reference).map(String::as_str).or_else(|| self.outer?.local(reference))
    }

    pub fn id<'a>(&'a self, target: Json<'a>) -> Option<&'a str> {
        match target.at("reference").or(|| target).text() {
            Some(reference) => Some(self.local(reference).unwrap_or_else(|| tail(reference))),
            None => target.at("identifier").at("value").text(),
        }
    }

    /// A subject may be given by name alone.
    pub fn patient<'a>(&'a self, subject: Json<'a>) -> Option<&'a str> {
        self.id(subject).or_else(|| subject.at("display").text()).or(self.patient)
    }
}
