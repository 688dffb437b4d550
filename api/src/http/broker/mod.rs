//! Queues, topics and subscriptions over HTTP.

mod consume;
mod count;
mod manage;
mod queues;
mod send;
mod topics;

use baton_model::{Destination, selector::Selector};
use baton_runtime::broker::QueueName;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Routes,
    input::{FromText, Text},
    problem::{Problem, Result, status},
};

/// The most messages in a batch, and the most receipts in one settlement.
const MOST_AT_ONCE: usize = 10_000;

pub fn routes() -> Routes {
    [send::routes(), consume::routes(), queues::routes(), manage::routes(), count::routes(), topics::routes()].concat()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Selection {
    /// A JMS selector, which the messages must match.
    #[param(value_type = Option<String>)]
    selector: Option<Text<Selector>>,
}

impl Selection {
    fn selector(self) -> Option<Selector> {
        self.selector.map(|selector| selector.0)
    }
}

impl FromText for QueueName {
    fn from_text(text: &str) -> Result<Self, String> {
        match Destination::from_text(text)? {
            Destination::Queue(name) => Self::named(&name).map_err(|error| error.detail),
            other => Err(format!("expected a queue that is not temporary, found {other}")),
        }
    }
}

/// A name in a path: `orders`, or whole as in a `replyTo`, `/queue/orders`.
pub fn named<T: FromText>(name: &str) -> Result<T> {
    T::from_text(name).map_err(invalid_name)
}

/// A topic in a path: `prices`, or whole as in a `replyTo`, `/topic/prices`.
pub fn topic(name: &str) -> Result<Destination> {
    Destination::topic(name.strip_prefix("/topic/").unwrap_or(name)).map_err(invalid_name)
}

fn invalid_name(cause: impl std::fmt::Display) -> Problem {
    Problem::new(status(422), format!("in the path, {cause}"))
}

fn check_count(things: &str, count: usize) -> Result<()> {
    match count {
        ..=MOST_AT_ONCE => Ok(()),
        _ => Err(Problem::new(status(413), format!("expected at most {MOST_AT_ONCE} {things} at once, found {count}"))),
    }
}
