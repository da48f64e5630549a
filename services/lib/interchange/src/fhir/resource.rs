//! The fields of FHIR resources that we read. Each stays unparsed until it is needed, because most lines of a bulk
//! export are of no interest, and because one name has different shapes in different resources.

use std::borrow::Cow;

use immunofuse_domain::{Moment, table};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Concept, Details, Quantity, Value};

type Field<'a> = Option<&'a RawValue>;

/// A field that does not have FHIR's shape.
pub struct Malformed;

impl From<serde_json::Error> for Malformed {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

pub fn parsed<'a, T: Deserialize<'a>>(field: Field<'a>) -> Result<Option<T>, Malformed> {
    Ok(field.map(|raw| serde_json::from_str(raw.get())).transpose()?)
}

/// Empty if the field is absent or is not such a list.
pub fn list<'a, T: Deserialize<'a>>(field: Field<'a>) -> Vec<T> {
    parsed(field).ok().flatten().unwrap_or_default()
}

/// Also a component of an Observation, which has its code and value under the same names.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource<'a> {
    #[serde(default, borrow)]
    pub resource_type: Cow<'a, str>,
    #[serde(borrow)]
    id: Field<'a>,
    pub identifier: Field<'a>,
    pub status: Field<'a>,
    pub subject: Field<'a>,
    pub code: Field<'a>,
    effective_date_time: Field<'a>,
    effective_instant: Field<'a>,
    effective_period: Field<'a>,
    collection: Field<'a>,
    issued: Field<'a>,
    value_quantity: Field<'a>,
    value_integer: Field<'a>,
    value_string: Field<'a>,
    value_codeable_concept: Field<'a>,
    value_range: Field<'a>,
    reference_range: Field<'a>,
    method: Field<'a>,
    device: Field<'a>,
    pub component: Field<'a>,
    pub specimen: Field<'a>,
    pub result: Field<'a>,
    pub modifier_extension: Field<'a>,
    pub contained: Option<Vec<&'a RawValue>>,
    pub entry: Option<Vec<Entry<'a>>>,
    pub link: Field<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    pub full_url: Option<String>,
    #[serde(borrow)]
    pub resource: Field<'a>,
    pub request: Option<Request>,
}

#[derive(Deserialize)]
pub struct Request {
    pub method: Option<String>,
    pub url: Option<String>,
}

#[derive(Deserialize)]
pub struct Link {
    pub relation: Option<String>,
}

#[derive(Deserialize)]
pub struct Identifier {
    pub value: Option<String>,
}

#[derive(Deserialize)]
pub struct Reference {
    pub reference: Option<String>,
    pub identifier: Option<Identifier>,
    pub display: Option<String>,
}

#[derive(Deserialize)]
struct Period {
    start: Option<String>,
    end: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collection {
    collected_date_time: Option<String>,
    collected_period: Option<Period>,
}

#[derive(Deserialize)]
struct Amount<'a> {
    #[serde(borrow)]
    value: Field<'a>,
    comparator: Option<String>,
    code: Option<String>,
    unit: Option<String>,
}

#[derive(Deserialize)]
struct Range<'a> {
    #[serde(borrow)]
    high: Option<Amount<'a>>,
    text: Option<String>,
}

impl Amount<'_> {
    fn into_value(self) -> Value {
        // Some senders quote the number.
        let Some(digits) = self.value.map(|raw| raw.get().trim_matches('"')) else { return Value::Absent };
        match digits.parse::<f64>() {
            Ok(number) if number.is_finite() => {
                Value::compared(self.comparator.as_deref(), number, [self.code, self.unit])
            }
            _ => Value::in_message(&format!("{}{digits}", self.comparator.unwrap_or_default()), [self.code, self.unit]),
        }
    }
}

fn moment(text: Option<String>) -> Result<Option<Moment>, Malformed> {
    text.map(|text| table::parse_moment(&text).map_err(|_| Malformed)).transpose()
}

impl Resource<'_> {
    pub fn id(&self) -> Option<String> {
        self.id.map(|raw| raw.get().trim_matches('"').to_owned())
    }

    /// Of an Observation, a DiagnosticReport or a Specimen.
    pub fn collected(&self) -> Result<Option<Moment>, Malformed> {
        let collection: Option<Collection> = parsed(self.collection)?;
        let (time, period) = collection.map_or((None, None), |when| (when.collected_date_time, when.collected_period));
        let time = parsed(self.effective_date_time.or(self.effective_instant))?.or(time);
        moment(time.or(parsed(self.effective_period)?.or(period).and_then(|period| period.start.or(period.end))))
    }

    pub fn issued(&self) -> Option<Moment> {
        parsed(self.issued).and_then(moment).ok().flatten()
    }

    pub fn value(&self) -> Result<Value, Malformed> {
        Ok(if let Some(amount) = parsed::<Amount>(self.value_quantity)? {
            amount.into_value()
        } else if let Some(number) = self.value_integer {
            Value::in_message(number.get().trim_matches('"'), [None, None])
        } else if let Some(text) = parsed::<String>(self.value_string)? {
            Value::in_message(&text, [None, None])
        } else if let Some(concept) = parsed(self.value_codeable_concept)? {
            Value::Concept(concept)
        } else if self.value_range.is_some() {
            Value::Unusable(crate::value::RANGE, String::new())
        } else {
            Value::Absent
        })
    }

    /// The top of the normal range, unless there are several ranges to choose from.
    fn upper_limit(&self) -> Option<Quantity> {
        let [Range { high, text }] = <[Range; 1]>::try_from(list(self.reference_range)).ok()?;
        let written = || Some(Value::in_message(crate::upper_end(&text?)?, [None, None]));
        if let Value::Quantity(limit) = high.map(Amount::into_value).or_else(written)? { Some(limit) } else { None }
    }

    pub fn details(&self) -> Result<Option<Box<Details>>, Malformed> {
        let component = |part: Resource| Ok((parsed(part.code)?.unwrap_or_default(), part.value()?));
        let components = parsed::<Vec<Resource>>(self.component)?.into_iter().flatten().map(component);
        let components = components.collect::<Result<Vec<_>, Malformed>>()?;
        let device = parsed::<Reference>(self.device)?.and_then(|device| device.display);
        let method =
            device.or(parsed::<Concept>(self.method)?.and_then(|method| Some(method.words().next()?.to_owned())));
        let upper_limit = self.upper_limit();
        let has_any = method.is_some() || upper_limit.is_some() || !components.is_empty();
        Ok(has_any.then(|| Box::new(Details { method, components, upper_limit })))
    }
}
