//! `receive`, `pick`, `onEvent` and `reply`, and the operations and SOAP services that they add up to.

use std::{mem, sync::Arc};

use baton_model::{
    Channel, Destination, Fault, FaultName, Message, Response, Value,
    process::{Activity, Expr, Formula, Inbound, InboundId, NodeId, Pick, Reply},
    soap::{self, Service, description::Description, shape::Shape, wire::Wire},
};
use baton_xml::Node;

use super::Compiler;
use crate::bpel::{
    data::Draft,
    document::{Construct, Interaction},
};

/// The status of a reply that is a fault, on the REST route.
const FAULT_STATUS: u16 = 422;

/// The name under which callers reach the operation of an activity.
fn operation_name(activity: &Node) -> Option<Arc<str>> {
    Some(format!("{}/{}", activity.token("partnerLink")?, activity.token("operation")?).into())
}

impl Compiler<'_> {
    pub fn pick(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        let (mut messages, mut alarms) = (Vec::new(), Vec::new());
        if element.local_name() == "receive" {
            messages.push((self.inbound(element, id)?, None));
        }
        for branch in element.members_named("onMessage") {
            messages.push((self.inbound(&branch, id)?, Some(self.body(&branch, id)?)));
        }
        for branch in element.members_named("onAlarm") {
            alarms.push((self.timer(&branch)?, self.body(&branch, id)?));
        }
        Some(Activity::Pick(Pick { messages, alarms }))
    }

    pub fn inbound(&mut self, element: &Node, node: NodeId) -> Option<InboundId> {
        let (interaction, name) = (self.source.interaction(element, self.definitions)?, operation_name(element)?);
        let message = self.shapes.message(interaction.operation.input.as_ref()?)?;
        self.offer(element, &name, &interaction)?;
        let exchange = if interaction.operation.output.is_some() { Some(self.exchange(element, &name)?) } else { None };
        let settings = self.settings.of_operation(element.token("partnerLink")?, "myRole", &interaction.operation.name);
        let hold = settings.iter().find_map(|setting| setting.hold);
        let queues = settings.into_iter().filter_map(|setting| match &setting.destination {
            Some(Destination::Queue(queue)) => Some(Channel::Queue(Arc::clone(queue))),
            _ => None,
        });
        let starter = if element.local_name() == "onMessage" { element.parent()? } else { element.clone() };
        let mut correlations = self.correlations(element.listed("correlations"), &message)?;
        let conversation = self.declared.conversations.get(&interaction.partner_link).cloned();
        let callback = conversation.as_ref().and_then(|conversation| conversation.callback_correlation(element));
        let is_callback = callback.is_some();
        correlations.all.extend(callback);
        let (unpacking, carried) = (self.unpacking(element, "variable", &message)?, correlations.carried);
        let inbound = Inbound {
            schema: None,
            node,
            channels: [Channel::Operation(name)].into_iter().chain(queues).collect(),
            creates_instance: starter.is_set("createInstance"),
            correlations: correlations.all,
            selector: None,
            exchange,
            hold,
            exclusive: None,
            bind: Formula::with_input(element.token("variable").unwrap_or_default(), move |env, message: &Message| {
                let mut draft = Draft::new(env);
                unpacking.unpack(&message.body, &mut draft)?;
                conversation.iter().try_for_each(|it| it.hear(message, is_callback, env, &mut draft))?;
                for (variable, correlation) in &carried {
                    let id = message.fields.correlation_id.clone();
                    let id = id.map_or_else(|| correlation.key.of(message).map(|key| key.0.concat()), Ok)?;
                    draft.set(*variable, Value::string(id));
                }
                Ok(draft.into_changes())
            }),
        };
        let inbound = self.hooks.inbound(self, element, inbound)?;
        let inbound = self.adapt_inbound(element, inbound)?;
        Some(self.builder.inbound(inbound))
    }

    pub fn reply(&mut self, element: &Node) -> Option<Activity> {
        let port_type = self.source.interaction(element, self.definitions)?.port_type;
        let message = self.shapes.message(&self.source.sent_message(element, self.definitions)?.name)?;
        let fault = element.qname("faultName").map(|name| FaultName::new(&port_type.name.namespace, &name.local));
        let packing = self.packing(element, "variable", &message)?;
        let headers = self.hooks.soap_headers(self, element, "variable");
        Some(Activity::Reply(Reply {
            exchange: self.exchange(element, &operation_name(element)?)?,
            correlations: self.correlations(element.listed("correlations"), &message)?.for_response(),
            response: Expr::new(element.token("variable").unwrap_or_default(), move |env| {
                let body = packing.pack(env)?;
                let soap_headers = headers.as_ref().map_or(Ok(Vec::new()), |headers| headers.eval(env))?;
                let Some(name) = fault.clone() else {
                    return Ok(Response { soap_headers, ..Response::new(200, Some(body)) });
                };
                let data = Some(Shape::Message(Arc::clone(&message)).fault_data(body.clone()));
                let fault = Fault { data, status: Some(FAULT_STATUS), ..Fault::new(name, "the reply of the process") };
                Ok(Response { body: Some(body), soap_headers, ..Response::failure(FAULT_STATUS, fault) })
            }),
        }))
    }

    /// Adds an operation to the process and to its partner link's service, unless it is there.
    fn offer(&mut self, element: &Node, name: &Arc<str>, interaction: &Interaction) -> Option<()> {
        if self.builder.operation(name).admit.is_some() {
            return Some(());
        }
        let Interaction { partner_link, port_type, operation } = interaction;
        let ports = self.ports(self.member, partner_link, "myRole")?;
        let mut bindings: Vec<_> = ports.bindings.iter().copied().map(Some).collect();
        if bindings.is_empty() {
            bindings.push(None);
        }
        let wires = bindings
            .into_iter()
            .map(|binding| self.wire(interaction, "myRole", binding))
            .collect::<Option<Vec<_>>>()?;
        let first: Arc<Wire> = Arc::clone(wires.first()?);
        let row = self.builder.operation(name);
        row.input = operation.input.clone().map(|message| (message, Arc::clone(&self.member.definitions)));
        row.request_reply = operation.output.is_some();
        row.admit = Some(Box::new(move |body| first.input.admit(body)));

        let link = partner_link.token("name")?;
        if self.services.iter().all(|service| &*service.partner_link != link) {
            let offered = (*port_type, ports.bindings.first().copied(), &ports.ports[..]);
            let description = Description::new(offered, ports.definitions, self.unit.bundle);
            let addresses = self.addresses(self.member, link, &ports);
            let mut paths: Vec<_> = addresses.iter().filter_map(|it| soap::path_of(it)).map(str::to_owned).collect();
            paths.extend(self.settings.of(link, "myRole").flat_map(|setting| setting.paths.clone()));
            paths.dedup();
            self.services.push(Service {
                partner_link: link.into(),
                paths,
                operations: Vec::new(),
                plain: Vec::new(),
                description,
                types: None,
            });
        }
        let address = self.addresses(self.member, link, &ports).into_iter().next();
        let plain = self.hooks.plain_operation(self, element, name, address.as_deref())?;
        let service = self.services.iter_mut().find(|service| &*service.partner_link == link)?;
        service.plain.extend(plain);
        service.operations.extend(wires.into_iter().map(|wire| (Arc::clone(name), wire)));
        Some(())
    }

    /// Hands the services to the process, and gives each operation its short name if that is unique.
    pub fn finish_services(&mut self) {
        let names: Vec<_> = self.builder.process().operations.iter().map(|it| Arc::clone(&it.name)).collect();
        for name in &names {
            let short = name.rsplit('/').next();
            if names.iter().filter(|other| other.rsplit('/').next() == short).count() == 1 {
                self.builder.operation(name).alias = short.map(Arc::from);
            }
        }
        mem::take(&mut self.services).into_iter().for_each(|service| self.builder.service(service));
    }
}
