//! Server-sent events that say which kinds of things have changed.

use axum::response::{
    IntoResponse, Sse,
    sse::{Event, KeepAlive},
};
use baton_runtime::observe::Change;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Api, Routes, output::variant_names};

pub fn routes() -> Routes {
    routes!["insight": follow_changes]
}

/// The data of one event.
#[derive(Serialize, ToSchema)]
struct Changes {
    changed: Vec<ChangeKind>,
}

variant_names!(ChangeKind of Change);

/// Follow which kinds of things change, on any node
#[utoipa::path(get, path = "/events", responses((status = 200,
    description = "Unnamed events, two a second at most, until the node stops or the token is revoked. \
        The first lists every kind.",
    content_type = "text/event-stream", body = Changes)))]
async fn follow_changes(api: Api) -> impl IntoResponse {
    let later =
        stream::unfold(api.runtime.insight.changes(), |mut feed| async move { Some((feed.next().await?, feed)) });
    // Anything may have changed while a client was away.
    let events = stream::iter([Change::ALL.to_vec()]).chain(later).map(|changes| {
        Event::default().json_data(Changes { changed: changes.into_iter().map(ChangeKind::from).collect() })
    });
    let events = events.take_until(async move { api.auth.revoked(&api.caller).await });
    // The header keeps nginx from buffering the stream.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
}
