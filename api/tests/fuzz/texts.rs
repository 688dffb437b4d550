//! The small languages: selectors, STOMP frames, durations and dates, schedules, and bodies with jq over them.

use baton_model::{
    Message, MessageId, Outgoing, Property, ReturnAddress, Span, Timestamp, Value, jq::Program, schedule::Timetable,
    selector::Selector, value::JSON,
};
use baton_stomp_codec::{Decoder, Limits, Version};
use baton_xml::time::{Duration, Moment, MomentKind, parse_deadline};
use bytes::{Bytes, BytesMut};

use crate::{Target, samples};

const BODY: &str = r#"{"id": 1, "total": 10.10, "name": "Zoë \ud83d\ude00", "items": [{"n": 2}, {"n": -3e2}, null]}"#;
const NOW: i64 = 1_900_000_000_000;

pub fn message(body: Value) -> Message {
    let mut outgoing = Outgoing::new(body);
    outgoing.fields.properties.insert("region".into(), Property::String("EU_é".into()));
    outgoing.fields.properties.insert("days".into(), Property::Integer(10));
    let id = MessageId(uuid::Uuid::nil());
    Message { return_to: Some(ReturnAddress::Caller(id)), ..outgoing.stamp(id, Timestamp::from_millis(NOW)) }
}

pub fn select(input: &[u8]) -> bool {
    let Ok(selector) = Selector::parse(&String::from_utf8_lossy(input)) else { return false };
    for body in [Value::from_body(JSON, BODY), Value::from_body("text/xml", "<a b='1'/>")] {
        selector.matches(&message(body));
    }
    true
}

#[test]
fn selectors() {
    let samples = samples([
        "region LIKE 'E%!_é' ESCAPE '!' AND NOT (days BETWEEN 1 AND 0x1F OR JMSPriority <> 4)",
        "region IN ('EU', 'it''s') OR missing IS NOT NULL OR (days * -2 + 7L) / 3 % 2 >= 1.5e1",
        "XPATH '/a[@b = 1]' OR JQ '.items[0].n > 1' AND JMSTimestamp - 010 > days",
    ]);
    let words = "( ) ' '' \" , NOT AND OR LIKE ESCAPE IN IS NULL BETWEEN TRUE % _ %_% - + * / = <> . 0x 09 1e 1f L days \
        region JMSType JMSCorrelationID JMSDeliveryMode JMSMessageID JMSExpiration";
    Target { name: "selectors", samples, words, short_run: 1000, read: select }.fuzz();
}

#[test]
fn stomp() {
    let samples = samples([
        "CONNECT\r\naccept-version:1.2\r\nheart-beat:0,100\r\n\r\n\0\n\n",
        "SEND\ndestination:/queue/a\\cb\ncontent-length:3\nreceipt:1\n\na\0b\0ACK\nid:7\nid:8\n\n\0",
        "SUBSCRIBE\nid:é\nselector:a = 'b\\\\'\n\nbody\0",
    ]);
    let read = |input: &[u8]| {
        let version = Version::ALL[input.len() % 3];
        let decode = |input: &[u8], piece: usize| {
            let mut decoder = Decoder::new(Limits { header_bytes: 500, body_bytes: 100 });
            decoder.set_version(version);
            let (mut buffer, mut frames) = (BytesMut::new(), Vec::new());
            for piece in input.chunks(piece) {
                buffer.extend_from_slice(piece);
                while let Some(frame) = decoder.decode(&mut buffer)? {
                    frames.push(frame);
                }
                assert!(buffer.len() <= 600, "it holds more than its limits");
            }
            Ok::<_, baton_stomp_codec::FrameError>(frames)
        };
        let whole = decode(input, usize::MAX);
        assert_eq!(decode(input, 1 + input.len() % 7), whole, "how it is cut makes no difference");
        whole.iter().flatten().for_each(|frame| frame.encode(version, &mut BytesMut::new()));
        whole.is_ok()
    };
    let words = "\0 \n \r \n\n : \\ \\n \\r \\c content-length: content-length:0\n + - STOMP MESSAGE BEGIN";
    Target { name: "stomp", samples, words, short_run: 1500, read }.fuzz();
}

