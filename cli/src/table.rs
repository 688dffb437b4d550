//! Text in columns, for a terminal.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// Users' text with its control characters spelt out, so that it cannot steer the terminal.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    if text.contains(char::is_control) { text.chars().map(spell).collect() } else { text.into() }
}

/// An empty cell shows as `-`.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let shown = |cell: String| if cell.is_empty() { "-".to_owned() } else { escape_controls(&cell).into_owned() };
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(shown)));
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.width())));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    columns([titles.map(str::to_owned)].into_iter().chain(rows))
}
