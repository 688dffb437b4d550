//! When a schedule ticks, and what it does about ticks that it missed.

mod cron;
#[cfg(test)]
mod tests;

use chrono::{DateTime, SecondsFormat};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::cron::Cron;
use crate::{Span, Timestamp, Value, excerpt, json, time::zone};

pub use self::cron::has_quartz_numbers;

const MAX_EXPRESSION_BYTES: usize = 1000;
const LEAST_INTERVAL_MILLIS: i64 = 100;
const SHORTHANDS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

/// All that a schedule says besides where its ticks go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPlan", into = "StoredPlan")]
pub struct Plan {
    /// A cron expression or an interval, as it was written.
    pub cron: String,
    pub timezone: String,
    pub missed: Missed,
    pub overlap: Overlap,
    /// A JSON object.
    pub parameters: Value,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    cron: String,
    timezone: String,
    missed: Missed,
    overlap: Overlap,
    parameters: Value,
    /// Format 1 lacks this, and gives weekdays Unix's numbers even beside a `?`.
    #[serde(default)]
    knows_quartz: bool,
}

impl From<Plan> for StoredPlan {
    fn from(Plan { cron, timezone, missed, overlap, parameters }: Plan) -> Self {
        Self { cron, timezone, missed, overlap, parameters, knows_quartz: true }
    }
}

impl From<StoredPlan> for Plan {
    fn from(StoredPlan { cron, timezone, missed, overlap, parameters, knows_quartz }: StoredPlan) -> Self {
        // With `*` it says the same in Unix's way, so it keeps its days.
        let cron = if !knows_quartz && has_quartz_numbers(&cron) { cron.replace('?', "*") } else { cron };
        Self { cron, timezone, missed, overlap, parameters }
    }
}

impl Plan {
    pub fn new(cron: &str) -> Self {
        Self {
            cron: cron.trim().to_owned(),
            timezone: "UTC".to_owned(),
            missed: Missed::Once,
            overlap: Overlap::Allow,
            parameters: Value::from_json(json::object([])),
        }
    }

    pub fn timetable(&self) -> Result<Timetable, ScheduleError> {
        Timetable::parse(&self.cron, &self.timezone)
    }

    /// The body of a tick. A `manual` one was asked for by an operator.
    pub fn tick(&self, schedule: &str, at: Timestamp, manual: bool) -> Value {
        Value::from_json(json::object([
            ("schedule", json::string(schedule)),
            ("scheduledAt", json::string(shown(at))),
            ("manual", manual.into()),
            ("parameters", self.parameters.json().cloned().unwrap_or_default()),
        ]))
    }
}

/// What becomes of the ticks that fell due while no node was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Missed {
    /// The latest of them fires.
    Once,
    All,
    Skip,
}

/// What becomes of a tick while the run before it has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    Allow,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScheduleError(String);

/// The times at which a schedule ticks.
#[derive(Clone, Debug)]
pub struct Timetable(Recurrence);

#[derive(Clone, Debug)]
enum Recurrence {
    /// Counted from the tick before, so it does not drift.
    Every {
        millis: i64,
    },
    Cron(Box<Cron>, TimeZone),
}

impl Timetable {
    pub fn parse(expression: &str, timezone: &str) -> Result<Self, ScheduleError> {
        let zone = zone::named(timezone.trim()).map_err(ScheduleError)?;
        if expression.len() > MAX_EXPRESSION_BYTES {
            return Err(ScheduleError(format!("expected a schedule of at most {MAX_EXPRESSION_BYTES} bytes")));
        }
        let text = expression.trim();
        let length = text.get(..6).filter(|word| word.eq_ignore_ascii_case("@every")).map(|_| &text[6..]);
        let recurrence = match (length, SHORTHANDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text))) {
            (Some(length), _) => interval(length),
            (_, Some((_, fields))) => Cron::parse(fields).map(|cron| Recurrence::Cron(Box::new(cron), zone)),
            // `02:30:00` is a duration elsewhere, but here it would be taken for a time of day.
            _ if !text.contains(':') && text.parse::<Span>().is_ok() => interval(text),
            _ if text.starts_with('@') => Err(format!(
                "expected @every and a duration, or one of {}",
                SHORTHANDS.map(|(name, _)| name).join(", ")
            )),
            _ => Cron::parse(text).map(|cron| Recurrence::Cron(Box::new(cron), zone)),
        };
        recurrence.map(Self).map_err(|cause| ScheduleError(format!("`{}` is not a schedule: {cause}", excerpt(&text))))
    }

    /// The first tick later than `time`. The calendar of cron expressions ends with the year 2100.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.0 {
            Recurrence::Every { millis } => {
                Some(time.plus(Span::from_millis(*millis))).filter(|at| *at < Timestamp::MAX)
            }
            Recurrence::Cron(cron, zone) => cron.after(time.into(), zone).map(Timestamp::from),
        }
    }

    /// The ticks later than `time`, in order.
    pub fn ticks(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.after(time), |tick| self.after(*tick))
    }

    /// The last tick from the tick `first` up to `limit`, found without visiting all those between.
    pub fn latest(&self, first: Timestamp, limit: Timestamp) -> Timestamp {
        let (mut tick, mut limit) = (first, limit.millis());
        if let Recurrence::Every { millis } = self.0 {
            return Timestamp::from_millis(tick.millis() + (limit - tick.millis()).max(0) / millis * millis);
        }
        while tick.millis() < limit {
            let middle = tick.millis() + (limit - tick.millis()) / 2;
            match self.after(Timestamp::from_millis(middle)).filter(|later| later.millis() <= limit) {
                Some(later) => tick = later,
                None => limit = middle,
            }
        }
        tick
    }
}

/// RFC 3339, without a fraction if the tick is on a whole second.
pub fn shown(tick: Timestamp) -> String {
    DateTime::from(tick).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn interval(text: &str) -> Result<Recurrence, String> {
    match text.parse::<Span>().map_err(|error| error.to_string())? {
        Span { months: 0, millis: millis @ LEAST_INTERVAL_MILLIS.. } => Ok(Recurrence::Every { millis }),
        Span { months: 0, .. } => Err(format!("expected an interval of at least {LEAST_INTERVAL_MILLIS}ms")),
        _ => Err("months differ in length, so use a cron expression such as `0 0 1 * *`".to_owned()),
    }
}
