//! Checks expectations. Each message, reply or call is looked at once, so a second expectation sees the next.

use std::fmt::Display;

use baton_interpreter::{Status, history::Happening};
use baton_model::{Destination, Fault, Fields, Response, Span, Target, Value, jms::Entry, value::Format};

use crate::{
    compare::{Match, differences, shown},
    partners::body_of,
    path,
    play::{Player, Sent, Stop},
    script::{Callee, Expectation, InstanceExpectation, Subject},
};

/// How many timers may fire while a scenario runs out, since an alarm may repeat for ever.
const MOST_LAST_TIMERS: usize = 200;

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn field<T: Display + PartialEq>(&mut self, name: &str, expected: Option<T>, found: Option<T>) {
        if let Some(expected) = expected.filter(|expected| Some(expected) != found.as_ref()) {
            let found = found.map_or("nothing".to_owned(), |found| format!("`{found}`"));
            self.0.push(format!("{name}: expected `{expected}`, found {found}"));
        }
    }

    fn headers(&mut self, expected: &[(String, String)], found: &[(String, String)]) {
        for (name, text) in expected {
            let found = found.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, text)| text);
            self.field(&format!("the header {name}"), Some(text), found);
        }
    }

    fn body(mut self, expectation: &Expectation, found: &Value) -> Self {
        let mut unlike = expectation.body.iter().flat_map(|body| differences("body", body, found, expectation.how));
        if let Some(first) = unlike.next() {
            let whole = (found.format() != Format::Bytes).then(|| format!("the whole body was {}", shown(found)));
            self.0.extend([first].into_iter().chain(unlike).chain(whole));
        }
        self
    }

    fn conclude(self, about: impl Display) -> Result<(), Stop> {
        if self.0.is_empty() { Ok(()) } else { Err(Stop(format!("{about}\n{}", self.0.join("\n")))) }
    }
}

/// The thing to examine, unless the expectation is already met or missed by its being there or not.
fn presence<T>(found: Option<T>, none: bool, what: &str, instead: &str) -> Result<Option<T>, Stop> {
    match (found, none) {
        (Some(_), true) => Err(Stop(format!("expected no {what}, found one"))),
        (None, false) => Err(Stop(format!("expected a {what}, found none{instead}"))),
        (found, _) => Ok(found),
    }
}

fn listed(opening: &str, items: impl Iterator<Item = String>) -> String {
    let items = Vec::from_iter(std::collections::BTreeSet::from_iter(items).into_iter().take(10));
    if items.is_empty() { String::new() } else { format!("\n{opening} {}", items.join(", ")) }
}

fn fault_name(fault: &Fault) -> &str {
    &fault.name.local
}

/// The fault with which the engine answered in the place of a `reply`.
fn failure(response: &Response) -> Option<&Fault> {
    response.fault.as_deref().filter(|fault| response.status == 500 && fault.status != Some(500))
}

