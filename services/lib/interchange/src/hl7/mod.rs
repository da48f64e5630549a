//! HL7 v2 ORU messages, alone or in a batch, with or without MLLP's framing.

mod segment;

use foldhash::HashMap;
use immunofuse_domain::envelope::{Identifier, MessageHeader};
use immunofuse_domain::text::Text;
use immunofuse_domain::{Moment, Place, Result, refuse};
use segment::{Segment, Syntax, moment};

use crate::envelope::MOST_IDENTIFIERS;
use crate::intake::{Intake, Recognise};
use crate::observation::NO_DAY;
use crate::patients::Whose;
use crate::{Coding, Concept, Details, Observation, Owners, Quantity, Status, Value};

/// An OBR segment. Its results wait here, because the specimen follows them.
struct Order<T> {
    id: Option<String>,
    status: Option<String>,
    issued: Option<Moment>,
    /// SPM-17 and OBR-7 as written.
    drawn: Option<String>,
    observed: Option<String>,
    /// Each with its OBX-14.
    results: Vec<(Owners, Observation<T>, Option<String>)>,
}

struct Reader<'a, T> {
    intake: &'a mut Intake<T>,
    recognise: Recognise<'a, T>,
    sent: Option<Moment>,
    is_result_message: bool,
    patient: Option<String>,
    /// Who assigned each patient's id.
    authorities: HashMap<String, String>,
    order: Order<T>,
}

impl<T> Default for Order<T> {
    fn default() -> Self {
        Self { id: None, status: None, issued: None, drawn: None, observed: None, results: Vec::new() }
    }
}

/// A coded field: a code, its text and its system, and then the same in another system.
fn concept(segment: &Segment, field: usize) -> Concept {
    let coding = |first: usize| {
        let [code, display, system] = [0, 1, 2].map(|next| segment.get(field, first + next));
        (code.is_some() || display.is_some()).then_some(Coding { system, code, display })
    };
    Concept { codings: [1, 4].into_iter().filter_map(coding).collect(), text: None }
}

fn header(segment: &Segment) -> MessageHeader {
    let field = |number| segment.with_usual_marks(number);
    MessageHeader {
        sending_application: field(3),
        sending_facility: field(4),
        receiving_application: field(5),
        receiving_facility: field(6),
        message_type: field(9),
        control_id: field(10),
        processing_id: field(11),
        version: field(12),
    }
}

/// An authority's account and visit numbers may equal another patient's record number, so they are left out, as are
/// its other ids where it gives a record number.
fn identifiers<'a>(segment: &Segment, ids: impl Iterator<Item = &'a str>) -> Vec<Identifier> {
    let (mut records, mut others) = (Vec::new(), Vec::new());
    for id in ids.take(MOST_IDENTIFIERS) {
        match segment.component_of(id, 5).as_deref() {
            Some("MR") => records.extend(segment.identifiers(id)),
            Some("AN" | "VN") => {}
            _ => others.extend(segment.identifiers(id)),
        }
    }
    others.retain(|other| records.iter().all(|record| record.system != other.system));
    [records, others].concat()
}

fn units(result: &Segment) -> [Option<String>; 2] {
    match [1, 2].map(|component| result.get(6, component)) {
        // Analysers send `10^9/L` without escaping it.
        [Some(ten), Some(power)] if ten.ends_with("10") => [Some(format!("{ten}^{power}")), None],
        units => units,
    }
}

fn value(result: &Segment) -> Value {
    let part = |component| result.get(5, component).unwrap_or_default();
    match result.get(2, 1).as_deref() {
        _ if result.repetitions(5).skip(1).any(|more| !more.is_empty()) => {
            Value::Unusable("has several values", part(1))
        }
        Some("CE" | "CWE" | "CNE") => Value::Concept(Box::new(concept(result, 5))),
        // A comparator, a number, and for a range or ratio a separator and another.
        Some("SN") => Value::in_message(&(1..=4).map(part).collect::<String>(), units(result)),
        _ => Value::in_message(&part(1), units(result)),
    }
}

