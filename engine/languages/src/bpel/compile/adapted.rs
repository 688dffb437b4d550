//! Puts an operation's [`Adapter`] around its activities. It is the outermost layer, so that whatever a dialect does to
//! a message sees the message of the WSDL.

use std::{collections::HashMap, mem, sync::Arc};

use baton_model::{
    Call, Channel, Destination, Fault, Message, MessageId, Outgoing, Property, Response, Target, Value,
    connector::ConnectorCall,
    diagnostic::Diagnostics,
    excerpt,
    process::{Activity, Correlation, Env, Expr, Formula, Inbound, Invoke, KeyRule, NodeId, Reply, Selection},
    selector::Selector,
};
use baton_xml::{Node, Position, QName, Rewriter};

use super::{
    Compiler,
    adapter::{Adapter, Messaging, Payload, Properties, Transport, Write, names},
};
use crate::{
    NAMESPACE,
    bpel::{data::unusable, document::Interaction},
    compact::borrowed::{self, Arguments},
};

type Connected = (Expr<Call>, Arguments);

#[derive(Default)]
pub struct Adapted {
    known: HashMap<(Node, &'static str, String), Option<Arc<Adapter>>>,
    /// Each `invoke` that has an adapter, and the call of its connector.
    calls: Vec<(Position, Arc<Adapter>, Option<(Connected, ConnectorCall)>)>,
}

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

fn output(adapter: &Adapter) -> &Payload {
    adapter.output.as_ref().unwrap_or(&adapter.input)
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
        Some(match &adapter.transport {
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
                let built = borrowed::source(&source, self.unit.syntaxes, &mut self.builder);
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
            let own = adapter.prefix.iter().flat_map(|prefix| {
                message.fields.properties.iter().map(move |(name, value)| (format!("{prefix}{name}"), value.clone()))
            });
            let aliased = adapter.aliases.iter();
            let aliased =
                aliased.filter_map(|(name, it)| Some(((*name).to_owned(), Property::String(it.get(message)?))));
            whole.fields.properties.extend(own.chain(aliased));
            plain.apply(env, &whole)
        });
        Some(inbound)
    }

    /// Where an `invoke` goes by its adapter. That of a connector stands in until [`Self::finish_adapters`].
    pub fn adapted_destination(&mut self, interaction: &Interaction) -> Option<Destination> {
        Some(match &self.adapter(interaction, "partnerRole")?.transport {
            Transport::Messaging(messaging) => messaging.destination.clone(),
            _ => Destination::Queue("".into()),
        })
    }

    pub fn calls_connector(&mut self, interaction: &Interaction) -> bool {
        self.adapter(interaction, "partnerRole").is_some_and(|it| !matches!(it.transport, Transport::Messaging(_)))
    }

    pub fn adapt_call(&mut self, at: &Node, mut invoke: Invoke) -> Option<Invoke> {
        let interaction = self.source.interaction(at, self.definitions)?;
        let Some(adapter) = self.adapter(&interaction, "partnerRole") else { return Some(invoke) };
        let settings = self.settings.of_operation(at.token("partnerLink")?, "partnerRole", &interaction.operation.name);
        let (has_timeout, has_retry) =
            (settings.iter().any(|it| it.timeout.is_some()), settings.iter().any(|it| it.retry.is_some()));
        rekey(&mut invoke.request_correlations, &adapter, |it| &it.input);
        let (call, folder) = match &adapter.transport {
            Transport::Source(_) => return None,
            Transport::Messaging(messaging) => {
                if let Some(timeout) = messaging.timeout.filter(|_| !has_timeout) {
                    invoke.timeout = Expr::new(&timeout.to_string(), move |_| Ok(timeout));
                }
                if adapter.output.as_ref().is_some_and(|it| !it.is_plain()) {
                    invoke.read = read_reply(invoke.read, Arc::clone(&adapter));
                }
                self.adapted.calls.push((at.position(), adapter, None));
                return Some(invoke);
            }
            Transport::Write(Write { endpoint, folder, mode, .. }) => {
                let mut attributes =
                    vec![("file", "{$path}".into()), ("mode", (*mode).into()), ("newline", "no".into())];
                attributes.extend(endpoint.clone().map(|name| ("endpoint", name)));
                (element(at, "write", &attributes, &[("body", "$body")])?, endpoint.is_none().then(|| folder.clone()))
            }
            Transport::Sql { endpoint, statement } => {
                if !invoke.request_correlations.is_empty() {
                    let message = "a statement's parameters initiate no correlation set; use one on another activity";
                    self.error(at, "unsupportedBinding", message.to_owned());
                }
                let children = [("statement", &statement[..]), ("parameters", "$body")];
                (element(at, "sql", &[("endpoint", endpoint.clone())], &children)?, None)
            }
        };
        let built = borrowed::call(&call, self.unit.syntaxes, &mut self.builder);
        let (own, mut known, arguments) = self.connected(&adapter, built)?;
        known.address = folder.map(|folder| (folder, at.position()));
        if !(has_timeout && known.has_timeout) {
            invoke.timeout = own.timeout;
        }
        if !has_retry {
            invoke.retry = own.retry;
        }
        let (read, reading) = (own.read, Arc::clone(&adapter));
        invoke.read =
            Formula::with_input("", move |env, response| match (read.apply(env, response)?, &reading.output) {
                (result, Some(output)) => output.read(&result).map_err(unusable),
                (_, None) => Ok(Value::null()),
            });
        self.adapted.calls.push((at.position(), adapter, Some(((own.call, arguments), known))));
        Some(invoke)
    }

