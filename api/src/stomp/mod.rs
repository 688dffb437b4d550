//! STOMP 1.0 to 1.2 over TCP and WebSocket, in ActiveMQ's dialect.
//!
//! A connection is several tasks, joined by bounded channels. `reader` decodes frames; `connection` acts on them in
//! order, and `pipeline` commits their sends and acknowledgements in batches; each subscription has a `pump`; `writer`
//! has the socket's other half. Whatever a client cannot keep up with stays in the database.

mod addresses;
mod connection;
mod durable;
mod handshake;
mod ledger;
mod message;
mod normalize;
mod pipeline;
mod pump;
mod reader;
mod refusal;
mod server;
mod subscribe;
mod transaction;
mod transport;
mod writer;

pub use server::Server;

use tokio::sync::watch;

/// A flag that is raised once, and that tasks can wait for. Clones share it.
#[derive(Clone, Default)]
struct Flag(watch::Sender<bool>);

impl Flag {
    fn raise(&self) {
        self.0.send_replace(true);
    }

    fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    async fn raised(&self) {
        self.0.subscribe().wait_for(|raised| *raised).await.ok();
    }
}
