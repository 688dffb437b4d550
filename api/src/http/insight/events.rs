//! Server-sent events that say which kinds of things have changed.

use axum::{
    extract::State,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use baton_runtime::observe::Change;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Api, Routes, access::Who, input::NoQuery, output::variant_names};

pub fn routes() -> Routes {
    routes![follow_changes]
}

/// The data of one event.
#[derive(Serialize, ToSchema)]
struct Changes {
    changed: Vec<ChangeKind>,
}

variant_names!(ChangeKind of Change);

/// Follow which kinds of things change, on any node
#[utoipa::path(get, path = "/events", tag = "insight", responses((status = 200,
    description = "Unnamed events, two a second at most, until the node stops or the token is revoked. \
        The first lists every kind.",
    content_type = "text/event-stream", body = Changes)))]
async fn follow_changes(State(api): Api, Who(caller): Who, _: NoQuery) -> impl IntoResponse {
    let later =
        stream::unfold(api.runtime.insight.changes(), |mut feed| async move { Some((feed.next().await?, feed)) });
    // Anything may have changed while a client was away.
    let events = stream::iter([Change::ALL.to_vec()]).chain(later).map(|changes| {
        Event::default().json_data(Changes { changed: changes.into_iter().map(ChangeKind::from).collect() })
    });
    let auth = api.auth.clone();
    let events = events.take_until(async move { auth.revoked(&caller).await });
    // The header keeps nginx from buffering the stream.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
}
