//! What holds for the calls of every endpoint, whatever its connector: who may make them, that their failures show no
//! secret, and that they count towards its health.

use std::{sync::Arc, time::Duration};

use baton_connector::{Call, Endpoint, Outcome};
use baton_model::Value;

use super::Dispatcher;

impl Dispatcher {
    /// Its place among the peers of the caller's offer.
    pub(super) fn peer_on(&self, route: Option<&str>) -> Option<usize> {
        let route = route?;
        self.offer.peers.iter().position(|peer| peer.routes.iter().any(|own| route.starts_with(own)))
    }

    pub(super) fn endpoint_of(&self, call: &Call) -> Option<&Arc<Endpoint>> {
        self.offer.peers[self.peer_on(call.request.route().as_deref())?].endpoint.as_ref()
    }

    /// The outcome of a call that its process may not make. One with a mark was allowed, and has to be finished.
    pub(super) fn refusal(&self, call: &Call) -> Option<Outcome> {
        let process = call.request.process.as_deref().unwrap_or_default();
        let cause = self.endpoint_of(call).filter(|_| call.mark.is_none())?.check_process(process).err()?;
        Some(Outcome::Refused(cause))
    }

    pub(super) fn review(&self, call: &Call, outcome: &mut Outcome, took: Duration) {
        let Some(endpoint) = self.endpoint_of(call) else { return };
        let hide = |text: &mut String| *text = endpoint.secrets.hide_text(text);
        match outcome {
            Outcome::Answered(response) if self.caller.is_failure(response) => {
                endpoint.note_failure(&format!("it answered with status {}", response.status));
            }
            Outcome::Answered(_) => endpoint.note_success(),
            Outcome::Declined(decline) => {
                hide(&mut decline.message);
                if let Some(body) = &mut decline.body {
                    let (content_type, bytes) = body.stored();
                    *body = Value::from_stored(content_type, endpoint.secrets.hide(bytes.to_vec()).into());
                }
                endpoint.note_success();
            }
            Outcome::Unreachable(cause) | Outcome::Interrupted(cause) => {
                hide(cause);
                endpoint.note_failure(cause);
            }
            Outcome::Unreadable(cause) | Outcome::Refused(cause) => hide(cause),
            Outcome::TimedOut => endpoint.note_failure("a call timed out"),
        }
        self.telemetry.metrics.count_endpoint_call(&endpoint.name, outcome, took);
    }
}
