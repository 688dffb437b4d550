//! Ends an attempt at an [addressed reply](baton_core::addressed_reply), which no instance waits for.

use baton_connector::{Call, Outcome};
use baton_core::{Envelope, Result, addressed_reply};
use baton_model::{Message, Value};
use baton_store::{self as store, locks::DeploymentLock};

use super::Dispatcher;
use crate::node::Purpose;

/// Why it has not arrived, and whether another attempt may do better.
fn failure(outcome: &Outcome) -> Option<(String, bool)> {
    match outcome {
        Outcome::Answered(response) if (200..300).contains(&response.status) => None,
        Outcome::Unreadable(_) => None,
        Outcome::Answered(response) => {
            let cause = format!("it was answered with status {}", response.status);
            Some((cause, response.status >= 500 || response.asks_to_come_back()))
        }
        Outcome::Unreachable(cause) | Outcome::Interrupted(cause) => Some((cause.clone(), true)),
        Outcome::TimedOut => Some(("it timed out".to_owned(), true)),
        Outcome::Refused(cause) => Some((cause.clone(), false)),
        Outcome::Declined(decline) => Some((decline.message.clone(), false)),
    }
}

impl Dispatcher {
    /// One transaction takes the call's row and leaves what follows from it: nothing, a later attempt or a dead letter.
    pub(super) async fn end_reply(&self, call: &Call, head: &Message, outcome: &Outcome) -> Result<()> {
        let mut work = self.database.begin(Purpose::Background, DeploymentLock::Unneeded).await?;
        if store::outbox::discard(&mut work.db, self.holder, call.seq).await?
            && let Some((cause, may_pass)) = failure(outcome)
        {
            let address = addressed_reply::address(call.request.process.clone().unwrap_or_default());
            let body = call.request.body().cloned().unwrap_or_else(Value::null);
            let mut envelope = Envelope::new(Message { body, ..head.clone() });
            match addressed_reply::delay(head.delivery_count).filter(|_| may_pass) {
                Some(delay) => {
                    envelope.message.delivery_count += 1;
                    let at = work.view.now.plus(delay);
                    work.outbox.hand_to(address, envelope, Some(at));
                }
                None => work.outbox.dead_letter(address, envelope, &format!("the reply was not delivered: {cause}")),
            }
        }
        work.commit().await
    }
}
