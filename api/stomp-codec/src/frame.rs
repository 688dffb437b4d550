//! STOMP frames, to and from bytes. No I/O.
//!
//! How the input was cut into pieces changes neither the frames nor the errors, and the work is linear in its length.
//! The decoder never asks for more input once a frame has passed its [`Limits`].

use std::{collections::HashSet, fmt};

use bytes::{Buf, BufMut, Bytes, BytesMut};

const CONTENT_LENGTH: &str = "content-length";

/// What a peer sends when it has nothing to say.
pub const HEART_BEAT: &[u8] = b"\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1_0,
    V1_1,
    V1_2,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V1_0, Self::V1_1, Self::V1_2];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
            Self::V1_2 => "1.2",
        }
    }

    /// The frames that negotiate the version are written as in 1.0.
    fn for_command(self, command: Command) -> Self {
        if matches!(command, Command::Connect | Command::Stomp | Command::Connected) { Self::V1_0 } else { self }
    }
}

macro_rules! commands {
    ($($variant:ident $name:literal),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($variant),+ }

        impl Command {
            const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    };
}

commands! {
    Connect "CONNECT", Stomp "STOMP", Disconnect "DISCONNECT", Send "SEND", Subscribe "SUBSCRIBE",
    Unsubscribe "UNSUBSCRIBE", Ack "ACK", Nack "NACK", Begin "BEGIN", Commit "COMMIT", Abort "ABORT",
    Connected "CONNECTED", Message "MESSAGE", Receipt "RECEIPT", Error "ERROR"
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub command: Command,
    /// Unescaped, in the order sent. Of a repeated name, a decoded frame has only the first.
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Frame {
    pub fn new(command: Command) -> Self {
        Self { command, headers: Vec::new(), body: Bytes::new() }
    }

    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    /// Appends the frame to `out`. `content-length` comes from the body, whatever the headers say, and a header
    /// without a name is left out.
    pub fn encode(&self, version: Version, out: &mut BytesMut) {
        let counted =
            !self.body.is_empty() || matches!(self.command, Command::Send | Command::Message | Command::Error);
        self.write(version, counted, out);
    }

    /// Leaves out `content-length` if the body can do without, which is how JMS clients know a text message.
    pub fn encode_as_text(&self, version: Version, out: &mut BytesMut) {
        self.write(version, self.body.contains(&0), out);
    }

    fn write(&self, version: Version, counted: bool, out: &mut BytesMut) {
        let version = version.for_command(self.command);
        out.put_slice(self.command.as_str().as_bytes());
        out.put_u8(b'\n');
        if counted {
            out.put_slice(format!("{CONTENT_LENGTH}:{}\n", self.body.len()).as_bytes());
        }
        for (name, value) in self.headers.iter().filter(|(name, _)| !matches!(name.trim(), CONTENT_LENGTH | "")) {
            escape(name, version, true, out);
            out.put_u8(b':');
            escape(value, version, version > Version::V1_0, out);
            out.put_u8(b'\n');
        }
        out.reserve(self.body.len() + 2);
        out.put_u8(b'\n');
        out.put_slice(&self.body);
        out.put_u8(0);
    }
}

/// Text must never end its header or its frame. So 1.0, which has no escapes, gets those of 1.2 where it cannot do
/// without, and NUL, which no version can carry, becomes U+FFFD.
fn escape(text: &str, version: Version, colons: bool, out: &mut BytesMut) {
    for byte in text.bytes() {
        match byte {
            0 => out.put_slice("\u{FFFD}".as_bytes()),
            b'\n' => out.put_slice(br"\n"),
            b'\r' if version != Version::V1_1 => out.put_slice(br"\r"),
            b':' if colons => out.put_slice(br"\c"),
            b'\\' if version != Version::V1_0 => out.put_slice(br"\\"),
            _ => out.put_u8(byte),
        }
    }
}

fn unescape(text: &str, version: Version) -> Result<String, FrameError> {
    if version == Version::V1_0 {
        // The 1.0 specification itself writes `destination: /queue/a`.
        return Ok(text.trim_ascii().into());
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let mut chars = after.chars();
        plain.push_str(before);
        plain.push(match chars.next() {
            Some('n') => '\n',
            Some('r') if version == Version::V1_2 => '\r',
            Some('c') => ':',
            Some('\\') => '\\',
            _ => return Err(FrameError::Escape(printable(text.as_bytes()))),
        });
        rest = chars.as_str();
    }
    Ok(plain + rest)
}

/// After one of these the stream has lost its framing, and the connection must close.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("expected a STOMP command such as CONNECT or SEND, found `{0}`")]
    Command(String),
    #[error("expected a header as `name:value` or a blank line, found `{0}`")]
    Header(String),
    #[error("expected a header in UTF-8, found `{0}`")]
    Encoding(String),
    #[error(r"expected a backslash in a header to start \\, \c, \n or (in STOMP 1.2) \r, found `{0}`")]
    Escape(String),
    #[error("expected a blank line after the headers, found the NUL that ends a frame")]
    EarlyEnd,
    #[error("expected a number of bytes as content-length, found `{0}`")]
    ContentLength(String),
    #[error("expected NUL after the {0} bytes of content-length, found more body; it counts bytes, not characters")]
    Unterminated(usize),
    #[error("expected at most {0} bytes of command and headers, found more")]
    HeadersTooLarge(usize),
    #[error("expected a body of at most {0} bytes, found a larger one")]
    BodyTooLarge(usize),
}

