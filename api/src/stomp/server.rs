//! Where connections come in: a TCP port, which also takes WebSocket handshakes, and routes for the HTTP port.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use baton_runtime::Runtime;
use baton_stomp_codec::{Decoder, Limits, Version};
use bytes::BytesMut;
use futures_util::future::BoxFuture;
use tokio::{
    io::AsyncWriteExt,
    sync::watch,
    time::{Instant, timeout},
};

use super::{mapping, reader::Reader, refusal::Refusal};
use crate::{
    auth::Auth,
    http,
    listener::{Accepted, Protocol, Rejection, Stream, Transport},
    wire::{Inbound, Input, Outbound, websocket},
};

const SUBPROTOCOLS: [&str; 3] = ["v12.stomp", "v11.stomp", "v10.stomp"];
/// How long stopping waits for connections to say goodbye.
const GRACE: Duration = Duration::from_secs(5);

/// Clones are handles on the same server.
#[derive(Clone)]
pub struct Server {
    runtime: Runtime,
    limits: Limits,
    auth: Auth,
    /// Each connection holds a receiver.
    connections: watch::Sender<()>,
}

impl Server {
    pub fn new(runtime: Runtime, auth: Auth, max_body_bytes: usize) -> Self {
        let limits = Limits { body_bytes: max_body_bytes, ..Limits::default() };
        Self { runtime, limits, auth, connections: watch::Sender::default() }
    }

    /// STOMP over WebSocket, for the HTTP port.
    pub fn routes(&self) -> Router {
        Router::new().route("/stomp", get(upgrade)).route("/ws", get(upgrade)).with_state(self.clone())
    }

    /// Once the node drains, waits for the connections to end.
    pub async fn closed(&self) {
        timeout(GRACE, self.connections.closed()).await.ok();
    }

    /// A WebSocket handshake may come on the STOMP port too. No STOMP command starts as GET does.
    fn websocket(&self, connection: &Accepted) -> Option<Arc<dyn Protocol>> {
        (connection.first_byte == b'G')
            .then(|| http::protocol(Router::new().fallback(upgrade).with_state(self.clone())))
    }

    async fn run(self, client: SocketAddr, transport: Transport, inbound: Inbound, outbound: Outbound) {
        let _counted = self.connections.subscribe();
        let reader = Reader { input: Input::new(inbound, transport), decoder: Decoder::new(self.limits) };
        Box::pin(mapping::serve(self.runtime, self.auth, client, reader, outbound)).await;
    }

    /// Browsers let any page open a WebSocket to any server, so without this every site could read the queues.
    fn admits(&self, headers: &HeaderMap) -> Result<(), String> {
        self.auth.sites().check_origin_host(headers)?;
        if self.auth.is_open() { self.auth.sites().check_host(headers) } else { Ok(()) }
    }
}

impl Protocol for Server {
    fn serve(&self, connection: Accepted) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(http) = self.websocket(&connection) {
                return http.serve(connection).await;
            }
            let (inbound, outbound) = tokio::io::split(connection.stream);
            let (inbound, outbound) = (Inbound::Tcp(inbound), Outbound::Tcp(outbound));
            self.clone().run(connection.client, connection.transport, inbound, outbound).await;
        })
    }

    fn reject(&self, connection: Accepted, rejection: Rejection) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async move {
            if let Some(http) = self.websocket(&connection) {
                return http.reject(connection, rejection).await;
            }
            let (mut stream, mut frame) = (connection.stream, BytesMut::new());
            Refusal::new(rejection.explain("turn on TLS in the client")).into_frame().encode(Version::V1_0, &mut frame);
            stream.write_all(&frame).await.ok()?;
            stream.shutdown().await.ok().map(|()| stream)
        })
    }
}

async fn upgrade(
    State(server): State<Server>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    Extension(transport): Extension<Transport>,
    request: Request,
) -> Response {
    let response = match websocket::accept(&request, &SUBPROTOCOLS) {
        Ok(response) => response,
        Err(cause) => return (StatusCode::BAD_REQUEST, cause).into_response(),
    };
    if let Err(cause) = server.admits(request.headers()) {
        return (StatusCode::FORBIDDEN, cause).into_response();
    }
    let upgraded = hyper::upgrade::on(request);
    tokio::spawn(async move {
        let Ok((inbound, outbound)) = upgraded.await.map(websocket::split) else { return };
        let transport = Transport { handshake_deadline: Instant::now() + transport.timeouts.handshake, ..transport };
        server.run(client, transport, Inbound::WebSocket(inbound), Outbound::WebSocket(outbound)).await;
    });
    response
}
