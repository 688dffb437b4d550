//! Callbacks by WS-Addressing, on a partner link that has both roles.
//!
//! Each run of the link's scope is a *conversation*, whose id is a part of every `MessageID` that it sends. A hidden
//! correlation set has that id as its key, and reads it from the `RelatesTo` of a callback. In the other direction the
//! link keeps the addressing of the request that it has taken, and its `invoke` answers that.

use std::sync::Arc;

use baton_model::{
    Fault, Message, MessageId, Value,
    process::{Changes, Correlation, Env, Expr, Initiate, Key, KeyRule, NodeId, SetId, VariableId},
    soap::{self, Addressing, AddressingVersion, Reference},
};
use baton_xml::Node;
use serde::{Deserialize, Serialize};

use super::Compiler;
use crate::bpel::{
    data::{Draft, unusable},
    document::{Construct, Kind},
};

const ID_PREFIX: &str = "urn:baton:message:";

pub struct Conversation {
    link: String,
    version: AddressingVersion,
    /// Holds its id.
    id: VariableId,
    /// Holds what it has [`Heard`].
    heard: VariableId,
    /// Where the partner calls back, if the process waits for that.
    own: Option<Reference>,
    /// The activities that take callbacks, and have no correlation of their own.
    callbacks: Vec<Node>,
    set: Option<SetId>,
    /// The operation that the process invokes first. That is no answer to a callback.
    opening: Option<String>,
}

/// The latest request on the link or, while there has been none, the latest callback.
#[derive(Serialize, Deserialize)]
struct Heard {
    addressing: Addressing,
    is_callback: bool,
}

fn addressing_of(message: &Message) -> Option<&Addressing> {
    message.fields.soap.as_ref()?.addressing.as_ref()
}

fn key_rule(header: &'static str, read: fn(&Addressing) -> Option<&str>) -> KeyRule {
    KeyRule::new(header, move |message| {
        let id = addressing_of(message).and_then(read).or(message.fields.correlation_id.as_deref());
        let conversation = id.and_then(|id| id.strip_prefix(ID_PREFIX)?.split(':').next());
        conversation.map(|id| Key::new(vec![id.to_owned()])).ok_or_else(|| {
            Fault::expression_failed(format!("expected a {header} header with the MessageID of a request from Baton"))
        })
    })
}

impl Conversation {
    fn heard(&self, env: &dyn Env) -> Option<Heard> {
        serde_json::from_slice(&env.variable(self.heard)?.body().1).ok()
    }

    /// Keeps the addressing of a message that the activity has taken.
    pub fn hear(&self, message: &Message, is_callback: bool, env: &dyn Env, draft: &mut Draft) -> Result<(), Fault> {
        if let Some(addressing) = addressing_of(message).cloned()
            && (!is_callback || self.heard(env).is_none_or(|earlier| earlier.is_callback))
        {
            let heard = serde_json::to_string(&Heard { addressing, is_callback }).map_err(unusable)?;
            draft.set(self.heard, Value::string(heard));
        }
        Ok(())
    }

    /// The headers of a request, and the address that the partner has asked to be called at.
    pub fn address(&self, operation: &str, env: &dyn Env) -> (Addressing, Option<Reference>) {
        let id = env.variable(self.id).map(|id| String::from_utf8_lossy(&id.body().1).into_owned());
        let id = id.unwrap_or_else(|| MessageId::derived(env.instance(), 0).to_string());
        let heard = self.heard(env).filter(|it| !it.is_callback || self.opening.as_deref() != Some(operation));
        let asked = heard.as_ref().filter(|it| !it.is_callback).and_then(|it| it.addressing.reply_to.clone());
        let addressing = Addressing {
            version: heard.as_ref().map_or(self.version, |it| it.addressing.version),
            message_id: Some(format!("{ID_PREFIX}{id}:{}", env.execution())),
            relates_to: heard.and_then(|it| it.addressing.message_id),
            reply_to: self.own.clone(),
            fault_to: None,
        };
        (addressing, asked.filter(Reference::is_elsewhere))
    }

    /// Over HTTP a `ReplyTo` must be a URL, and would divert the reply of an operation that has one.
    pub fn fit_to_http(&self, addressing: &mut Addressing, has_reply: bool) -> Result<(), Fault> {
        let has_url = self.own.as_ref().is_some_and(|own| soap::is_http(&own.address));
        if has_reply {
            addressing.reply_to = Some(Reference::anonymous(addressing.version));
        } else if !has_url && self.set.is_some() {
            return Err(Fault::call_failed(format!(
                "the partner could not call back, as `{}` has no URL; give it one with <provide url> in baton.xml",
                self.link
            )));
        } else if !has_url {
            addressing.reply_to = None;
        }
        Ok(())
    }

