//! `invoke`: a call to a URL, a named endpoint, a queue, a topic or another process.

use std::sync::Arc;

use baton_model::{
    Call, Fault, FaultData, Response, Span, Target, Value,
    call::shown_url,
    credential,
    destination::check_name,
    process::{Activity, Callee, Expr, Formula, Invoke, NodeId, Recipient, Scope},
    time::delays,
};
use baton_xml::Node as Element;

use super::{
    Compiler, Placement, correlation::CORRELATIONS, http, scope::CATCHES, send::FIELDS, soap, syntax::all,
    timer::positive_duration,
};

const DEFAULT_TIMEOUT: Span = Span::from_secs(30);
const TARGETS: [&str; 5] = ["url", "endpoint", "queue", "topic", "process"];
const ATTRIBUTES: [&str; 5] = ["path", "method", "operation", "contentType", "response"];
const HANDLERS: [&str; 3] = [CATCHES[0], CATCHES[1], "compensationHandler"];

fn name(text: &str) -> Result<Arc<str>, String> {
    check_name(text).map(|()| text.into()).map_err(|error| error.to_string())
}

/// The body of a good answer, or else the fault that the answer means.
fn read(response: &Response) -> Result<Value, Fault> {
    let status = response.status;
    let message = match response.fault.as_deref() {
        // A process that fails answers 500 too, but only one that replies gives its fault that status.
        Some(fault) if !fault.from_engine && (status != 500 || fault.status == Some(status)) => {
            return Err(Fault { status: Some(status), activity: None, ..fault.clone() });
        }
        Some(fault) => format!("the call failed with status {status}: {}", fault.message),
        None if status >= 400 => format!("the call was answered with status {status}"),
        // Calls follow no redirect, so whatever was asked for has not been done.
        None if status >= 300 && status != 304 => {
            let to = response.header("location").map(|url| format!(" to {}", shown_url(url))).unwrap_or_default();
            format!("the call was redirected{to} with status {status}; Baton follows no redirect, so call that address")
        }
        None => return Ok(response.body.clone().unwrap_or_else(Value::null)),
    };
    let data = response.body.clone().map(|value| FaultData { value, declared_type: None });
    Err(Fault { status: Some(status), data, ..Fault::call_failed(message) })
}

