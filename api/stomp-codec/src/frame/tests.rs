//! Frames as clients write them, whole and in pieces.

use super::{
    Version::{V1_0, V1_1, V1_2},
    *,
};

const SMALL: Limits = Limits { header_bytes: 64, body_bytes: 16 };

type Outcome = Result<Vec<Frame>, FrameError>;

fn feed<'a>(version: Version, limits: Limits, pieces: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
    let (mut decoder, mut input, mut frames) = (Decoder::new(limits), BytesMut::new(), Vec::new());
    decoder.set_version(version);
    for piece in pieces {
        input.put_slice(piece);
        while let Some(frame) = decoder.decode(&mut input)? {
            frames.push(frame);
        }
    }
    Ok(frames)
}

/// Also checks that the outcome is the same byte by byte, and wherever the input is cut in two.
fn decode(version: Version, limits: Limits, wire: &[u8]) -> Outcome {
    let whole = feed(version, limits, [wire]);
    assert_eq!(feed(version, limits, wire.chunks(1)), whole, "{}", wire.escape_ascii());
    for cut in 0..wire.len() {
        assert_eq!(feed(version, limits, [&wire[..cut], &wire[cut..]]), whole, "{} at {cut}", wire.escape_ascii());
    }
    whole
}

fn encode(version: Version, frame: &Frame) -> BytesMut {
    let mut wire = BytesMut::new();
    frame.encode(version, &mut wire);
    wire
}

fn send(name: &str, value: &str) -> Frame {
    Frame::new(Command::Send).with_header(name, value)
}

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn text(&mut self, parts: &[&str]) -> String {
        (0..self.below(8)).map(|_| parts[self.below(parts.len())]).collect()
    }
}

#[test]
fn heart_beats_between_frames_are_skipped_and_count_against_no_limit() {
    let wire = format!("\n\r\nSEND\na:1\n\nx\0{}DISCONNECT\n\n\0\n", "\n".repeat(100));
    let frames = vec![send("a", "1").with_body("x"), Frame::new(Command::Disconnect)];
    assert_eq!(decode(V1_2, SMALL, wire.as_bytes()), Ok(frames));
}

#[test]
fn a_frame_without_a_body_may_lack_its_blank_line() {
    let frames = vec![Frame::new(Command::Disconnect).with_header("receipt", "1")];
    assert_eq!(decode(V1_1, SMALL, b"DISCONNECT\nreceipt:1\n\0\n"), Ok(frames));
}

#[test]
fn lines_may_end_in_crlf() {
    for version in Version::ALL {
        assert_eq!(decode(version, SMALL, b"SEND\r\na:1\r\n\r\nx\r\n\0"), Ok(vec![send("a", "1").with_body("x\r\n")]));
    }
}

#[test]
fn each_version_reads_headers_its_own_way() {
    for (version, sent, meant) in [
        (V1_0, r" C:\new ", r"C:\new"),
        (V1_1, r" a\c\n\\n:b ", " a:\n\\n:b "),
        (V1_1, "a\r", "a\r"),
        (V1_2, "a\\r\r", "a\r"),
        (V1_2, "", ""),
    ] {
        assert_eq!(decode(version, SMALL, format!("SEND\nh:{sent}\n\n\0").as_bytes()), Ok(vec![send("h", meant)]));
    }
    assert_eq!(decode(V1_1, SMALL, b"SEND\nh:\\r\n\n\0"), Err(FrameError::Escape(r"\r".into())));
}

#[test]
fn connecting_frames_are_not_escaped() {
    for command in [Command::Connect, Command::Stomp, Command::Connected] {
        let (frame, wire) = (Frame::new(command).with_header("p", r"a:\t"), format!("{command}\np:a:\\t\n\n\0"));
        assert_eq!(encode(V1_2, &frame), wire);
        assert_eq!(decode(V1_2, SMALL, wire.as_bytes()), Ok(vec![frame]));
    }
}

#[test]
fn the_first_of_repeated_headers_wins() {
    let frames = decode(V1_2, SMALL, b"SEND\ncontent-length:3\ncontent-length:0\n\n\0\xff\0\0");
    assert_eq!(frames, Ok(vec![send("content-length", "3").with_body(&b"\0\xff\0"[..])]));
}

#[test]
fn no_header_can_break_the_frame_it_is_written_in() {
    let frame = send("a:b", "1\r\n\n\0").with_header("", "x").with_header("content-length", "9").with_body("hi");
    assert_eq!(encode(V1_0, &frame), "SEND\ncontent-length:2\na\\cb:1\\r\\n\\n\u{FFFD}\n\nhi\0");
}

