//! Reads a scenario file. Nothing unknown passes in silence, since a misspelt expectation would check nothing.

use std::{fmt::Display, str::FromStr};

use baton_core::Command;
use baton_decide::Placement;
use baton_interpreter::{Outcome, SetKey, Status, TimerChoice};
use baton_languages::connector::{Syntaxes, source_kinds};
use baton_model::{
    Destination, Fault, FaultData, FaultName, Fields, Outgoing, Property, Response, Timestamp, Value,
    diagnostic::{Diagnostic, Diagnostics, hint, nearest},
    message::MAX_PRIORITY,
    process::Key,
};
use baton_xml::{Document, Node};

use crate::{
    compare::Match,
    content,
    element::Element,
    script::{
        Action, Callee, Expectation, Input, InstanceExpectation, Scenario, Sending, SourceName, Step, Stub, Subject,
        Suite, Which,
    },
};

const STEPS: [&str; 12] = [
    "send",
    "advance",
    "stub",
    "setting",
    "operate",
    "deliver",
    "expectMessage",
    "expectReply",
    "expectCall",
    "expectInstance",
    "expectSettled",
    "expectNothingElse",
];
const ENTRANCES: [&str; 4] = ["operation", "queue", "topic", "schedule"];
const FIELDS: [&str; 8] = ["correlationId", "producerId", "replyTo", "type", "priority", "group", "sender", "delay"];
const CALLEE: [&str; 8] = ["url", "endpoint", "path", "method", "queue", "topic", "process", "operation"];
const CHECK: [&str; 2] = ["match", "none"];

pub fn read(file: &str, bytes: &[u8], syntaxes: &Syntaxes) -> Result<Suite, Vec<Diagnostic>> {
    let inputs = &Vec::from_iter(ENTRANCES.into_iter().chain(source_kinds(syntaxes).map(|kind| kind.attribute)));
    let callee = &Vec::from_iter(CALLEE.iter().chain(syntaxes.iter().flat_map(|it| it.vocabulary().callee)).copied());
    let mut reader = Reader { file, inputs, callee, diagnostics: Diagnostics::default() };
    let suite = match Document::parse(bytes) {
        Ok(document) => Some(reader.suite(&document.root_element())),
        Err(error) => {
            reader.diagnostics.error(file, error.position, "malformedXml", error.message);
            None
        }
    };
    suite.filter(|_| reader.diagnostics.error_count() == 0).ok_or_else(|| reader.diagnostics.into_sorted())
}

struct Reader<'a> {
    file: &'a str,
    /// The attributes that choose where a message comes in, and those that choose a call, with the connectors'.
    inputs: &'a [&'static str],
    callee: &'a [&'static str],
    diagnostics: Diagnostics,
}

fn text(element: &Node, name: &str) -> Option<String> {
    element.attribute(name).map(str::to_owned)
}

fn which(element: &Node) -> Which {
    Which { process: text(element, "process"), key: text(element, "key") }
}