impl<T: Clone> Reader<'_, T> {
    fn moment(&self, text: &str) -> Option<Moment> {
        moment(text, self.sent.and_then(|sent| sent.offset))
    }

    /// OBX-14 comes second to the specimen's time, because many senders put the time of analysis there.
    fn close_order(&mut self) {
        let order = std::mem::take(&mut self.order);
        for (owners, mut observation, observed) in order.results {
            if let Some(text) = order.drawn.as_ref().or(observed.as_ref()).or(order.observed.as_ref()) {
                observation.collected = self.moment(text);
                if observation.collected.is_none() {
                    observation.spoil(NO_DAY);
                }
            }
            self.intake.take(&owners, observation);
        }
    }

    /// The medical record number, or else the first id.
    fn patient(&mut self, segment: &Segment) -> Result<()> {
        let listed = [3, 2, 4].into_iter().flat_map(|field| segment.repetitions(field));
        let ids: Vec<_> = listed.filter_map(|id| Some((segment.component_of(id, 1)?, id))).collect();
        let is_record_number = |(_, id): &&(String, &str)| segment.component_of(id, 5).as_deref() == Some("MR");
        self.patient = None;
        if let Some((number, id)) = ids.iter().find(is_record_number).or(ids.first()) {
            if let Some(heard) = &mut self.intake.heard {
                heard.patient(number, identifiers(segment, ids.iter().map(|(_, id)| *id)));
            }
            if let Some(authority) = segment.component_of(id, 4)
                && *self.authorities.entry(number.clone()).or_insert_with(|| authority.clone()) != authority
            {
                refuse!("has the patient id of an earlier message from another authority; these may be two patients");
            }
            ids.iter().for_each(|(other, _)| self.intake.patients.also_known_as(number, other));
            self.patient = Some(number.clone());
        }
        Ok(())
    }

    fn open_order(&mut self, segment: &Segment) -> Result<()> {
        // One accession number may cover several panels.
        let number = segment.get(3, 1).or_else(|| segment.get(2, 1));
        let id = number.map(|number| format!("{number}^{}", segment.get(4, 1).unwrap_or_default()));
        let (status, issued) = (segment.get(25, 1), segment.get(22, 1).and_then(|text| self.moment(&text)));
        if let (Some("X"), Some(id)) = (status.as_deref(), &id)
            && let Whose::Ours(owners) = self.intake.patients.whose(self.patient.as_deref())?
        {
            self.intake.withdraw(&owners, 0, id.clone());
        }
        self.order = Order { id, status, issued, observed: segment.get(7, 1), ..Order::default() };
        Ok(())
    }

    fn result(&mut self, segment: &Segment, place: Place) -> Result<()> {
        let Some(owners) = self.intake.owners(self.patient.as_deref())? else { return Ok(()) };
        let code = concept(segment, 3);
        let recognised = if self.is_result_message { (self.recognise)(&code) } else { Err("not in an ORU message") };
        let test = match recognised {
            Ok(test) => test,
            Err(reason) => {
                self.intake.leave(&owners, reason, place, || code.label());
                return Ok(());
            }
        };
        let (letter, value) = (segment.get(11, 1).or(self.order.status.clone()), value(segment));
        let status = match letter.as_deref() {
            _ if self.order.status.as_deref() == Some("X") => Some(Status::Cancelled),
            // "Now final, and not sent again" must not replace the value.
            Some("U") if value == Value::Absent => Some(Status::Pending),
            letter => letter.map_or(Some(Status::Final), Status::named),
        };
        let mut observation = Observation::new(place, test, status, value);
        let upper_limit = segment.get(7, 1).and_then(|range| Quantity::top_of(&range));
        let method = segment.get(17, 2).or_else(|| segment.get(17, 1));
        observation.details = Some(Box::new(Details { method, upper_limit, components: Vec::new() }));
        (observation.id, observation.issued) = (self.order.id.clone(), self.order.issued.or(self.sent));
        observation.part = segment.get(4, 1).unwrap_or_default();
        self.order.results.push((owners, observation, segment.get(14, 1)));
        Ok(())
    }

    fn segment(&mut self, segment: &Segment, place: Place) -> Result<()> {
        if ["MSH", "PID", "OBR"].contains(&segment.name()) {
            self.close_order();
        }
        match segment.name() {
            "MSH" => {
                self.intake.heard.iter_mut().for_each(|heard| heard.message(header(segment)));
                self.sent = segment.get(7, 1).and_then(|text| moment(&text, None));
                self.is_result_message = segment.get(9, 1).is_some_and(|kind| kind.starts_with("ORU"));
                self.patient = None;
            }
            "PID" => self.patient(segment)?,
            "OBR" => self.open_order(segment)?,
            "OBX" => self.result(segment, place)?,
            "SPM" => self.order.drawn = self.order.drawn.take().or_else(|| segment.get(17, 1)),
            _ => {}
        }
        Ok(())
    }
}

pub fn read<T: Clone>(intake: &mut Intake<T>, file: usize, text: Text, recognise: Recognise<T>) -> Result<()> {
    let (bytes, mut syntax) = (text.into_bytes()?, None);
    let (sent, is_result_message, patient, authorities, order) = Default::default();
    let mut reader = Reader { intake, recognise, sent, is_result_message, patient, authorities, order };
    let lines = bytes.split(|byte| b"\r\n\x0b\x1c".contains(byte)).map(<[u8]>::trim_ascii);
    // Files joined with `cat` keep their byte-order marks.
    let lines = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
    let mut lines = (1..).zip(lines.filter(|line| !line.is_empty())).peekable();
    while let Some((number, line)) = lines.next() {
        let place = Place { file, unit: "segment", number };
        let mut read = || {
            if let Some(later) = memchr::memmem::rfind(line, b"MSH|^~").filter(|&start| start > 0) {
                refuse!("has a new message at byte {later}; end each segment with a line break");
            }
            if line.starts_with(b"MSH") {
                syntax = Some(Syntax::declared_in(line)?);
            }
            let Some(syntax) = syntax else { return Ok(()) };
            let text = syntax.encoding.decode_without_bom_handling(line).0;
            let segment = syntax.split(&text);
            if segment.name() == "OBX" && !segment.reaches(11) && lines.peek().is_none() && bytes.ends_with(line) {
                refuse!("ends before its status; the file may be truncated");
            }
            reader.segment(&segment, place)
        };
        read().map_err(|error| error.at(place))?;
    }
    reader.close_order();
    Ok(())
}
