//! What RabbitMQ does not say by itself: that a queue is missing, or that a frame is too large. Each question is asked
//! over a connection of its own, and changes nothing on the peer.

use std::time::Duration;

use baton_core::Received;
use baton_stomp_codec::{Command, Frame, Version};
use tokio::time::{Instant, timeout};

use crate::{
    config::Outbound,
    dialect::Dialect,
    error::{Result, RouteError},
    leaving::Leaving,
    stomp,
    worker::Worker,
};

/// Each check leaves an error in RabbitMQ's log.
const CHECK_EVERY: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(60);

/// RabbitMQ gives a receipt for a message to `/amq/queue/NAME` even if there is no such queue.
#[derive(Default)]
pub struct QueueCheck {
    passed_at: Option<Instant>,
}

impl QueueCheck {
    /// Fails unless the route's queue was there a short while ago, or needs no check.
    pub async fn require(&mut self, worker: &Worker, config: &Outbound, dialect: Dialect) -> Result<()> {
        let is_due = self.passed_at.is_none_or(|at| at.elapsed() >= CHECK_EVERY);
        let is_needed = is_due && config.checks_queue && dialect == Dialect::RabbitMq;
        let Some(to) = worker.route.to.as_deref().filter(|to| is_needed && to.starts_with("/amq/queue/")) else {
            return Ok(());
        };
        // Only a stream has offsets. Any other queue refuses this before it delivers a message.
        let subscribe = Frame::new(Command::Subscribe)
            .with_header("destination", to)
            .with_header("id", "check")
            .with_header("ack", "client-individual")
            .with_header("prefetch-count", "1")
            .with_header("x-stream-offset", "next");
        match refusal_of(worker, Vec::new(), subscribe).await? {
            Some(error) if !error.contains("invalid arg 'x-stream-offset'") => {
                let way_out = match error.contains("ACCESS_REFUSED") {
                    true => "let the login read it, or set `check-queue = false`",
                    false => "make the queue, or correct `to`",
                };
                Err(RouteError::Outage(format!("cannot find {to}, so nothing is sent; {way_out}: {error}")))
            }
            _ => {
                self.passed_at = Some(Instant::now());
                Ok(())
            }
        }
    }
}

/// Why the message cannot be sent, if that is its size. RabbitMQ hangs up on a frame that is too large just as it does
/// when a queue is full, but a message in a transaction that is aborted never reaches a queue.
pub async fn oversize(worker: &Worker, config: &Outbound, message: &Received) -> Result<Option<String>> {
    let Ok(leaving) =
        Leaving::new(&worker.route, worker.context.environment.site, config, &mut message.envelope.clone())
    else {
        return Ok(None);
    };
    let (send, _) = stomp::send_frame(&worker.route, Dialect::RabbitMq, &message.envelope, leaving);
    // As long as the `receipt` that it stands in for.
    let transaction = message.receipt.to_string();
    let within = |frame: Frame| frame.with_header("transaction", &transaction);
    let [begin, abort] = [Command::Begin, Command::Abort].map(|command| within(Frame::new(command)));
    let size = send.body.len();
    let is_oversize = refusal_of(worker, vec![begin.clone(), within(send)], abort.clone()).await?.is_some()
        && refusal_of(worker, vec![begin], abort).await?.is_none();
    Ok(is_oversize.then(|| {
        format!("RabbitMQ hangs up on a message of {size} bytes; raise its `stomp.max_frame_size`, 4 MiB by default")
    }))
}

/// `None` if the peer takes the frames, and confirms the last.
async fn refusal_of(worker: &Worker, frames: Vec<Frame>, last: Frame) -> Result<Option<String>> {
    let asking = async {
        let mut connection = worker.connect(None).await?;
        frames
            .into_iter()
            .chain([last.with_header("receipt", "asked")])
            .for_each(|frame| connection.write(stomp::encode(&frame, Version::V1_2)));
        match connection.next().await {
            Ok(_) => {
                connection.close().await;
                Ok(None)
            }
            Err(RouteError::Refused(error)) => Ok(Some(error)),
            Err(outage) => Err(outage),
        }
    };
    let answer = worker.context.unless_stopping(timeout(PATIENCE, asking)).await.and_then(|waited| waited.ok());
    answer.unwrap_or_else(|| Err(RouteError::Outage("the peer did not answer".into())))
}
