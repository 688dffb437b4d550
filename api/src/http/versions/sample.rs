//! A message to start from, for whoever sends one by hand.

use axum::Json;
use baton_model::{
    Channel,
    process::{Inbound, Key},
    sample::sample,
    topic::TopicPattern,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::http::{
    Api, Routes,
    input::{Path, Query},
    output::Correlation,
    problem::{Problem, Result, excerpt},
};

pub fn routes() -> Routes {
    routes!["processes": get_sample]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Where the message is to go: one of `operation`, `queue` and `topic`.
    operation: Option<String>,
    queue: Option<String>,
    topic: Option<String>,
    /// The keys that it is to have: the `correlations` of an entry in `waitingFor`, as JSON.
    keys: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SampleMessage {
    content_type: &'static str,
    /// The body.
    text: String,
    /// If one of the keys is read from there.
    correlation_id: Option<String>,
    /// False if a key is computed in such a way that it could not be filled in.
    has_keys: bool,
}

/// Make a sample message from a version's WSDL, schema or keys
#[utoipa::path(get, path = "/processes/{name}/versions/{version}/sample", params(Wanted), responses(
    (status = 200, description = "The sample.", body = SampleMessage),
    (status = 404, description = "There is no such process or version, or it takes no messages there."),
))]
async fn get_sample(
    api: Api,
    Path((name, number)): Path<(String, String)>,
    query: Query,
) -> Result<Json<SampleMessage>> {
    let Wanted { operation, queue, topic, keys } = query.last()?;
    let version = super::version(&api, &name, &number).await?;
    let wanted = match (operation, queue, topic) {
        (Some(name), None, None) => Channel::Operation(name.into()),
        (None, Some(name), None) => Channel::Queue(name.into()),
        (None, None, Some(name)) => Channel::Topic(name.into()),
        _ => return Err(Problem::bad_request("expected exactly one of `operation`, `queue` and `topic`")),
    };
    let keys: Vec<Correlation> = serde_json::from_str(keys.as_deref().unwrap_or("[]"))
        .map_err(|error| Problem::bad_request(format!("expected `keys` as a JSON array of correlations: {error}")))?;
    let keys = Vec::from_iter(keys.into_iter().map(|one| (one.set, Key::new(one.key))));
    let fits = |channel: &Channel| match (channel, &wanted) {
        _ if *channel == wanted => true,
        (Channel::Topic(pattern), Channel::Topic(name)) => {
            TopicPattern::parse(pattern).is_ok_and(|it| it.matches(name))
        }
        _ => false,
    };
    let process = &version.process;
    // With keys it is for an instance that waits, and without any it is more likely to start one.
    let distance = |inbound: &&Inbound| {
        let has_set = |set: &str| inbound.correlations.iter().any(|used| &*process[used.set].name == set);
        (!keys.iter().all(|(set, _)| has_set(set)), inbound.creates_instance != keys.is_empty())
    };
    let inbound = process.inbounds.iter().filter(|inbound| inbound.channels.iter().any(fits)).min_by_key(distance);
    let inbound = inbound
        .ok_or_else(|| Problem::not_found(format!("{name} takes no messages on {}", excerpt(&wanted.to_string()))))?;
    let made = tokio::task::block_in_place(|| sample(process, &version.sources, inbound, &keys));
    let (content_type, correlation_id, has_keys) = (made.content_type, made.correlation_id, made.has_keys);
    Ok(Json(SampleMessage { content_type, text: made.body, correlation_id, has_keys }))
}
