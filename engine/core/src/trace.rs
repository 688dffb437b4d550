//! Spans, and W3C Trace Context: reading and writing `traceparent` and `tracestate`.
//!
//! An invalid `traceparent` is ignored together with its `tracestate`. An invalid `tracestate` is ignored alone.
//! The propagator of OpenTelemetry comes only with its whole SDK, which is why this is written here.

use std::collections::BTreeMap;

use baton_interpreter::State;
use baton_model::{Fields, Property};
use uuid::Uuid;

pub const TRACEPARENT: &str = "traceparent";
pub const TRACESTATE: &str = "tracestate";

const SAMPLED: u8 = 1;
/// Sampled, and a random trace id. Others must be passed on as zero.
const KNOWN_FLAGS: u8 = 3;
const MOST_MEMBERS: usize = 32;
const STATE_BYTES: usize = 512;
const LONG_MEMBER_BYTES: usize = 128;
const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Clone, Debug, PartialEq)]
pub struct TraceContext {
    pub trace: u128,
    pub span: u64,
    pub flags: u8,
    /// May be empty.
    pub state: String,
}

impl TraceContext {
    pub fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        let mut parts = traceparent.trim_matches(BLANKS).split('-');
        let mut hex = |digits: usize| {
            let is_hex = |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(parts.next().filter(|part| part.len() == digits).filter(is_hex)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)? as u8);
        // A later version may have more parts.
        let is_valid = version != 0xff && (version > 0 || parts.next().is_none()) && trace != 0 && span != 0;
        let state = || tracestate.and_then(normalize_state).unwrap_or_default();
        is_valid.then(|| Self { trace, span, flags: flags & KNOWN_FLAGS, state: state() })
    }

    /// A message's own properties come before the headers of the request that brought it.
    pub fn of(fields: &Fields) -> Option<Self> {
        Self::in_properties(&fields.properties).or_else(|| Self::in_map(&fields.http))
    }

    fn in_properties(properties: &BTreeMap<String, Property>) -> Option<Self> {
        let text = |name| match properties.get(name)? {
            Property::String(text) | Property::Untyped(text) => Some(text.as_str()),
            _ => None,
        };
        Self::parse(text(TRACEPARENT)?, text(TRACESTATE))
    }

    fn in_map(headers: &BTreeMap<String, String>) -> Option<Self> {
        Self::parse(headers.get(TRACEPARENT)?, headers.get(TRACESTATE).map(String::as_str))
    }

    pub fn in_headers(headers: &[(String, String)]) -> Option<Self> {
        let text = |wanted| Some(headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.as_str());
        Self::parse(text(TRACEPARENT)?, text(TRACESTATE))
    }

    pub fn in_state(state: &State) -> Option<Self> {
        let (traceparent, tracestate) = state.trace.as_ref()?.split_once(' ')?;
        Self::parse(traceparent, Some(tracestate))
    }

    pub fn id_in(state: &State) -> Option<String> {
        Self::in_state(state).map(|context| format!("{:032x}", context.trace))
    }

    pub fn is_sampled(&self) -> bool {
        self.flags & SAMPLED != 0
    }

    fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace, self.span, self.flags)
    }

    fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        let state = (!self.state.is_empty()).then(|| (TRACESTATE.to_owned(), self.state.clone()));
        [(TRACEPARENT.to_owned(), self.traceparent())].into_iter().chain(state)
    }

    /// Another trace was put there on purpose, or came with the headers of the message that is being passed on.
    fn yields_to(&self, present: Option<Self>) -> bool {
        present.is_some_and(|present| present.trace != self.trace)
    }

    pub fn write_to_properties(&self, properties: &mut BTreeMap<String, Property>) {
        if !self.yields_to(Self::in_properties(properties)) {
            properties.remove(TRACESTATE);
            properties.extend(self.pairs().map(|(name, value)| (name, Property::String(value))));
        }
    }

    pub fn write_to_map(&self, headers: &mut BTreeMap<String, String>) {
        if !self.yields_to(Self::in_map(headers)) {
            headers.remove(TRACESTATE);
            headers.extend(self.pairs());
        }
    }

    pub fn write_to_headers(&self, headers: &mut Vec<(String, String)>) {
        if !self.yields_to(Self::in_headers(headers)) {
            headers.retain(|(name, _)| ![TRACEPARENT, TRACESTATE].iter().any(|ours| name.eq_ignore_ascii_case(ours)));
            headers.extend(self.pairs());
        }
    }

    pub fn write_to_state(&self, state: &mut State) {
        state.trace = Some(format!("{} {}", self.traceparent(), self.state).into());
    }
}

/// Without blanks and empty members, and cut to size as the standard says: long members first, then the last.
fn normalize_state(text: &str) -> Option<String> {
    let members = text.split(',').map(|member| member.trim_matches(BLANKS)).filter(|member| !member.is_empty());
    let mut members = Vec::from_iter(members.take(MOST_MEMBERS + 1));
    if members.len() > MOST_MEMBERS || !members.iter().all(|member| is_member(member)) {
        return None;
    }
    while members.iter().map(|member| member.len() + 1).sum::<usize>() > STATE_BYTES + 1 {
        let long = members.iter().rposition(|member| member.len() > LONG_MEMBER_BYTES);
        members.remove(long.unwrap_or(members.len() - 1));
    }
    Some(members.join(","))
}

fn is_member(member: &str) -> bool {
    let Some((key, value)) = member.split_once('=') else { return false };
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    [key, value].iter().all(|part| (1..=256).contains(&part.len()))
        && key.bytes().take(1).all(is_plain)
        && key.bytes().all(|byte| is_plain(byte) || b"_-*/@".contains(&byte))
        && value.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
}

/// With OTLP's numbers.
#[derive(Clone, Copy)]
pub enum SpanKind {
    Internal = 1,
    Server = 2,
    Client = 3,
    Consumer = 5,
}

/// A span without its times. It never has a message's content or a URL's path or query.
pub struct TraceSpan {
    /// Names this span as the parent.
    pub context: TraceContext,
    pub parent: u64,
    pub name: String,
    pub kind: SpanKind,
    pub attributes: Vec<(&'static str, serde_json::Value)>,
    pub link: Option<TraceContext>,
    /// The name of what went wrong.
    pub error: Option<String>,
}

impl TraceSpan {
    /// Its id is the second half of `id`, which the variant's bits keep from being zero.
    pub fn new(parent: &TraceContext, id: Uuid, name: String, kind: SpanKind) -> Self {
        let context = TraceContext { span: id.as_u64_pair().1, ..parent.clone() };
        Self { context, parent: parent.span, name, kind, attributes: Vec::new(), link: None, error: None }
    }
}