    /// A dialect may have moved an activity to a node of its own, which has the same position.
    pub fn finish_adapters(&mut self) {
        let mut calls = HashMap::<_, Vec<_>>::new();
        for (position, adapter, connector) in mem::take(&mut self.adapted.calls) {
            calls.entry(position).or_default().push((adapter, connector));
        }
        let replies = self.source.constructs().iter().filter(|it| it.local_name() == "reply").filter_map(|reply| {
            let Interaction { partner_link, operation, .. } = self.source.interaction(reply, self.definitions)?;
            let adapter = self.adapted.known.get(&(partner_link, "myRole", operation.name.clone()))?.clone()?;
            adapter.output.as_ref().is_some_and(|it| !it.is_plain()).then(|| (reply.position(), adapter))
        });
        let replies: HashMap<_, _> = replies.collect();
        for id in (0..self.builder.process().nodes.len() as u32).map(NodeId) {
            let node = self.builder.node_mut(id);
            match &mut node.activity {
                Activity::Invoke(invoke) => {
                    let Some((adapter, connector)) = calls.get_mut(&node.position).and_then(Vec::pop) else { continue };
                    let (connected, known) = connector.unzip();
                    let plain = mem::replace(&mut invoke.call, Expr::new("", |_| Err(unusable(""))));
                    let text = plain.text().to_owned();
                    invoke.call =
                        Expr::new(&text, move |env| send(plain.eval(env)?, &adapter, connected.as_ref(), env));
                    known.into_iter().for_each(|known| self.builder.connector_call(id, known));
                }
                Activity::Reply(reply) => replies.get(&node.position).into_iter().for_each(|it| adapt_reply(reply, it)),
                _ => {}
            }
        }
    }
}

fn send(mut call: Call, adapter: &Adapter, connected: Option<&Connected>, env: &dyn Env) -> Result<Call, Fault> {
    let mut path = String::new();
    let message = &mut call.message;
    match &adapter.transport {
        Transport::Write(Write { endpoint, folder, name, end, overrides, .. }) => {
            let given = |name| message.fields.properties.get(name).map(Property::to_string).filter(|it| !it.is_empty());
            let folder =
                given(overrides[0]).map_or_else(|| folder.clone(), |it| names::folder(&it, endpoint.is_some()));
            let name = given(overrides[1]).map_or_else(|| name.make(env), Ok)?;
            if name.contains(['/', '\\']) {
                return Err(unusable(format!("the name `{}` would change the file's folder", excerpt(&name))));
            }
            path = format!("{folder}/{name}");
            adapter.input.write(message, end)
        }
        Transport::Messaging(Messaging { priority, ttl, .. }) => {
            for (name, value) in mem::take(&mut message.fields.properties) {
                match adapter.aliases.iter().find(|(alias, _)| *alias == name) {
                    Some((_, field)) => field.set(message, &value.to_string()).map_err(unusable)?,
                    None => {
                        let own = adapter.prefix.and_then(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
                        message.fields.properties.insert(own.to_owned(), value);
                    }
                }
            }
            (message.fields.priority, message.ttl) = (message.fields.priority.or(*priority), message.ttl.or(*ttl));
            adapter.input.write(message, "")
        }
        Transport::Source(_) | Transport::Sql { .. } => adapter.input.write(message, ""),
    }
    .map_err(unusable)?;
    match connected {
        Some((own, arguments)) => arguments.call(own, [call.message.body, Value::string(path)], env),
        None if matches!(call.target, Target::Destination(_) | Target::OneWay(_)) => Ok(call),
        None => Err(unusable("an operation that is bound to a queue cannot be given another address")),
    }
}

/// A reply's headers are its properties.
fn read_reply(plain: Formula<Response, Value>, adapter: Arc<Adapter>) -> Formula<Response, Value> {
    Formula::with_input("", move |env, response: &Response| {
        if response.fault.is_some() || !(200..300).contains(&response.status) {
            return plain.apply(env, response);
        }
        let mut reply = Outgoing::new(response.body.clone().unwrap_or_else(Value::null));
        reply
            .fields
            .properties
            .extend(response.headers.iter().map(|it| (it.0.clone(), Property::Untyped(it.1.clone()))));
        let whole = output(&adapter).received(&reply.stamp(MessageId(env.instance().0), env.now()));
        whole
            .map(|it| it.body)
            .map_err(|cause| Fault::call_failed(format!("the answer is not the operation's output: {cause}")))
    })
}

fn adapt_reply(reply: &mut Reply, adapter: &Arc<Adapter>) {
    rekey(&mut reply.correlations, adapter, output);
    let (plain, adapter) =
        (mem::replace(&mut reply.response, Expr::new("", |_| Err(unusable("")))), Arc::clone(adapter));
    let text = plain.text().to_owned();
    reply.response = Expr::new(&text, move |env| {
        let mut response = plain.eval(env)?;
        if let Some(body) = response.body.clone().filter(|_| response.fault.is_none()) {
            let mut message = Outgoing::new(body);
            output(&adapter).write(&mut message, "").map_err(unusable)?;
            response.headers.extend(message.fields.properties.iter().map(|(name, it)| (name.clone(), it.to_string())));
            response.body = Some(message.body);
        }
        Ok(response)
    });
}
