//! `invoke`: a call over SOAP, to a process of the same deployment, or through a queue or topic.

use std::{collections::HashSet, sync::Arc};

use baton_model::{
    Call, Destination, Fault, HttpRequest, MessageId, Outgoing, Reach, Response, Span, Target,
    connector::EndpointName,
    process::{Activity, Callee, Correlation, Env, Expr, Formula, Initiate, Invoke, NodeId, Recipient, VariableId},
    soap::{self, Addressing, shape::text_of, wire::Wire},
};
use baton_xml::Node;

use super::{Compiler, conversation::Conversation, payload::Packing};
use crate::bpel::{
    data::{
        Draft,
        endpoint::{Endpoint, Partner, Peer},
        unusable,
    },
    document::{Construct, Pattern},
};

const DEFAULT_TIMEOUT: Span = Span::from_secs(30);
/// A partner that is down becomes an incident while the process's own caller still waits for the answer.
const DEFAULT_RETRY: [Span; 3] = [Span::from_secs(1), Span::from_secs(4), Span::from_secs(15)];

struct Calling {
    operation: String,
    packing: Packing,
    headers: Option<Expr<Vec<String>>>,
    wire: Arc<Wire>,
    partner: Arc<Partner>,
    conversation: Option<Arc<Conversation>>,
    /// Any other address that the partner link is given may have come from a message.
    written: Arc<HashSet<String>>,
    /// Set by a descriptor, and then used whatever the partner link's address.
    destination: Option<Destination>,
    /// A set whose key goes out as the `correlationId`, and the variable that keeps it if it came in as one.
    carried: Option<(VariableId, Correlation)>,
    /// A descriptor has asked for retries, and so says that a repeat does no harm.
    may_repeat: bool,
}

impl Calling {
    fn call(&self, env: &dyn Env) -> Result<Call, Fault> {
        let mut message = Outgoing::new(self.packing.pack(env)?);
        if let Some((variable, correlation)) = &self.carried {
            message.fields.correlation_id = Some(match env.variable(*variable) {
                Some(kept) => text_of(&kept).map_err(unusable)?,
                None => correlation.key.of(&message.stamp(MessageId(env.instance().0), env.now()))?.0.concat(),
            });
        }
        if let Some(headers) = &self.headers {
            message.fields.soap.get_or_insert_default().others = headers.eval(env)?;
        }
        let target = match self.destination.clone() {
            Some(to) if self.wire.output.is_some() => Target::Destination(to),
            Some(to) => Target::OneWay(to),
            None => self.addressed(&mut message, env)?,
        };
        Ok(Call { target, message })
    }

    fn recipient(&self) -> Recipient {
        match (&self.destination, &self.partner.bound) {
            (Some(to), _) => Recipient::Destination(to.clone()),
            (None, Some(bound)) => match (self.partner.peer_for(bound, &self.operation), &bound.named) {
                (Some(peer), _) => Recipient::Process(peer.process),
                (None, Some((name, _))) => Recipient::Endpoint(name.clone()),
                (None, None) => Recipient::Url(bound.address.clone()),
            },
            (None, None) => Recipient::Computed(self.partner.name.clone()),
        }
    }

    /// A reference that the process has assigned comes before the address that the partner has asked to be called at.
    fn addressed(&self, message: &mut Outgoing, env: &dyn Env) -> Result<Target, Fault> {
        let (mut addressing, asked) = match &self.conversation {
            Some(conversation) => {
                let (addressing, asked) = conversation.address(&self.operation, env);
                (Some(addressing), asked.filter(|_| env.variable(self.partner.variable).is_none()))
            }
            None => (self.wire.options.addressing.map(|it| Addressing::of_request(it, env.execution())), None),
        };
        // A request must not borrow the credentials for another address of the deployment.
        let is_foreign =
            asked.as_ref().is_some_and(|it| self.partner.bound.as_ref().is_none_or(|own| own.address != it.address));
        let (endpoint, mut parameters): (_, Vec<_>) = match asked {
            Some(soap::Reference { address, parameters, peer }) => {
                let peer = peer.map(|(process, partner_link)| Peer { process, partner_link, operations: [].into() });
                let bound = self.partner.bound.clone().filter(|it| peer.is_none() && it.address == address);
                // With a peer it is for that process, whatever others share its address.
                let address = if peer.is_some() { String::new() } else { address };
                (bound.unwrap_or(Endpoint { peer, ..Endpoint::at(address) }), parameters)
            }
            None => {
                let (endpoint, parameters) = self.partner.resolve(&Draft::new(env))?;
                (endpoint, parameters.iter().map(Node::to_xml).collect())
            }
        };
        if let Some((conversation, addressing)) = self.conversation.as_ref().zip(addressing.as_mut()) {
            if endpoint.peer.is_none() {
                conversation.fit_to_http(addressing, self.wire.output.is_some())?;
            }
            message.fields.soap.get_or_insert_default().addressing = Some(addressing.clone());
        }
        Ok(match self.partner.peer_for(&endpoint, &self.operation) {
            Some(peer) => {
                let operation = format!("{}/{}", peer.partner_link, self.operation).into();
                Target::Process { process: peer.process, operation }
            }
            None => {
                let to = match endpoint.named {
                    Some((name, path)) => (path, Reach::Endpoint(name)),
                    None if !is_foreign && self.written.contains(&endpoint.address) => {
                        (endpoint.address, Reach::Partner)
                    }
                    None => (endpoint.address, Reach::Computed),
                };
                parameters.extend(message.fields.soap.iter().flat_map(|context| context.others.clone()));
                let request = self.wire.request(to, &message.body, parameters, addressing.as_ref())?;
                Target::Http(HttpRequest { once: request.once && !self.may_repeat, ..request })
            }
        })
    }
}

