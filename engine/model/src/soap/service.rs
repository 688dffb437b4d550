//! What a process offers on one partner link: requests in, answers out.

use std::{collections::HashSet, sync::Arc};

use baton_xml::{Node, QName, escape_attribute};

use super::{
    Addressing, Answer, Context, SoapVersion, addressing,
    description::Description,
    envelope::{Envelope, unpack},
    fault::{Code, Outgoing},
    security::{self, Shown, WSSE},
    types::Types,
    wire::Wire,
};
use crate::{Value, excerpt, value::text};

/// The `myRole` of a partner link, or a port type that a compact process serves.
pub struct Service {
    pub partner_link: Arc<str>,
    /// The path of each `soap:address` that it has, as written there.
    pub paths: Vec<String>,
    /// Each operation that the process receives, once for each binding.
    pub operations: Vec<(Arc<str>, Arc<Wire>)>,
    /// Those that it also takes through an HTTP binding.
    pub plain: Vec<super::plain::PlainOperation>,
    pub description: Description,
    /// Present if the process may answer in JSON.
    pub types: Option<Arc<Types>>,
}

/// A decoded request.
#[derive(Clone)]
pub struct Request {
    /// `partnerLink/operation`, the name of one of the process's operations.
    pub operation: Arc<str>,
    pub body: Value,
    pub context: Context,
    /// Whoever takes the request has to check it.
    pub security: Shown,
    pub(super) wire: Arc<Wire>,
    pub(super) types: Option<Arc<Types>>,
}

impl Service {
    /// Reads an HTTP request, given its `Content-Type` and `SOAPAction`. The error is the fault to send back.
    pub fn decode(&self, bytes: &[u8], content_type: Option<&str>, action: Option<&str>) -> Result<Request, Answer> {
        Self::decode_among(&[self], bytes, content_type, action).map(|(_, request)| request)
    }

    /// The same where several services share a path, with the index of the first that the request fits best.
    pub fn decode_among(
        services: &[&Self],
        bytes: &[u8],
        content_type: Option<&str>,
        action: Option<&str>,
    ) -> Result<(usize, Request), Answer> {
        let (envelope, context) = open(bytes, content_type)?;
        let action = action.map(str::trim).filter(|action| !action.trim_matches('"').is_empty());
        let action = action.or_else(|| text::parameter(content_type?, "action")).map(|it| it.trim_matches(['"', '\\']));
        let (action, payload) = (action.map(str::to_owned).or_else(|| envelope.action()), envelope.payload());
        let fit =
            |(_, wire): &(_, Arc<Wire>)| (wire.input.opens_with(payload.as_ref()), wire.has_action(action.as_deref()));
        let best =
            services.iter().enumerate().rev().max_by_key(|(_, service)| service.operations.iter().map(fit).max());
        let (index, service) = best.ok_or_else(|| context.refusal(404, "there is no such service"))?;
        let (operation, wire) =
            service.dispatch(&envelope, action.as_deref()).map_err(|why| context.refusal(400, &why))?;
        Ok((index, service.read((operation, wire), envelope, context)?))
    }

    fn read(
        &self,
        (operation, wire): (&Arc<str>, &Arc<Wire>),
        mut envelope: Envelope,
        mut context: Context,
    ) -> Result<Request, Answer> {
        if wire.options.hides_password {
            envelope = envelope.without_passwords().map_err(|error| context.refusal(400, &error.to_string()))?;
        }
        let security =
            take_security(wire, &mut envelope).map_err(|(name, why)| context.named_refusal((WSSE, name), &why))?;
        if let Some(header) = envelope.mandatory_headers().find(|header| !wire.input.understands(header)) {
            return Err(not_understood(&context, header));
        }
        if wire.options.keeps_unbound_headers {
            let is_unbound = |it: &Node| {
                !wire.input.understands(it) && !addressing::is_header(it) && !security::is_header_of_any_version(it)
            };
            context.others = envelope.header_texts(is_unbound).map_err(|error| context.refusal(400, &error.0))?;
        }
        context.has_timestamp = security.has_timestamp();
        if let Some(addressing) = context.addressing.as_mut().filter(|_| wire.output.is_some()) {
            let (namespace, has_id) = (addressing.version.namespace(), addressing.message_id.is_some());
            // A process whose message has the address as a part sees to it itself.
            addressing.reply_to.take_if(|_| wire.input.has_header(&QName::new(namespace, "ReplyTo")));
            addressing.fault_to.take_if(|_| wire.input.has_header(&QName::new(namespace, "FaultTo")));
            if let Some(url) = context.reply_urls().find(|url| !super::is_http(url)) {
                let reason = format!("expected an http or https URL in ReplyTo and FaultTo, found `{}`", excerpt(url));
                return Err(context.named_refusal((namespace, "InvalidAddressingHeader"), &reason));
            } else if !has_id && context.reply_urls().next().is_some() {
                let reason = "expected a MessageID, to which the answer at that address can relate, found none";
                return Err(context.named_refusal((namespace, "MessageAddressingHeaderRequired"), reason));
            }
        }
        let body = wire.input.read(envelope).map_err(|error| context.refusal(400, &error.0))?;
        Ok(Request {
            operation: operation.clone(),
            body,
            context,
            security,
            wire: wire.clone(),
            types: self.types.clone(),
        })
    }

