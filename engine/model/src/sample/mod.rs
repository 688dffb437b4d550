//! A body to start from, for someone who sends a process a message by hand.
//!
//! It is made from the operation's WSDL, the activity's schema or, without either, the fields that its keys read. Where
//! a key lies in it is found by trial: each value is first a number of its own, and the key's rule says which it read.

mod draft;
mod json;
mod xml;

use uuid::Uuid;

use self::draft::{Draft, FIRST_MARK};
use crate::{
    Channel, MessageId, Outgoing, Process, Timestamp, Value,
    bundle::Bundle,
    process::{Inbound, Key},
};

pub struct Sample {
    pub content_type: &'static str,
    pub body: String,
    /// If a key is read from there.
    pub correlation_id: Option<String>,
    /// Whether the message has all the keys that were asked for.
    pub has_keys: bool,
}

fn draft(process: &Process, sources: &Bundle, inbound: &Inbound) -> Draft {
    let mut operations = process.operations.iter();
    let operation = operations.find(|one| inbound.channels.contains(&Channel::Operation(one.name.clone())));
    let from_wsdl = || {
        let (name, definitions) = operation?.input.as_ref()?;
        Some(xml::of_message(&definitions.schemas, definitions.messages.get(name)?))
    };
    let from_schema = || {
        let schema = inbound.schema.as_ref()?;
        let (path, content) = sources.resolve(&process.file, &schema.file)?;
        match serde_json::from_slice(content) {
            Ok(schema) => Some(json::of_schema(&schema)),
            Err(_) => xml::of_file(sources, path, schema.root.as_ref()),
        }
    };
    let described = from_wsdl().or_else(from_schema);
    described.unwrap_or_else(|| json::of_keys(inbound.correlations.iter().map(|used| used.key.text())))
}

/// `keys` has values by the name of their set.
pub fn sample(process: &Process, sources: &Bundle, inbound: &Inbound, keys: &[(String, Key)]) -> Sample {
    let draft = draft(process, sources, inbound);
    let message = |body: &str, correlation_id: Option<String>| {
        let mut message = Outgoing::new(Value::from_body(draft.content_type(), body.to_owned()));
        message.fields.correlation_id = correlation_id;
        message.stamp(MessageId(Uuid::nil()), Timestamp::MIN)
    };
    let wanted = Vec::from_iter(inbound.correlations.iter().filter_map(|used| {
        keys.iter().find(|(set, _)| **set == *process[used.set].name).map(|(_, key)| (&used.key, key))
    }));
    let (marked, mut filled) = (message(&draft.text, Some(FIRST_MARK.to_string())), Vec::new());
    for (rule, key) in &wanted {
        filled.extend(rule.of(&marked).into_iter().flat_map(|read| read.0).zip(&key.0));
    }
    let correlation_id =
        filled.iter().find(|(read, _)| *read == FIRST_MARK.to_string()).map(|(_, part)| (*part).clone());
    let body = draft.finish(&filled);
    let sent = message(&body, correlation_id.clone());
    let has_keys = wanted.iter().all(|(rule, key)| rule.of(&sent).is_ok_and(|read| read.matches(key)));
    Sample { content_type: draft.content_type(), body, correlation_id, has_keys }
}
