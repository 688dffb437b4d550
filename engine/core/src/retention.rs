//! How long things are kept before they are deleted.

use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr};

use baton_model::{Span, Timestamp, excerpt};
use serde::{Deserialize, Serialize};

use crate::Result;

const DEFAULT_STEPS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

/// A history is compared with its limit each time that it has grown by this many steps.
pub const STEPS_BETWEEN_CHECKS: i32 = 100;

/// What is kept of one process's instances.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keep {
    /// From the instance's end. Its history goes with it. `None` is for ever.
    pub ended_instances: Option<Span>,
    /// The newest steps of one instance's history.
    pub history_steps: NonZeroU32,
}

impl Keep {
    /// An instance that ended before this is deleted.
    pub fn horizon(&self, now: Timestamp) -> Option<Timestamp> {
        self.ended_instances.map(|Span { months, millis }| now.plus(Span { months: -months, millis: -millis }))
    }
}

impl Default for Keep {
    fn default() -> Self {
        Self { ended_instances: Some(Span::from_secs(30 * 86_400)), history_steps: DEFAULT_STEPS }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// For the processes that are not named.
    pub general: Keep,
    pub processes: BTreeMap<String, Keep>,
}

impl Retention {
    pub fn of(&self, process: &str) -> &Keep {
        self.processes.get(process).unwrap_or(&self.general)
    }
}

/// A duration in which `6m` is refused: it means minutes, where people who speak of retention mean months.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeptFor(pub Span);

/// The number in a duration such as `6m`.
fn bare_minutes(text: &str) -> Option<&str> {
    let number = text.trim().strip_suffix(['m', 'M'])?.trim_end();
    number.parse::<f64>().is_ok().then_some(number)
}

impl FromStr for KeptFor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = excerpt(text);
        if let Some(number) = bare_minutes(text).map(excerpt) {
            return Err(format!("expected P{number}M for months or PT{number}M for minutes, found {found:?}"));
        }
        match text.parse::<Span>().map_err(|error| error.to_string())? {
            span if span.is_positive() || span == Span::ZERO => Ok(Self(span)),
            _ => Err(format!("expected a duration that is not negative, found {found:?}")),
        }
    }
}

impl fmt::Display for KeptFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_string();
        match bare_minutes(&text) {
            Some(number) => write!(f, "PT{number}M"),
            None => f.write_str(text.strip_suffix("T0.000S").unwrap_or(&text)),
        }
    }
}
