//! What is kept for processes that cannot run. Turns add to it, and it is released under the exclusive deployment lock.

use baton_core::Result;
use baton_model::InstanceId;

use crate::{Connection, column};

pub async fn marked(db: &mut Connection) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar("select process from waiting_processes").fetch_all(db).await?)
}

/// A new mark starts a generation of the catalog, so that a node which can run the process learns of it.
pub async fn mark(db: &mut Connection, processes: &[&str]) -> Result<()> {
    if !processes.is_empty() {
        let query = sqlx::query(
            "with marked as (insert into waiting_processes select unnest($1::text[]) on conflict do nothing returning 1)
             update generations set catalog = catalog + 1 where exists (table marked)",
        );
        query.bind(processes).execute(db).await?;
    }
    Ok(())
}

/// Takes the instances off the timers' index, and keeps when they were due. Needs their locks.
pub async fn defer_wakes(db: &mut Connection, instances: &[InstanceId]) -> Result<()> {
    if !instances.is_empty() {
        let query = sqlx::query(
            "with kept as (
                 insert into deferred_wakes (process, instance, wake_at)
                 select process, id, wake_at from instances where id = any($1) and wake_at is not null
                 on conflict do nothing
             )
             update instances set wake_at = null where id = any($1)",
        );
        query.bind(column(instances, |id| id.0)).execute(db).await?;
    }
    Ok(())
}

/// Makes the processes' timers and internal messages due again, and removes their marks.
pub async fn release(db: &mut Connection, processes: &[&str]) -> Result<()> {
    for process in processes {
        let query = sqlx::query(
            "with unmarked as (delete from waiting_processes where process = $1),
                  sent as (update mail set due_at = null, waits_for = null where waits_for = $1),
                  woken as (delete from deferred_wakes where process = $1 returning instance, wake_at)
             update instances set wake_at = woken.wake_at
             from woken
             where id = woken.instance and instances.wake_at is null and status not in ('completed', 'faulted', 'terminated')",
        );
        query.bind(process).execute(&mut *db).await?;
    }
    Ok(())
}