    /// That of an `invoke`.
    pub fn opening_correlation(&self) -> Option<Correlation> {
        let key = key_rule("MessageID", |it| it.message_id.as_deref());
        Some(Correlation { set: self.set?, initiate: Initiate::Join, key })
    }

    /// That of an activity that receives, if it takes callbacks.
    pub fn callback_correlation(&self, activity: &Node) -> Option<Correlation> {
        let (set, key) = (self.set?, key_rule("RelatesTo", |it| it.relates_to.as_deref()));
        self.callbacks.contains(activity).then_some(Correlation { set, initiate: Initiate::No, key })
    }
}

impl Compiler<'_> {
    /// Only a dialect or a descriptor gives a link a conversation, since that adds to the process's shape.
    pub fn declare_conversation(&mut self, link: &Node, owner: NodeId) -> Option<()> {
        let name = link.token("name")?;
        let settings = || self.settings.links.iter().filter(|setting| setting.partner_link == name);
        let is_queued = settings().any(|setting| setting.destination.is_some());
        let chosen = settings().find_map(|setting| setting.soap.addressing);
        let has_both = link.attribute("myRole").is_some() && link.attribute("partnerRole").is_some();
        let version = chosen.unwrap_or(self.hooks.addressing()).filter(|_| has_both && !is_queued)?;
        let version = if chosen.is_some() { version } else { self.bound_addressing(link).unwrap_or(version) };

        let is_on_link = |it: &&Node| self.source.resolve_attribute(it, Kind::PartnerLink, "partnerLink") == Some(link);
        let activities = Vec::from_iter(self.source.constructs().iter().filter(is_on_link));
        let receives = |it: &&&Node| matches!(it.local_name(), "receive" | "onMessage" | "onEvent");
        let starts = |it: &Node| {
            it.is_set("createInstance")
                || it.parent().is_some_and(|it| it.local_name() == "pick" && it.is_set("createInstance"))
        };
        let first = activities.iter().position(|it| it.local_name() == "invoke")?;
        // On a link that starts the process, what comes before the first `invoke` answers nothing.
        let later = &activities[if activities.iter().any(|it| starts(it)) { first } else { 0 }..];
        let awaited = Vec::from_iter(later.iter().filter(receives).filter(|it| !starts(it)));
        let callbacks = awaited.iter().filter(|it| it.listed("correlations").next().is_none());
        let callbacks = Vec::from_iter(callbacks.map(|it| Node::clone(it)));

        let ports = self.ports(self.member, link, "myRole")?;
        let url = self.addresses(self.member, name, &ports).into_iter().next();
        let is_outside = self.declared.partners.get(link)?.bound.as_ref().is_some_and(|it| it.peer.is_none());
        if url.is_none() && is_outside && !callbacks.is_empty() {
            let message = format!(
                "`{name}` has no URL at which its partner can call back; give it one with <provide url> in baton.xml"
            );
            self.warning(link, "unboundPartnerLink", message);
        }
        let process = self.source.name();
        let address = url.unwrap_or_else(|| format!("{}{process}/{name}", soap::ROUTE));
        let own = Reference { address, parameters: Vec::new(), peer: Some((process.into(), name.to_owned())) };
        let conversation = Conversation {
            link: name.to_owned(),
            version,
            id: self.builder.hidden_variable(&format!("{name} conversation"), owner),
            heard: self.builder.hidden_variable(&format!("{name} addressing"), owner),
            own: (!awaited.is_empty()).then_some(own),
            set: (!callbacks.is_empty()).then(|| self.builder.set(&format!("{name}:conversation"), owner)),
            callbacks,
            opening: activities[first].token("operation").map(str::to_owned),
        };
        self.declared.conversations.insert(link.clone(), Arc::new(conversation));
        Some(())
    }

    /// The version whose headers the partner's binding names, as the WSDL of Oracle's older releases does.
    fn bound_addressing(&mut self, link: &Node) -> Option<AddressingVersion> {
        let ports = self.ports(self.member, link, "partnerRole")?;
        let inputs = ports.bindings.first()?.operations.iter().filter_map(|operation| operation.input.as_ref());
        inputs.flat_map(|input| &input.headers).find_map(|header| {
            let part = ports.definitions.messages.get(&header.message)?.part(&header.part)?;
            AddressingVersion::of_namespace(&part.content.as_ref()?.name().namespace)
        })
    }

    /// Gives each run of a scope new conversations. Their ids are secret, or whoever placed an order could answer for its
    /// partner.
    pub fn conversation_initialisers(&self, scope: &Node) -> Vec<Expr<Changes>> {
        let conversations = scope.listed("partnerLinks").filter_map(|link| self.declared.conversations.get(&link));
        let initialiser = |Conversation { id, .. }: &Conversation| {
            let id = *id;
            Expr::new("", move |env| Ok(vec![(id, Value::string(env.secret_id().to_string()))]))
        };
        conversations.filter(|it| it.set.is_some()).map(|it| initialiser(it)).collect()
    }
}
