//! `assign` and `log`, which are one formula each.

use baton_model::process::{Changes, Expr, LogLevel};

use crate::{
    frame::FrameId,
    history::Happening,
    machine::{Done, Machine},
};

/// A longer line is cut short, so that logging a body in a loop cannot flood the log.
const MAX_LOG_CHARS: usize = 8192;

pub(super) fn assign(m: &mut Machine, id: FrameId, changes: &Expr<Changes>) -> Done {
    let changes = changes.eval(&m.env(id))?;
    m.assign(id, changes);
    m.finish(id)
}

pub(super) fn log(m: &mut Machine, id: FrameId, level: LogLevel, text: &Expr<String>) -> Done {
    let mut text = text.eval(&m.env(id))?;
    if let Some((end, _)) = text.char_indices().nth(MAX_LOG_CHARS) {
        text = format!("{}... ({} bytes in all)", &text[..end], text.len());
    }
    write_line(m, id, level, text);
    m.finish(id)
}

/// Adds the line to the log and to history.
pub(super) fn write_line(m: &mut Machine, id: FrameId, level: LogLevel, text: String) {
    m.record(id, Happening::Logged(level, text.clone()));
    m.effects.logs.push((level, text));
}
