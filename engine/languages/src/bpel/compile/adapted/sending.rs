//! What an `invoke` or a `reply` sends through an adapter, and how the answer is read.

use std::{collections::HashMap, mem, sync::Arc};

use baton_model::{
    Call, Destination, Fault, MessageId, Outgoing, Property, Response, Target, Value,
    connector::ConnectorCall,
    excerpt,
    process::{Activity, Env, Expr, Formula, Invoke, NodeId, Reply},
};
use baton_xml::Node;

use super::{element, rekey};
use crate::bpel::{
    compile::{
        Compiler,
        adapter::{Adapter, Connected, Messaging, Payload, Transport, Write, names},
    },
    data::unusable,
    document::Interaction,
};

/// The target of a connector's call, until [`send`] gives it the real one.
fn stand_in() -> Destination {
    Destination::Queue("".into())
}

fn output(adapter: &Adapter) -> &Payload {
    adapter.output.as_ref().unwrap_or(&adapter.input)
}

impl Compiler<'_> {
    /// Where an `invoke` goes by its adapter. That of a connector stands in until [`Self::finish_adapters`].
    pub fn adapted_destination(&mut self, interaction: &Interaction) -> Option<Destination> {
        Some(match &self.adapter(interaction, "partnerRole")?.transport {
            Transport::Messaging(messaging) => messaging.destination.clone(),
            _ => stand_in(),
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
        match &adapter.transport {
            Transport::Messaging(messaging) => {
                if let Some(timeout) = messaging.timeout.filter(|_| !has_timeout) {
                    invoke.timeout = Expr::new(&timeout.to_string(), move |_| Ok(timeout));
                }
                if adapter.output.as_ref().is_some_and(|it| !it.is_plain()) {
                    invoke.read = read_reply(invoke.read, Arc::clone(&adapter));
                }
                self.adapted.calls.entry(at.position()).or_default().push((adapter, None));
                return Some(invoke);
            }
            Transport::Sql { .. } if !invoke.request_correlations.is_empty() => {
                let message = "a statement's parameters initiate no correlation set; use one on another activity";
                self.error(at, "unsupportedBinding", message.to_owned());
            }
            _ => {}
        }
        let (own, known, connected) = self.connector_call(at, &adapter)?;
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
        self.adapted.calls.entry(at.position()).or_default().push((adapter, Some((connected, known))));
        Some(invoke)
    }

    fn connector_call(&mut self, at: &Node, adapter: &Adapter) -> Option<(Invoke, ConnectorCall, Connected)> {
        let (call, folder) = match &adapter.transport {
            Transport::Write(Write { endpoint, folder, mode, .. }) => {
                let mut attributes =
                    vec![("file", "{$path}".into()), ("mode", (*mode).into()), ("newline", "no".into())];
                attributes.extend(endpoint.clone().map(|name| ("endpoint", name)));
                (element(at, "write", &attributes, &[("body", "$body")])?, endpoint.is_none().then(|| folder.clone()))
            }
            Transport::Sql { endpoint, statement } => {
                let children = [("statement", &statement[..]), ("parameters", "$body")];
                (element(at, "sql", &[("endpoint", endpoint.clone())], &children)?, None)
            }
            Transport::Source(_) | Transport::Messaging(_) => return None,
        };
        let built = self.unit.connectors.call(&call, &mut self.builder);
        let (own, known, connected) = self.connected(adapter, built)?;
        Some((own, ConnectorCall { address: folder.map(|folder| (folder, at.position())), ..known }, connected))
    }

    /// Makes the node of a `reply` write the reply to a file first.
    fn write_reply(&mut self, at: &Node, id: NodeId, adapter: &Arc<Adapter>) -> Option<()> {
        let (own, known, connected) = self.connector_call(at, adapter)?;
        let node = self.builder.node_mut(id);
        node.element = "sequence";
        let Activity::Reply(reply) = mem::replace(&mut node.activity, Activity::Empty) else { return None };
        let (response, adapter) = (Arc::new(reply.response), Arc::clone(adapter));
        let (text, written) = (response.text().to_owned(), Arc::clone(&response));
        let call = Expr::new(&text, move |env| {
            let message = Outgoing::new(written.eval(env)?.body.unwrap_or_else(Value::null));
            send(Call { target: Target::OneWay(stand_in()), message }, &adapter, Some(&connected), env)
        });
        let steps = ["invoke", "reply"].map(|kind| self.builder.reserve(Some(id), kind, None, at.position()));
        self.builder.fill(steps[0], Activity::Invoke(Box::new(Invoke { call, ..own })));
        self.builder.connector_call(steps[0], known);
        let response = Expr::new(&text, move |env| response.eval(env));
        self.builder.fill(steps[1], Activity::Reply(Reply { response, ..reply }));
        self.builder.fill(id, Activity::Sequence(steps.to_vec()));
        Some(())
    }

    /// A dialect may have moved an activity to a node of its own, which has the same position.
    pub fn finish_adapters(&mut self) {
        let mut calls = mem::take(&mut self.adapted.calls);
        let replies = self.source.constructs().iter().filter(|it| it.local_name() == "reply").filter_map(|reply| {
            let Interaction { partner_link, operation, .. } = self.source.interaction(reply, self.definitions)?;
            let adapter = self.adapted.known.get(&(partner_link, "myRole", operation.name.clone()))?.clone()?;
            Some((reply.position(), (reply, adapter)))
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
                Activity::Reply(reply) => match replies.get(&node.position).map(|(at, it)| (at, it, &it.reply)) {
                    Some((at, _, Some(file))) => _ = self.write_reply(at, id, file),
                    Some((_, adapter, None)) if adapter.output.as_ref().is_some_and(|it| !it.is_plain()) => {
                        adapt_reply(reply, adapter);
                    }
                    _ => {}
                },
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
            for (name, field) in &adapter.aliases {
                if let Some(value) = message.fields.properties.remove(*name) {
                    field.set(message, &value.to_string()).map_err(unusable)?;
                }
            }
            (message.fields.priority, message.ttl) = (message.fields.priority.or(*priority), message.ttl.or(*ttl));
            adapter.input.write(message, "")
        }
        Transport::Source(_) | Transport::Sql { .. } => adapter.input.write(message, ""),
    }
    .map_err(unusable)?;
    match connected {
        Some(connected) => connected.apply(env, &[call.message.body, Value::string(path)]),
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
