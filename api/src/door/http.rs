//! HTTP/1.1 on an admitted connection. Its timeouts run only while a request's headers are awaited, so a long poll
//! and an event stream may be silent for as long as they like.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::{Router, extract::ConnectInfo, http::Request};
use hyper::{
    body::Incoming,
    server::conn::http1::Builder,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::sleep_until};

use super::{Door, Port, Transport, Visitor, closed};

impl Door {
    /// Serves until `until`, and then until the requests in hand are answered.
    pub async fn serve_http(self, listener: TcpListener, router: Router, until: impl Future<Output = ()>) {
        // Or every request would turn its handler into a route anew.
        let router: Router = router.with_state(());
        self.admit(listener, Port::Http, until, move |visitor| visitor.serve_http(router.clone())).await;
    }
}

impl Visitor {
    /// Returns when the connection is closed or upgraded.
    pub async fn serve_http(self, router: Router) {
        let Self { stream, client, transport, mut closing, .. } = self;
        let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
        let service = service_fn(|mut request: Request<Incoming>| {
            has_asked.store(true, Ordering::Relaxed);
            request.extensions_mut().insert(ConnectInfo(client));
            let approach = transport.approach.with_headers(request.headers());
            request.extensions_mut().insert(Transport { approach, ..transport });
            router.call(request)
        });
        let mut builder = Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(transport.timeouts.idle);
        let connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
        tokio::pin!(connection);
        let (mut is_closing, mut is_introduced) = (false, false);
        let (introduction, port_closed) = (sleep_until(transport.introduced_by), closed(&mut closing));
        tokio::pin!(introduction, port_closed);
        loop {
            tokio::select! {
                biased;
                ended = &mut connection => {
                    return ended.unwrap_or_else(|error| tracing::debug!(%client, "Ending an HTTP connection: {error}"));
                }
                () = &mut introduction, if !is_introduced => {
                    if !has_asked.load(Ordering::Relaxed) {
                        return tracing::debug!(%client, "Ending an HTTP connection that sent no request in time");
                    }
                    is_introduced = true;
                }
                () = &mut port_closed, if !is_closing => {
                    is_closing = true;
                    connection.as_mut().graceful_shutdown();
                }
            }
        }
    }
}
