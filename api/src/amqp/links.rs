//! A connection's sessions and links, from their beginning to their end.

use std::{collections::HashMap, sync::Arc};

use baton_amqp_codec::{
    Condition, Error, Terminus,
    address::{self, Kind},
    frame::{Attach, Begin},
    reply,
};
use baton_model::Destination;
use uuid::Uuid;

use super::{
    command::{LinkId, SessionId},
    consumer::Consumer,
    output::Output,
    producer::Producer,
    refusal::{Refusal, Result},
    session::Session,
    subscription::Client,
};
use crate::broker::Connection;

pub struct Links {
    pub output: Output,
    pub client: Client,
    pub max_body_bytes: usize,
    pub sessions: HashMap<SessionId, Arc<Session>>,
    /// Without those that were refused.
    pub links: HashMap<LinkId, Link>,
}

pub struct Link {
    pub session: SessionId,
    handle: u32,
    pub role: Role,
    /// The dynamic node that was made for it, and ends with it.
    temporary: Option<Destination>,
}

/// What the client does on a link.
pub enum Role {
    Producer(Producer),
    Consumer(Consumer),
}

impl Links {
    pub async fn begin(&mut self, id: SessionId, channel: u16, begin: Begin) {
        self.sessions.insert(id, Arc::new(Session::new(channel, begin, self.output.clone())));
        self.output.send(|out| reply::begin(out, channel)).await;
    }

    /// A link that is refused gets an attach without Baton's end, and then a detach with the cause.
    pub async fn attach(
        &mut self,
        connection: &mut Connection,
        id: LinkId,
        of: SessionId,
        asked: &Attach,
    ) -> Result<()> {
        let Some(session) = self.sessions.get(&of).cloned() else { return Ok(()) };
        let mut temporary = None;
        let refusal = match self.open(connection, &session, asked, &mut temporary).await {
            Ok(role) => {
                self.links.insert(id, Link { session: of, handle: asked.handle, role, temporary });
                return Ok(());
            }
            Err(refusal) if refusal.ends_connection() => return Err(refusal),
            Err(refusal) => refusal,
        };
        if let Some(temporary) = temporary {
            connection.delete_temporary(&temporary).await?;
        }
        let (channel, error) = (session.channel, self.output.fitted(refusal.error));
        tracing::debug!(cause = error.description, "Refusing an AMQP link");
        let refuse = |out: &mut _| {
            match asked.is_receiver {
                true => reply::attach_sender(out, channel, asked, None, false),
                false => reply::attach_receiver(out, channel, asked, None, 0),
            }
            reply::detach(out, channel, asked.handle, true, Some(&error));
        };
        self.output.send(refuse).await;
        Ok(())
    }

    async fn open(
        &self,
        connection: &mut Connection,
        session: &Arc<Session>,
        asked: &Attach,
        temporary: &mut Option<Destination>,
    ) -> Result<Role> {
        let mut node = if asked.is_receiver { asked.source.clone() } else { asked.target.clone() };
        if let Some(node) = node.as_mut().filter(|node| node.is_dynamic) {
            *temporary = Some(create_temporary(connection, node).await?);
        }
        Ok(match (asked.is_receiver, node) {
            (true, source) => Role::Consumer(Consumer::attach(connection, &self.client, session, asked, source).await?),
            (false, Some(target)) => {
                Role::Producer(Producer::attach(connection, session, asked, &target, self.max_body_bytes).await?)
            }
            (false, None) => {
                return Err(Condition::InvalidField.because("expected a target on a link that sends").into());
            }
        })
    }

    /// Answers with whatever has kept the link's subscription or dynamic node from being deleted.
    pub async fn detach(&mut self, connection: &mut Connection, id: LinkId, closed: bool) -> Result<()> {
        let Some(link) = self.links.remove(&id) else { return Ok(()) };
        let Some(channel) = self.sessions.get(&link.session).map(|session| session.channel) else { return Ok(()) };
        let error = Self::release(connection, std::slice::from_ref(&link), closed).await?;
        let error = error.map(|error| self.output.fitted(error));
        if !link.is_detached() {
            self.output.send(|out| reply::detach(out, channel, link.handle, closed, error.as_ref())).await;
        }
        Ok(())
    }

    pub async fn end(&mut self, connection: &mut Connection, id: SessionId) -> Result<()> {
        let links = Vec::from_iter(self.links.extract_if(|_, link| link.session == id).map(|(_, link)| link));
        Self::release(connection, &links, false).await?;
        if let Some(session) = self.sessions.remove(&id) {
            self.output.send(|out| reply::end(out, session.channel)).await;
        }
        Ok(())
    }

    /// For a client that says goodbye. Its dynamic nodes end with the connection.
    pub async fn close(&mut self, connection: &mut Connection) {
        self.links.values().filter_map(Link::consumer).for_each(|consumer| consumer.sender.detached.cancel());
        connection.leave().await;
    }

    /// Gives an error that concerns only the links.
    async fn release(connection: &mut Connection, links: &[Link], closed: bool) -> Result<Option<Error>> {
        let consumers = || links.iter().filter_map(Link::consumer);
        consumers().for_each(|consumer| consumer.sender.detached.cancel());
        connection.unsubscribe(&Vec::from_iter(consumers().map(|consumer| consumer.id)), None).await?;
        consumers().for_each(|consumer| consumer.sender.session.state().forget(consumer.id));
        let mut outcomes = Vec::new();
        // A client that only answers Baton's detach has not asked for its subscription to be deleted.
        let closing = consumers().filter(|consumer| closed && !consumer.sender.is_refused());
        for durable in closing.filter_map(|consumer| consumer.durable.as_ref()) {
            outcomes.push(connection.delete_durable(durable).await);
        }
        for temporary in links.iter().filter_map(|link| link.temporary.as_ref()) {
            outcomes.push(connection.delete_temporary(temporary).await);
        }
        match outcomes.into_iter().find_map(|outcome| outcome.err()).map(Refusal::from) {
            Some(refusal) if refusal.ends_connection() => Err(refusal),
            refusal => Ok(refusal.map(|refusal| refusal.error)),
        }
    }

    pub fn producer(&mut self, id: LinkId) -> Option<&mut Producer> {
        match &mut self.links.get_mut(&id)?.role {
            Role::Producer(producer) => Some(producer),
            Role::Consumer(_) => None,
        }
    }
}

impl Link {
    /// Whether Baton has detached it first.
    fn is_detached(&self) -> bool {
        match &self.role {
            Role::Producer(producer) => producer.is_detached,
            Role::Consumer(consumer) => consumer.sender.is_refused(),
        }
    }

    fn consumer(&self) -> Option<&Consumer> {
        match &self.role {
            Role::Consumer(consumer) => Some(consumer),
            Role::Producer(_) => None,
        }
    }
}

/// Gives the node its address.
async fn create_temporary(connection: &mut Connection, node: &mut Terminus) -> Result<Destination> {
    let is_topic = matches!(node.kind(), Some(Kind::Topic | Kind::TemporaryTopic));
    let kind = if is_topic { Kind::TemporaryTopic } else { Kind::TemporaryQueue };
    let destination = kind.named(&format!("ID:{}", Uuid::new_v4()));
    connection.create_temporary(destination.clone()).await?;
    (node.address, node.is_durable) = (Some(address::of(&destination).into_owned()), false);
    Ok(destination)
}
