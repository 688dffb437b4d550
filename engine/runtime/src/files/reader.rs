//! Turns the files of each `directory` source into messages on its queue, one file at a time.
//!
//! A file is first cut to its end without storing anything, so one that fails delivers nothing, and can be corrected
//! and moved back. Then a batch of records commits with the count of records so far, and only if that count and the
//! file's owner are still what the reader last saw. After a crash a reader cuts the file again from its start and skips
//! that many.

use std::{collections::HashMap, io, iter::Peekable, sync::Arc, time::Duration};

use baton_core::{Error, ErrorKind, Result, envelope::Envelope, queue::QueueName};
use baton_decide::version::Version;
use baton_model::{
    MessageId, Outgoing, Property,
    process::Directory,
    records::{Layout, ReadError, Record, Records, Verdict},
};
use baton_store::{self as store, files::Checkpoint};
use tokio::task::{Id, JoinSet};
use uuid::Uuid;

use super::{
    Files, blocking,
    flow::Flow,
    folder::{Place, locate},
    inbox::{Claim, Inbox},
};
use crate::{node::UnitOfWork, telemetry::Health};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const AFTER_TROUBLE: Duration = Duration::from_secs(1);
const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 512 << 10;
/// Nothing consumes dead letters, so flow control cannot keep a file of the wrong kind out of the database.
const MAX_BAD_RECORDS: u64 = 10_000;
const MAX_BAD_BYTES: usize = 64 << 20;

/// A directory of one version, which this node has the folder for.
pub struct Source {
    pub version: Arc<Version>,
    index: usize,
    place: Place,
    health: Health,
}

impl Source {
    pub fn directory(&self) -> &Directory {
        &self.version.process.directories[self.index]
    }

    pub fn is_current(&self, files: &Files) -> bool {
        let catalog = files.definitions.catalog();
        let (process, channel) = (&self.version.process, baton_model::Channel::Queue(self.directory().queue.clone()));
        // The live instances of a retired process still get their messages, so a source that starts none goes on.
        let starts = || process.inbounds.iter().any(|one| one.creates_instance && one.channels.contains(&channel));
        catalog.newest(&process.name).is_some_and(|newest| newest.number == self.version.number)
            && !(catalog.is_retired(&process.name) && starts())
    }
}

/// Keeps one task running for each source. A task ends when its version is no longer the newest, or is retired.
pub async fn watch_directories(files: Arc<Files>) {
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<Arc<str>, Id>::new());
    while !files.folders.is_empty() && files.shutdown.pause(LOOK_EVERY).await {
        while let Some(ended) = tasks.try_join_next_with_id() {
            let ended = ended.map_or_else(|error| error.id(), |(id, ())| id);
            running.retain(|_, id| *id != ended);
        }
        for version in files.definitions.catalog().processes() {
            for (index, directory) in version.process.directories.iter().enumerate() {
                if !running.contains_key(&directory.queue)
                    && let Some(place) = locate(&files.folders, &directory.path)
                {
                    let health = files.telemetry.health("directory", &directory.queue);
                    let source = Source { version: version.clone(), index, place, health };
                    if source.is_current(&files) {
                        running.insert(directory.queue.clone(), tasks.spawn(watch(files.clone(), source)).id());
                    }
                }
            }
        }
    }
    while tasks.join_next().await.is_some() {}
}

async fn watch(files: Arc<Files>, source: Source) {
    let Directory { path, queue, reading, .. } = source.directory();
    let mut inbox = Inbox::new(source.place.clone(), queue, &reading.pattern, reading.settle.to_std());
    let (mut flow, mut trouble) = (Flow::default(), None);
    while source.is_current(&files) {
        let Ok((found, back)) = blocking(move || (inbox.next(), inbox)).await else { return };
        inbox = back;
        let outcome = match found {
            Ok(Some(claim)) => serve(&files, &source, &claim, &mut flow, &mut inbox).await,
            other => other.map(|_| false).map_err(disk),
        };
        if let Some(error) = outcome.as_ref().err().filter(|error| trouble.as_ref() != Some(*error)) {
            tracing::warn!("Cannot read the directory {path}, and will keep trying: {error}");
        }
        trouble = outcome.clone().err();
        let is_finished = source.health.note(outcome);
        let pause = is_finished.map_or(AFTER_TROUBLE, |finished| if finished { Duration::ZERO } else { LOOK_EVERY });
        if !files.shutdown.pause(pause).await {
            return;
        }
    }
}

fn disk(error: io::Error) -> Error {
    ErrorKind::Unavailable.because(error.to_string())
}

