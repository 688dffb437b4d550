//! Puts an operation's [`Adapter`] around its activities. It is the outermost layer, so that whatever a dialect does to
//! a message sees the message of the WSDL.

mod sending;

use std::{collections::HashMap, sync::Arc};

use baton_model::{
    Channel, Destination, Message, Property,
    connector::ConnectorCall,
    diagnostic::Diagnostics,
    process::{Correlation, Formula, Inbound, KeyRule, Selection},
    selector::Selector,
};
use baton_xml::{Node, Position, QName, Rewriter};

use super::{
    Compiler,
    adapter::{Adapter, Connected, Messaging, Payload, Properties, Transport},
};
use crate::{
    NAMESPACE,
    bpel::{data::unusable, document::Interaction},
};

#[derive(Default)]
pub struct Adapted {
    known: HashMap<(Node, &'static str, String), Option<Arc<Adapter>>>,
    /// Each `invoke` that has an adapter, and the call of its connector.
    calls: HashMap<Position, Vec<AdaptedCall>>,
}

type AdaptedCall = (Arc<Adapter>, Option<(Connected, ConnectorCall)>);

/// An element of the compact language, in the place of an activity. Its children hold text.
fn element(at: &Node, name: &str, attributes: &[(&str, String)], children: &[(&str, &str)]) -> Option<Node> {
    let mut builder = Rewriter::new(at);
    builder.at(at).start_element(&QName::new(NAMESPACE, name));
    attributes.iter().for_each(|(name, value)| _ = builder.attribute(&QName::new("", *name), value));
    children
        .iter()
        .for_each(|(name, text)| _ = builder.start_element(&QName::new(NAMESPACE, *name)).text(text).end_element());
    Some(builder.finish().ok()?.root_element())
}

/// Makes keys be read from the message that `payload` finds in what travels.
fn rekey(correlations: &mut [Correlation], adapter: &Arc<Adapter>, payload: fn(&Adapter) -> &Payload) {
    for Correlation { key, .. } in correlations.iter_mut().filter(|_| !payload(adapter).is_plain()) {
        let (plain, adapter) = (key.clone(), Arc::clone(adapter));
        *key = KeyRule::new(key.text(), move |it| plain.of(&payload(&adapter).received(it).map_err(unusable)?));
    }
}

impl Compiler<'_> {
    /// That of an operation in a role. Whatever `baton.xml` binds the operation to comes first.
    pub fn adapter(&mut self, interaction: &Interaction, role: &'static str) -> Option<Arc<Adapter>> {
        let key = (interaction.partner_link.clone(), role, interaction.operation.name.clone());
        if let Some(known) = self.adapted.known.get(&key) {
            return known.clone();
        }
        let settings = self.settings.of_operation(key.0.token("name")?, role, &key.2);
        let destination = settings.iter().find_map(|it| it.destination.clone());
        let is_rebound = destination.is_some()
            || (role == "partnerRole" && settings.iter().any(|it| it.url.is_some() || it.endpoint.is_some()));
        let mut properties = Properties::default();
        let mut adapter = self.hooks.adapter(self, interaction, role, &mut properties);
        if let Some(adapter) = &adapter {
            properties.refuse_unread();
            let refusal = self.unfit(adapter, interaction, role);
            properties.refusals.extend(refusal.map(|cause| (adapter.origin.clone(), cause)));
        }
        adapter.take_if(|_| !properties.refusals.is_empty());
        if is_rebound {
            // Another queue carries the same messages.
            adapter = adapter.zip(destination).and_then(|(mut adapter, destination)| {
                let Transport::Messaging(messaging) = &mut adapter.transport else { return None };
                messaging.destination = destination;
                Some(adapter)
            });
        } else {
            let report = if properties.is_essential { Diagnostics::error } else { Diagnostics::warning };
            for (at, cause) in properties.refusals {
                let message = format!("the binding of `{}` is refused: {cause}", key.2);
                report(self.diagnostics, &at.file, at.node.position(), "unsupportedBinding", message);
            }
            for (at, message) in properties.differences.into_iter().filter(|_| adapter.is_some()) {
                self.diagnostics.warning(&at.file, at.node.position(), "changedSetting", message);
            }
        }
        self.adapted.known.entry(key).or_insert(adapter.map(Arc::new)).clone()
    }

