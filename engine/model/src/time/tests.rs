use super::*;

#[test]
fn both_spellings_of_a_duration_agree() {
    for (short, standard) in [("500ms", "PT0.5S"), ("1h30m", "PT90M"), ("2d", "P2D"), ("0s", "PT0S")] {
        let span: Span = short.parse().unwrap();
        assert_eq!(span, standard.parse().unwrap());
        assert_eq!(span, span.to_string().parse().unwrap());
    }
    for bad in ["", "5", "s", "5 s", "5x", "1.2.3s", "P", "PT", "-5s"] {
        assert!(bad.parse::<Span>().is_err(), "{bad}");
    }
}

#[test]
fn months_follow_the_calendar_and_the_far_future_saturates() {
    let start = Timestamp::from("2024-01-31T00:00:00Z".parse::<DateTime<Utc>>().unwrap());
    assert_eq!(start.plus("P1M".parse().unwrap()).to_string(), "2024-02-29T00:00:00.000Z");
    assert_eq!(start.plus(Span::from_millis(i64::MAX)), Timestamp::MAX);
}

#[test]
fn durations_are_read_as_iso_8601_java_and_databases_write_them() {
    for (standard, others) in [
        ("P14D", &["P2W", "P1W7D", "14 days", "2 weeks", "p14d"][..]),
        ("PT90M", &["PT1.5H", "PT1,5H", "+PT1H30M", "PT2H-30M", "01:30:00", "1h 30m", "@ 1 hour 30 mins"]),
        ("P1DT2H0.5S", &["1 day 02:00:00.5", "+01 02:00:00.500000", "1.02:00:00.5", "1 day, 2:00:00.500000"]),
        ("P1Y2M3D", &["1 year 2 mons 3 days"]),
        ("-PT26H", &["PT-26H", "-1 02:00:00", "-2 days +22:00:00", "@ 1 day 2 hours ago", "-26:00:00"]),
    ] {
        for other in others {
            assert_eq!(other.parse::<Span>().ok(), standard.parse().ok(), "{other}");
        }
    }
    for bad in ["02:30", "1 2", "3600", "P0.5M", "P1M-1D", "P1H", "PT1S2H", "1,5 hours", "6M", "1e3 days", "1:75:00"] {
        assert!(bad.parse::<Span>().is_err(), "{bad}");
    }
}

#[test]
fn times_are_read_as_iso_8601_java_and_databases_write_them() {
    for text in [
        "2031-06-10T07:30",
        "2031-06-10t07:30:00,000z",
        "20310610T093000+0200",
        "2031-161T07:30Z",
        "2031-06-10-07.30.00.000000",
        "2031-06-10-07.30.00",
        "Tue, 10 Jun 2031 09:30:00 +0200 (CEST)",
        "Tue, 10 Jun 2031 09:30 +0200",
        "2031-W24-2T07:30Z",
        "2031-06-10T09:30+02:00[Europe/Vienna]",
        "2031-06-10T09:30[Europe/Vienna]",
        "2031-06-10T09:30+02:00[GMT+02:00]",
        "2031-06-10T07:30Z[UTC]",
        "2031-06-10 07:30:00.0",
        "2031-06-10 09:30:00+02",
        "2031-06-10 09:30:00.0000000 +02:00",
        "2031-06-10 09:30:00 +0200 CEST",
        "2031-06-10 07:30:00 UTC",
        "2031-06-10 03:30:00 AMERICA/NEW_YORK",
        "Tue Jun 10 09:30:00 CEST 2031",
        "Tue, 10 Jun 2031 07:30:00 GMT",
    ] {
        assert_eq!(
            Timestamp::parse(text).map(|time| time.to_string()).as_deref(),
            Ok("2031-06-10T07:30:00.000Z"),
            "{text}"
        );
    }
    for (text, expected) in [
        ("2031-06-09T24:00:00", "2031-06-10T00:00:00.000Z"),
        ("2031-06-10+02:00", "2031-06-09T22:00:00.000Z"),
        ("20310610", "2031-06-10T00:00:00.000Z"),
        ("2031-03-30T02:30[Europe/Vienna]", "2031-03-30T01:30:00.000Z"),
        ("2031-10-26T02:30[Europe/Vienna]", "2031-10-26T00:30:00.000Z"),
        ("9999-12-31 23:59:59", "9999-12-31T23:59:59.000Z"),
    ] {
        assert_eq!(Timestamp::parse(text).unwrap().to_string(), expected);
    }
    for bad in [
        "",
        "10.06.2031",
        "31-06-10",
        "2031-06",
        "2031-02-30",
        "2031-06-10 09:30 PM",
        "2031-06-10 09:30 CST",
        "2031-06-10 09:30Z +02:00",
        "2031-06-10T09:30:00 02:00",
        "2031-06-10T09:30[Europe/Wien]",
    ] {
        assert!(Timestamp::parse(bad).is_err(), "{bad}");
    }
}
