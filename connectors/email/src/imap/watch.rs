//! Reads one mailbox under its lease.
//!
//! ```text
//! list the new mails -> fetch a batch -> commit it with the position -> put it away on the server -> ... -> listen
//! ```
//!
//! The position names the mails that are yet to be put away, so after a crash the next reader begins with those.

use std::{sync::Arc, time::Duration};

use baton_connector::{DeployedSource, Health, Lease};
use baton_core::{Disposition, Error, ErrorKind, Record, clock};
use tokio::{task::spawn_blocking, time::Instant};

use super::{
    Account,
    position::Position,
    record::{Fetched, Origin},
    session::{Listed, Session},
};
use crate::{
    parse::LONGEST_HEAD,
    syntax::{After, Reading},
};

const BATCH_MAILS: usize = 200;
const BATCH_BYTES: usize = 1 << 20;
/// How often it looks whether it should still be reading, or could begin to.
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// How often it asks for new mail: a server that tells of it unasked, and any other.
const LIST_EVERY: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(5)];
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// After so many, a mail that the server lists and does not give becomes a dead letter.
const MOST_FAILED_FETCHES: u32 = 7;

/// Why reading has ended.
enum End {
    /// The node or the version is leaving.
    Closed,
    Server(String),
    Database(Error),
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Database(error)
    }
}

/// The fetches that have failed in a row.
struct Trouble {
    /// Up to this mail they are fetched one by one.
    through: u32,
    first: u32,
    count: u32,
    cause: String,
}

pub struct Watch {
    source: DeployedSource<Reading>,
    account: Arc<Account>,
    origin: Origin,
    health: Box<dyn Health>,
    trouble: Option<Trouble>,
    /// After the next failure.
    pause: Duration,
}

fn now() -> i64 {
    clock::since_1970().as_secs() as i64
}

impl Watch {
    pub fn new(mut source: DeployedSource<Reading>, account: Arc<Account>) -> Self {
        source.max_ahead = source.settings.max_ahead;
        let origin = Origin {
            endpoint: account.server.endpoint.name.to_string(),
            mailbox: source.declared().address.clone(),
            queue: source.queue().destination(),
            limit: source.context.environment.max_body_bytes,
        };
        Self { health: source.health(), source, account, origin, trouble: None, pause: FIRST_PAUSE }
    }

    pub async fn run(mut self) {
        // It does not name the process, so that one which replaces this goes on where this has stopped.
        let name = format!("mailbox/{}/{}", self.origin.endpoint, self.origin.mailbox);
        while self.source.is_open() {
            let mut pause = CHECK_EVERY;
            match self.source.context.inbound.lease(&name, self.source.party()).await {
                Ok(None) => self.health = self.source.health(),
                Err(error) => self.health.met(&error),
                Ok(Some(lease)) => {
                    let Err(end) = Box::pin(self.read(&*lease)).await;
                    lease.release().await.ok();
                    match end {
                        End::Closed => return,
                        End::Database(error) if error.kind == ErrorKind::Conflict => {}
                        End::Database(error) => self.health.met(&error),
                        End::Server(cause) => {
                            self.health.failed(&format!("cannot read the mailbox {}: {cause}", self.origin.mailbox));
                            (pause, self.pause) = (self.pause, LONGEST_PAUSE.min(self.pause * 2));
                        }
                    }
                }
            }
            self.source.context.pause(pause).await;
        }
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, String>>) -> Result<T, End> {
        self.source.context.unless_stopping(request).await.ok_or(End::Closed)?.map_err(End::Server)
    }

    async fn read(&mut self, lease: &dyn Lease) -> Result<std::convert::Infallible, End> {
        let mut session = self.ask(self.account.open()).await?;
        let is_read_only = self.source.settings.after == After::Keep;
        let selected = self.ask(session.select(&self.origin.mailbox, is_read_only)).await?;
        let mut at = Position::of(lease.checkpoint(), self.account.identity(), &selected, now());
        self.put_away(&mut session, &at).await?;
        loop {
            let mut listed = self.ask(session.list(at.last_uid)).await?;
            let (is_first, last) = (at.note_backlog(&listed), listed.last().map(|mail| mail.uid));
            let today = now();
            listed.retain(|mail| !at.passes_over(mail, today));
            let mut rest = &listed[..];
            while !rest.is_empty() {
                rest = &rest[self.take_batch(lease, &mut session, &mut at, rest).await?..];
            }
            if is_first || last.is_some() || !at.taken.is_empty() || !at.failed.is_empty() {
                at.last_uid = last.unwrap_or(at.last_uid);
                (at.taken, at.failed) = Default::default();
                lease.commit(&[], Some(&at.checkpoint())).await?;
            }
            self.recovered();
            let until = Instant::now() + LIST_EVERY[usize::from(!session.offers("IDLE"))];
            while !session.has_news && Instant::now() < until && self.source.is_open() {
                self.ask(session.listen(CHECK_EVERY)).await?;
            }
            if !self.source.is_open() {
                return Err(End::Closed);
            }
        }
    }

