use immunofuse_domain::envelope as domain;

use crate::envelope::{BundleHeader, Identifier, Instance, MessageHeader, Patient};
use crate::{Envelope, mirror};

mirror!(Identifier, domain::Identifier, [system, value]);
mirror!(Patient, domain::Patient, [], convert[identifiers]);
mirror!(BundleHeader, domain::BundleHeader, [kind, entries]);
mirror!(
    MessageHeader,
    domain::MessageHeader,
    [
        sending_application,
        sending_facility,
        receiving_application,
        receiving_facility,
        message_type,
        control_id,
        processing_id,
        version
    ]
);
mirror!(Instance, domain::Instance, [class_uid, uid, study_uid, modality], optional[patient], dates[study_date]);
mirror!(
    Envelope,
    domain::Envelope,
    [refusal, has_results, withdraws],
    convert [patients, messages, instances],
    optional[bundle]
);
