use base64::prelude::{BASE64_STANDARD, Engine};
use immunofuse_domain::wording::{headline, outcome_name, percent};
use immunofuse_domain::{Case, ModalityReport, ModelCard, Prediction, RESEARCH_NOTICE, Warning};
use immunofuse_report::{Frame, Gauge, page};
use maud::{Html, html};

use super::context::Context;
use super::{Subject, charts};
use crate::messages::{listed, significant};

const STYLE: Html = Html::from_already_escaped_const(include_str!("page.css"));
/// With more, the page would not be one sheet. The prediction's JSON has them all.
const MOST_NOTES: usize = 8;
const MOST_CHARTS: usize = 3;
const MOST_PICTURES: usize = 5;

fn meaning(prediction: &Prediction) -> Html {
    let outcome = outcome_name(prediction);
    let Some(((chance, interval), usual)) =
        prediction.response_probability.zip(prediction.probability_interval).zip(prediction.base_rate)
    else {
        return html! {
            p.figure.plain { (headline(prediction)) }
            @if let Some(ratio) = prediction.risk {
                p { "At any time, this patient's risk is " (format!("{ratio:.2}")) " times that of the average patient whom the model was tested on." }
            } @else {
                p { "No probability can be given for this patient. The score is " (prediction.score_meaning) "." }
            }
        };
    };
    let in_100 = |share: f64| (100.0 * share).round().clamp(1.0, 99.0);
    let comparison = match (interval.low > usual, interval.high < usual) {
        (true, _) => "more than",
        (_, true) => "fewer than",
        _ => "not clearly different from",
    };
    let gauge = Gauge {
        label: format!("Chance of {outcome}, per cent"),
        value: [chance, interval.low, interval.high].map(|it| 100.0 * it),
        usual: 100.0 * usual,
    };
    html! {
        p.figure { strong { (percent(chance)) } " chance of " (outcome) span { "95% interval " (percent(interval.low)) " to " (percent(interval.high)) } }
        (gauge.markup())
        p {
            "Of 100 patients like this one, about " (in_100(chance)) " would have " (if outcome == "response" { "a response" } else { outcome })
            ". That is " (comparison) " the " (in_100(usual)) " in 100 among the model's patients with such data. It does not say what would happen with another treatment."
        }
    }
}

fn biomarkers(context: &Context) -> Html {
    let rows = [
        ("PD-L1 TPS", context.pdl1_tps.map(|tps| format!("{}%", significant(tps, 3))), "not known"),
        ("TMB", context.tmb.map(|tmb| format!("{} per Mb", significant(tmb, 3))), "not known"),
        ("LIPI", context.lipi.as_ref().map(|(points, group)| format!("{points} of 2, {group}")), "cannot be computed"),
        (
            "LORIS",
            context.loris.as_ref().map(|(score, group)| format!("{score:.2} of 1, {group}")),
            "cannot be computed",
        ),
    ];
    html! {
        table { tbody { @for (name, value, lacking) in rows { tr {
            th scope="row" { (name) }
            @if let Some(value) = value { td { strong { (value) } } } @else { td.faint { (lacking) } }
        } } } }
    }
}

fn modalities(all: &[ModalityReport]) -> Html {
    let (largest, has_attention) = (
        all.iter().filter_map(|it| it.risk).map(f64::abs).fold(1.0, f64::max),
        all.iter().any(|it| it.attention.is_some()),
    );
    html! {
        table {
            thead { tr {
                th scope="col" { "Data" } th scope="col" colspan="2" { "Risk; lower is better" }
                @if has_attention { th scope="col" { "Attention" } }
            } }
            tbody { @for modality in all { tr {
                th scope="row" { (modality.name.replace('_', " ")) }
                @if let Some(risk) = modality.risk {
                    td { (immunofuse_report::leaning(risk / largest)) }
                    td { (format!("{risk:+.2}")) " " (match risk { ..-0.05 => "favourable", 0.05.. => "unfavourable", _ => "neutral" }) }
                } @else {
                    td.faint colspan="2" { (if modality.present { "used, with no risk of its own" } else { "missing" }) }
                }
                @if has_attention { td { @if let Some(share) = modality.attention { (format!("{:.0}%", 100.0 * share)) } } }
            } } }
        }
    }
}

/// An upload's id says nothing to a reader, so a file goes by its kind.
fn without_ids(text: &str, case: &Case) -> String {
    let stored = case.files.iter().filter(|file| file.digest.is_some());
    stored.fold(text.to_owned(), |text, file| text.replace(&format!(" {}", file.name), ""))
}

