//! An instance's history as a scenario, with which `baton test` replays it.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use baton_model::InstanceId;
use baton_runtime::{HistoryCursor, HistoryEvent, Runtime};
use tokio::task::block_in_place;

use super::{
    Api, Routes,
    input::{self, Path},
    problem::{Problem, Result},
};

const PAGE: usize = 1000;
const MOST_EVENTS: usize = 100_000;
const MOST_BYTES: usize = 64 << 20;
/// An instance that moves on while it is read is read again.
const ATTEMPTS: usize = 3;

pub fn routes() -> Routes {
    routes!["instances": get_scenario]
}

/// Export an instance's history as a scenario for `baton test`
#[utoipa::path(get, path = "/instances/{id}/scenario", responses(
    (status = 200, description = "A scenario file.", body = String, content_type = "application/xml"),
    (status = 409, description = "Its history is incomplete or too long, or it does not stand still."),
))]
async fn get_scenario(api: Api, Path(id): Path) -> Result<Response> {
    let id = input::instance_id(&id)?;
    for _ in 0..ATTEMPTS {
        let (history, last) = whole_history(&api.runtime, id).await?;
        let instance = api.runtime.instances.instance(id).await?;
        if api.runtime.instances.history(id, last, 1).await?.next.is_none() {
            let scenario = block_in_place(|| baton_scenario::export(&instance, &history)).map_err(refusal)?;
            let file = format!("attachment; filename=\"{id}.test.xml\"");
            let headers = [(header::CONTENT_TYPE, "application/xml".to_owned()), (header::CONTENT_DISPOSITION, file)];
            return Ok((headers, scenario).into_response());
        }
    }
    Err(refusal("it keeps moving while it is read; suspend it first"))
}

/// With the cursor of its last event.
async fn whole_history(runtime: &Runtime, id: InstanceId) -> Result<(Vec<HistoryEvent>, Option<HistoryCursor>)> {
    let (mut events, mut cursor, mut bytes) = (Vec::new(), None, 0);
    loop {
        let mut page = runtime.instances.history(id, cursor, PAGE).await?;
        let values = page.items.iter_mut().filter_map(|event| event.entry.what.value_mut());
        bytes += values.map(|value| value.stored().1.len()).sum::<usize>();
        events.append(&mut page.items);
        if events.len() > MOST_EVENTS || bytes > MOST_BYTES {
            return Err(refusal(format!("its history has over {MOST_EVENTS} events or {} MiB", MOST_BYTES >> 20)));
        }
        cursor = page.next;
        if cursor.is_none() {
            let last = events.last().map(|event| event.id);
            return Ok((events, last));
        }
    }
}

fn refusal(cause: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::CONFLICT, format!("the instance cannot be exported, since {cause}"))
}