#[test]
fn a_bad_frame_is_refused_with_its_cause() {
    let cases: [(&[u8], _); 10] = [
        (b"GET / HTTP/1.1\r\n", FrameError::Command("GET / HTTP/1.1".into())),
        (b"send\n", FrameError::Command("send".into())),
        (b"\0", FrameError::Command("\u{FFFD}".into())),
        (b"SEND\nhello\n", FrameError::Header("hello".into())),
        (b"SEND\n:x\n", FrameError::Header(":x".into())),
        (b"SEND\na:\xe9\n", FrameError::Encoding("a:\u{FFFD}".into())),
        (b"SEND\na:b\\\n", FrameError::Escape("b\\".into())),
        (b"SEND\na:b\n\0", FrameError::EarlyEnd),
        (b"SEND\ncontent-length:-1\n\n", FrameError::ContentLength("-1".into())),
        ("SEND\ncontent-length:1\n\né\0".as_bytes(), FrameError::Unterminated(1)),
    ];
    for (wire, error) in cases {
        assert_eq!(decode(V1_2, SMALL, wire), Err(error));
    }
}

#[test]
fn limits_are_exact_and_do_not_wait_for_the_end_of_the_frame() {
    let count = |wire: String| decode(V1_2, SMALL, wire.as_bytes()).map(|frames| frames.len());
    assert_eq!(count(format!("SEND\na:{}\n\n{}\0", "h".repeat(55), "b".repeat(16))), Ok(1));
    assert_eq!(count(format!("SEND\na:{}\n", "h".repeat(56))), Err(FrameError::HeadersTooLarge(64)));
    assert_eq!(count(format!("SEND\n{}", "a:\n".repeat(20))), Err(FrameError::HeadersTooLarge(64)));
    assert_eq!(count("S".repeat(64)), Err(FrameError::HeadersTooLarge(64)));
    assert_eq!(count(format!("SEND\n\n{}", "b".repeat(17))), Err(FrameError::BodyTooLarge(16)));
    assert_eq!(count("SEND\ncontent-length:16\n\n".into()), Ok(0));
    assert_eq!(count("SEND\ncontent-length:17\n\n".into()), Err(FrameError::BodyTooLarge(16)));
}

#[test]
fn a_refused_frame_still_shows_its_receipt() {
    let mut decoder = Decoder::new(SMALL);
    assert!(decoder.decode(&mut "SEND\nreceipt:7\ncontent-length:99\n\n".into()).is_err());
    assert_eq!(decoder.partial().and_then(|frame| frame.header("receipt")), Some("7"));
}

/// Scanning from the start for each piece would take some 10^11 steps.
#[test]
fn a_large_frame_may_arrive_byte_by_byte() {
    let large = "x".repeat(400_000);
    let wire = format!("SEND\na:{large}\n\n{large}\0");
    let frames = feed(V1_2, Limits { header_bytes: 1 << 20, body_bytes: 1 << 20 }, wire.as_bytes().chunks(1));
    assert!(frames == Ok(vec![send("a", &large).with_body(large)]));
}

#[test]
fn what_is_encoded_decodes_to_itself() {
    for seed in 0..300 {
        let mut random = Random(seed);
        let version = Version::ALL[random.below(3)];
        let parts: &[&str] =
            if version == V1_0 { &["n", "\\", "é"] } else { &["n", "\\", "é", ":", "\n", "\r", " "] };
        let frames = [(); 2].map(|()| {
            let body = random.text(&["\0", "\n", "\r", "é", "SEND"]);
            let frame = send("content-length", &body.len().to_string()).with_body(body);
            (0..random.below(4)).fold(frame, |frame, number| {
                frame.with_header(format!("{number}{}", random.text(parts)), random.text(parts))
            })
        });
        let wire = [&encode(version, &frames[0]), HEART_BEAT, &encode(version, &frames[1])].concat();
        assert_eq!(decode(version, Limits::default(), &wire), Ok(frames.into()), "seed {seed}");
    }
}

#[test]
fn a_damaged_frame_has_one_outcome_however_it_is_cut() {
    let mut refused = 0;
    for seed in 0..500 {
        let mut random = Random(seed);
        let mut wire = b"SEND\r\na:b\\c\ncontent-length:2\n\nhi\0\nACK\nid:1\n\nbody\0".to_vec();
        for _ in 0..2 {
            let at = random.below(wire.len());
            wire[at] = b"\0\n\r:\\9\xff"[random.below(7)];
        }
        refused += usize::from(decode(Version::ALL[random.below(3)], SMALL, &wire).is_err());
    }
    assert!((1..500).contains(&refused), "{refused}");
}
