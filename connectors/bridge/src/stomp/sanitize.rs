//! Makes a peer's frame readable. Brokers pass on whatever bytes a client of another protocol put in a header or a
//! text, and a frame that could not be read would stop its route for good.

use bytes::{Buf, BufMut, BytesMut};

/// `input` is at the start of a frame. False means that its head is not all there yet.
///
/// NUL and bytes that are not UTF-8 become `%XX`, a stray backslash stays one, and a header without a name is left out.
pub fn head(input: &mut BytesMut) -> bool {
    input.advance(input.iter().take_while(|byte| b"\r\n".contains(byte)).count());
    let is_end = |at: &usize| input[*at..].starts_with(b"\n\n") || input[*at..].starts_with(b"\n\r\n");
    let Some(end) = (0..input.len()).find(is_end) else { return false };
    let mut clean = BytesMut::with_capacity(end);
    for (number, line) in input[..end].split(|byte| *byte == b'\n').enumerate() {
        if number == 0 {
            clean.put_slice(line);
        } else if line.iter().position(|byte| *byte == b':').is_some_and(|colon| colon > 0) {
            clean.put_u8(b'\n');
            header(line, &mut clean);
        }
    }
    if clean != input[..end] {
        clean.put_slice(&input[end..]);
        *input = clean;
    }
    true
}

fn header(line: &[u8], out: &mut BytesMut) {
    for chunk in line.utf8_chunks() {
        let mut bytes = chunk.valid().bytes().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                0 => out.put_slice(b"%00"),
                b'\\' => out.put_slice(&[byte, bytes.next_if(|next| br"\cnr".contains(next)).unwrap_or(byte)]),
                _ => out.put_u8(byte),
            }
        }
        chunk.invalid().iter().for_each(|byte| out.put_slice(format!("%{byte:02X}").as_bytes()));
    }
}

/// `input` follows the first NUL after a head. Gives the position, from `from` on, that follows the NUL which ends the
/// frame. ActiveMQ puts a line break there, and then nothing but heart-beats before its next frame.
pub fn end_of_text(input: &[u8], from: usize) -> Option<usize> {
    let could_be_next = |rest: &[u8]| {
        let agrees = |command: &&str| command.bytes().zip(rest.trim_ascii_start()).all(|(one, other)| one == *other);
        ["MESSAGE\n", "RECEIPT\n", "ERROR\n"].iter().any(agrees)
    };
    (from..input.len()).find(|&at| input[at] == b'\n' && (at == 0 || input[at - 1] == 0) && could_be_next(&input[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_read_is_changed() {
        let mut input = BytesMut::from(&b"\n\nMESSAGE\nid:\xFF\0\xC3\xA9\n:x\npath:a\\t\\\\\\c\n\n\xFF\\t\0"[..]);
        assert!(head(&mut input));
        assert_eq!(input, b"MESSAGE\nid:%FF%00\xC3\xA9\npath:a\\\\t\\\\\\c\n\n\xFF\\t\0"[..]);
        assert!(!head(&mut BytesMut::from("MESSAGE\nid:1\n")));
    }
}
