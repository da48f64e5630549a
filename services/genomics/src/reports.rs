//! A laboratory's report of variants and TMB, as observations of HL7's Genomics Reporting, mCODE or the MII profiles.
//! A report lists only what is notable, so it gives no count and shows no gene to be wild type.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use immunofuse_domain::analyte::{TMB, Test};
use immunofuse_domain::ledger::shortened;
use immunofuse_domain::{Fate, Ledger, Warning};
use immunofuse_interchange::{
    Concept, NOT_A_NUMBER, Observation, Quantity, RANGE, SUPERSEDED, Status, VARIANT, Value, superseded,
};

use crate::classes::Class;
use crate::drivers::{self, Verdict};
use crate::genes::Gene;
use crate::hotspots::Numbering;
use crate::sample::{Exclusion, NO_DRIVER, ReportedTmb, Sample};
use crate::{copy_number, exon_14, hgvs};

// LOINC's components and answers, and MII's own.
const GENE: &[&str] = &["48018-6"];
const PROTEIN_CHANGE: &[&str] = &["48005-3"];
const CODING_CHANGE: &[&str] = &["48004-6"];
const TRANSCRIPT: &[&str] = &["51958-7"];
const SOURCE: &[&str] = &["48002-0"];
const COPIES: &[&str] = &["82155-3"];
const COPY_CHANGE: &[&str] = &["type", "48019-4"];
const FIRST_PARTNER: &[&str] = &["five-prime-gene"];
const SECOND_PARTNER: &[&str] = &["three-prime-gene"];
const PRESENT: &[&str] = &["LA9633-4"];
const GERMLINE: &[&str] = &["LA6683-2", "LA18194-3"];
/// The count from which laboratories commonly call an amplification.
const AMPLIFIED_COPIES: f64 = 6.0;

#[derive(Clone)]
pub enum Reported {
    Variant,
    Tmb(Test),
}

type Outcome = (Fate, &'static str);

pub fn recognise(code: &Concept) -> Result<Reported, &'static str> {
    match code.codes().filter_map(Test::coded).find(|test| *test.usual() == TMB) {
        Some(test) => Ok(Reported::Tmb(test)),
        None if code.has_any(&[VARIANT]) => Ok(Reported::Variant),
        None => Err("neither a variant nor TMB"),
    }
}

struct Variant<'a>(&'a [(Concept, Value)]);

impl<'a> Variant<'a> {
    fn of(observation: &'a Observation<Reported>) -> Self {
        Self(observation.details.as_ref().map_or(&[], |details| &details.components))
    }

    fn values(&self, codes: &'static [&str]) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.0.iter().filter(move |(code, _)| code.has_any(codes)).map(|(_, value)| value)
    }

    /// Each code and word of a component's value.
    fn texts(&self, codes: &'static [&str]) -> impl Iterator<Item = &'a str> + use<'a> {
        self.values(codes).flat_map(|value| match value {
            Value::Concept(concept) => concept.codes().chain(concept.words()).collect(),
            Value::Unusable(_, written) => vec![written.as_str()],
            _ => Vec::new(),
        })
    }

