//! Where connections come in, and the life of one from its handshake to its close.

use std::{collections::HashMap, net::SocketAddr};

use baton_amqp_codec::{
    Condition,
    frame::Open,
    reply::{self, SOLE_CONNECTION},
};
use baton_runtime::{Runtime, observe};
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{
    handshake::{Handshake, beat, frame_bytes},
    links::Links,
    mapping::Amqp,
    output::Output,
    reader::Reader,
    refusal::Result,
    subscription::Client,
};
use crate::{
    auth::Auth,
    broker::{self, Connection, Login},
    listener::{Accepted, Protocol, Rejection, Stream, Transport},
    wire::{Inbound, Input, Outbound, Writer},
};

pub struct Server {
    runtime: Runtime,
    auth: Auth,
    max_body_bytes: usize,
}

impl Server {
    pub fn new(runtime: Runtime, auth: Auth, max_body_bytes: usize) -> Self {
        Self { runtime, auth, max_body_bytes }
    }

    async fn open(
        &self,
        handshake: &mut Handshake,
        address: SocketAddr,
        ending: CancellationToken,
    ) -> Result<(Open, Client, Connection)> {
        let open = handshake.accept(&self.auth).await?;
        let wants_id = open.desired_capabilities.iter().any(|capability| capability == SOLE_CONNECTION);
        let client = Client {
            container_id: open.container_id.clone(),
            is_sole: wants_id && !open.container_id.is_empty(),
            is_jms: open.product.as_deref() == Some("QpidJMS"),
        };
        let login = Login {
            protocol: observe::Protocol::Amqp,
            address,
            peer: handshake.input.transport.peer,
            token: handshake.token.as_deref(),
            client_id: client.is_sole.then_some(&open.container_id),
        };
        match Connection::open(self.runtime.clone(), self.auth.clone(), login, ending).await {
            Err(broker::Error::InUse(cause)) => Err(Condition::ContainerInUse.because(cause).into()),
            opened => Ok((open, client, opened?)),
        }
    }

    async fn run(&self, mut handshake: Handshake, address: SocketAddr) {
        let ending = CancellationToken::new();
        let (open, client, connection) = match Box::pin(self.open(&mut handshake, address, ending.clone())).await {
            Ok(opened) => opened,
            Err(refusal) => return Box::pin(handshake.refuse(refusal)).await,
        };
        let Handshake { mut input, outbound, .. } = handshake;
        let (writer, writing) = Writer::spawn(outbound, beat(&open), ending.clone());
        let (output, idle) = (Output { writer, frame_bytes: frame_bytes(&open) }, input.transport.timeouts.idle);
        // The standard has a peer announce half of the time that it really allows.
        output.send(|out| reply::open(out, (idle / 2).as_millis().try_into().unwrap_or(u32::MAX), false)).await;
        input.max_silence = Some(idle);

        let (budget, max_body_bytes) = (self.runtime.budget(), self.max_body_bytes);
        let requests = broker::read_ahead(Reader::new(input, budget.clone(), max_body_bytes), budget.clone(), ending);
        let (sessions, links) = (HashMap::new(), HashMap::new());
        let links = Links { output: output.clone(), client, max_body_bytes, sessions, links };
        let served = broker::serve(connection, Amqp::new(links), requests).await;
        let error = served.err().map(|refusal| output.fitted(refusal.error));
        if let Some(error) = &error {
            tracing::debug!(cause = error.description, "Ending an AMQP connection");
        }
        output.send(|out| reply::close(out, error.as_ref())).await;
        drop(output);
        writing.await.ok();
    }
}

fn handshake(stream: Stream, transport: Transport) -> Handshake {
    let (inbound, outbound) = tokio::io::split(stream);
    Handshake::new(Input::new(Inbound::Tcp(inbound), transport), Outbound::Tcp(outbound))
}

impl Protocol for Server {
    fn serve(&self, connection: Accepted) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Accepted { stream, client, transport, closing: _awaited, .. } = connection;
            Box::pin(self.run(handshake(stream, transport), client)).await;
        })
    }

    fn reject(&self, connection: Accepted, rejection: Rejection) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async move {
            let mut handshake = handshake(connection.stream, connection.transport);
            let condition = match rejection {
                Rejection::OverLimit(_) => Condition::LimitExceeded,
                Rejection::NotTls => Condition::NotAllowed,
            };
            handshake.greet(None).await.ok();
            handshake.refuse(condition.because(rejection.explain("connect to amqps://")).into()).await;
            None
        })
    }
}
