//! Making and editing a case. The form becomes the API's own request, and so has its checks.

use std::collections::HashMap;

use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use immunofuse_domain::{Error, table};
use maud::{Html, html};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::layout;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::cases::{self, CaseFacts, StoredCase};
use crate::routes::cases::{NewCase, patched};

type Typed = HashMap<String, String>;

enum Input {
    Text,
    Number,
    Date,
    /// Values and their labels.
    Choice(&'static [(&'static str, &'static str)]),
}

use Input::{Choice, Date, Number, Text};

const YES_OR_NO: Input = Choice(&[("1", "yes"), ("0", "no")]);
/// Each starts with its code, since a browser takes "PR", typed, for the first that starts so: not "progression".
const RESPONSES: [(&str, &str); 5] = [
    ("CR", "CR: complete response"),
    ("PR", "PR: partial response"),
    ("SD", "SD: stable disease"),
    ("PD", "PD: progression"),
    ("NE", "NE: not evaluable"),
];

type Field = (&'static str, &'static str, Input);

const IDENTITY: [Field; 6] = [
    ("case_id", "Case id", Text),
    ("value", "Patient's number", Text),
    ("system", "Who issued that number", Text),
    ("cancer_type", "Cancer, such as NSCLC", Text),
    ("index_date", "First dose", Date),
    ("test_case", "Test case", Choice(&[("1", "yes")])),
];
const CLINICAL: [Field; 18] = [
    ("pdl1_tps", "PD-L1 TPS (%)", Number),
    ("tmb", "TMB (per Mb)", Number),
    ("gene_panel", "Gene panel", Text),
    ("egfr_driver", "EGFR driver", YES_OR_NO),
    ("alk_driver", "ALK driver", YES_OR_NO),
    ("stk11_driver", "STK11 driver", YES_OR_NO),
    ("albumin_g_dl", "Albumin (g/dL)", Number),
    ("nlr", "NLR", Number),
    ("dnlr", "Derived NLR", Number),
    ("ldh_u_l", "LDH (U/L)", Number),
    ("ldh_upper_limit_u_l", "LDH's upper limit (U/L)", Number),
    ("therapy_line", "Line of therapy", Number),
    ("age", "Age", Number),
    ("sex", "Sex", Text),
    ("ecog", "ECOG", Number),
    ("pack_years", "Pack-years", Number),
    ("stage", "Stage", Text),
    ("regimen", "Regimen", Text),
];
const OUTCOME: [Field; 5] = [
    ("bor", "Best response", Choice(&RESPONSES)),
    ("pfs_months", "Months free of progression", Number),
    ("pfs_event", "Then progressed or died", YES_OR_NO),
    ("os_months", "Months alive", Number),
    ("os_event", "Then died", YES_OR_NO),
];

/// Of a clinical fact.
pub fn label(name: &str) -> &str {
    CLINICAL.iter().find(|field| field.0 == name).map_or(name, |field| field.1)
}

fn typed_as(case: &StoredCase) -> Typed {
    let (facts, mut typed) =
        (json!(case.listed.facts), Typed::from([("revision".into(), case.listed.revision.to_string())]));
    let holders = [
        (&IDENTITY[..], &facts),
        (&IDENTITY, &facts["identifiers"][0]),
        (&CLINICAL, &facts["clinical"]),
        (&OUTCOME, &facts["outcome"]),
    ];
    for (name, value) in
        holders.iter().flat_map(|(fields, holder)| fields.iter().map(|field| (field.0, &holder[field.0])))
    {
        let text = match value {
            Value::Bool(false) if name == "test_case" => None,
            Value::Bool(flag) => Some(u8::from(*flag).to_string()),
            other => other.as_f64().map(|number| number.to_string()).or(other.as_str().map(Into::into)),
        };
        typed.extend(text.map(|text| (name.to_owned(), text)));
    }
    typed
}

/// The fields that differ from `before`, as a merge patch. The form has the first identifier, and any others stay.
fn changes(typed: &Typed, before: &Typed, known: &CaseFacts) -> Answer<Map<String, Value>> {
    let text = |of: &Typed, name: &str| of.get(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let value = |name: &str| match text(typed, name) {
        Some(text) if name.ends_with("_months") => {
            table::parse_number(&text).map(Value::from).map_err(|error| error.at(name))
        }
        Some(text) if name.ends_with("_event") || name == "test_case" => Ok(json!(text == "1")),
        other => Ok(json!(other)),
    };
    let changed = |fields: &[Field]| {
        let names = fields.iter().map(|field| field.0).filter(|name| text(typed, name) != text(before, name));
        names.map(|name| Ok((name.to_owned(), value(name)?))).collect::<Result<Map<_, _>, Error>>()
    };
    let mut patch = changed(&IDENTITY)?;
    if [patch.remove("system"), patch.remove("value")].iter().any(Option::is_some) {
        let (system, value) = (text(typed, "system"), text(typed, "value"));
        let first = value.map(|value| json!({"system": system.unwrap_or_default(), "value": value}));
        patch.insert(
            "identifiers".into(),
            first.into_iter().chain(known.identifiers.iter().skip(1).map(|it| json!(it))).collect(),
        );
    }
    patch.extend([("clinical".into(), changed(&CLINICAL)?.into()), ("outcome".into(), changed(&OUTCOME)?.into())]);
    Ok(patch)
}

fn fields(legend: &str, fields: &[Field], typed: &Typed) -> Html {
    html! {
        fieldset.card { legend { (legend) } div.grid { @for (name, label, input) in fields {
            @let value = typed.get(*name).filter(|value| !value.is_empty());
            label { (label) @match input {
                Text => { input name=(name) value=[value] autocomplete="off"; }
                Number => { input name=(name) value=[value] inputmode="decimal" autocomplete="off"; }
                Date => { input type="date" name=(name) value=[value]; }
                Choice(options) => select name=(name) {
                    option value="" { (if *name == "test_case" { "no" } else { "not known" }) }
                    @for (own, label) in *options { option value=(own) selected[value.is_some_and(|it| it == own)] { (label) } }
                    // As the API was given it, so that saving does not lose it.
                    @if let Some(other) = value.filter(|it| options.iter().all(|(own, _)| it != own)) { option selected { (other) } }
                },
            } }
        } } }
    }
}

fn page(caller: &Caller, typed: &Typed, refusal: Option<&Problem>) -> Response {
    let revision = typed.get("revision");
    let body = html! {
        @if let Some(refusal) = refusal { (layout::alert(&refusal.detail)) }
        p.hint { "Every field may be left empty. A value typed here wins over one from a file." }
        form method="post" {
            (fields("Whose case it is", &IDENTITY, typed))
            (fields("At the first dose", &CLINICAL, typed))
            @if let Some(revision) = revision {
                (fields("Outcome, which no prediction reads", &OUTCOME, typed))
                input type="hidden" name="revision" value=(revision);
            }
            button { (if revision.is_some() { "Save" } else { "Create the case" }) }
        }
    };
    layout::page(Some(caller), if revision.is_some() { "Edit the case" } else { "New case" }, body)
}

/// A refusal keeps what was typed.
fn answer(caller: &Caller, typed: &Typed, saved: Answer<StoredCase>) -> Response {
    match saved {
        Ok(case) => Redirect::to(&format!("/console/cases/{}", case.listed.id)).into_response(),
        Err(refusal) => (StatusCode::from_u16(refusal.status).unwrap_or_default(), page(caller, typed, Some(&refusal)))
            .into_response(),
    }
}

pub async fn blank(caller: Caller) -> Response {
    page(&caller, &Typed::new(), None)
}

pub async fn filled(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    Ok(page(&caller, &typed_as(&cases::get(&caller, id).await?), None))
}

pub async fn create(caller: Caller, Form(typed): Form<Typed>) -> Response {
    let saved = async {
        let nothing = NewCase::default().checked()?;
        cases::create(&caller, patched(&nothing, changes(&typed, &Typed::new(), &nothing)?)?).await
    };
    answer(&caller, &typed, saved.await)
}

pub async fn edit(caller: Caller, Path(id): Path<Uuid>, Form(typed): Form<Typed>) -> Answer<Response> {
    let case = cases::get(&caller, id).await?;
    let (before, known) = (typed_as(&case), case.listed.facts.clone());
    let saved = async {
        if typed.get("revision") != before.get("revision") {
            return Err(Problem::new(
                StatusCode::PRECONDITION_FAILED,
                "someone has edited the case since this form was opened; open it again",
            ));
        }
        cases::edit(&caller, case, patched(&known, changes(&typed, &before, &known)?)?).await
    };
    Ok(answer(&caller, &typed, saved.await))
}