impl Compiler<'_> {
    /// Handlers written inside an `invoke` make a scope around it, which takes its name and its links.
    pub fn invoke(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        let call = self.call(element)?;
        let invoke = Activity::Invoke(Box::new(self.adapt_call(element, call)?));
        if element.fault_handlers().is_empty() && element.member("compensationHandler").is_none() {
            return Some(invoke);
        }
        self.builder.node_mut(id).element = "scope";
        let body = self.builder.reserve(Some(id), "invoke", element.token("name"), element.position());
        self.builder.fill(body, invoke);
        Some(Activity::Scope(Box::new(self.handled(element, id, body)?)))
    }

    fn call(&mut self, element: &Node) -> Option<Invoke> {
        let interaction = self.source.interaction(element, self.definitions)?;
        let (link, operation) = (element.token("partnerLink")?, interaction.operation.name.clone());
        let binding = self.ports(self.member, &interaction.partner_link, "partnerRole")?.bindings.first().copied();
        let wire = self.wire(&interaction, "partnerRole", binding)?;
        let settings = self.settings.of_operation(link, "partnerRole", &operation);
        let timeout = settings.iter().find_map(|setting| setting.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let retry = settings.iter().find_map(|setting| setting.retry.clone());
        let may_repeat = retry.as_ref().is_some_and(|delays| !delays.is_empty());
        let retry = retry.unwrap_or(DEFAULT_RETRY.to_vec());
        let destination = settings.iter().find_map(|setting| setting.destination.clone());
        let destination = destination.or_else(|| self.adapted_destination(&interaction));
        let partner = Arc::clone(self.declared.partners.get(&interaction.partner_link)?);
        if destination.is_none() && partner.bound.is_none() {
            self.check_assigned(&interaction.partner_link);
        }

        let on_request = element.listed("correlations").filter(|it| it.pattern() != Some(Pattern::Response));
        let mut request = self.correlations(on_request, &wire.input.message)?;
        let (mut response_correlations, mut unpacking) = (Vec::new(), None);
        if let Some(output) = &wire.output {
            let on_response = element.listed("correlations").filter(|it| it.pattern() != Some(Pattern::Request));
            let mut response = self.correlations(on_response, &output.message)?;
            // With `request-response` the request initiates the set, and the response must agree with it.
            let repeated = response.all.iter_mut().filter(|used| request.all.iter().any(|first| first.set == used.set));
            repeated.for_each(|used| used.initiate = Initiate::No);
            response_correlations = response.for_response();
            unpacking = Some(self.unpacking(element, "outputVariable", &output.message)?);
        }

        let text = format!("{link}/{operation}");
        let packing = self.packing(element, "inputVariable", &wire.input.message)?;
        let conversation = self.declared.conversations.get(&interaction.partner_link).cloned();
        request.all.extend(conversation.as_ref().and_then(|conversation| conversation.opening_correlation()));
        let carried = request.carried.into_iter().next();
        let (written, headers) = (self.written_addresses(), self.hooks.soap_headers(self, element, "inputVariable"));
        let calling = Calling {
            operation,
            conversation,
            packing,
            headers,
            wire: Arc::clone(&wire),
            partner,
            written,
            destination,
            carried,
            may_repeat,
        };
        if let Recipient::Endpoint(name) = calling.recipient() {
            let name = EndpointName { kind: EndpointName::HTTP, name };
            self.builder.callee(Callee::Endpoint(name), element.position());
        }
        if !self.calls_connector(&interaction) {
            self.builder.recipient(calling.recipient());
        }
        let delays: Vec<_> = retry.iter().map(Span::to_string).collect();
        Some(Invoke {
            call: Expr::new(&text, move |env| calling.call(env)),
            request_correlations: request.all,
            timeout: Expr::new(&timeout.to_string(), move |_| Ok(timeout)),
            retry: Expr::new(&delays.join(" "), move |_| Ok(retry.clone())),
            read: Formula::with_input("", move |_, response| wire.read_response(response)),
            response_correlations,
            bind: Formula::with_input(
                element.token("outputVariable").unwrap_or_default(),
                move |env, answer: &Response| {
                    let mut draft = Draft::new(env);
                    unpacking
                        .iter()
                        .zip(&answer.body)
                        .try_for_each(|(unpacking, body)| unpacking.unpack(body, &mut draft))?;
                    Ok(draft.into_changes())
                },
            ),
        })
    }
}