    /// The WSDL for `?wsdl`, or with `file` the document that `?wsdl={file}` names, already percent-decoded.
    /// `url` is where the caller reaches this service, without a query.
    pub fn describe(&self, url: &str, file: Option<&str>) -> Option<Answer> {
        let body = self.description.render(url, file.filter(|file| !file.is_empty()))?;
        Some(SoapVersion::V11.answer(200, body))
    }

    /// The body decides. The action only chooses among operations that it leaves open.
    fn dispatch(&self, envelope: &Envelope, action: Option<&str>) -> Result<&(Arc<str>, Arc<Wire>), String> {
        let payload = envelope.payload();
        let has_action = |wire: &Wire| wire.has_action(action);
        let mut fitting: Vec<_> =
            self.operations.iter().filter(|(_, it)| it.input.opens_with(payload.as_ref())).collect();
        if fitting.is_empty() {
            fitting.extend(self.operations.iter().filter(|(_, wire)| has_action(wire)));
        } else if fitting.iter().any(|(_, wire)| has_action(wire)) {
            fitting.retain(|(_, wire)| has_action(wire));
        }
        let Some(chosen) = fitting.iter().find(|(_, wire)| wire.version == envelope.version).or(fitting.first()) else {
            let opening = |wire: &Wire| wire.input.opening().map_or("nothing".into(), |name| format!("`{name}`"));
            let expected = either(self.operations.iter().map(|(_, wire)| opening(wire)));
            let found = payload.map_or("nothing".into(), |payload| format!("`{}`", excerpt(&payload.name())));
            return Err(format!("expected {expected} in the SOAP body, found {found}"));
        };
        if fitting.iter().any(|(operation, _)| *operation != chosen.0) {
            let actions =
                either(fitting.iter().map(|(operation, wire)| format!("\"{}\" for {operation}", wire.action)));
            return Err(format!("the SOAP body fits several operations; send the SOAPAction {actions}"));
        }
        Ok(chosen)
    }
}

fn either(choices: impl Iterator<Item = String>) -> String {
    let mut choices: Vec<_> = choices.collect();
    choices.dedup();
    if choices.is_empty() { "no request, since the process receives none here,".into() } else { choices.join(" or ") }
}

/// Reads and removes the `Security` header, where the service asks for one or the sender insists on a timestamp alone.
fn take_security(wire: &Wire, envelope: &mut Envelope) -> Result<Shown, security::Refusal> {
    let wanted = wire.options.security;
    let is_wanted = wanted.username_token || wanted.timestamp;
    let is_taken = |header: &&Node| {
        security::is_header(header)
            && envelope.is_for_baton(header)
            && (is_wanted || (envelope.is_mandatory(header) && !wire.input.understands(header)))
    };
    let mut shown = Shown::read(envelope.headers.iter().filter(is_taken))?;
    let taken: HashSet<_> = envelope.headers.iter().filter(is_taken).cloned().collect();
    match (wanted.username_token, shown.token.is_some()) {
        (true, false) => return Err(("InvalidSecurity", "expected a UsernameToken, found none".to_owned())),
        _ if wanted.timestamp && !shown.has_timestamp() => {
            return Err(("InvalidSecurity", "expected a Timestamp, found none".to_owned()));
        }
        // Nobody would check it, so the header is not understood.
        (false, true) if taken.iter().any(|header| envelope.is_mandatory(header)) => shown.token = None,
        _ => envelope.headers.retain(|header| !taken.contains(header)),
    }
    Ok(shown)
}

fn open(bytes: &[u8], content_type: Option<&str>) -> Result<(Envelope, Context), Answer> {
    let guess = SoapVersion::of_content_type(content_type);
    let (document, attachments, is_mtom) = unpack(bytes, content_type).map_err(|error| guess.refusal(400, &error.0))?;
    let Some(envelope) = Envelope::read(&document) else {
        let root = document.root_element();
        let code = if root.local_name() == "Envelope" { Code::VersionMismatch } else { Code::Sender };
        let reason = format!("expected a SOAP 1.1 or 1.2 Envelope, found `{}`", root.name());
        return Err(Outgoing::new(code, &reason).answer(guess));
    };
    let mut context = Context { is_mtom, ..Context::of(envelope.version) };
    context.addressing = Addressing::read(&envelope.headers).map_err(|reason| {
        context.named_refusal((super::AddressingVersion::V10.namespace(), "InvalidAddressingHeader"), &reason)
    })?;
    match envelope.body {
        Some(_) => Ok((Envelope { attachments, ..envelope }, context)),
        None => Err(context.refusal(400, "expected a Body in the Envelope, found none")),
    }
}

fn not_understood(context: &Context, header: &Node) -> Answer {
    let version = context.version;
    let name = excerpt(&header.name());
    let reason = format!("the header `{name}` must be understood, and this operation does not take it");
    let notice = match (version, escape_attribute(header.namespace())) {
        (SoapVersion::V12, namespace) if !namespace.is_empty() => {
            format!("<soap:NotUnderstood xmlns:h=\"{namespace}\" qname=\"h:{}\"/>", header.local_name())
        }
        _ => String::new(),
    };
    let header = context.header(true, None, None) + &notice;
    Outgoing { header: &header, ..Outgoing::new(Code::MustUnderstand, &reason) }.answer(version)
}