fn notes(case: &Case, prediction: &Prediction, context: &Context, lesser: &[&Warning]) -> Vec<String> {
    let mut notes =
        Vec::from_iter(lesser.iter().map(|warning| warning.message.clone()).chain(context.gaps.iter().cloned()));
    if notes.len() > MOST_NOTES {
        let more = notes.split_off(MOST_NOTES - 1).len();
        notes.push(format!("and {more} more, in the full result"));
    }
    notes.extend(
        (!prediction.unused.is_empty()).then(|| format!("not used by this model: {}", listed(&prediction.unused))),
    );
    notes.iter().map(|note| without_ids(note, case)).collect()
}

fn model(card: &ModelCard) -> Html {
    html! {
        p {
            strong { "Model " (card.name) ", version " (card.version) } " (" (card.method) "). It predicts " (card.outcome) ". "
            @if !card.cancer_types.is_empty() { "For " (card.cancer_types.join(", ")) ". " }
            (card.description)
        }
        @if !card.validation.is_empty() {
            p { strong { "In held-out patients: " } (Vec::from_iter(card.validation.iter().map(ToString::to_string)).join("; ")) "." }
        }
    }
}

fn heading(case_id: &str, facts: Html) -> Html {
    html! { header { h1 { "Immunotherapy report: " bdi { (case_id) } } p { (facts) } p.notice { (RESEARCH_NOTICE) } } }
}

pub fn of(subject: &Subject, card: &ModelCard, case: &Case, prediction: &Prediction, context: &Context) -> String {
    let (mut serious, lesser): (Vec<_>, Vec<_>) =
        prediction.warnings.iter().partition(|warning| warning.seriousness().is_some());
    serious.sort_by_key(|warning| warning.seriousness());
    let trends = context.trends.iter().map(|trend| charts::trend(trend, case.index_date.is_some()));
    let small =
        Vec::from_iter(charts::over_time(prediction, case.index_date).into_iter().chain(trends).take(MOST_CHARTS));
    let (notes, survival) = (notes(case, prediction, context, &lesser), charts::survival(prediction));
    let facts = [
        case.test_case.then(|| "Test case".into()),
        case.cancer_type.clone(),
        case.index_date.map(|date| format!("First dose {date}")),
        prediction.as_of.map(|date| format!("Data up to {date}")),
        Some(format!("Computed {}", subject.computed_on)),
    ];
    let body = html! {
        (heading(&subject.case_id, html! { (Vec::from_iter(facts.into_iter().flatten()).join(" · ")) }))
        main {
            @if subject.superseded || !serious.is_empty() {
                ul.alerts {
                    @if subject.superseded { li { strong { "Superseded: " } "the case has changed since. Score it again." } }
                    @for warning in serious { li { strong { "Warning: " } (without_ids(&warning.message, case)) } }
                }
            }
            div.columns.lead {
                section { h2 { "Prediction" } (meaning(prediction)) }
                section {
                    h2 { "Usual biomarkers" } (biomarkers(context))
                    @if !prediction.evidence.is_empty() { p.faint { (listed(&prediction.evidence)) } }
                }
            }
            div.columns {
                @if let Some(chart) = &survival {
                    section { (chart.in_frame(&Frame::HALF_SHEET)) p.faint { "The numbers at risk are of the patients that the curves were fitted to." } }
                }
                section {
                    @if !prediction.modalities.is_empty() { h2 { "What the score rests on" } (modalities(&prediction.modalities)) }
                    @if !notes.is_empty() { h2 { "Missing, old or unused" } ul.notes { @for note in notes { li { (note) } } } }
                }
            }
            @if !context.pictures.is_empty() {
                div.pictures { @for picture in context.pictures.iter().take(MOST_PICTURES) { figure {
                    img alt=(picture.caption) src={ "data:image/png;base64," (BASE64_STANDARD.encode(&picture.png)) };
                    figcaption { (picture.caption) }
                } } }
            }
            @if !small.is_empty() { div.trends { @for chart in small { (chart.in_frame(&Frame::THIRD_SHEET)) } } }
        }
        footer { (model(card)) }
    };
    page(&format!("Immunotherapy report: {}", subject.case_id), STYLE, body)
}

/// So that an earlier run's report is never left to be taken for this one's.
pub fn of_failure(case_id: &str, cause: &str) -> String {
    let body = html! { (heading(case_id, html! {})) main { ul.alerts { li { strong { "Not scored: " } (cause) } } } };
    page(&format!("Immunotherapy report: {case_id}"), STYLE, body)
}
