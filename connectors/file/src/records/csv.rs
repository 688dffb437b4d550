//! Rows of CSV as JSON objects of strings. The separator and the header are found from the first lines.
//!
//! Rows are split here and not by the `csv` crate, which never reports a misplaced quote: one that is left open would
//! take the rest of the file for a cell without a word. Here it spoils only its own line.

use std::{
    collections::HashSet,
    io::{self, BufRead, Cursor},
};

use baton_model::{Value, excerpt, json};
use jaq_json::Val;

use super::{
    Cutter, Piece, ReadError,
    text::{Text, is_blank},
};

/// In the order that settles a tie.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLED_ROWS: usize = 200;
const MAX_TITLES: usize = 50;
/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
const OPEN_QUOTE: &str = "it has a quote that is never closed";

#[derive(Default)]
struct Row {
    raw: Vec<u8>,
    cells: Vec<String>,
    problem: Option<&'static str>,
    unclosed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The cell has only spaces so far.
    Start,
    Bare,
    Quoted,
    /// After a quote within quotes, which either closes the cell or is doubled.
    Closed,
}

/// What rows are read from: the file, or the sample of its first lines.
trait Lines: BufRead {
    /// Goes back over the text that was read last.
    fn unread(&mut self, text: &[u8]);
}

impl Lines for Text {
    fn unread(&mut self, text: &[u8]) {
        Text::unread(self, text);
    }
}

impl Lines for Cursor<&[u8]> {
    fn unread(&mut self, text: &[u8]) {
        self.set_position(self.position() - text.len() as u64);
    }
}

impl Row {
    /// A row of several lines is one only if it fits the table, or none of its later lines would do so alone.
    /// Otherwise its quote was left open by mistake, and the first line is a bad row by itself.
    fn read(input: &mut impl Lines, separator: u8, columns: Option<usize>) -> io::Result<Option<Self>> {
        let mut row = Self::default();
        let outcome = row.split(input, separator, columns.unwrap_or(MAX_COLUMNS));
        let is_sound = outcome.is_ok() && row.problem.is_none() && columns.is_none_or(|count| row.fits(count));
        let first = memchr::memchr(b'\n', &row.raw).map_or(row.raw.len(), |end| end + 1);
        let is_row = |mut line: &[u8]| {
            let mut alone = Self::default();
            let is_read = alone.split(&mut line, separator, MAX_COLUMNS).is_ok();
            let begins_one = alone.unclosed && alone.cells.len() > 1;
            is_read && (begins_one || alone.width() > 0 && alone.fits(columns.unwrap_or(alone.width())))
        };
        // Past the limit of a record's size, the quote may still be the cause.
        let is_readable = outcome.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::InvalidData);
        if !is_sound && is_readable && row.raw[first..].split_inclusive(|byte| *byte == b'\n').any(is_row) {
            input.unread(&row.raw.split_off(first));
            return Ok(Some(Self { raw: row.raw, problem: Some(OPEN_QUOTE), ..Self::default() }));
        }
        outcome.map(|()| (!row.raw.is_empty()).then_some(row))
    }

    /// Reads lines until no quote is open, or it is plain that they make no row of so many columns.
    fn split(&mut self, input: &mut impl BufRead, separator: u8, columns: usize) -> io::Result<()> {
        let (mut cell, mut state) = (Vec::new(), State::Start);
        loop {
            let known = self.raw.len();
            let ended = input.read_until(b'\n', &mut self.raw)? == 0;
            for place in known..self.raw.len() {
                state = match (state, self.raw[place]) {
                    (State::Quoted, b'"') => State::Closed,
                    (State::Closed, b'"') | (State::Quoted, _) => {
                        cell.push(self.raw[place]);
                        State::Quoted
                    }
                    (_, b'\n') => state,
                    (_, byte) if byte == separator => {
                        self.end_cell(&mut cell);
                        State::Start
                    }
                    (State::Start, b'"') => {
                        cell.clear();
                        State::Quoted
                    }
                    (State::Closed, b' ' | b'\t') => state,
                    (_, byte) => {
                        if state == State::Closed {
                            self.problem = Some("text follows a closing quote; write a quote inside quotes twice");
                        }
                        cell.push(byte);
                        if state == State::Start && byte == b' ' { state } else { State::Bare }
                    }
                };
            }
            // To read on after these would cost a pass over the file for each such row.
            let is_lost = known > 0 && (self.problem.is_some() || self.cells.len() > 2 * columns);
            if ended || is_lost || state != State::Quoted {
                self.end_cell(&mut cell);
                self.unclosed = ended && state == State::Quoted;
                self.problem = self.problem.or((state == State::Quoted).then_some(OPEN_QUOTE));
                return Ok(());
            }
        }
    }

    fn end_cell(&mut self, cell: &mut Vec<u8>) {
        if self.cells.len() < MAX_COLUMNS {
            self.cells.push(String::from_utf8_lossy(cell).into_owned());
        } else {
            self.problem = Some("it has more than 16,384 cells");
        }
        cell.clear();
    }

    /// Up to its last cell that is not blank.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !is_blank(cell.as_bytes())).map_or(0, |last| last + 1)
    }

    fn is_blank(&self) -> bool {
        self.width() == 0 && self.problem.is_none()
    }

    fn fits(&self, columns: usize) -> bool {
        self.problem.is_none() && self.width() <= columns && columns <= self.cells.len()
    }
}

