//! A task that has a thread to itself, and a connection to PostgreSQL that only this thread serves.
//!
//! It can compute for as long as it likes without handing other tasks to another thread first, and PostgreSQL's answers
//! wake it directly. Both would otherwise be paid for several times in every turn.

use std::{cell::RefCell, sync::Arc, time::Duration};

use baton_core::{ErrorKind, Result};
use baton_store::{pool::Pool, server::Server};
use tokio::{runtime::Builder, sync::oneshot, task::spawn_blocking, time::interval};

const PRUNE_EVERY: Duration = Duration::from_secs(30);

thread_local! {
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

/// This thread's connection, if it has one of its own.
pub fn pool() -> Option<Pool> {
    POOL.with_borrow(Clone::clone)
}

pub fn is_current() -> bool {
    POOL.with_borrow(Option::is_some)
}

/// Starts the task, which may use one connection at a time. The future that this returns ends with it, and stops it if it
/// is dropped.
pub fn spawn<F>(server: &Arc<Server>, task: F) -> Result<impl Future<Output = ()> + use<F>>
where
    F: Future<Output = ()> + Send + 'static,
{
    let executor = Builder::new_current_thread().enable_all().build();
    let executor =
        executor.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start a worker: {error}")))?;
    let pool = Pool::new(server, 1);
    let (mut wanted, unwanted) = oneshot::channel::<()>();
    // Such a thread has the large stack that expressions need.
    spawn_blocking(move || {
        POOL.set(Some(pool.clone()));
        executor.block_on(async {
            tokio::select! {
                biased;
                _ = unwanted => {}
                () = task => {}
                () = keep_pruned(&pool) => {}
            }
            pool.close().await;
        });
        POOL.set(None);
    });
    Ok(async move { wanted.closed().await })
}

async fn keep_pruned(pool: &Pool) {
    let mut ticks = interval(PRUNE_EVERY);
    loop {
        ticks.tick().await;
        pool.prune();
    }
}
