//! Telling a message that the peer will never take from a peer that takes nothing just now.
//!
//! A refusal seldom says which it is, and some brokers only hang up. So after a failure the messages that were in
//! flight go one at a time. One that fails alone becomes a dead letter only if the peer blames it in known words, or
//! takes a later message (a *witness*) and then refuses this one once more. An outage never has a witness. RabbitMQ
//! can also be asked whether the size is at fault.

use std::{pin::pin, time::Duration};

use baton_connector::Departure;
use baton_core::{Disposition, Received};
use tokio::time::{sleep, timeout};

use crate::{
    config::Outbound,
    dialect,
    error::{Result, RouteError},
    lease::RouteLease,
    outbound::{self, Refused},
    protocol::Event,
    rabbitmq,
    worker::{Attempts, Suspicion, Worker},
};

/// Each costs a connection.
const WITNESSES_AT_A_TIME: usize = 8;
/// After so many have been refused in a row, the search begins again at the front.
const DEEPEST_SEARCH: usize = 1000;
const WAIT_FOR_WITNESS: Duration = Duration::from_millis(500);
const WAIT_FOR_VERDICT: Duration = Duration::from_secs(60);

/// `Ok` means that the route can go on at once.
pub async fn follow_up(
    worker: &Worker,
    config: &Outbound,
    lease: &RouteLease,
    attempts: &mut Attempts,
    Refused { mut unconfirmed, error }: Refused,
) -> Result<()> {
    let suspicion = &mut attempts.suspicion;
    let went_alone = suspicion.singly > 0;
    suspicion.singly = suspicion.singly.max(unconfirmed.len());
    let Some(message) = unconfirmed.pop().filter(|_| went_alone) else { return Err(RouteError::Refused(error)) };
    let id = message.envelope.message.id;
    if let Some(reason) = own_fault(worker, config, &message, &error).await? {
        lease
            .held
            .settle(&config.queue, vec![Departure { message, disposition: Disposition::DeadLetter(reason) }])
            .await?;
    } else if dialect::blames_room(&error)
        || suspicion.suspect.replace(id) != Some(id)
        || !Box::pin(judge(worker, config, lease, suspicion, message)).await?
    {
        return Err(RouteError::Refused(error));
    }
    attempts.suspicion.ease();
    attempts.backoff = None;
    Ok(())
}

/// Why the peer will never take the message that it refused with `error`, if that can be known without a witness.
async fn own_fault(worker: &Worker, config: &Outbound, message: &Received, error: &str) -> Result<Option<String>> {
    if dialect::is_rabbit_hanging_up(error) {
        return Box::pin(rabbitmq::oversize(worker, config, message)).await;
    }
    Ok((dialect::blames_message(error) && !dialect::blames_room(error)).then(|| error.to_owned()))
}

/// Says whether there was a witness. If so, the suspect and those refused after it have had their last chance.
async fn judge(
    worker: &Worker,
    config: &Outbound,
    lease: &RouteLease,
    suspicion: &mut Suspicion,
    suspect: Received,
) -> Result<bool> {
    let mut consumer = outbound::consumer(config, lease);
    let mut passed = 0;
    while passed < suspicion.searched {
        match consumer.receive(suspicion.searched - passed, pin!(sleep(WAIT_FOR_WITNESS))).await?.len() {
            0 => break,
            count => passed += count,
        }
    }
    let mut refused: Vec<Received> = Vec::new();
    while refused.len() < WITNESSES_AT_A_TIME {
        let Some(message) = consumer.receive(1, pin!(sleep(WAIT_FOR_WITNESS))).await?.pop() else { break };
        match offer(worker, config, &message).await? {
            Disposition::Forward => {
                lease
                    .held
                    .settle(&config.queue, vec![Departure { message, disposition: Disposition::Forward }])
                    .await?;
                for message in std::iter::once(suspect).chain(refused) {
                    let disposition = offer(worker, config, &message).await?;
                    lease.held.settle(&config.queue, vec![Departure { message, disposition }]).await?;
                }
                return Ok(true);
            }
            Disposition::Echo | Disposition::DeadLetter(_) => refused.push(message),
        }
    }
    suspicion.searched = (passed + refused.len()) % DEEPEST_SEARCH;
    Ok(false)
}

/// Sends one message over a connection of its own. A refusal comes back as a dead letter, for the caller to weigh.
async fn offer(worker: &Worker, config: &Outbound, message: &Received) -> Result<Disposition> {
    let verdict = async {
        let mut connection = worker.connect(None).await?;
        if let Err(disposition) = outbound::send(worker, config, &mut connection, &mut message.clone()) {
            return Ok(disposition);
        }
        match connection.next().await {
            Ok(Event::Receipt(_)) => {
                connection.close().await;
                Ok(Disposition::Forward)
            }
            Ok(_) => Err(RouteError::Outage("expected a receipt from the peer, found a message".into())),
            Err(RouteError::Refused(error)) if !dialect::blames_room(&error) => Ok(Disposition::DeadLetter(error)),
            Err(RouteError::Refused(error)) => {
                let reason = own_fault(worker, config, message, &error).await?;
                reason.map(Disposition::DeadLetter).ok_or(RouteError::Refused(error))
            }
            Err(outage) => Err(outage),
        }
    };
    let verdict =
        worker.context.unless_stopping(timeout(WAIT_FOR_VERDICT, verdict)).await.and_then(|waited| waited.ok());
    verdict.unwrap_or_else(|| Err(RouteError::Outage("the peer neither took nor refused a message".into())))
}
