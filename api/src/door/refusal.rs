//! Tells a client that is turned away why, in the protocol that it speaks, and within a short time.

use std::time::Duration;

use axum::http::StatusCode;
use bytes::BytesMut;
use hyper::server::conn::http1::Builder;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    io::{self, AsyncWriteExt},
    time::timeout,
};

use super::Visitor;
use crate::{
    http::refusing_router,
    stomp::{Refusal, frame::Version},
};

pub const PATIENCE: Duration = Duration::from_secs(2);

pub async fn too_many(visitor: Visitor, limit: usize) {
    let cause = format!("the server is at its limit of {limit} connections (--max-connections); try again shortly");
    refuse(visitor, StatusCode::SERVICE_UNAVAILABLE, cause).await;
}

pub async fn plain(visitor: Visitor) {
    let way_out = if visitor.speaks_http { "use https:// or wss://" } else { "turn on TLS in the client" };
    refuse(visitor, StatusCode::BAD_REQUEST, format!("expected TLS on this port, found plain text; {way_out}")).await;
}

async fn refuse(visitor: Visitor, status: StatusCode, cause: String) {
    let Visitor { mut stream, speaks_http, .. } = visitor;
    let tell = async {
        if speaks_http {
            let service = TowerToHyperService::new(refusing_router(status, cause));
            Builder::new().serve_connection(TokioIo::new(&mut stream), service).await.map_err(io::Error::other)?;
        } else {
            let mut frame = BytesMut::new();
            Refusal::new(cause).into_frame().encode(Version::V1_0, &mut frame);
            stream.write_all(&frame).await?;
            stream.shutdown().await?;
        }
        // Closing a socket that has unread input resets it, and the client might never see the answer.
        io::copy(&mut stream, &mut io::sink()).await
    };
    timeout(PATIENCE, tell).await.ok();
}
