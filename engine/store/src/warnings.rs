//! Hearing PostgreSQL's warnings, which the driver only passes to the log.
//!
//! A commit whose wait for a synchronous standby is cancelled reports success, and only a warning tells the difference.

use std::{cell::Cell, sync::LazyLock};

use tracing::{Dispatch, Event, Level, Metadata, Subscriber, dispatcher, level_filters::LevelFilter, span};

static CATCHER: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(Catcher));

thread_local! {
    static HAS_WARNED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a piece of the driver with nothing logged, and says whether it read a warning from PostgreSQL.
pub fn caught<T>(driver: impl FnOnce() -> T) -> (T, bool) {
    (dispatcher::with_default(&CATCHER, driver), HAS_WARNED.take())
}

struct Catcher;

impl Subscriber for Catcher {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "sqlx::postgres::notice" && *metadata.level() == Level::WARN
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::WARN)
    }

    fn event(&self, event: &Event<'_>) {
        HAS_WARNED.set(HAS_WARNED.get() || self.enabled(event.metadata()));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