/// The steps of a scenario.
impl Reader<'_> {
    fn suite(&mut self, root: &Node) -> Suite {
        let mut suite = Suite { process: text(root, "process"), deploy: Vec::new(), scenarios: Vec::new() };
        if !root.is("", "scenarios") {
            self.error(root, "unknownElement", "expected <scenarios>, in no namespace, as the root");
            return suite;
        }
        self.shape(root, &[&["process"]], &["deploy", "scenario"]);
        for deploy in root.elements_named("", "deploy") {
            self.shape(&deploy, &[&["path"]], &[]);
            suite.deploy.extend(self.required(&deploy, "path").map(|path| (path, deploy.position())));
        }
        suite.scenarios = root.elements_named("", "scenario").map(|scenario| self.scenario(&scenario)).collect();
        if suite.scenarios.is_empty() {
            self.error(root, "missingElement", "<scenarios> needs a <scenario>");
        }
        suite
    }

    fn scenario(&mut self, element: &Node) -> Scenario {
        self.shape(element, &[&["name", "start", "clock", "alone"]], &STEPS);
        let step = |step: Node| {
            Some(Step { action: self.action(&step)?, position: step.position(), source: Element::of(&step) })
        };
        let steps = element.elements().filter_map(step).collect();
        if !element.elements().any(|step| step.local_name() == "send") {
            self.error(element, "missingElement", "a <scenario> needs a <send>, or nothing happens in it");
        }
        Scenario {
            name: self.required(element, "name").unwrap_or_default(),
            start: self.time(element, "start"),
            jumps: self.choice(element, "clock", &[("runs", false), ("jumps", true)]).unwrap_or(false),
            is_alone: self.flag(element, "alone"),
            steps,
        }
    }

    fn action(&mut self, step: &Node) -> Option<Action> {
        Some(match step.local_name() {
            "send" => Action::Send(self.sending(step, &["ttl", "instanceId", "outcome", "refused"], &[])?),
            "deliver" => Action::Deliver(which(step), self.sending(step, &["key"], &["correlation"])?, self.keys(step)),
            "advance" => {
                self.shape(step, &[&["by", "to"]], &[]);
                match self.one_of(step, &["by", "to"])?.0 {
                    "by" => Action::AdvanceBy(self.parsed(step, "by")?),
                    _ => Action::AdvanceTo(self.time(step, "to")?),
                }
            }
            "stub" => Action::Stub(Box::new(self.stub(step))),
            "setting" => {
                let (name, value) = self.named_value(step, &[])?;
                Action::Setting(name, value)
            }
            "operate" => Action::Operate(which(step), self.command(step)?),
            _ => Action::Expect(Box::new(self.expectation(step)?)),
        })
    }

    /// `own` and `children` are what the step takes besides a message.
    fn sending(&mut self, step: &Node, own: &[&str], children: &[&str]) -> Option<Box<Sending>> {
        let attributes: [&[&str]; 4] = [self.inputs, &FIELDS, &["process", "messageId", "endpoint"], own];
        let body = self.carrier(step, &attributes, &[&["property", "header"], children].concat());
        let input = match self.one_of(step, self.inputs)? {
            ("operation", name) => Input::Operation(name),
            ("schedule", name) => Input::Schedule(name),
            ("queue" | "topic", _) => Input::Destination(self.destination(step)?),
            (attribute, address) => Input::Source(SourceName { attribute, address, endpoint: text(step, "endpoint") }),
        };
        if let Some(attribute) = step.attribute_node("endpoint").filter(|_| !matches!(input, Input::Source(_))) {
            self.error(&attribute, "conflictingAttributes", "`endpoint` applies only with a source that is at one");
        }
        if !matches!(input, Input::Operation(_)) {
            for attribute in ["outcome", "refused"].iter().filter_map(|name| step.attribute_node(name)) {
                let message = "only an operation answers its sender; expect a message or a dead letter instead";
                self.error(&attribute, "conflictingAttributes", message);
            }
        }
        let mut fields = self.fields(step);
        fields.http =
            self.texts(step, "header").into_iter().map(|(name, text)| (name.to_ascii_lowercase(), text)).collect();
        let outcomes =
            [("started", Placement::Started), ("delivered", Placement::Delivered), ("held", Placement::Held)];
        let (ttl, delay, has_body) = (self.parsed(step, "ttl"), self.parsed(step, "delay"), body.is_some());
        Some(Box::new(Sending {
            process: text(step, "process"),
            input,
            message: Outgoing { fields, ttl, delay, ..Outgoing::new(body.unwrap_or_else(Value::null)) },
            has_body,
            message_id: self.parsed(step, "messageId"),
            instance_id: self.parsed(step, "instanceId"),
            outcome: self.choice(step, "outcome", &outcomes),
            refused: self.parsed(step, "refused"),
        }))
    }

    /// A key of several parts has a `correlation` for each.
    fn keys(&mut self, step: &Node) -> Vec<SetKey> {
        let parts = self.texts(step, "correlation");
        let key = |parts: &[(String, String)]| SetKey {
            set: parts[0].0.as_str().into(),
            key: Key::new(parts.iter().map(|(_, part)| part.clone()).collect()),
        };
        parts.chunk_by(|one, other| one.0 == other.0).map(key).collect()
    }

    fn stub(&mut self, step: &Node) -> Stub {
        let own = ["status", "faultName", "fail", "after", "times"];
        let body = self.carrier(step, &[self.callee, &own], &["header", "request"]);
        let fault_name = step.attribute("faultName");
        let code = step.attribute("status").map(str::trim).filter(|code| *code != "200");
        let is_code = |code: &str| !code.is_empty() && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
        // Only an endpoint has codes that are not HTTP's.
        let status = match code.filter(|code| is_code(code) && step.attribute("endpoint").is_some()) {
            Some(code) => code.parse().ok().or(Some(500)),
            None => self.parsed(step, "status"),
        };
        let status = status.unwrap_or(if fault_name.is_some() { 422 } else { 200 });
        let fault = fault_name.map(|name| Fault {
            status: Some(status),
            data: body.clone().map(|value| FaultData { value, declared_type: None }),
            ..Fault::new(FaultName::plain(name), format!("the reply was the fault {name}"))
        });
        let failures = [
            ("unreachable", Outcome::Unreachable("a stub says so".to_owned())),
            ("refused", Outcome::Refused("a stub says so".to_owned())),
            ("timeout", Outcome::TimedOut),
        ];
        let failure = self.choice(step, "fail", &failures);
        if failure.is_some() && (body.is_some() || fault.is_some() || step.attribute("status").is_some()) {
            self.error(step, "conflictingAttributes", "a <stub> with `fail` gives no status, fault or body");
        }
        let response =
            Response { headers: self.texts(step, "header"), fault: fault.map(Box::new), ..Response::new(status, body) };
        Stub {
            callee: self.callee(step),
            request: self.only(step, "request").and_then(|request| {
                Some((self.value(&request, &["match"])?, self.strictness(&request).unwrap_or(Match::Part)))
            }),
            outcome: failure.unwrap_or(Outcome::Answered(response)),
            code: code.map(String::from),
            after: self.parsed(step, "after").unwrap_or_default(),
            times: self.parsed(step, "times"),
        }
    }

    fn command(&mut self, step: &Node) -> Option<Command> {
        self.shape(step, &[&["action", "process", "key", "activity"]], &["variable"]);
        self.required(step, "action")?;
        let commands = [
            ("retry", Command::Retry),
            ("skip", Command::Skip { activity: text(step, "activity") }),
            ("suspend", Command::Suspend),
            ("resume", Command::Resume),
            ("terminate", Command::Terminate { compensate: false }),
            ("compensate", Command::Terminate { compensate: true }),
            ("fireTimer", Command::FireTimer(TimerChoice { activity: text(step, "activity"), due: None })),
            ("setVariables", Command::SetVariables(self.named_values(step, "variable"))),
        ];
        self.choice(step, "action", &commands)
    }

    fn expectation(&mut self, step: &Node) -> Option<Expectation> {
        let (body, subject) = match step.local_name() {
            "expectMessage" => {
                let body = self.carrier(step, &[&["queue", "topic"], &FIELDS, &CHECK], &["property"]);
                let (fields, delay) = (self.fields(step), self.parsed(step, "delay"));
                (body, Subject::Message { at: self.destination(step)?, fields, delay })
            }
            "expectReply" => {
                let body = self.carrier(step, &[&["operation", "status", "faultName"], &CHECK], &["header"]);
                let (operation, fault) = (text(step, "operation"), text(step, "faultName"));
                let (status, headers) = (self.parsed(step, "status"), self.texts(step, "header"));
                (body, Subject::Reply { operation, status, fault, headers })
            }
            "expectCall" => {
                let body = self.carrier(step, &[self.callee, &CHECK], &["header"]);
                (body, Subject::Call { callee: self.callee(step), headers: self.texts(step, "header") })
            }
            "expectInstance" => (None, Subject::Instance(self.standing(step))),
            name @ ("expectSettled" | "expectNothingElse") => {
                self.shape(step, &[], &[]);
                (None, if name == "expectSettled" { Subject::Settled } else { Subject::NothingElse })
            }
            _ => return None,
        };
        let how = self.strictness(step).unwrap_or(Match::Whole);
        Some(Expectation { subject, body, how, none: self.flag(step, "none") })
    }

    fn standing(&mut self, step: &Node) -> InstanceExpectation {
        let attributes = ["process", "key", "count", "status", "waitingAt", "faultName", "match"];
        self.shape(step, &[&attributes], &["variable"]);
        let variables = self.named_values(step, "variable").into_iter().map(|(name, value)| (name.into(), value));
        InstanceExpectation {
            which: which(step),
            count: self.parsed(step, "count"),
            status: self.choice(step, "status", &Status::ALL.map(|status| (status.as_str(), status))),
            waiting_at: text(step, "waitingAt"),
            fault: text(step, "faultName"),
            variables: variables.collect(),
        }
    }
}