    fn genes(&self, codes: &'static [&str]) -> impl Iterator<Item = Gene> + use<'a> {
        // A bare number could be Entrez's or HGNC's.
        let gene =
            |text: &str| Gene::named(text).or_else(|| Gene::numbered(text).filter(|_| text.parse::<u32>().is_err()));
        self.texts(codes).filter_map(gene)
    }

    fn gene(&self) -> Option<Gene> {
        [SECOND_PARTNER, GENE, FIRST_PARTNER].into_iter().find_map(|codes| self.genes(codes).next())
    }

    fn change(&self, codes: &'static [&str]) -> Option<&'a str> {
        self.texts(codes).find(|text| text.contains(|c: char| c.is_ascii_digit()))
    }

    /// From -2 to 2.
    fn copy_level(&self) -> Option<f64> {
        let copies = self
            .values(COPIES)
            .find_map(|value| if let Value::Quantity(count) = value { Some(count.number) } else { None });
        let by_word = self.texts(COPY_CHANGE).find_map(|word| match word.to_lowercase().as_str() {
            "high-level-gain" | "amplification" => Some(2.0),
            "low-level-gain" => Some(1.0),
            _ => None,
        });
        by_word.or(copies.map(|copies| {
            if copies >= AMPLIFIED_COPIES {
                2.0
            } else if copies < 0.5 {
                -2.0
            } else {
                0.0
            }
        }))
    }

    fn is_fusion(&self) -> bool {
        self.values(FIRST_PARTNER).chain(self.values(SECOND_PARTNER)).next().is_some()
    }

    fn describe(&self) -> String {
        let gene = self.gene();
        let name = gene.map(Gene::symbol).or(self.texts(GENE).last()).unwrap_or("no gene");
        match (self.change(PROTEIN_CHANGE).or(self.change(CODING_CHANGE)), gene.zip(self.copy_level())) {
            (Some(change), _) => format!("{name} {}", change.rsplit(':').next().unwrap_or(change)),
            (None, Some((gene, level))) => copy_number::describe(gene, level),
            _ => format!("{name} {}", if self.is_fusion() { "fusion" } else { "variant" }),
        }
    }

    fn judge(&self, gene: Gene) -> Verdict {
        let (protein, coding) = (self.change(PROTEIN_CHANGE), self.change(CODING_CHANGE));
        let numbering = Numbering::of(self.texts(TRANSCRIPT).next().or(coding));
        let is_splice_site = coding
            .and_then(hgvs::coding_span)
            .is_some_and(|ends| ends.iter().any(|(_, distance)| [1, 2].contains(&distance.abs())));
        if gene == Gene::MET && exon_14::by_name(coding, protein, numbering) {
            Verdict::Driver(exon_14::EVIDENCE)
        } else if let Some(class) = protein.and_then(hgvs::class_of).or(is_splice_site.then_some(Class::Truncating)) {
            drivers::of_mutation(gene, class, protein, numbering)
        } else if self.is_fusion() {
            let [is_first, is_second] =
                [FIRST_PARTNER, SECOND_PARTNER].map(|site| self.genes(site).any(|one| one == gene));
            // A fusion reported under a kinase, with its partners left blank, is the laboratory's call of that kinase.
            if is_first && is_second { Verdict::Passenger } else { drivers::of_fusion(gene, !is_first, None) }
        } else if let Some(level) = self.copy_level().filter(|_| coding.is_none()) {
            drivers::of_copy_number(gene, level)
        } else {
            Verdict::UNREADABLE
        }
    }
}

fn take_variant(observation: &Observation<Reported>, sample: &mut Sample) -> Outcome {
    let variant = Variant::of(observation);
    match (&observation.value, variant.gene()) {
        (Value::Unusable(reason, _), _) => (Fate::Dropped, reason),
        (Value::Concept(answer), _)
            if !answer.has_any(PRESENT) && !answer.words().any(|word| word.eq_ignore_ascii_case("present")) =>
        {
            (Fate::Dropped, "not reported as present")
        }
        _ if variant
            .texts(SOURCE)
            .any(|source| GERMLINE.contains(&source) || crate::somatic::means_germline(source)) =>
        {
            (Fate::Dropped, Exclusion::Germline.reason())
        }
        (_, None) => (Fate::Dropped, NO_DRIVER),
        (_, Some(gene)) => sample.find(gene, variant.judge(gene), || variant.describe()),
    }
}

fn burden(test: &Test, value: &Value) -> Result<f64, &'static str> {
    match value {
        Value::Quantity(Quantity { censored: Some(_), .. }) => Err(RANGE),
        Value::Quantity(quantity) => {
            quantity.measure(test).ok_or("has a unit that is not mutations per Mb")?;
            TMB.check(quantity.number).map_err(|_| "an impossible TMB")
        }
        Value::Unusable(reason, _) => Err(reason),
        _ => Err(NOT_A_NUMBER),
    }
}

/// What became known of the tumour on each date, the undated first.
pub fn by_date(observations: &[Observation<Reported>], ledger: &mut Ledger) -> BTreeMap<Option<NaiveDate>, Sample> {
    let date_of = |observation: &Observation<Reported>| observation.time().map(|time| time.date());
    let replaced = superseded(observations, |observation| matches!(observation.test, Reported::Variant));
    let objection = |place: usize| replaced[place].then_some(SUPERSEDED).or(observations[place].status.objection());
    let mut burdens = BTreeMap::<_, Vec<f64>>::new();
    for (place, observation) in observations.iter().enumerate() {
        if let (Reported::Tmb(test), None) = (&observation.test, objection(place)) {
            burdens.entry(date_of(observation)).or_default().extend(burden(test, &observation.value));
        }
    }
    burdens.retain(|_, values| values.windows(2).any(|pair| pair[0] != pair[1]));

    let mut samples = BTreeMap::<_, Sample>::new();
    for (place, observation) in observations.iter().enumerate() {
        let describe = || match observation.test {
            Reported::Variant => Variant::of(observation).describe(),
            Reported::Tmb(_) => format!("TMB {}", observation.value),
        };
        let sample = samples.entry(date_of(observation)).or_default();
        let (fate, reason) = match (objection(place), &observation.test) {
            (Some(reason), _) => (Fate::Dropped, reason),
            (None, Reported::Variant) => take_variant(observation, sample),
            (None, Reported::Tmb(test)) => match burden(test, &observation.value) {
                Ok(_) if burdens.contains_key(&date_of(observation)) => {
                    (Fate::Dropped, "one of two different figures of one date")
                }
                Ok(value) => {
                    sample.reported_tmb = Some(ReportedTmb { value, assay: observation.assay() });
                    (Fate::Used, "the laboratory's own TMB")
                }
                Err(reason) => (Fate::Dropped, reason),
            },
        };
        let caution = match (fate, &observation.test) {
            (Fate::Used, _) if observation.status == Status::Preliminary => {
                Some(("preliminary", "is a preliminary result".into()))
            }
            (Fate::Dropped, Reported::Tmb(_)) if !replaced[place] => {
                Some(("dropped", format!("was left out: {reason}")))
            }
            _ => None,
        };
        sample
            .warnings
            .extend(caution.map(|(code, text)| Warning::new(code, format!("{} {text}", shortened(&describe())))));
        ledger.record(fate, reason, observation.place, describe);
    }
    samples.retain(|_, news| news.reported_tmb.is_some() || !news.findings.is_empty() || !news.warnings.is_empty());
    samples
}