    fn unfit(&mut self, adapter: &Adapter, interaction: &Interaction, role: &str) -> Option<String> {
        let has_soap = !self.ports(self.member, &interaction.partner_link, role)?.ports.is_empty();
        let apart = "give the SOAP port a partner link of its own";
        let link = interaction.partner_link.token("name");
        let is_assigned = |it: &Node| it.local_name() == "to" && it.token("partnerLink") == link;
        Some(match &adapter.transport {
            _ if role == "partnerRole" && self.source.constructs().iter().any(is_assigned) => {
                "the process assigns its partner link, and such a binding has one address; use a link for each"
                    .to_owned()
            }
            Transport::Source(_) if adapter.reply.is_some() => {
                let Transport::Write(write) = &adapter.reply.as_ref()?.transport else { return None };
                let nodes = self.source.root.descendants();
                let is_own = |it: &Node| it.token("operation") == Some(&interaction.operation.name);
                let is_plain = nodes.flat_map(|it| it.attributes()).all(|it| {
                    let is_fault = it.local_name() == "faultName" && it.parent().as_ref().is_some_and(is_own);
                    !is_fault && !write.overrides.contains(&it.value())
                });
                let cause = "a reply goes to a file only without a SOAP port, a fault or a computed name";
                (has_soap || !is_plain)
                    .then(|| format!("{cause}; make the operation one-way, and write with a second"))?
            }
            Transport::Source(_) | Transport::Write(_) if interaction.operation.output.is_some() => {
                "a file or a row has no reply; make the operation one-way, and answer with a second one".to_owned()
            }
            Transport::Write(write) if write.mode == "append" && adapter.input.has_heading() => {
                "`nxsd:outboundHeader` would be repeated at each append; remove it".to_owned()
            }
            Transport::Messaging(Messaging { selector: Some(_), .. }) if has_soap => {
                format!("its selector would also turn away SOAP requests; {apart}")
            }
            Transport::Messaging(_) if has_soap && adapter.output.as_ref().is_some_and(|it| !it.is_plain()) => {
                format!("its reply has another form than the SOAP port's; {apart}")
            }
            Transport::Messaging(Messaging { selector: Some(text), .. }) => Selector::parse(text).err()?.to_string(),
            _ => return None,
        })
    }

    fn connected<T>(&mut self, adapter: &Adapter, built: Result<T, String>) -> Option<T> {
        let at = &adapter.origin;
        built.map_err(|cause| self.diagnostics.error(&at.file, at.node.position(), "unsupportedBinding", cause)).ok()
    }

    pub fn adapt_inbound(&mut self, at: &Node, mut inbound: Inbound) -> Option<Inbound> {
        let interaction = self.source.interaction(at, self.definitions)?;
        let Some(adapter) = self.adapter(&interaction, "myRole") else { return Some(inbound) };
        let channel = match &adapter.transport {
            Transport::Source(attributes) => {
                let source = element(at, "receive", attributes, &[])?;
                let built = self.unit.connectors.source(&source, &mut self.builder);
                self.connected(&adapter, built)?
            }
            Transport::Messaging(Messaging { destination, selector, .. }) => {
                inbound.selector = inbound.selector.or(selector.clone().map(Selection::Fixed));
                match destination {
                    Destination::Topic(name) => Channel::Topic(Arc::clone(name)),
                    Destination::Queue(name) => Channel::Queue(Arc::clone(name)),
                    _ => return None,
                }
            }
            Transport::Write(_) | Transport::Sql { .. } => return None,
        };
        if !inbound.channels.contains(&channel) {
            inbound.channels.push(channel);
        }
        if let Some(Channel::Operation(name)) = inbound.channels.first().filter(|_| !adapter.input.is_plain()) {
            let adapter = Arc::clone(&adapter);
            self.builder.operation(name).admit = Some(Box::new(move |body| adapter.input.read(body)));
        }
        rekey(&mut inbound.correlations, &adapter, |it| &it.input);
        let (text, plain) = (inbound.bind.text().to_owned(), inbound.bind);
        inbound.bind = Formula::with_input(&text, move |env, message: &Message| {
            let mut whole = adapter.input.received(message).map_err(unusable)?;
            let aliased = adapter.aliases.iter();
            let aliased =
                aliased.filter_map(|(name, it)| Some(((*name).to_owned(), Property::String(it.get(message)?))));
            whole.fields.properties.extend(aliased);
            plain.apply(env, &whole)
        });
        Some(inbound)
    }
}