/// The parts that several steps have.
impl Reader<'_> {
    fn callee(&self, element: &Node) -> Callee {
        Callee(self.callee.iter().filter_map(|name| Some(((*name).to_owned(), text(element, name)?))).collect())
    }

    fn strictness(&mut self, element: &Node) -> Option<Match> {
        self.choice(element, "match", &[("whole", Match::Whole), ("part", Match::Part)])
    }

    fn destination(&mut self, step: &Node) -> Option<Destination> {
        let (kind, name) = self.one_of(step, &["queue", "topic"])?;
        let destination = if kind == "queue" { Destination::queue(&name) } else { Destination::topic(&name) };
        destination.map_err(|error| self.error(step, "invalidValue", error)).ok()
    }

    fn fields(&mut self, step: &Node) -> Fields {
        let mut fields = Fields {
            correlation_id: text(step, "correlationId"),
            reply_to: self.parsed(step, "replyTo"),
            kind: text(step, "type"),
            priority: self.parsed(step, "priority"),
            group: text(step, "group"),
            sender: text(step, "sender"),
            ..Fields::default()
        };
        if let Some(id) = text(step, "producerId") {
            fields.set_producer_id(id);
        }
        if fields.priority > Some(MAX_PRIORITY) {
            self.error(step, "invalidValue", format!("`priority` must be 0 to {MAX_PRIORITY}"));
        }
        for element in step.elements_named("", "property") {
            let Some((name, value)) = self.named_value(&element, &["untyped", "type"]) else { continue };
            let property = content::property(&value, element.attribute("type"));
            let Ok(property) = property.map_err(|cause| self.error(&element, "invalidValue", cause)) else { continue };
            let untyped = self.flag(&element, "untyped");
            fields.properties.insert(name, if untyped { Property::Untyped(property.to_string()) } else { property });
        }
        fields
    }

    fn texts(&mut self, step: &Node, kind: &str) -> Vec<(String, String)> {
        self.named_values(step, kind).into_iter().map(|(name, value)| (name, content::text(&value))).collect()
    }

    /// Checks a step that may have a body, and gives that: its `<body>`, or else its own text.
    fn carrier(&mut self, step: &Node, attributes: &[&[&str]], children: &[&str]) -> Option<Value> {
        self.diagnostics.check_attributes(self.file, step, &attributes.concat());
        self.children(step, &[children, &["body"]].concat());
        match (self.only(step, "body"), content::own_text(step)) {
            (None, text) if text.is_empty() => None,
            (None, text) => content::json(&text).map_err(|cause| self.error(step, "invalidValue", cause)).ok(),
            (Some(body), text) if text.is_empty() => self.value(&body, &[]),
            (Some(body), _) => {
                self.error(&body, "repeatedElement", "the body is given twice: here, and as text beside it");
                None
            }
        }
    }

    fn value(&mut self, element: &Node, attributes: &[&str]) -> Option<Value> {
        self.diagnostics.check_attributes(self.file, element, &[attributes, &content::ATTRIBUTES].concat());
        content::read(element).map_err(|cause| self.error(element, "invalidValue", cause)).ok()
    }

    fn named_value(&mut self, element: &Node, attributes: &[&str]) -> Option<(String, Value)> {
        let value = self.value(element, &[attributes, &["name"]].concat());
        Some((self.required(element, "name")?, value?))
    }

    fn named_values(&mut self, step: &Node, kind: &str) -> Vec<(String, Value)> {
        step.elements_named("", kind).filter_map(|element| self.named_value(&element, &[])).collect()
    }
}