/// Says whether it finished the file. If not, the file is another node's or is free for any to go on with.
async fn serve(files: &Files, source: &Source, claim: &Claim, flow: &mut Flow, inbox: &mut Inbox) -> Result<bool> {
    let layout = &source.directory().reading.layout;
    let adopted =
        store::files::adopt(&mut *files.database.connection().await?, claim.id, files.node_id, layout).await?;
    let Some(mut checkpoint) = adopted else { return Ok(false) };
    let outcome = async {
        if !checkpoint.ended && !read(files, source, claim, &mut checkpoint, flow).await? {
            return Ok(false);
        }
        let (claim, failure) = (claim.clone(), checkpoint.failure.take());
        if let Some(reason) = &failure {
            tracing::warn!(directory = %source.directory().path, file = ?claim.name, ?reason, "A file failed");
        }
        let is_done = failure.is_none();
        let filed = blocking(move || claim.file_away(failure.as_deref())).await?.map_err(disk)?;
        if let Some(file) = filed.filter(|_| is_done) {
            inbox.note_done(file);
        }
        Ok(true)
    };
    let outcome = outcome.await;
    if outcome != Ok(true) {
        store::files::release(&mut *files.database.connection().await?, claim.id, files.node_id).await?;
    }
    outcome
}

/// Says whether it got to the end.
async fn read(files: &Files, source: &Source, claim: &Claim, at: &mut Checkpoint, flow: &mut Flow) -> Result<bool> {
    let queue = QueueName::from_stored(&source.directory().queue);
    if at.records == 0 {
        let Some(end) = try_out(files, claim, at).await? else { return Ok(false) };
        if let Some(failure) = end.failure(false) {
            (at.ended, at.failure) = (true, Some(failure));
            return store::files::advance(&mut *files.database.connection().await?, claim.id, files.node_id, 0, at)
                .await;
        }
    }
    let mut cursor = open(files, claim, at).await?;
    while !at.ended {
        let Some(room) = flow.wait(files, source).await? else { return Ok(false) };
        let Some((batch, moved)) = cut(claim, cursor, room.min(BATCH_RECORDS)).await? else { return Ok(false) };
        cursor = moved;
        flow.note(batch.iter().map(size).sum(), batch.len());
        let before = at.records;
        (at.records, at.ended, at.failure) =
            (before + batch.len() as u64, cursor.records.is_none(), cursor.failure(true));

        let mut work = files.database.begin_unlocked().await?;
        if !store::files::advance(&mut work.db, claim.id, files.node_id, before, at).await? {
            return Ok(false);
        }
        for record in batch {
            post(&mut work, &queue, claim, cursor.encoding, record);
        }
        work.commit().await?;
        source.health.recovered();
    }
    if cursor.bad > 0 {
        let dead_letters = QueueName::dead_letters_of(&queue.address());
        tracing::warn!(file = ?claim.name, "{} of a file's records are bad, and are in {dead_letters}", cursor.bad);
    }
    Ok(true)
}

/// Gives the cursor at the file's end, unless the node is stopping or the file is being written to.
async fn try_out(files: &Files, claim: &Claim, at: &Checkpoint) -> Result<Option<Cursor>> {
    let mut cursor = open(files, claim, at).await?;
    while !files.shutdown.is_draining() {
        match cut(claim, cursor, 10 * BATCH_RECORDS).await? {
            Some((_, moved)) if moved.records.is_some() => cursor = moved,
            end => return Ok(end.map(|(_, cursor)| cursor)),
        }
    }
    Ok(None)
}

async fn open(files: &Files, claim: &Claim, at: &Checkpoint) -> Result<Cursor> {
    let (claim, layout, done, limit) = (claim.clone(), at.layout.clone(), at.records, files.max_body_bytes);
    blocking(move || Cursor::open(&claim, &layout, limit, done)).await?.map_err(disk)
}

/// The next batch. `None` if the file is being written to, so that its last record may be only a part of one.
async fn cut(claim: &Claim, mut cursor: Cursor, most: usize) -> Result<Option<(Vec<Record>, Cursor)>> {
    let claim = claim.clone();
    let cutting = move || {
        let batch = cursor.batch(most)?;
        Ok(claim.is_at_rest()?.then_some((batch, cursor)))
    };
    blocking(cutting).await?.map_err(disk)
}

fn size(record: &Record) -> usize {
    record.body.stored().1.len()
}