fn printable(bytes: &[u8]) -> String {
    baton_model::excerpt(&String::from_utf8_lossy(bytes).replace(char::is_control, "\u{FFFD}"))
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The command, the headers and the blank line after them, as sent.
    pub header_bytes: usize,
    pub body_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { header_bytes: 64 << 10, body_bytes: 16 << 20 }
    }
}

/// Reads the frames of one connection.
#[derive(Debug)]
pub struct Decoder {
    version: Version,
    limits: Limits,
    partial: Option<Partial>,
    /// How much of the input is known not to hold the end of the current line or body.
    scanned: usize,
}

#[derive(Debug)]
struct Partial {
    frame: Frame,
    stage: Stage,
    header_bytes: usize,
    /// How much of the body its reader has taken off the input.
    taken: usize,
    /// Before 1.2 a CR may be the end of a value. It belongs to the line end only if the command's line had one too.
    crlf: bool,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Headers,
    CountedBody(usize),
    BodyUntilNul,
}

impl Decoder {
    /// Reads 1.0 until told otherwise.
    pub fn new(limits: Limits) -> Self {
        Self { version: Version::V1_0, limits, partial: None, scanned: 0 }
    }

    pub fn set_version(&mut self, version: Version) {
        self.version = version;
    }

    /// What there is of a frame that has begun. After an error, it may have the `receipt` to quote.
    pub fn partial(&self) -> Option<&Frame> {
        self.partial.as_ref().map(|partial| &partial.frame)
    }

    /// The `content-length` of a frame whose body has yet to come whole.
    pub fn awaited_length(&self) -> Option<usize> {
        match self.partial.as_ref()?.stage {
            Stage::CountedBody(length) => Some(length),
            Stage::Headers | Stage::BodyUntilNul => None,
        }
    }

    /// For a reader that keeps a long body elsewhere, once [`Self::decode`] has found the frame incomplete. Takes what
    /// has come of the body off `input`, but for its last `kept` bytes. The frame will then have only the rest.
    pub fn take_body(&mut self, input: &mut BytesMut, kept: usize) -> Option<BytesMut> {
        let partial = self.partial.as_mut().filter(|partial| !matches!(partial.stage, Stage::Headers))?;
        let length = input.len().saturating_sub(kept);
        partial.taken += length;
        self.scanned = self.scanned.saturating_sub(length);
        Some(input.split_to(length))
    }