/// The shape of elements.
impl Reader<'_> {
    fn error(&mut self, at: &Node, code: &'static str, message: impl ToString) {
        self.diagnostics.error(self.file, at.position(), code, message.to_string());
    }

    /// Of an element that holds no text.
    fn shape(&mut self, element: &Node, attributes: &[&[&str]], children: &[&str]) {
        self.diagnostics.check_attributes(self.file, element, &attributes.concat());
        self.children(element, children);
        if !content::own_text(element).is_empty() {
            self.error(element, "unexpectedText", format!("<{}> takes no text", element.local_name()));
        }
    }

    fn children(&mut self, element: &Node, allowed: &[&str]) {
        for child in element.elements().filter(|child| !allowed.iter().any(|name| child.is("", name))) {
            let (owner, name) = (element.local_name(), child.local_name());
            let is_body = allowed.contains(&"body") && nearest(name, allowed.iter().copied()).is_none();
            let way_out = if is_body { "an XML body goes inside <body>".to_owned() } else { hint(name, allowed) };
            self.error(&child, "unknownElement", format!("<{owner}> cannot hold <{name}>; {way_out}"));
        }
    }

    fn only(&mut self, element: &Node, name: &str) -> Option<Node> {
        self.diagnostics.only_child(self.file, element, "", name)
    }

    fn required(&mut self, element: &Node, name: &'static str) -> Option<String> {
        self.one_of(element, &[name]).map(|(_, value)| value)
    }

    fn one_of(&mut self, element: &Node, names: &[&'static str]) -> Option<(&'static str, String)> {
        let mut found = names.iter().filter_map(|name| Some((*name, text(element, name)?)));
        let first = found.next().filter(|_| found.next().is_none());
        if first.is_none() {
            let count = if names.len() == 1 { "the attribute" } else { "exactly one of" };
            let message = format!("<{}> needs {count} `{}`", element.local_name(), names.join("`, `"));
            self.error(element, "missingAttribute", message);
        }
        first
    }

    fn converted<T>(&mut self, element: &Node, name: &str, f: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let attribute = element.attribute_node(name)?;
        let converted = f(attribute.value().trim());
        converted.map_err(|cause| self.error(&attribute, "invalidValue", format!("in `{name}`: {cause}"))).ok()
    }

    fn parsed<T: FromStr<Err: Display>>(&mut self, element: &Node, name: &str) -> Option<T> {
        self.converted(element, name, |text| text.parse().map_err(|error: T::Err| error.to_string()))
    }

    fn time(&mut self, element: &Node, name: &str) -> Option<Timestamp> {
        self.converted(element, name, Timestamp::parse)
    }

    fn choice<T: Clone>(&mut self, element: &Node, name: &str, choices: &[(&str, T)]) -> Option<T> {
        self.converted(element, name, |text| {
            let chosen = choices.iter().find(|(word, _)| *word == text).map(|(_, value)| value.clone());
            let words = || Vec::from_iter(choices.iter().map(|(word, _)| *word)).join(", ");
            chosen.ok_or_else(|| format!("expected one of {}, found `{text:.80}`", words()))
        })
    }

    fn flag(&mut self, element: &Node, name: &str) -> bool {
        self.choice(element, name, &[("yes", true), ("no", false)]).unwrap_or(false)
    }
}
