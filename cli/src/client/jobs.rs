//! Follows a bulk job to its end. The server does the work, so the job goes on if this command is stopped.

use std::{
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use super::{
    api::{Api, Json},
    show,
};
use crate::table::{columns, escape_controls};

pub const POLL: Duration = Duration::from_millis(200);
/// Between two lines of progress in a log.
const QUIET: Duration = Duration::from_secs(5);

pub async fn follow(api: &Api, mut job: Json) -> Result<()> {
    let (id, on_terminal) = (job.text("id"), io::stderr().is_terminal());
    eprintln!("The job {id} has {} instances.", job.text("total"));
    let mut told_at = Instant::now();
    while job.text("status") == "running" {
        tokio::time::sleep(POLL).await;
        job = api.get(api.url(&["jobs", &id], &[])).await?;
        let done: u64 =
            ["succeeded", "skipped", "failed"].iter().filter_map(|it| job.text(it).parse::<u64>().ok()).sum();
        let has_ended = job.text("status") != "running";
        if on_terminal || has_ended || told_at.elapsed() >= QUIET {
            told_at = Instant::now();
            eprint!("{done} of {} done{}", job.text("total"), if on_terminal && !has_ended { '\r' } else { '\n' });
        }
    }
    show(api, &job, |job| {
        let failures = job.items("failures").into_iter().map(|one| [one.text("instanceId"), one.text("detail")]);
        let [succeeded, skipped, failed] = ["succeeded", "skipped", "failed"].map(|count| job.text(count));
        let notes = job.items("notes").into_iter();
        let notes =
            notes.map(|one| format!("Note on {}: {}\n", one.text("instances"), escape_controls(&one.text("text"))));
        format!(
            "{}{}{succeeded} succeeded, {skipped} skipped, {failed} failed\n",
            String::from_iter(notes),
            columns(failures)
        )
    })?;
    if job.text("status") != "completed" {
        let said = |field, lead| {
            Some(job.text(field))
                .filter(|it| !it.is_empty())
                .map(|it| format!("{lead}{}", escape_controls(&it)))
                .unwrap_or_default()
        };
        bail!("the job was cancelled{}{}", said("stopped/operator", " by "), said("stopped/reason", ": "));
    }
    ensure!(job.text("failed") == "0", "the command failed for {} instances", job.text("failed"));
    Ok(())
}