    /// Takes the next frame, and any heart-beats before it, off the front of `input`. `None` means that the frame is
    /// incomplete: append to `input` and call again.
    pub fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, FrameError> {
        let taken = self.partial.as_ref().map_or(0, |partial| partial.taken);
        let length = loop {
            match self.partial.as_ref().map(|partial| partial.stage) {
                None | Some(Stage::Headers) => {
                    let Some(line) = self.line(input)? else { return Ok(None) };
                    match &mut self.partial {
                        None => self.partial = Partial::begin(&line, self.version)?,
                        Some(partial) => partial.add_line(&line, self.version, self.limits)?,
                    }
                }
                Some(Stage::CountedBody(length)) => match input.get(length - taken) {
                    None => return Ok(None),
                    Some(0) => break length - taken,
                    Some(_) => return Err(FrameError::Unterminated(length)),
                },
                Some(Stage::BodyUntilNul) => {
                    let limit = self.limits.body_bytes;
                    match self.scan(input, (limit - taken).saturating_add(1), |byte| byte == 0) {
                        Some(length) => break length,
                        None if taken + input.len() > limit => return Err(FrameError::BodyTooLarge(limit)),
                        None => return Ok(None),
                    }
                }
            }
        };
        let body = input.split_to(length).freeze();
        input.advance(1);
        Ok(self.partial.take().map(|partial| partial.frame.with_body(body)))
    }

    /// The next line, less its LF.
    fn line(&mut self, input: &mut BytesMut) -> Result<Option<BytesMut>, FrameError> {
        let limit = self.limits.header_bytes;
        let room = limit - self.partial.as_ref().map_or(0, |partial| partial.header_bytes);
        let Some(end) = self.scan(input, room, |byte| byte == b'\n' || byte == 0) else {
            return if input.len() >= room { Err(FrameError::HeadersTooLarge(limit)) } else { Ok(None) };
        };
        match (input[end], &self.partial) {
            (0, None) => Err(FrameError::Command(printable(&input[..=end]))),
            // Some clients leave out the blank line of a frame that has no body.
            (0, Some(partial)) if end == 0 && partial.frame.command != Command::Send => Ok(Some(BytesMut::new())),
            (0, Some(_)) => Err(FrameError::EarlyEnd),
            _ => {
                let line = input.split_to(end);
                input.advance(1);
                Ok(Some(line))
            }
        }
    }

    /// Looks for an end among the first `within` bytes, going on from where the last call gave up.
    fn scan(&mut self, input: &[u8], within: usize, is_end: impl Fn(u8) -> bool) -> Option<usize> {
        let until = within.min(input.len());
        let found = input.get(self.scanned..until)?.iter().position(|&byte| is_end(byte)).map(|at| self.scanned + at);
        self.scanned = if found.is_some() { 0 } else { until };
        found
    }
}

impl Partial {
    /// `None` for a heart-beat.
    fn begin(line: &[u8], version: Version) -> Result<Option<Self>, FrameError> {
        let name = line.trim_ascii();
        if name.is_empty() {
            return Ok(None);
        }
        let command = Command::ALL.iter().find(|command| command.as_str().as_bytes() == name);
        let command = command.ok_or_else(|| FrameError::Command(printable(name)))?;
        let crlf = version == Version::V1_2 || line.ends_with(b"\r");
        Ok(Some(Self {
            frame: Frame::new(*command),
            stage: Stage::Headers,
            header_bytes: line.len() + 1,
            taken: 0,
            crlf,
        }))
    }

    fn add_line(&mut self, line: &[u8], version: Version, limits: Limits) -> Result<(), FrameError> {
        self.header_bytes += line.len() + 1;
        if matches!(line, b"" | b"\r") {
            return self.end_headers(limits);
        }
        let line = line.strip_suffix(b"\r").filter(|_| self.crlf).unwrap_or(line);
        let text = str::from_utf8(line).map_err(|_| FrameError::Encoding(printable(line)))?;
        let header = text.split_once(':').filter(|(name, _)| !name.is_empty());
        let (name, value) = header.ok_or_else(|| FrameError::Header(printable(line)))?;
        let version = version.for_command(self.frame.command);
        self.frame.headers.push((unescape(name, version)?, unescape(value, version)?));
        Ok(())
    }

    fn end_headers(&mut self, limits: Limits) -> Result<(), FrameError> {
        let mut seen = HashSet::with_capacity(self.frame.headers.len());
        self.frame.headers.retain(|(name, _)| seen.insert(name.clone()));
        self.stage = match self.frame.header(CONTENT_LENGTH) {
            None => Stage::BodyUntilNul,
            Some(text) => match text.trim_ascii().parse() {
                Ok(length) if length <= limits.body_bytes => Stage::CountedBody(length),
                Ok(_) => return Err(FrameError::BodyTooLarge(limits.body_bytes)),
                Err(_) => return Err(FrameError::ContentLength(printable(text.as_bytes()))),
            },
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests;
