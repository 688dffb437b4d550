//! Durations and deadlines: `wait` and `onAlarm`.

use baton_model::{
    Span, Timestamp, excerpt, nesting,
    process::{Activity, EventAlarm, Scope, Timer},
};
use baton_xml::Node as Element;

use super::{Compiler, Placement, template::Template};

/// A number of seconds that falls before 1973, or after the year 5000, is in another unit.
const EARLIEST_SECONDS: f64 = 1e8;
const LATEST_SECONDS: f64 = 1e11;
/// The year 9999, which stands for "never".
const NEVER: std::ops::RangeInclusive<f64> = 253_370_764_800.0..=253_402_300_800.0;

pub fn duration(text: &str) -> Result<Span, String> {
    text.parse::<Span>().map_err(|error| error.to_string())
}

pub fn positive_duration(text: &str) -> Result<Span, String> {
    let span = duration(text)?;
    if span.is_positive() { Ok(span) } else { Err(format!("expected a duration above zero, found {span}")) }
}

/// A date, a date and time, or seconds since 1970 as jq's `now` gives them.
pub fn deadline(text: &str) -> Result<Timestamp, String> {
    let date = Timestamp::parse(text);
    let Some(seconds) = text.trim().parse::<f64>().ok().filter(|seconds| date.is_err() && seconds.is_finite()) else {
        return date;
    };
    let hint = match seconds {
        // A process that is already deployed has to load.
        _ if nesting::is_lifted() || seconds == 0.0 || NEVER.contains(&seconds) => None,
        ..EARLIEST_SECONDS => Some("for a length of time, add it to `now`"),
        LATEST_SECONDS.. => Some("divide milliseconds by 1000"),
        _ => None,
    };
    match hint {
        None => Ok(Timestamp::from_millis((seconds * 1000.0).round() as i64)),
        Some(hint) => Err(format!("expected seconds since 1970, found `{}`; {hint}", excerpt(&text))),
    }
}

impl Compiler<'_> {
    pub(super) fn timer(&mut self, element: &Element) -> Option<Timer> {
        match self.one_of(element, &["for", "until"])?.local_name() {
            "for" => Some(Timer::For(self.template(element, "for", duration)?.into_expr())),
            _ => Some(Timer::Until(self.template(element, "until", deadline)?.into_expr())),
        }
    }

    pub(super) fn wait(&mut self, element: &Element) -> Option<Activity> {
        self.basic(element, &["for", "until"], &[]);
        self.timer(element).map(Activity::Wait)
    }

    /// An `onAlarm` among a scope's event handlers.
    pub(super) fn event_alarm(&mut self, element: &Element, place: Placement) -> EventAlarm {
        self.attributes(element, &["name", "for", "until", "repeatEvery"]);
        let has = |name| element.attribute(name).is_some();
        let first = (has("for") || has("until") || !has("repeatEvery")).then(|| self.timer(element)).flatten();
        let repeat_every = self.template(element, "repeatEvery", positive_duration).map(Template::into_expr);
        let id = self.builder.reserve(Some(place.parent), "onAlarm", element.attribute("name"), element.position());
        self.links.seal(id);
        let body = self.block(element, &[], place.later_in(id));
        self.builder.fill(id, Activity::Scope(Box::new(Scope::around(body))));
        EventAlarm { first, repeat_every, body: id }
    }
}
