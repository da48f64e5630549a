//! A prediction in words.

use immunofuse_domain::Prediction;

/// Neither end is ever certain.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        ..1.0 => "under 1%".into(),
        99.5.. => "over 99%".into(),
        whole => format!("{whole:.0}%"),
    }
}

/// As in `response`, from its definition.
fn outcome_name(scored: &Prediction) -> &str {
    scored.outcome.split(':').next().unwrap_or_default()
}

pub fn headline(scored: &Prediction) -> String {
    match (scored.response_probability.zip(scored.probability_interval), scored.risk, &scored.group) {
        (Some((chance, interval)), ..) => {
            let [chance, low, high] = [chance, interval.low, interval.high].map(percent);
            format!("{chance} chance of {} (95% interval {low} to {high})", outcome_name(scored))
        }
        (_, Some(ratio), _) => format!("hazard ratio {ratio:.2} for {}", outcome_name(scored)),
        (.., Some(group)) => format!("score {:.2}, {group}; not a probability", scored.score),
        _ => format!("score {:.2}; not a probability", scored.score),
    }
}

/// Text that Markdown shows as it is, with no link, image or markup.
pub fn markdown(text: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '!' | '|' | '&' | '~' | ':' | '@' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escaped).collect()
}
