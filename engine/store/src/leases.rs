//! Who does each piece of a source's work, and how far it has got. Locks go: the session, the lease, then messages or
//! depths.

use baton_core::{Checkpoint, Progress, Result, SourceCounts};
use uuid::Uuid;

use crate::Connection;

/// It takes no lock.
pub async fn is_held(db: &mut Connection, name: &str) -> Result<bool> {
    let query = sqlx::query_scalar("select coalesce((select holder is not null from leases where name = $1), false)");
    Ok(query.bind(name).fetch_one(db).await?)
}

/// Gives the checkpoint and the latest report. `None` if another session has the lease, or this one has ended. It also
/// forgets some work that ended long ago.
pub async fn acquire(db: &mut Connection, name: &str, session: Uuid) -> Result<Option<(Checkpoint, Option<Vec<u8>>)>> {
    let query = sqlx::query_as(
        "with forgotten as (
             delete from leases
             where name = any(array(select name from leases where ended_at < now() - interval '30 days' and name <> $1
                                    order by ended_at limit 10 for update skip locked))
         )
         insert into leases (name, holder, node)
         select $1, id, node from (select * from sessions where id = $2 for key share) open
         on conflict (name) do update set holder = excluded.holder, node = excluded.node where leases.holder is null
         returning position, detail, ended_at is not null, report",
    );
    let row: Option<(i64, _, _, _)> = query.bind(name).bind(session).fetch_optional(db).await?;
    Ok(row.map(|(at, detail, has_ended, report)| (Checkpoint { position: at as u64, detail, has_ended }, report)))
}

/// Gives those of the sessions that had a lease.
pub async fn release(db: &mut Connection, sessions: &[Uuid]) -> Result<Vec<Uuid>> {
    let query = sqlx::query_scalar(
        "with held as (
             select name, holder from leases where holder = any($1) for update
         ), released as (
             update leases set holder = null where name = any(array(select name from held))
         )
         select holder from held",
    );
    Ok(query.bind(sessions).fetch_all(db).await?)
}

/// False if the session no longer has the lease.
pub async fn lock(db: &mut Connection, name: &str, session: Uuid) -> Result<bool> {
    let query = sqlx::query("select from leases where name = $1 and holder = $2 for update");
    Ok(query.bind(name).bind(session).fetch_optional(db).await?.is_some())
}

/// Needs the lease's lock.
pub async fn report(db: &mut Connection, name: &str, report: &[u8]) -> Result<()> {
    let query = sqlx::query("update leases set report = $2, reported_at = now() where name = $1");
    query.bind(name).bind(report).execute(db).await?;
    Ok(())
}

/// Needs the lease's lock. An earlier error or checkpoint stays until there is another.
pub async fn advance(db: &mut Connection, name: &str, progress: &Progress, to: Option<&Checkpoint>) -> Result<()> {
    let query = sqlx::query(
        "update leases
         set forwarded = forwarded + $2, duplicates = duplicates + $3, echoes = echoes + $4,
             dead_letters = dead_letters + $5,
             error = coalesce($6, error), error_at = case when $6 is null then error_at else now() end,
             position = coalesce($7, position), detail = coalesce($8, detail),
             ended_at = case when $9 is null then ended_at when $9 then now() end
         where name = $1",
    );
    let SourceCounts { forwarded, duplicates, echoes, dead_letters } = progress.counts;
    let counts = [forwarded, duplicates, echoes, dead_letters].into_iter();
    let query = counts
        .fold(query.bind(name), |query, count| query.bind(count as i64))
        .bind(progress.error.as_ref().map(|text| text.replace('\0', " ")))
        .bind(to.map(|to| to.position as i64))
        .bind(to.map(|to| &to.detail[..]))
        .bind(to.map(|to| to.has_ended));
    query.execute(db).await?;
    Ok(())
}