impl Compiler<'_> {
    pub(super) fn invoke(&mut self, element: &Element, place: Placement) -> Option<Activity> {
        let children = [&["header", "property", "body"][..], &http::CHILDREN].concat();
        self.call_shape(element, &[&TARGETS[..], &ATTRIBUTES, &FIELDS, &soap::ATTRIBUTES].concat(), &children);
        let invoke = if element.attribute("wsdl").is_some() {
            self.check_fits_soap(element);
            self.soap_invocation(element, DEFAULT_TIMEOUT)
        } else {
            // A message to a queue has an `as` of its own.
            self.only_with(element, &["port"], "`wsdl`");
            let call = self.call(element);
            self.invocation(element, call, DEFAULT_TIMEOUT, &[])
        };
        let invoke = self.with_response(element, invoke);
        self.with_handlers(element, place, invoke).map(|(activity, _)| activity)
    }

    /// The variable that `response` names gets the answer's status and headers.
    fn with_response(&mut self, element: &Element, invoke: Option<Invoke>) -> Option<Invoke> {
        let Some(name) = element.attribute_node("response") else { return invoke };
        if element.attribute("variable") == Some(name.value()) {
            self.error(element, "repeatedName", "`variable` and `response` need different names");
        }
        let (id, invoke) = (self.written_variable(&name), invoke?);
        let (text, bind) = (invoke.bind.text().to_owned(), invoke.bind);
        let bind = Formula::with_input(&text, move |env, response: &Response| {
            Ok(bind.apply(env, response)?.into_iter().chain([(id, response.describe())]).collect())
        });
        Some(Invoke { bind, ..invoke })
    }

    /// Checks an element that calls. Besides its own, it may have the attributes and children that
    /// [`Self::invocation`] reads, and handlers.
    pub fn call_shape(&mut self, element: &Element, attributes: &[&str], children: &[&str]) {
        let attributes = [attributes, &["variable", "timeout", "retry"]].concat();
        self.basic(element, &attributes, &[children, &CORRELATIONS, &HANDLERS].concat());
    }

    /// As in the standard, handlers written inside a call make a scope around it, which takes its name. Also gives the
    /// node of the call itself.
    pub(super) fn with_handlers(
        &mut self,
        element: &Element,
        place: Placement,
        invoke: Option<Invoke>,
    ) -> Option<(Activity, NodeId)> {
        let (id, invoke) = (place.parent, invoke.map(|invoke| Activity::Invoke(Box::new(invoke))));
        if !element.elements().any(|child| HANDLERS.contains(&child.local_name())) {
            return Some((invoke?, id));
        }
        let kind = std::mem::replace(&mut self.builder.node_mut(id).element, "scope");
        self.name_scope(element, id);
        let body = self.builder.reserve(Some(id), kind, element.attribute("name"), element.position());
        let catches = self.catches(element, place.later_in(id));
        let compensation = self.handler(element, "compensationHandler", place.later_in(id));
        self.builder.fill(body, invoke?);
        Some((Activity::Scope(Box::new(Scope { catches, compensation, ..Scope::around(body) })), body))
    }

    /// Adds `timeout`, `retry`, `variable` and the correlations to a `call`. The answer's body goes to the variable.
    pub fn invocation(
        &mut self,
        element: &Element,
        call: Option<Expr<Call>>,
        default_timeout: Span,
        default_retry: &[Span],
    ) -> Option<Invoke> {
        let timeout = self.defaulted(element, "timeout", positive_duration, default_timeout);
        let retry = self.defaulted(element, "retry", delays, default_retry.to_vec());
        let variable = element.attribute_node("variable").map(|name| self.written_variable(&name));
        let (on_response, on_request): (Vec<_>, Vec<_>) =
            self.correlation_elements(element).into_iter().partition(|correlation| {
                self.choice(correlation, "pattern", &[("request", false), ("response", true)]).unwrap_or(false)
            });
        let request_correlations = self.correlations_of(&on_request, &["pattern"]);
        let response_correlations = self.correlations_of(&on_response, &["pattern"]);
        Some(Invoke {
            call: call?,
            request_correlations,
            timeout,
            retry,
            read: Formula::with_input("", |_, response| read(response)),
            response_correlations,
            bind: Formula::with_input(
                element.attribute("variable").unwrap_or_default(),
                move |_, answer: &Response| Ok(variable.zip(answer.body.clone()).into_iter().collect()),
            ),
        })
    }

    fn call(&mut self, element: &Element) -> Option<Expr<Call>> {
        let (envelope, headers) = (self.envelope(element), self.headers(element));
        let target = self.one_of(element, &TARGETS)?;
        self.check_fits_target(element, target.local_name());
        Some(match target.local_name() {
            "url" | "endpoint" => self.http_call(element, &target, envelope, headers)?,
            "process" => {
                self.required(element, "operation");
                let [process, operation] = ["process", "operation"].map(|part| self.template(element, part, name));
                let (process, operation) = (process?, operation?);
                self.builder.recipient(process.recipient(Recipient::Process));
                if let Some(name) = process.fixed().cloned() {
                    let callee = Callee::Process { name, operation: operation.fixed().cloned() };
                    self.builder.callee(callee, target.position());
                }
                Expr::new(&format!("{}/{}", process.source(), operation.source()), move |env| {
                    let mut message = envelope.message(env)?;
                    let headers = headers.values(env)?.into_iter();
                    let headers = headers.filter(|(name, value)| !credential::is_header(name, value));
                    message.fields.http = headers.map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
                    let target = Target::Process { process: process.value(env)?, operation: operation.value(env)? };
                    Ok(Call { target, message })
                })
            }
            kind => {
                let to = self.destination(element, kind)?;
                self.builder.recipient(to.recipient(Recipient::Destination));
                Expr::new(target.value(), move |env| {
                    let mut message = envelope.message(env)?;
                    let properties = headers.values(env)?.into_iter();
                    message
                        .fields
                        .properties
                        .extend(properties.map(|(name, v)| (name, baton_model::Property::Untyped(v))));
                    Ok(Call { target: Target::Destination(to.value(env)?), message })
                })
            }
        })
    }

    fn refuse_children(&mut self, element: &Element, names: &[&str], why: &str) {
        for child in names.iter().flat_map(|name| all(element, name)) {
            self.error(&child, "unknownElement", format!("<{}> {why}", child.local_name()));
        }
    }

    fn check_fits_soap(&mut self, element: &Element) {
        let mut others = [&TARGETS[2..], &["method", "contentType"], &FIELDS].concat();
        others.retain(|name| !soap::ATTRIBUTES.contains(name));
        self.only_with(element, &others, "a call that has no `wsdl`");
        self.refuse_children(element, &[&http::CHILDREN[..], &["property"]].concat(), "does not go with `wsdl`");
        if element.attribute("endpoint").is_none() {
            self.only_with(element, &["path"], "`endpoint`");
        }
    }

    fn check_fits_target(&mut self, element: &Element, target: &str) {
        if target != "process" {
            self.only_with(element, &["operation"], "`process` or `wsdl`");
        }
        if target != "endpoint" {
            self.only_with(element, &["path"], "`endpoint`");
        }
        if !matches!(target, "url" | "endpoint") {
            self.refuse_children(element, &http::CHILDREN, "applies only with `url` or `endpoint`");
            return self.only_with(element, &["method"], "`url` or `endpoint`");
        }
        self.only_with(element, &FIELDS, "`queue`, `topic` or `process`");
        for property in all(element, "property") {
            self.error(&property, "unknownElement", "an HTTP request has no properties; use a <header>");
        }
    }
}