#[test]
fn durations() {
    let samples = samples([
        "1h30m",
        "1.5s",
        "500ms",
        "-P1Y2M3DT4H5M6.789S",
        "PT90M",
        "2030-01-31T23:59:59.999+14:00",
        "2030-02-28Z",
        "24:00:00-05:30",
    ]);
    let read = |input: &[u8]| {
        let text = String::from_utf8_lossy(input);
        let span = text.parse::<Span>().inspect(|span| {
            _ = (span.to_string(), span.to_std());
            for start in [Timestamp::MIN, Timestamp::from_millis(NOW), Timestamp::MAX] {
                assert!(!span.is_positive() || start.plus(*span) >= start);
            }
        });
        if let Ok(duration) = Duration::parse(&text) {
            assert_eq!(Duration::parse(&duration.to_string()), Ok(duration));
            duration.add_to(chrono::DateTime::from(Timestamp::MAX).naive_utc());
        }
        let moments = [MomentKind::DateTime, MomentKind::Date, MomentKind::Time].map(|kind| {
            let moment = Moment::parse(&text, kind).inspect(|moment| _ = (moment.to_utc(), moment.to_string()));
            moment.is_ok()
        });
        span.is_ok() | parse_deadline(&text).is_ok() | moments.contains(&true)
    };
    let words = "P T Y M D H S W Z d h m s ms . , - + : 00 24 29 60 9999 10000 262142 -262143 0000 e";
    Target { name: "durations", samples, words, short_run: 1500, read }.fuzz();
}

#[test]
fn cron() {
    let samples =
        samples(["*/15 2 1-5,L-2 JAN-OCT/3 MON-FRI", "30 0,30 1-3 ? * 5L,SUN#2", "0 0 29 2 *", "@daily", "@every 90s"]);
    let read = |input: &[u8]| {
        let zone = ["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia"][input.len() % 4];
        let Ok(timetable) = Timetable::parse(&String::from_utf8_lossy(input), zone) else { return false };
        // New York's clock goes forward and back just after the second and third, and Apia skips a day after the fourth.
        for start in [Timestamp::MIN.millis(), 1_899_355_000_000, 1_919_914_000_000, 1_325_239_000_000, i64::MAX] {
            let start = Timestamp::from_millis(start);
            let ticks = Vec::from_iter([start].into_iter().chain(timetable.ticks(start).take(3)));
            assert!(ticks.is_sorted_by(|earlier, later| earlier < later), "{ticks:?}");
            if let [_, first, .., last] = ticks[..] {
                assert_eq!(timetable.latest(first, last), last);
            }
        }
        true
    };
    let words = "* ? / - , # L W L-30 */0 0-0 7 12 23 59 FEB DEC SAT sunday @every @yearly P1M 1ms";
    Target { name: "cron", samples, words, short_run: 300, read }.fuzz();
}

#[test]
fn bodies() {
    let read = |input: &[u8]| {
        let types = [None, Some("text/plain; charset=utf-16"), Some("text/xml"), Some(JSON)];
        let values = types.map(|content_type| Value::received(content_type, Bytes::copy_from_slice(input)));
        for value in values.iter().flatten() {
            let (content_type, bytes) = value.stored();
            let loaded = Value::from_stored(content_type, bytes.clone());
            assert_eq!(loaded.json().unwrap().to_string(), value.json().unwrap().to_string());
            value.view();
        }
        values[3].is_ok()
    };
    let words = "{ } [ ] \" \\ \\u \\u0000 \\ud800 : , - . e E+ null true NaN <a/> a=b";
    Target { name: "bodies", samples: samples([BODY, "[[1], {\"a\": {}}]"]), words, short_run: 1000, read }.fuzz();
}

pub fn run_jq(input: &[u8]) -> bool {
    let Ok(program) = Program::compile(&String::from_utf8_lossy(input)) else { return false };
    let body = Value::from_body(JSON, BODY);
    let variables = vec![body.clone(); program.variables().len()];
    program.run(body.json().unwrap(), &variables, Timestamp::from_millis(NOW)).inspect(|value| _ = value.view()).is_ok()
}

#[test]
fn jq() {
    let samples = samples([
        r#"{id, text: "\(.name[1:3]) \($a.total * 2)", n: ([.items[]?.n // 0] | add / 2 % 3)}"#,
        r#"reduce range(3) as $i (.; .items[0].n += $i) | del(.name) | to_entries | map(.key | ltrimstr("i") * 2)"#,
        r#"try (.name | sub("(?<a>o)"; "\(.a)") | @base64 | explode | implode) catch (now | todate)"#,
        r#""<a b='1'/>" | [xpath("/a/@b + $n"; {n: 1}), xpath_all("//*")] | tojson | fromjson | flatten(1)"#,
    ]);
    let words =
        ". .. | , ( ) [ ] { } ? // = |= - * null 1e1000 nan infinite empty error limit first sort tostring paths";
    Target { name: "jq", samples, words, short_run: 150, read: run_jq }.fuzz();
}
