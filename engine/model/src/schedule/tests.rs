use chrono::{DateTime, Datelike, Timelike, Utc};

use super::*;

fn at(time: &str) -> Timestamp {
    time.parse::<DateTime<Utc>>().unwrap().into()
}

/// As month, day and time in UTC.
fn ticks<const N: usize>(cron: &str, zone: &str, after: &str) -> [String; N] {
    let timetable = Timetable::parse(cron, zone).unwrap();
    let shown = timetable.ticks(at(after)).map(|tick| tick.to_string()[5..19].replace('T', " "));
    shown.take(N).collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn days_mean_what_they_do_in_unix() {
    // 1 January 2026 is a Thursday.
    for (days, expected) in [
        ("* * 0", ["01-04", "01-11", "01-18"]),
        ("* * 7", ["01-04", "01-11", "01-18"]),
        ("* * 1-5", ["01-02", "01-05", "01-06"]),
        ("? * Sat-Mon", ["01-03", "01-04", "01-05"]),
        ("13 * FRI", ["01-02", "01-09", "01-13"]),
        ("*/2 * FRI", ["01-09", "01-23", "02-13"]),
        ("L * *", ["01-31", "02-28", "03-31"]),
        ("15,L-1 * *", ["01-15", "01-30", "02-15"]),
        ("* * TUE#2", ["01-13", "02-10", "03-10"]),
        ("* * 5L", ["01-30", "02-27", "03-27"]),
        ("1 feb,JUL-aug *", ["02-01", "07-01", "08-01"]),
        ("31 * *", ["01-31", "03-31", "05-31"]),
    ] {
        let found: [_; 3] = ticks(&format!("0 9 {days}"), "UTC", "2026-01-01T12:00:00Z");
        assert_eq!(found, expected.map(|day| format!("{day} 09:00:00")), "{days}");
    }
}

#[test]
fn seconds_shorthands_and_intervals() {
    let after = "2026-01-01T12:00:01.500Z";
    assert_eq!(ticks("*/2 * * * * *", "UTC", after), ["01-01 12:00:02", "01-01 12:00:04"]);
    assert_eq!(ticks("@daily", "asia/tokyo", after), ["01-01 15:00:00", "01-02 15:00:00"]);
    assert_eq!(ticks("@weekly", "UTC", after), ["01-04 00:00:00"]);
    for interval in ["@every 90m", "1h30m", "PT90M"] {
        assert_eq!(ticks(interval, "UTC", after), ["01-01 13:30:01", "01-01 15:00:01"]);
    }
}

#[test]
fn a_range_can_wrap_round_and_a_step_can_span_its_field() {
    for (cron, expected) in [
        ("0 23-0 * * *", ["01-01 23:00:00", "01-02 00:00:00", "01-02 23:00:00"]),
        ("0 22-2/2 * * *", ["01-01 22:00:00", "01-02 00:00:00", "01-02 02:00:00"]),
        ("0 0 31-1 * *", ["01-31 00:00:00", "02-01 00:00:00", "03-01 00:00:00"]),
        ("0 0 1 DEC-feb *", ["02-01 00:00:00", "12-01 00:00:00", "01-01 00:00:00"]),
        ("0 0 1 JAN/3 *", ["04-01 00:00:00", "07-01 00:00:00", "10-01 00:00:00"]),
        ("*/60 */24 * * *", ["01-02 00:00:00", "01-03 00:00:00", "01-04 00:00:00"]),
    ] {
        assert_eq!(ticks::<3>(cron, "UTC", "2026-01-01T12:00:00Z"), expected, "{cron}");
    }
}

#[test]
fn a_time_in_the_spring_gap_fires_once_as_the_gap_ends() {
    let expected = ["03-28 01:30:00", "03-29 01:00:00", "03-30 00:30:00"];
    assert_eq!(ticks("30 2 * * *", "Europe/Berlin", "2026-03-28T00:00:00Z"), expected);
    let expected = ["03-29 01:00:00", "03-29 01:30:00", "03-30 00:00:00"];
    assert_eq!(ticks("0,30 2,3 * * *", "Europe/Berlin", "2026-03-29T00:00:00Z"), expected);
}

#[test]
fn a_fixed_time_in_the_repeated_hour_fires_once() {
    assert_eq!(ticks("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z"), ["10-25 00:30:00", "10-26 01:30:00"]);
    assert_eq!(ticks("30 2 * * *", "Europe/Berlin", "2026-10-25T01:10:00Z"), ["10-26 01:30:00"]);
}

#[test]
fn a_wildcard_keeps_its_rhythm_through_both_changes() {
    for (zone, start) in [
        ("Europe/Berlin", "2026-03-28T22:00:00Z"),
        ("Europe/Berlin", "2026-10-24T22:00:00Z"),
        ("America/New_York", "2026-11-01T03:00:00Z"),
    ] {
        for (cron, minutes) in [("*/20 * * * *", 20), ("30 * * * *", 60), ("* * * * *", 1)] {
            let all: Vec<_> = Timetable::parse(cron, zone).unwrap().ticks(at(start)).take(360 / minutes).collect();
            assert!(all.windows(2).all(|two| two[1].since(two[0]).as_secs() == 60 * minutes as u64), "{cron} {start}");
        }
    }
}

#[test]
fn the_next_tick_is_the_first_matching_minute_from_wherever_one_starts() {
    let timetable = Timetable::parse("10,40 3,15 1,20 1,3 *", "UTC").unwrap();
    let minutes = (0..450 * 24 * 60).map(|minute| at("2025-12-01T00:00:00Z").plus(Span::from_secs(minute * 60)));
    let matching = minutes.clone().filter(|minute| {
        let time = DateTime::from(*minute);
        let pairs = [(time.minute(), [10, 40]), (time.hour(), [3, 15]), (time.day(), [1, 20]), (time.month(), [1, 3])];
        pairs.iter().all(|(value, allowed)| allowed.contains(value))
    });
    let matching: Vec<_> = matching.collect();
    for start in minutes.step_by(211).take(2700) {
        assert_eq!(timetable.after(start), matching.iter().copied().find(|tick| *tick > start), "{start}");
    }
}

#[test]
fn the_latest_tick_of_a_long_outage_is_found_at_once() {
    let (first, limit) = (at("2020-01-01T00:00:00Z"), at("2026-05-05T10:00:07.300Z"));
    for (cron, latest) in [
        ("* * * * * *", "2026-05-05T10:00:07Z"),
        ("@every 5s", "2026-05-05T10:00:05Z"),
        ("@monthly", "2026-05-01T00:00:00Z"),
    ] {
        assert_eq!(Timetable::parse(cron, "UTC").unwrap().latest(first, limit), at(latest));
    }
}

#[test]
fn a_mistake_is_named() {
    for (cron, zone, cause) in [
        ("* * * *", "UTC", "found 4"),
        ("0 0 12 * * ? 2030", "UTC", "found 7"),
        ("61 * * * *", "UTC", "as the minute"),
        ("5* * * * *", "UTC", "as the minute"),
        ("*/0 * * * *", "UTC", "as the minute"),
        ("*/90 * * * *", "UTC", "@every 90m"),
        ("0 24-2 * * *", "UTC", "found `24-2`"),
        ("0 0 32 * *", "UTC", "as the day of the month"),
        ("0 0 * * 8", "UTC", "as the weekday"),
        ("0 0 * * MON#6", "UTC", "as the weekday"),
        ("0 0 30 2 *", "UTC", "never fire"),
        ("02:30:00", "UTC", "found 1"),
        ("@daily", "localtime", "IANA"),
        ("@reboot", "UTC", "@daily"),
        ("@every 0s", "UTC", "at least 100ms"),
        ("@every P1M", "UTC", "months"),
        ("@daily", "Europe/Lisbn", "Europe/Lisbon"),
    ] {
        let error = Timetable::parse(cron, zone).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn weekdays_have_quartzs_numbers_in_quartzs_shape() {
    for (numbered, named) in [
        ("? * 1", "SUN"),
        ("? * 2-6", "MON-FRI"),
        ("? * 7,2", "SAT,MON"),
        ("? * 6#3", "FRI#3"),
        ("? * 6L", "FRIL"),
        ("? * 2/2", "MON,WED,FRI"),
        ("? * MON/2", "MON,WED,FRI"),
        ("? * MON#2", "MON#2"),
        ("? * 0-2", "SUN-TUE"),
        ("* * 2", "TUE"),
    ] {
        let found = |days: &str| ticks::<8>(&format!("0 0 9 {days}"), "UTC", "2026-01-01T12:00:00Z");
        assert_eq!(found(numbered), found(&format!("* * {named}")), "{numbered}");
    }
}

#[test]
fn a_schedule_of_format_1_keeps_its_days() {
    let Plan { cron, timezone, missed, overlap, parameters } = Plan::new("0 0 9 ? * 2");
    let old = StoredPlan { cron, timezone, missed, overlap, parameters, knows_quartz: false };
    assert_eq!(Plan::from(old).cron, "0 0 9 * * 2");
    assert_eq!(Plan::from(StoredPlan::from(Plan::new("0 0 9 ? * 2"))).cron, "0 0 9 ? * 2");
}
