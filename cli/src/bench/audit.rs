//! The requests before and after a run, which hold the clients' count against what the server has stored.
//!
//! Each step opens its own connection, since one kept idle through a long run may have been closed.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::process::{PREFIX, Process};
use crate::examples::prefixed;
use crate::plain_http::Server;

const STEP_TIMEOUT: Duration = Duration::from_secs(60);
/// The server's counts lag by at most two seconds.
const COUNT_LAG: Duration = Duration::from_secs(5);
const LARGEST_SAMPLE: usize = 256;

async fn in_time<T>(step: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(STEP_TIMEOUT, step).await.context("the server has stopped answering")?
}

pub async fn deploy(server: &Server, process: Process) -> anyhow::Result<()> {
    let mut connection = server.connect().await?;
    let part = |(name, text): &(&str, &str)| {
        let text = prefixed(text, PREFIX);
        format!("--next-file\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n")
    };
    let form = process.files().iter().map(part).collect::<String>() + "--next-file--\r\n";
    in_time(connection.post("/api/v1/deployments", "multipart/form-data; boundary=next-file", form)).await?;
    Ok(())
}

/// The server's count of the process's completed instances.
pub async fn completed(server: &Server, process: Process) -> anyhow::Result<u64> {
    let answer = in_time(server.connect().await?.get(&format!("/api/v1/processes/{}", process.name()))).await?;
    answer.json::<Value>()?["counts"]["completed"].as_u64().with_context(|| answer.unexpected("a completed count"))
}

pub async fn confirm_count(server: &Server, process: Process, before: u64, claimed: u64) -> anyhow::Result<()> {
    let deadline = Instant::now() + COUNT_LAG;
    loop {
        let counted = completed(server, process).await?.saturating_sub(before);
        if counted >= claimed {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "the clients completed {claimed} instances, but the server counts {counted}"
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Checks that exactly `claimed` messages entered the queue, and that all were consumed.
pub async fn confirm_queue(server: &Server, queue: &str, claimed: u64) -> anyhow::Result<()> {
    let answer = in_time(server.connect().await?.get(&format!("/api/v1/queues/{queue}"))).await?;
    let counts = &answer.json::<Value>()?["counts"];
    let right = counts["in"] == claimed && counts["consumed"] == claimed;
    ensure!(right, answer.unexpected(&format!("{claimed} messages in and consumed")));
    Ok(())
}

/// Checks an even spread of `instances` one by one, and returns how many that was.
pub async fn read_back(server: &Server, process: Process, instances: &[String]) -> anyhow::Result<usize> {
    let mut connection = server.connect().await?;
    let sample = instances.iter().step_by(instances.len().div_ceil(LARGEST_SAMPLE).max(1));
    for id in sample.clone() {
        let answer = in_time(connection.get(&format!("/api/v1/instances/{id}"))).await?;
        let instance: Value = answer.json()?;
        let right = instance["status"] == "completed" && process.ended_well(&instance["variables"]);
        ensure!(right, answer.unexpected("an instance completed with the right result"));
    }
    Ok(sample.len())
}