/// A number, a date, or nothing.
fn is_figure(cell: &str) -> bool {
    cell.chars().all(|c| c.is_ascii_digit() || ".,-+/: ".contains(c))
}

/// The next row that is not blank, and its line.
fn next_row(input: &mut Text, separator: u8, columns: Option<usize>) -> Result<Option<(u64, Row)>, ReadError> {
    loop {
        let line = input.begin_record();
        match Row::read(input, separator, columns)? {
            Some(row) if row.unclosed => {
                return Err(ReadError::Content(format!("the row at line {line} has a quote that is never closed")));
            }
            Some(row) if row.is_blank() => {}
            row => return Ok(row.map(|row| (line, row))),
        }
    }
}

/// One reading of the first lines.
#[derive(Clone, Copy)]
struct Guess {
    separator: u8,
    /// Rows above the table.
    titles: usize,
    /// A title has several cells, so that it might be a header with too few.
    doubtful: bool,
    /// The last title has several names and no figures, and a row of the table is just as wide.
    heads_a_row: bool,
    /// The table's first row has empty cells that the next row fills, as a spreadsheet's title does, or the names of
    /// groups of columns above the header.
    padded: bool,
    /// The rows that fit less those that do not, and how many columns they have.
    merit: (isize, usize),
    /// Where in the sample the table begins.
    start: usize,
}

impl Guess {
    /// The table begins with the first row that is as wide as most rows with several cells.
    fn new(sample: &[u8], separator: u8, columns: Option<usize>, may_have_titles: bool) -> Option<Self> {
        let mut lines = Cursor::new(sample);
        let rows = std::iter::from_fn(|| {
            let start = lines.position() as usize;
            Some((start, Row::read(&mut lines, separator, columns).ok()??))
        });
        let (starts, rows): (Vec<_>, Vec<_>) = rows.filter(|(_, row)| !row.is_blank()).take(SAMPLED_ROWS).unzip();
        let mut widths: Vec<usize> = rows.iter().map(Row::width).filter(|width| *width > 1).collect();
        widths.sort_unstable();
        let usual = *widths.get(widths.len() / 2)?;
        // With few rows, one that is too long must not make the others look like titles.
        let usual = if widths.iter().filter(|width| **width >= usual).count() > 1 { usual } else { widths[0] };
        let is_header = |row: &Row| row.width() >= usual && !row.raw.starts_with(b"# ");
        let titles = if may_have_titles { rows.iter().position(is_header).unwrap_or(0) } else { 0 };
        let (above, table) = rows.split_at(titles);
        let columns = columns.unwrap_or(table.first()?.width());
        let fitting = table.iter().filter(|row| row.fits(columns)).count();
        // A few values with the separator in them make no table of a single column.
        let is_broad = 2 * table.iter().filter(|row| row.width() == 1).count() < table.len() && titles <= MAX_TITLES;
        let is_table = columns > 1 && (titles == 0 || is_broad && fitting > 1 || table.len() == 1 && titles == 1);
        let doubtful = above.iter().any(|row| row.width() > 1);
        let padded =
            matches!(table, [first, next, ..] if (first.width() + 1..=first.cells.len()).contains(&next.width()));
        let has_gap = |row: &Row| row.cells[..row.width()].iter().skip(1).any(|cell| is_blank(cell.as_bytes()));
        let has_figure = |row: &Row| row.cells[..row.width()].iter().any(|cell| is_figure(cell));
        let heads_a_row = above.last().is_some_and(|title| {
            let are_names = title.width() > 1 && !has_figure(title) && !title.raw.starts_with(b"# ");
            are_names && table.iter().any(|row| row.cells.len() == title.width())
        });
        let grouped =
            matches!(table, [first, next, third, ..] if has_gap(first) && !has_figure(next) && has_figure(third));
        is_table.then_some(Self {
            separator,
            titles,
            doubtful,
            heads_a_row,
            padded: (padded || grouped) && may_have_titles,
            merit: (2 * fitting as isize - table.len() as isize, columns),
            start: starts[titles],
        })
    }

    /// Whether what it takes for its header is a row of another reading, which begins higher up and fits half its rows
    /// or more. Decimal commas make such a table under a header with semicolons.
    fn is_within(&self, other: &Self, sample: &[u8]) -> bool {
        let mut header = sample[self.start..].iter().take_while(|byte| **byte != b'\n');
        other.start < self.start && other.merit.0 >= 0 && header.any(|byte| *byte == other.separator)
    }
}

/// Excel's way of naming the separator, on a line of its own.
fn announced_separator(input: &mut Text) -> io::Result<Option<u8>> {
    let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, b'\n', ..] = *input.sample()? else { return Ok(None) };
    input.skip_until(b'\n').map(|_| Some(separator))
}

