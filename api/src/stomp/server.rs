//! Where connections come in: a TCP port, which also takes WebSocket handshakes, and routes for the HTTP port.

use std::{net::SocketAddr, time::Duration};

use axum::{
    Extension, Router,
    extract::{ConnectInfo, State, WebSocketUpgrade},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use baton_runtime::Runtime;
use futures_util::StreamExt;
use tokio::{
    net::TcpListener,
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    connection,
    frame::Limits,
    reader::Reader,
    transport::{Inbound, Outbound},
};
use crate::{
    door::{Door, Port, Transport, Visitor},
    gate::Gate,
};

const SUBPROTOCOLS: [&str; 3] = ["v12.stomp", "v11.stomp", "v10.stomp"];
/// How long stopping waits for connections to say goodbye.
const GRACE: Duration = Duration::from_secs(5);

pub struct Options {
    pub max_body_bytes: usize,
    pub gate: Gate,
}

/// Clones are handles on the same server.
#[derive(Clone)]
pub struct Server {
    runtime: Runtime,
    limits: Limits,
    gate: Gate,
    /// Each connection holds a receiver.
    connections: watch::Sender<()>,
}

impl Server {
    pub fn new(runtime: Runtime, options: Options) -> Self {
        let limits = Limits { body_bytes: options.max_body_bytes, ..Limits::default() };
        Self { runtime, limits, gate: options.gate, connections: watch::Sender::default() }
    }

    /// STOMP over WebSocket, for the HTTP port.
    pub fn routes(&self) -> Router {
        Router::new().route("/stomp", get(upgrade)).route("/ws", get(upgrade)).with_state(self.clone())
    }

    /// Accepts connections until the node begins to stop.
    pub async fn listen(self, door: Door, listener: TcpListener) {
        let runtime = self.runtime.clone();
        door.admit(listener, Port::Stomp, runtime.draining(), move |visitor| self.clone().greet(visitor)).await;
    }

    /// Once the node drains, waits for the connections to end.
    pub async fn closed(&self) {
        timeout(GRACE, self.connections.closed()).await.ok();
    }

    async fn greet(self, visitor: Visitor) {
        if visitor.speaks_http {
            return visitor.serve_http(Router::new().fallback(upgrade).with_state(self)).await;
        }
        let (inbound, outbound) = tokio::io::split(visitor.stream);
        self.serve(visitor.client, visitor.transport, Inbound::Tcp(inbound), Outbound::Tcp(outbound)).await;
    }

    async fn serve(self, client: SocketAddr, transport: Transport, inbound: Inbound, outbound: Outbound) {
        let _counted = self.connections.subscribe();
        connection::serve(self.runtime, self.gate, client, Reader::new(inbound, self.limits, transport), outbound)
            .await;
    }

    /// Browsers let any page open a WebSocket to any server, so without this every site could read the queues.
    fn admits(&self, headers: &HeaderMap) -> Result<(), String> {
        self.gate.sites().check_origin_host(headers)?;
        if self.gate.is_open() { self.gate.sites().check_host(headers) } else { Ok(()) }
    }
}

async fn upgrade(
    State(server): State<Server>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    Extension(transport): Extension<Transport>,
    headers: HeaderMap,
    request: WebSocketUpgrade,
) -> Response {
    if let Err(cause) = server.admits(&headers) {
        return (StatusCode::FORBIDDEN, cause).into_response();
    }
    // Roomy, so that it is mostly the decoder that refuses a large frame, and says why.
    let largest = server.limits.body_bytes.saturating_add(server.limits.header_bytes).saturating_mul(2);
    let request = request.protocols(SUBPROTOCOLS).max_message_size(largest).max_frame_size(largest);
    request.read_buffer_size(16 << 10).on_upgrade(move |socket| {
        let (outbound, inbound) = socket.split();
        let transport = Transport { introduced_by: Instant::now() + transport.timeouts.handshake, ..transport };
        server.serve(client, transport, Inbound::WebSocket(inbound), Outbound::WebSocket(outbound))
    })
}
