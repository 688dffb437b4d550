//! Quoting outside text in a message, which must stay short whatever it quotes.

use std::fmt::{self, Write};

const MAX_BYTES: usize = 200;

/// The start of something, and `...` if there is more. The rest is never formatted.
pub fn excerpt(shown: &(impl fmt::Display + ?Sized)) -> String {
    let mut start = Start(String::new());
    let is_cut = write!(start, "{shown}").is_err();
    // PostgreSQL's text cannot hold NUL.
    start.0.replace('\0', "\\u0000") + if is_cut { "..." } else { "" }
}

struct Start(String);

impl Write for Start {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(MAX_BYTES - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits < text.len() { Err(fmt::Error) } else { Ok(()) }
    }
}
