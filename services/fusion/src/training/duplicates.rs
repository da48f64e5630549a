//! Which cases are one patient's. Were two in different folds, a model would be tested on what it had learnt.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use immunofuse_domain::Value;
use immunofuse_domain::cohort::Member;

use crate::inputs::Inputs;

/// Equal rows are taken for one patient's if fewer pairs than this would be equal by chance.
const BY_CHANCE: f64 = 0.05;

fn hashed(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Everything that is known of a case but its ids, by name.
fn cells<'a>(member: &Member, inputs: &'a Inputs) -> impl Iterator<Item = (&'a str, u64)> {
    let stated =
        inputs.case.clinical.iter().filter(|(name, _)| *name != "sample_id").map(|(name, value)| match value {
            Value::Number(number) => (name, number.to_bits()),
            Value::Text(text) => (name, hashed(text)),
        });
    let computed = inputs.computed.iter().map(|(name, value)| (name.as_str(), value.to_bits()));
    let bits =
        |name: &str| Vec::from_iter(inputs.visits.results(name).iter().map(|(day, value)| (*day, value.to_bits())));
    let dated = inputs.visits.columns().map(move |name| (name, hashed(bits(name))));
    stated.chain(computed).chain(dated).chain([("", hashed(format!("{:?}", member.recorded)))])
}

/// For each column, the chance that two cases have the same value.
fn chances_of_equality<'a>(members: &[&Member], cases: &[&'a Inputs]) -> HashMap<&'a str, f64> {
    let (mut counts, mut chances) = (HashMap::<_, f64>::new(), HashMap::new());
    members
        .iter()
        .zip(cases)
        .flat_map(|(member, inputs)| cells(member, inputs))
        .for_each(|cell| *counts.entry(cell).or_default() += 1.0);
    // Whole numbers, so that the order of the sum cannot matter.
    counts.into_iter().for_each(|((name, _), count)| *chances.entry(name).or_default() += count * count);
    chances.values_mut().for_each(|pairs: &mut f64| *pairs /= (cases.len() as f64).powi(2));
    chances
}

/// Each case's patient, as the place of that patient's first case.
pub fn patient_numbers(members: &[&Member], cases: &[&Inputs], notes: &mut Vec<String>) -> Vec<usize> {
    let (mut by_id, mut by_content, mut chances, mut twins) = (HashMap::new(), HashMap::new(), None, Vec::new());
    let mut numbers: Vec<usize> =
        members.iter().enumerate().map(|(case, member)| *by_id.entry(&member.patient_id).or_insert(case)).collect();
    if by_id.len() < members.len() {
        notes.push(format!(
            "{} case(s) repeat a patient_id; a patient's cases stay in one fold",
            members.len() - by_id.len()
        ));
    }
    for (case, (member, inputs)) in members.iter().zip(cases).enumerate() {
        let values: Vec<u64> = cells(member, inputs).map(|(_, value)| value).collect();
        let first = *by_content.entry(hashed(values)).or_insert(case);
        if first != case {
            let chances = chances.get_or_insert_with(|| chances_of_equality(members, cases));
            let chance: f64 = cells(member, inputs).map(|(name, _)| chances[name]).product();
            twins.extend((chance * (cases.len() as f64).powi(2) / 2.0 < BY_CHANCE).then_some((first, case)));
        }
    }
    let root = |numbers: &[usize], case: usize| {
        std::iter::successors(Some(case), |&at| Some(numbers[at]).filter(|earlier| *earlier != at))
            .last()
            .unwrap_or(case)
    };
    twins.retain(|&(first, twin)| {
        let [one, other] = [first, twin].map(|case| root(&numbers, case));
        numbers[one.max(other)] = one.min(other);
        one != other
    });
    if let Some(&(first, twin)) = twins.first() {
        let (count, lines) = (twins.len(), [first, twin].map(|case| members[case].line));
        notes.push(format!(
            "{count} row(s) duplicate another patient's under a different id, such as lines {} and {}; each pair stays \
             in one fold, but counts twice",
            lines[0], lines[1]
        ));
    }
    (0..numbers.len()).for_each(|case| numbers[case] = numbers[numbers[case]]);
    numbers
}