impl Player<'_> {
    pub fn expect(&mut self, expectation: &Expectation) -> Result<(), Stop> {
        match &expectation.subject {
            Subject::Message { at, fields, delay } => self.expect_message(expectation, at, fields, *delay),
            Subject::Reply { operation, status, fault, headers } => {
                let Some(response) = self.next_reply(operation.as_deref(), expectation.none)? else { return Ok(()) };
                let (mut found, raised) = (Differences::default(), response.fault.as_deref());
                found.field("status", *status, Some(response.status));
                found.field("faultName", fault.as_deref(), raised.map(fault_name));
                found.headers(headers, &response.headers);
                if status.is_none() && fault.is_none() && (raised.is_some() || response.status >= 400) {
                    found.0.push(format!("expected success, found the status {}", response.status));
                }
                let mut found = found.body(expectation, &response.body.clone().unwrap_or_else(Value::null));
                let raised = raised.filter(|_| !found.0.is_empty());
                found.0.extend(raised.map(|fault| format!("its fault was {}: {}", fault_name(fault), fault.message)));
                found.conclude("the reply differs")
            }
            Subject::Call { callee, headers } => self.expect_call(expectation, callee, headers),
            Subject::Instance(standing) => self.expect_instance(standing, expectation.how),
            Subject::Settled => Differences(self.loose_ends()?).conclude("not everything comes to an end"),
            Subject::NothingElse => Differences(self.unexamined()).conclude("more has happened than was expected"),
        }
    }

    fn expect_message(
        &mut self,
        expectation: &Expectation,
        at: &Destination,
        wanted: &Fields,
        delay: Option<Span>,
    ) -> Result<(), Stop> {
        let elsewhere = self.messages.iter().map(|Sent { to, message, .. }| {
            match message.fields.properties.get("deadLetterReason") {
                Some(reason) => format!("{to} ({reason})"),
                None => to.to_string(),
            }
        });
        let (place, instead) =
            (self.messages.iter().position(|sent| sent.to == *at), listed("messages went to", elsewhere));
        let Some(place) = presence(place, expectation.none, &format!("message on {at}"), &instead)? else {
            return Ok(());
        };
        let Sent { message, delay: delayed, .. } = self.messages.remove(place);
        let (mut found, fields) = (Differences::default(), &message.fields);
        found.field("correlationId", wanted.correlation_id.as_ref(), fields.correlation_id.as_ref());
        found.field("producerId", wanted.producer_id(), fields.producer_id());
        found.field("replyTo", wanted.reply_to.as_ref(), fields.reply_to.as_ref());
        found.field("type", wanted.kind.as_ref(), fields.kind.as_ref());
        found.field("priority", wanted.priority, Some(fields.priority()));
        found.field("group", wanted.group.as_ref(), fields.group.as_ref());
        found.field("sender", wanted.sender.as_ref(), fields.sender.as_ref());
        let sent_at = message.timestamp;
        found.field("delay", delay.filter(|delay| sent_at.plus(*delay) != sent_at.plus(delayed)), Some(delayed));
        for (name, value) in &wanted.properties {
            let own = fields.properties.get(name).map(ToString::to_string);
            found.field(&format!("the property {name}"), Some(value.to_string()), own);
            let own = fields.properties.get(name).and_then(|own| Entry::from(own).java_type());
            found.field(&format!("the type of the property {name}"), Entry::from(value).hidden_type(), own);
        }
        found.body(expectation, &message.body).conclude(format!("the next message on {at} differs"))
    }

    fn next_reply(&mut self, operation: Option<&str>, none: bool) -> Result<Option<Response>, Stop> {
        // In WS-BPEL, either may be written with or without its partner link.
        let is_alias = |short: &str, long: &str| long.rsplit('/').next() == Some(short);
        let is_same = |one: &str, other: &str| one == other || is_alias(one, other) || is_alias(other, one);
        let known = self.sandbox.catalog().processes().flat_map(|version| &version.process.operations);
        let known = Vec::from_iter(known.map(|operation| &*operation.name));
        if let Some(name) = operation.filter(|name| !known.iter().any(|known| is_same(name, known))) {
            return Err(Stop(format!("no deployed process has the operation {name:?}")));
        }
        let is_wanted = |place: &usize| operation.is_none_or(|name| is_same(name, &self.requests[*place].operation));
        let open = self.requests.iter().filter(|request| request.response.is_none());
        let instead = listed("requests still wait at", open.map(|request| request.operation.clone()));
        let what = operation.map_or("reply".to_owned(), |operation| format!("reply to {operation}"));
        let place = presence(self.replies.iter().position(is_wanted), none, &what, &instead)?;
        let request = place.map(|place| &self.requests[self.replies.remove(place)]);
        Ok(request.and_then(|request| request.response.clone()))
    }

    /// The calls before it are passed over, so expectations of calls also check their order.
    fn expect_call(
        &mut self,
        expectation: &Expectation,
        callee: &Callee,
        headers: &[(String, String)],
    ) -> Result<(), Stop> {
        let others = self.calls.iter().map(|call| format!("({})", Callee::of(call)));
        let instead = listed("since the last one expected, calls went to", others);
        let place = self.calls.iter().position(|call| callee.fits(call));
        let earlier = self.passed_over.iter().position(|call| expectation.none && callee.fits(call));
        let Some(place) = presence(place.or(earlier), expectation.none, &format!("call to {callee}"), &instead)? else {
            return Ok(());
        };
        self.passed_over.extend(self.calls.drain(..place));
        let call = self.calls.remove(0);
        let mut found = Differences::default();
        found.headers(headers, if let Target::Http(request) = &call.target { &request.headers } else { &[] });
        found
            .body(expectation, &body_of(&call, expectation.body.as_ref(), &self.sandbox))
            .conclude(format!("the call to {} differs", Callee::of(&call)))
    }

    fn expect_instance(&mut self, wanted: &InstanceExpectation, how: Match) -> Result<(), Stop> {
        let mut examined = match wanted.count {
            Some(_) => self.instances(&wanted.which)?,
            None => vec![self.newest(&wanted.which)?],
        };
        if let Some(count) = wanted.count {
            examined.retain(|one| wanted.status.is_none_or(|status| status == one.summary.status));
            if examined.len() != count {
                return Err(Stop(format!("expected {count} such instances, found {}", examined.len())));
            }
        }
        for instance in examined {
            let (mut found, description) = (Differences::default(), &instance.description);
            found.field("status", wanted.status, Some(description.status));
            found.field(
                "faultName",
                wanted.fault.as_deref(),
                description.fault.as_ref().map(|it| fault_name(&it.fault)),
            );
            if let Some(label) = &wanted.waiting_at
                && !description.waiting_for.iter().any(|waiting| waiting.label == *label)
            {
                found.0.push(format!("it does not wait at {label}"));
            }
            for (name, expected) in &wanted.variables {
                let value = description.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
                if !instance.version.process.variables.iter().any(|declared| declared.name == *name) {
                    found.0.push(format!("the process has no variable ${name}"));
                } else {
                    found.0.extend(differences(&format!("${name}"), expected, &value.unwrap_or_else(Value::null), how));
                }
            }
            found.conclude(path::standing(&instance))?;
            self.foreseen.extend((wanted.status == Some(Status::Incident)).then_some(instance.summary.id));
        }
        Ok(())
    }

    fn unexamined(&self) -> Vec<String> {
        let messages = self.messages.iter().filter(|sent| !sent.is_call);
        let messages = messages.map(|sent| format!("a message on {}: {}", sent.to, shown(&sent.message.body)));
        let calls = self.passed_over.iter().chain(&self.calls).map(|call| format!("a call to {}", Callee::of(call)));
        let replies = self.replies.iter().map(|place| &self.requests[*place]);
        let replies = replies.filter(|request| request.response.as_ref().and_then(failure).is_none());
        messages
            .chain(calls)
            .chain(replies.map(|request| format!("a reply to {}", request.operation)))
            .take(20)
            .collect()
    }

    /// Lets the timers run out, and names the instances that are stuck and the requests that no `reply` answered.
    pub fn loose_ends(&mut self) -> Result<Vec<String>, Stop> {
        for _ in 0..MOST_LAST_TIMERS {
            let Some(next) = self.next_timer() else { break };
            self.advance(next)?;
        }
        let instances = self.sandbox.instances()?;
        let was_taken = |id| {
            let mut entries = instances.iter().flat_map(|one| self.sandbox.history(one.summary.id));
            entries.any(|(_, entry)| matches!(entry.what, Happening::Received(_, taken, ..) if taken == id))
        };
        let untaken = self.queued_requests.iter().filter(|(id, _)| !was_taken(*id));
        let untaken = untaken.map(|(_, to)| format!("a request on {to} gets no reply: no instance takes it"));
        let live = instances.iter().filter(|one| !one.summary.status.is_ended());
        let unanswered = self.requests.iter().filter_map(|request| {
            let outcome = match request.response.as_ref().filter(|_| !request.has_expired) {
                None => "no instance answers it".to_owned(),
                Some(response) => format!("its instance fails with {}", fault_name(failure(response)?)),
            };
            Some(format!("a request to {} gets no reply: {outcome}", request.operation))
        });
        Ok(live.map(path::standing).chain(unanswered).chain(untaken).collect())
    }
}
