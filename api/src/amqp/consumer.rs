//! A link on which the client receives, as a subscription of the broker connection.

use std::sync::Arc;

use baton_amqp_codec::{Condition, Filter, Outcome, Terminus, address, frame::Attach, reply};
use baton_model::{Destination, selector::Selector};
use baton_runtime::broker::Verdict;

use super::{
    refusal::Result,
    session::Session,
    settlement::verdict,
    sink::{Messages, Sender},
    subscription::{Client, looked_up},
};
use crate::broker::{AckMode, Connection, Durable, Subscribe, SubscriptionId};

/// The mode of a sender that settles every delivery.
const SETTLED: u8 = 1;

pub struct Consumer {
    pub id: SubscriptionId,
    pub sender: Arc<Sender>,
    /// Closing the link deletes it, and detaching the link does not.
    pub durable: Option<Durable>,
}

impl Consumer {
    /// A link without a source asks for the durable subscription of its name.
    pub async fn attach(
        connection: &mut Connection,
        client: &Client,
        session: &Arc<Session>,
        asked: &Attach,
        source: Option<Terminus>,
    ) -> Result<Self> {
        let source = match source {
            Some(source) => source,
            None => look_up(connection, client, asked).await?,
        };
        let ending = connection.ending().clone();
        let sender = Arc::new(Sender::new(session.clone(), asked.handle, ending.child_token()));
        let request = request(client, asked, &source, &sender)?;
        let (durable, is_settled) = (request.durable.clone(), request.browses || request.mode == AckMode::Auto);
        let sink = Messages {
            sender: sender.clone(),
            budget: connection.budget().clone(),
            source: request.source.clone(),
            is_settled,
            is_for_jms: client.is_jms,
            default_outcome: source.default_outcome,
            // No message is as large as what some clients give for "no limit".
            max_message_bytes: asked.max_message_bytes.filter(|most| *most < i32::MAX as u64),
            ending,
        };
        let source = Terminus { is_durable: durable.is_some(), ..source };
        let answer =
            session.output.send(|out| reply::attach_sender(out, session.channel, asked, Some(&source), is_settled));
        let id = connection.subscribe(request, sink, answer).await?;
        Ok(Self { id, sender, durable })
    }
}

/// What becomes of the deliveries that are unsettled when the link ends.
fn abandoned(client: &Client, default_outcome: Option<Outcome>) -> Verdict {
    match default_outcome {
        // Qpid JMS has settled all that its program has seen.
        _ if client.is_jms => Verdict::Undelivered,
        // A consumer that leaves in good order has not failed at all that it had prefetched.
        outcome => verdict(outcome, || Verdict::Return),
    }
}

fn request(client: &Client, asked: &Attach, source: &Terminus, sender: &Sender) -> Result<Subscribe> {
    let missing = || Condition::InvalidField.because("expected an address, or `dynamic`, in the source of a link");
    let from = address::source(source.address.as_deref().ok_or_else(missing)?, source.kind())?;
    let (mut selector, mut no_local) = (None, false);
    for (key, filter) in &source.filters {
        match filter {
            Filter::Selector(text) if text.trim().is_empty() => {}
            Filter::Selector(text) if selector.is_none() => {
                let invalid = |error| Condition::InvalidField.because(format!("{error}"));
                selector = Some(Selector::parse(text).map_err(invalid)?);
            }
            Filter::NoLocal => no_local = true,
            Filter::Selector(_) | Filter::Unknown => {
                return Err(Condition::NotImplemented
                    .expected("one selector and no-local as a link's filters", key)
                    .into());
            }
        }
    }
    let is_queue = matches!(from, Destination::Queue(_) | Destination::TemporaryQueue(_));
    let durable = (source.is_durable && !is_queue).then(|| client.durable(asked, source));
    let is_shared = source.has("shared") && !is_queue && durable.is_none();
    let (shared, global) = is_shared.then(|| client.shared(asked, source)).unzip();
    let browses = is_queue && source.copies;
    Ok(Subscribe {
        selector,
        durable,
        shared,
        global: global == Some(true),
        browses,
        follows: browses,
        mode: if asked.sender_settles == SETTLED { AckMode::Auto } else { AckMode::Individual },
        flow: Some(sender.flow.clone()),
        no_local: no_local && !is_queue,
        abandoned: abandoned(client, source.default_outcome),
        ..Subscribe::new(from)
    })
}

async fn look_up(connection: &mut Connection, client: &Client, asked: &Attach) -> Result<Terminus> {
    let mut source = Terminus { is_durable: true, copies: true, capabilities: looked_up(asked), ..Terminus::default() };
    let missing =
        || Condition::NotFound.expected("the name of a durable subscription, on a link without a source", &asked.name);
    let (topic, selector) = connection.durable(&client.durable(asked, &source)).await?.ok_or_else(missing)?;
    source.address = Some(address::of(&topic).into_owned());
    let (text, no_local) = selector.as_ref().map_or(("", false), Selector::as_written);
    source.filters.extend((!text.is_empty()).then(|| ("jms-selector".to_owned(), Filter::Selector(text.to_owned()))));
    source.filters.extend(no_local.then(|| ("no-local".to_owned(), Filter::NoLocal)));
    Ok(source)
}
