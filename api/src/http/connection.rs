//! HTTP/1.1 on an accepted connection. Its timeouts run only while a request's headers are awaited, so a long poll
//! and an event stream may be silent for as long as they like.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    extract::ConnectInfo,
    http::{Request, StatusCode},
};
use futures_util::future::BoxFuture;
use hyper::{
    body::Incoming,
    server::conn::http1::Builder,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::time::sleep_until;

use super::server::refusing_router;
use crate::listener::{Accepted, Protocol, Rejection, Stream, Transport, closed};

struct Http(Router);

/// HTTP with these routes. A port that closes waits until the requests in hand are answered.
pub fn protocol(router: Router) -> Arc<dyn Protocol> {
    // Or every request would turn its handler into a route anew.
    Arc::new(Http(router.with_state(())))
}

impl Protocol for Http {
    fn serve(&self, connection: Accepted) -> BoxFuture<'_, ()> {
        Box::pin(async { drop(serve(connection, self.0.clone()).await) })
    }

    fn reject(&self, connection: Accepted, rejection: Rejection) -> BoxFuture<'_, Option<Stream>> {
        let status = match rejection {
            Rejection::OverLimit(_) => StatusCode::SERVICE_UNAVAILABLE,
            Rejection::NotTls => StatusCode::BAD_REQUEST,
        };
        Box::pin(serve(connection, refusing_router(status, rejection.explain("use https:// or wss://"))))
    }
}

/// Returns when the connection is upgraded or has ended. If it ended in good order, gives back the stream.
async fn serve(connection: Accepted, router: Router) -> Option<Stream> {
    let Accepted { stream, client, transport, mut closing, .. } = connection;
    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|mut request: Request<Incoming>| {
        has_asked.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(ConnectInfo(client));
        let peer = transport.peer.with_headers(request.headers());
        request.extensions_mut().insert(Transport { peer, ..transport });
        router.call(request)
    });
    let mut builder = Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(transport.timeouts.idle);
    let mut connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
    let (mut is_closing, mut is_established) = (false, false);
    let (handshake_timeout, port_closed) = (sleep_until(transport.handshake_deadline), closed(&mut closing));
    tokio::pin!(handshake_timeout, port_closed);
    loop {
        tokio::select! {
            biased;
            ended = &mut connection => {
                ended.inspect_err(|error| tracing::debug!(%client, "Ending an HTTP connection: {error}")).ok()?;
                return connection.into_parts().map(|parts| parts.io.into_inner());
            }
            () = &mut handshake_timeout, if !is_established => {
                if !has_asked.load(Ordering::Relaxed) {
                    tracing::debug!(%client, "Ending an HTTP connection that sent no request in time");
                    return None;
                }
                is_established = true;
            }
            () = &mut port_closed, if !is_closing => {
                is_closing = true;
                std::pin::Pin::new(&mut connection).graceful_shutdown();
            }
        }
    }
}