fn post(work: &mut UnitOfWork<'_>, queue: &QueueName, claim: &Claim, encoding: Option<&str>, record: Record) {
    let mut message = Outgoing::new(record.body).stamp(MessageId(Uuid::now_v7()), work.view.now);
    message.fields.group = Some(claim.id.to_string());
    let mut set = |name: &str, value| message.fields.properties.insert(name.to_owned(), value);
    set("fileName", Property::String(claim.name.clone()));
    set("fileId", Property::String(claim.id.to_string()));
    set("line", Property::Integer(record.line as i64));
    if let Some(encoding) = encoding {
        set("encoding", Property::String(encoding.to_owned()));
    }
    match record.verdict {
        Verdict::Good { sequence, last } => {
            set("sequence", Property::Integer(sequence as i64));
            set("last", Property::Boolean(last));
            work.outbox.enqueue(queue.clone(), Envelope::new(message), None);
        }
        Verdict::Bad(cause) => {
            let reason = format!("line {} of {}: {cause}", record.line, claim.name);
            work.outbox.dead_letter(queue.address(), Envelope::new(message), &reason);
        }
    }
}

/// A place in a file, and a tally of all that came before it. Its methods block.
#[derive(Default)]
struct Cursor {
    /// Absent at the end.
    records: Option<Peekable<Records>>,
    encoding: Option<&'static str>,
    good: u64,
    bad: u64,
    bad_bytes: usize,
    first_bad: Option<String>,
    /// Why the file ended early.
    broken: Option<String>,
}

impl Cursor {
    fn open(claim: &Claim, layout: &Layout, limit: usize, done: u64) -> io::Result<Self> {
        let mut cursor = Self::default();
        match claim.open().map_err(ReadError::Io).and_then(|file| Records::open(file, &claim.name, layout, limit)) {
            Ok(records) => (cursor.encoding, cursor.records) = (records.encoding(), Some(records.peekable())),
            Err(error) => cursor.stop(error)?,
        }
        while cursor.good + cursor.bad < done && cursor.next()?.is_some() {}
        Ok(cursor)
    }

    fn batch(&mut self, most: usize) -> io::Result<Vec<Record>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        // The end takes no room, so it is stored with the last record.
        while (batch.len() < most && bytes < BATCH_BYTES)
            || self.records.as_mut().is_some_and(|records| !matches!(records.peek(), Some(Ok(_))))
        {
            let Some(record) = self.next()? else { break };
            bytes += size(&record);
            batch.push(record);
        }
        Ok(batch)
    }

    fn next(&mut self) -> io::Result<Option<Record>> {
        let record = match self.records.as_mut().and_then(Iterator::next) {
            Some(Ok(record)) => record,
            Some(Err(error)) => return self.stop(error).map(|()| None),
            None => return Ok(self.records.take().and(None)),
        };
        match &record.verdict {
            Verdict::Good { .. } => self.good += 1,
            Verdict::Bad(cause) => {
                (self.bad, self.bad_bytes) = (self.bad + 1, self.bad_bytes + size(&record));
                self.first_bad.get_or_insert_with(|| format!("line {}: {cause}", record.line));
                if self.bad >= MAX_BAD_RECORDS || self.bad_bytes >= MAX_BAD_BYTES {
                    self.stop(ReadError::Content(format!("it has too many bad records, up to line {}", record.line)))?;
                }
            }
        }
        Ok(Some(record))
    }

    /// Trouble that may pass is the caller's. Anything else fails the file, so that those behind it get their turn.
    fn stop(&mut self, error: ReadError) -> io::Result<()> {
        match error {
            ReadError::Io(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
            lasting => (self.records, self.broken) = (None, Some(lasting.to_string())),
        }
        Ok(())
    }

    /// `is_stored` tells whether the records before the cursor were.
    fn failure(&self, is_stored: bool) -> Option<String> {
        let all_bad = (self.records.is_none() && self.good == 0 && self.bad > 0).then_some("all its records are bad");
        let cause = self.broken.as_deref().or(all_bad)?;
        let first_bad = self.first_bad.as_ref().map(|first| format!("\nThe first bad record is at {first}"));
        let (good, bad) = if is_stored { (self.good, self.bad) } else { (0, 0) };
        let way_out = match good {
            0 => "Correct it, and move it back.",
            _ => "Take the delivered records out of it before you move it back.",
        };
        let (deltas, first_bad) =
            (format!("Records delivered: {good}. Dead letters: {bad}."), first_bad.unwrap_or_default());
        Some(format!("The file failed: {cause}{first_bad}\n{deltas}\n{way_out}"))
    }
}
