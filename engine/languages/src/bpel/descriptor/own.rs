//! Baton's own descriptor, which binds partner links to queues, topics, URLs and endpoints. It is read strictly.

use std::fmt::Display;

use baton_model::{
    Destination, Span,
    diagnostic::Diagnostics,
    endpoint,
    soap::{self, AddressingVersion, security::Security},
    time::delays,
};
use baton_xml::SourceNode;

use super::{Descriptors, SetSetting, Setting, Settings, SoapOptions, report};

pub(super) const NAMESPACE: &str = "urn:baton:deployment";

pub(super) fn read(root: &SourceNode, descriptors: &mut Descriptors, diagnostics: &mut Diagnostics) {
    if !root.node.is(NAMESPACE, "deployment") {
        let message = format!("expected <deployment xmlns=\"{NAMESPACE}\">, found `{}`", root.node.name());
        return report(root, message, diagnostics);
    }
    descriptors.dialects.extend(root.node.attribute("dialect").map(|_| root.clone()));
    let mut reader = Reader(diagnostics);
    for process in reader.children(root, &["process"]) {
        let Some(name) = reader.attributes(&process, &["name", "dialect"]) else { continue };
        descriptors.dialects.extend(process.node.attribute("dialect").map(|_| process.clone()));
        let settings = descriptors.entry(name, process.clone());
        for child in reader.children(&process, &["provide", "invoke", "correlationSet"]) {
            reader.children(&child, &[]);
            match child.node.local_name() {
                "correlationSet" => reader.correlation_set(&child, settings),
                _ => reader.link(&child, settings),
            };
        }
    }
}

struct Reader<'a>(&'a mut Diagnostics);