    fn recovered(&mut self) {
        self.health.recovered();
        self.pause = FIRST_PAUSE;
    }

    /// Says how many of the mails it has taken, from the first.
    async fn take_batch(
        &mut self,
        lease: &dyn Lease,
        session: &mut Session,
        at: &mut Position,
        mails: &[Listed],
    ) -> Result<usize, End> {
        let room = self.source.wait().await?.ok_or(End::Closed)?;
        let batch = self.first_batch(mails, room);
        let records = self.records(session, batch).await?;
        self.source.note(records.iter().map(|record| record.message.body.stored().1.len()).sum(), records.len());
        let mut next = at.clone();
        (next.taken, next.failed) = Default::default();
        for (mail, record) in batch.iter().zip(&records) {
            let is_good = matches!(record.disposition, Disposition::Forward);
            if is_good { &mut next.taken } else { &mut next.failed }.push(mail.uid);
            next.last_uid = mail.uid;
        }
        if lease.commit(&records, Some(&next.checkpoint())).await?.full.is_some() {
            self.source.context.pause(CHECK_EVERY).await;
            return Ok(0);
        }
        *at = next;
        self.put_away(session, at).await?;
        self.recovered();
        Ok(batch.len())
    }

    fn first_batch<'m>(&self, mails: &'m [Listed], room: usize) -> &'m [Listed] {
        let is_suspect = self.trouble.as_ref().is_some_and(|trouble| mails[0].uid <= trouble.through);
        let mut bytes = 0;
        let fits = |mail: &&Listed| {
            bytes += mail.size;
            bytes <= BATCH_BYTES && mail.size <= self.origin.limit && !is_suspect
        };
        &mails[..mails.iter().take(room.min(BATCH_MAILS)).take_while(fits).count().max(1)]
    }

    async fn records(&mut self, session: &mut Session, batch: &[Listed]) -> Result<Vec<Record>, End> {
        let (first, through) = (batch[0].uid, batch[batch.len() - 1].uid);
        let earlier = self.trouble.as_ref().filter(|trouble| trouble.first == first);
        if let Some(trouble) = earlier.filter(|trouble| trouble.count >= MOST_FAILED_FETCHES) {
            return Ok(vec![self.origin.record(&batch[0], Fetched::Withheld(trouble.cause.clone()))]);
        }
        let count = earlier.map_or(1, |trouble| trouble.count + 1);
        // One byte more shows a mail that is larger than the server has said.
        let most = if batch[0].size > self.origin.limit { LONGEST_HEAD } else { self.origin.limit + 1 };
        let contents = match self.ask(session.fetch(batch, most)).await {
            Err(End::Server(cause)) => {
                let through = self.trouble.as_ref().map_or(through, |trouble| trouble.through.max(through));
                let hidden = self.account.server.endpoint.secrets.hide_text(&cause);
                self.trouble = Some(Trouble { through, first, count, cause: hidden });
                return Err(End::Server(cause));
            }
            fetched => fetched?,
        };
        self.trouble.take_if(|trouble| trouble.through <= through);
        let (origin, batch) = (self.origin.clone(), batch.to_vec());
        let parse =
            move || batch.iter().zip(contents).map(|(it, raw)| origin.record(it, Fetched::Content(raw))).collect();
        Ok(spawn_blocking(parse).await.map_err(|error| ErrorKind::Internal.because(error.to_string()))?)
    }

    /// A mail that has become a dead letter stays where it is, as Baton may not have all of it.
    async fn put_away(&self, session: &mut Session, at: &Position) -> Result<(), End> {
        let after = &self.source.settings.after;
        let changing = async {
            session.flag(if *after == After::Keep { &[] } else { &at.failed }, "\\Flagged").await?;
            session.put_away(&at.taken, after).await
        };
        self.ask(changing).await
    }
}
