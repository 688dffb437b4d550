//! Frames that decode, but not to what their client meant. Each is put right or refused, since ignoring a header would
//! leave the client waiting for a receipt, or consume what it meant to acknowledge.

use baton_stomp_codec::message::is_reserved;
use baton_stomp_codec::{Command, Frame};

use super::refusal::{Refusal, Result};

/// These are taken in any case of letters. On SEND only the first is, as the others may be the names of properties.
const ANY_CASE: [&str; 7] = ["receipt", "destination", "id", "ack", "selector", "transaction", "client-id"];

pub fn normalize(mut frame: Frame) -> Result<Frame> {
    let is_send = frame.command == Command::Send;
    for (name, _) in &mut frame.headers {
        if name.trim().len() < name.len() && (!is_send || is_reserved(name)) {
            *name = name.trim().to_owned();
        }
    }
    for proper in if is_send { &ANY_CASE[..1] } else { &ANY_CASE[..] } {
        let found = frame.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(proper));
        if let Some((_, value)) = found.filter(|(name, _)| name != proper && frame.header(proper).is_none()) {
            frame.headers.push(((*proper).to_owned(), value.clone()));
        }
    }
    // Headers after a stray blank line, or the next frame after a missing NUL.
    if !is_send && frame.body.trim_ascii().iter().any(|byte| matches!(byte, b':' | b'\n')) {
        let expected = format!("NUL after the blank line of {}, which has no body", frame.command);
        let found = String::from_utf8_lossy(&frame.body[..frame.body.len().min(100)]);
        return Err(Refusal::expected(expected, &found.escape_debug().to_string()).blaming(frame.header("receipt")));
    }
    Ok(frame)
}

/// Whether the start of a body reads as text that has ended with its frame.
pub fn looks_whole(body: &[u8]) -> bool {
    body.trim_ascii_end().ends_with(b"\0") && str::from_utf8(body).is_ok_and(|text| !text.contains("\0\0"))
}