impl Reader<'_> {
    fn link(&mut self, at: &SourceNode, settings: &mut Settings) -> Option<()> {
        let is_inbound = at.node.local_name() == "provide";
        let own: &[&str] =
            if is_inbound { &["hold"] } else { &["topic", "endpoint", "path", "timeout", "retry", "mtom"] };
        let partner_link = self
            .attributes(at, &[&["partnerLink", "operation", "url", "queue", "addressing", "security"], own].concat())?;
        let queue = self.value(at, "queue", Destination::queue);
        let path = self.value(at, "path", endpoint::path).unwrap_or_default();
        let setting = Setting {
            operation: at.node.token("operation").map(str::to_owned),
            url: self.value(at, "url", url),
            endpoint: self.value(at, "endpoint", endpoint::name).map(|name| (name, path)),
            destination: self.value(at, "topic", Destination::topic).or(queue),
            timeout: self.value(at, "timeout", positive),
            hold: self.value(at, "hold", str::parse::<Span>),
            retry: self.value(at, "retry", delays),
            soap: SoapOptions {
                addressing: self.value(at, "addressing", addressing),
                mtom: self.value(at, "mtom", flag),
                security: self.value(at, "security", security),
            },
            ..Setting::new(at.clone(), partner_link)
        };
        let targets =
            ["url", "endpoint", "queue", "topic"].iter().filter(|name| at.node.attribute(name).is_some()).count();
        let is_repeated = |earlier: &Setting| earlier.operation == setting.operation && earlier.port.is_none();
        let problem = if targets > 1
            || (is_inbound
                && targets == 0
                && ["hold", "addressing", "security"].iter().all(|it| at.node.attribute(it).is_none()))
        {
            Some(if is_inbound {
                "give either `url` or `queue`, or a `hold`, `addressing` or `security`"
            } else {
                "give only one of `url`, `endpoint`, `queue` and `topic`"
            })
        } else if setting.destination.is_some() && setting.operation.is_none() {
            Some("a queue or topic carries one operation; add `operation`")
        } else if (setting.soap.addressing.is_some() || setting.soap.security.is_some()) && setting.operation.is_some()
        {
            Some("`addressing` and `security` apply to the whole partner link; remove `operation`")
        } else if at.node.attribute("path").is_some() && at.node.attribute("endpoint").is_none() {
            Some("`path` applies only with `endpoint`")
        } else if (setting.url.is_some() || setting.endpoint.is_some()) && setting.operation.is_some() {
            Some("a `url` or `endpoint` applies to the whole partner link; remove `operation`")
        } else {
            let is_repeated = settings.of(partner_link, setting.role).any(is_repeated);
            is_repeated.then_some("an earlier element has the same partner link and operation; keep one")
        };
        match problem {
            Some(problem) => report(at, problem, self.0),
            None => settings.links.push(setting),
        }
        Some(())
    }

    fn correlation_set(&mut self, at: &SourceNode, settings: &mut Settings) -> Option<()> {
        let name = self.attributes(at, &["name", "key", "remember"])?;
        let is_in_header = at.node.attribute("key").is_some() || at.node.attribute("remember").is_none();
        if is_in_header && at.node.token("key") != Some("correlationId") {
            report(at, "expected key=\"correlationId\", the one field that can stand in for an alias", self.0);
        }
        let remember = self.value(at, "remember", positive);
        settings.sets.push(SetSetting { origin: at.clone(), name: name.to_owned(), is_in_header, remember });
        Some(())
    }

    fn children(&mut self, parent: &SourceNode, allowed: &[&str]) -> Vec<SourceNode> {
        let children = parent.node.elements().map(|child| parent.at(&child));
        let (known, unknown): (Vec<_>, Vec<_>) = children
            .partition(|child| child.node.namespace() == NAMESPACE && allowed.contains(&child.node.local_name()));
        for child in unknown {
            let expected =
                if allowed.is_empty() { "no element".into() } else { format!("<{}>", allowed.join("> or <")) };
            report(&child, format!("expected {expected} here, found <{}>", child.node.qualified_name()), self.0);
        }
        known
    }

    /// Checks the attributes, and gives the first of `allowed`, which is required.
    fn attributes<'a>(&mut self, at: &'a SourceNode, allowed: &[&str]) -> Option<&'a str> {
        let element = at.node.local_name();
        for unknown in
            at.node.attributes().filter(|it| it.namespace().is_empty() && !allowed.contains(&it.local_name()))
        {
            let message =
                format!("<{element}> has no attribute `{}`; use {}", unknown.local_name(), allowed.join(", "));
            report(at, message, self.0);
        }
        let required = at.node.token(allowed[0]);
        if required.is_none() {
            report(at, format!("<{element}> needs the attribute `{}`; add it", allowed[0]), self.0);
        }
        required
    }

    fn value<T, E: Display>(&mut self, at: &SourceNode, name: &str, parse: fn(&str) -> Result<T, E>) -> Option<T> {
        parse(at.node.token(name)?).map_err(|error| report(at, format!("in `{name}`: {error}"), self.0)).ok()
    }
}

fn url(text: &str) -> Result<String, &'static str> {
    soap::is_http(text).then(|| text.to_owned()).ok_or("expected a URL that starts with http:// or https://")
}

fn positive(text: &str) -> Result<Span, String> {
    let span = text.parse::<Span>().map_err(|error| error.to_string())?;
    if span.is_positive() { Ok(span) } else { Err(format!("expected a duration longer than zero, found {span}")) }
}

fn addressing(text: &str) -> Result<Option<AddressingVersion>, &'static str> {
    match text {
        "1.0" => Ok(Some(AddressingVersion::V10)),
        "2004/08" => Ok(Some(AddressingVersion::V200408)),
        "2003/03" => Ok(Some(AddressingVersion::V200303)),
        "none" => Ok(None),
        _ => Err("expected `1.0`, `2004/08`, `2003/03` or `none`"),
    }
}

fn flag(text: &str) -> Result<bool, &'static str> {
    match text {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => Err("expected `yes` or `no`"),
    }
}

fn security(text: &str) -> Result<Security, &'static str> {
    match Vec::from_iter(text.split_whitespace())[..] {
        ["none"] => Ok(Security::default()),
        ["usernameToken"] => Ok(Security { username_token: true, timestamp: false }),
        ["timestamp"] => Ok(Security { username_token: false, timestamp: true }),
        ["usernameToken", "timestamp"] | ["timestamp", "usernameToken"] => {
            Ok(Security { username_token: true, timestamp: true })
        }
        _ => Err("expected `usernameToken`, `timestamp`, both with a space between them, or `none`"),
    }
}