pub fn rows(
    mut input: Text,
    separator: Option<u8>,
    columns: Option<Vec<String>>,
    skip: Option<u32>,
) -> Result<Cutter, ReadError> {
    let named = announced_separator(&mut input)?.or(separator);
    let (sample, count) = (input.sample()?, columns.as_ref().map(Vec::len));
    let candidates = named.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref).iter().rev();
    let guesses = candidates.filter_map(|one| Guess::new(sample, *one, count, skip.is_none() && count.is_none()));
    let guesses: Vec<Guess> = guesses.collect();
    let outermost = guesses.iter().filter(|one| !guesses.iter().any(|other| one.is_within(other, sample)));
    let guess = outermost.max_by_key(|guess| guess.merit).copied();
    let separator = guess.as_ref().map(|guess| guess.separator).or(named).unwrap_or(b',');
    let header = match columns {
        Some(names) => Header { names, spaced: false },
        None => Header::read(&mut input, separator, guess)?,
    };
    let keys: Vec<Val> = header.names.iter().map(json::string).collect();
    Ok(Box::new(move || {
        let Some((line, mut row)) = next_row(&mut input, separator, Some(keys.len()))? else { return Ok(None) };
        let cells = header.cells(&mut row, separator);
        row.raw.pop_if(|last| *last == b'\n');
        Ok(Some(Piece::new(line, row.raw, |_| {
            Ok(Value::from_json(Val::obj(keys.iter().cloned().zip(cells?.into_iter().map(Val::from)).collect())))
        })))
    }))
}

struct Header {
    names: Vec<String>,
    /// It has a space after each separator, and so do the rows.
    spaced: bool,
}

impl Header {
    fn read(input: &mut Text, separator: u8, guess: Option<Guess>) -> Result<Self, ReadError> {
        let mut above: Option<(u64, Row)> = None;
        for _ in 0..guess.as_ref().map_or(0, |guess| guess.titles) {
            above = next_row(input, separator, None)?;
        }
        let (line, row) = next_row(input, separator, None)?.unwrap_or_default();
        let refuse = |cause: &str| Err(ReadError::Content(format!("line {line} should be the header, but {cause}")));
        let cells = &row.cells[..row.width()];
        let name = |(index, cell): (usize, &String)| match cell.trim() {
            "" => format!("column{}", index + 1),
            name => name.to_owned(),
        };
        let names: Vec<String> = cells.iter().enumerate().map(name).collect();
        // One column of numbers with decimal commas looks like two columns under a title.
        let only_figures = above.is_some() && names.iter().all(|name| is_figure(name));
        let doubtful = only_figures || guess.as_ref().is_some_and(|one| one.doubtful);
        let spaced = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' '));
        // So does one column of values such as `Smith, Ada`.
        let may_be_above =
            guess.is_some_and(|one| one.heads_a_row) && above.as_ref().is_some_and(|(at, _)| at + 1 == line);
        let lacks_a_name = above.is_some_and(|(at, title)| {
            let is_one_short = title.width() + 1 == names.len() && (title.width() > 1 || spaced);
            at + 1 == line && is_one_short && !title.raw.starts_with(b"# ")
        });
        let mut seen = HashSet::new();
        if let Some(problem) = row.problem {
            refuse(problem)
        } else if std::str::from_utf8(&row.raw).is_err() {
            refuse("it has bytes that do not fit the file's encoding; see `encoding`")
        } else if let Some(figure) = names.iter().find(|name| is_figure(name)).filter(|_| doubtful) {
            refuse(&format!(
                "`{}` looks like data; if the header is higher up, it has fewer cells than the rows; otherwise give \
                 the number of lines above it as `skip`",
                excerpt(figure)
            ))
        } else if lacks_a_name {
            refuse(
                "the line above may be a header that lacks one name; add the name, or if that line is a title, give \
                 the number of lines above the header as `skip`",
            )
        } else if may_be_above {
            refuse("the line above may be the header as well; give the number of lines above the header as `skip`")
        } else if guess.is_some_and(|one| one.padded) {
            refuse(
                "it has fewer names than the next row has cells; add the names, or if it is a title, give the number \
                 of lines above the header as `skip`",
            )
        } else if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
            refuse(&format!("it has `{}` twice; rename one, or use `columns` and `skip`", excerpt(twice)))
        } else {
            Ok(Self { names, spaced })
        }
    }

    fn cells(&self, row: &mut Row, separator: u8) -> Result<Vec<String>, String> {
        let expected = self.names.len();
        if !row.fits(expected) {
            let (separator, found) = (separator.escape_ascii(), row.cells.len());
            let count = || format!("expected {expected} cells separated by `{separator}`, found {found}");
            return Err(row.problem.map_or_else(count, str::to_owned));
        }
        if row.cells.iter().map(|cell| cell.trim()).take(expected).eq(&self.names) && expected > 1 {
            return Err("it repeats the header".to_owned());
        }
        let cells = row.cells.drain(..expected);
        Ok(cells.map(|cell| if self.spaced { cell.trim_start_matches(' ').to_owned() } else { cell }).collect())
    }
}
