//! What becomes of a message that no instance has a claim to, and that starts none: it is held for as long as an
//! activity might still want it, and then refused.

use baton_core::{Address, ErrorKind, Seq};
use baton_model::{Span, Timestamp};

use super::{
    Decision,
    late::Late,
    routing::{Routed, Verdict},
};
use crate::route::{RoutedMessage, Routing};

impl Decision<'_> {
    pub(super) fn hold(
        &mut self,
        incoming: &RoutedMessage,
        routing: &Routing,
        parked: Option<Seq>,
    ) -> Verdict<'static> {
        let (holds, late) = self.holds(incoming, routing);
        let (now, arrived_at) = (self.view.now, incoming.envelope.arrived_at());
        let (Some(from_now), Some(from_arrival)) =
            (self.end_of_hold(incoming, &holds, now), self.end_of_hold(incoming, &holds, arrived_at))
        else {
            let Some(late) = late else { return self.unwanted(incoming, routing) };
            // The next instance with its key may have been asked for before it came.
            let longer = self.hold_longer(incoming, routing, arrived_at);
            return longer.unwrap_or_else(|| Verdict::refused(late.refusal()));
        };
        let held_until = parked.and_then(|seq| self.keys.message(seq)?.held_until);
        let until = held_until.unwrap_or(from_now);
        if until > now {
            return Verdict::Hold(until);
        }
        self.hold_longer(incoming, routing, from_arrival.min(until)).unwrap_or_else(|| {
            Verdict::refused(ErrorKind::NotFound.because(match held_until {
                Some(_) => format!("it expired while it was held: there was {}", routing.sought()),
                None => format!("there is {}, and its hold is 0s", routing.sought()),
            }))
        })
    }

    /// The `hold` of each activity that could take it later, and why others cannot, if it is late for them.
    fn holds<'r>(&mut self, incoming: &RoutedMessage, routing: &'r Routing) -> (Vec<Option<Span>>, Option<Late<'r>>) {
        let (mut holds, mut late) = (Vec::new(), None);
        for route in &routing.routes {
            let lateness = self.keys.lateness(incoming, route);
            holds.extend(route.holds.iter().filter(|hold| hold.is_some() || lateness.is_none()));
            late = late.or(lateness);
        }
        (holds, late)
    }

    /// Of the longest, if they begin at `start`.
    fn end_of_hold(&self, incoming: &RoutedMessage, holds: &[Option<Span>], start: Timestamp) -> Option<Timestamp> {
        let default = incoming.envelope.message.expires_at.unwrap_or_else(|| start.plus(self.view.config.hold));
        holds.iter().map(|hold| hold.map_or(default, |hold| start.plus(hold))).max()
    }

    /// A caller is told at once, and can try again. Any other message would become a dead letter, so it waits for the
    /// input that came before that time.
    fn hold_longer(
        &mut self,
        incoming: &RoutedMessage,
        routing: &Routing,
        before: Timestamp,
    ) -> Option<Verdict<'static>> {
        if self.is_direct_request(incoming) { None } else { self.extend_hold(routing, before).map(Verdict::Hold) }
    }

    /// No activity could take it, now or later.
    fn unwanted(&self, incoming: &RoutedMessage, routing: &Routing) -> Verdict<'static> {
        Verdict::refused(match &incoming.address {
            _ if !routing.problems.is_empty() => ErrorKind::Invalid.because(routing.problems()),
            Address::Operation { process, operation } => match self.view.catalog.operation(process, operation) {
                Ok(_) => ErrorKind::Invalid.because(format!("no receive on {operation:?} selects this message")),
                Err(error) => error,
            },
            Address::Queue(_) | Address::Topic { .. } => return Verdict::Settled(Routed::Declined),
        })
    }
}
