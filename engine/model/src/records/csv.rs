//! Rows of CSV as JSON objects of strings. The separator and the header are found from the first lines.
//!
//! Rows are split here and not by the `csv` crate, which never reports a misplaced quote: one that is left open would
//! take the rest of the file for a cell without a word.

use std::{
    collections::HashSet,
    io::{self, BufRead},
};

use jaq_json::Val;

use super::{
    Cutter, Piece, ReadError,
    text::{Text, is_blank},
};
use crate::{Value, diagnostic::excerpt, jq};

/// In the order that settles a tie.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLED_ROWS: usize = 200;
/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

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

impl Row {
    fn read(input: &mut impl BufRead, separator: u8) -> io::Result<Option<Self>> {
        let (mut row, mut cell, mut state) = (Self::default(), Vec::new(), State::Start);
        loop {
            let known = row.raw.len();
            let ended = input.read_until(b'\n', &mut row.raw)? == 0;
            for place in known..row.raw.len() {
                state = match (state, row.raw[place]) {
                    (State::Quoted, b'"') => State::Closed,
                    (State::Closed, b'"') | (State::Quoted, _) => {
                        cell.push(row.raw[place]);
                        State::Quoted
                    }
                    (_, b'\n') => state,
                    (_, byte) if byte == separator => {
                        row.end_cell(&mut cell);
                        State::Start
                    }
                    (State::Start, b'"') => {
                        cell.clear();
                        State::Quoted
                    }
                    (State::Closed, b' ' | b'\t') => state,
                    (_, byte) => {
                        if state == State::Closed {
                            row.problem = Some("text follows a closing quote; write a quote inside quotes twice");
                        }
                        cell.push(byte);
                        if state == State::Start && byte == b' ' { state } else { State::Bare }
                    }
                };
            }
            if ended || state != State::Quoted {
                row.end_cell(&mut cell);
                row.unclosed = state == State::Quoted;
                return Ok((!row.raw.is_empty()).then_some(row));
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

    fn fits(&self, columns: usize) -> bool {
        self.problem.is_none() && self.width() <= columns && columns <= self.cells.len()
    }
}

/// The next row that is not blank, and its line.
fn next_row(input: &mut Text, separator: u8) -> Result<Option<(u64, Row)>, ReadError> {
    loop {
        let line = input.begin_record();
        match Row::read(input, separator)? {
            Some(row) if row.unclosed => {
                return Err(ReadError::Content(format!("the row at line {line} has a quote that is never closed")));
            }
            Some(row) if row.width() == 0 => {}
            row => return Ok(row.map(|row| (line, row))),
        }
    }
}

/// One reading of the first lines.
struct Guess {
    separator: u8,
    /// Rows above the table.
    titles: usize,
    /// A title has several cells, so that it might be a header with too few.
    doubtful: bool,
    /// The table's first row ends in empty cells that the next row fills, as a spreadsheet's title does.
    padded: bool,
    /// The rows that fit less those that do not, and how many columns they have.
    merit: (isize, usize),
}

impl Guess {
    /// The table begins with the first row that is as wide as most rows with several cells.
    fn new(mut sample: &[u8], separator: u8, columns: Option<usize>, may_have_titles: bool) -> Option<Self> {
        let rows = std::iter::from_fn(|| Row::read(&mut sample, separator).ok().flatten());
        let rows: Vec<Row> = rows.filter(|row| row.width() > 0).take(SAMPLED_ROWS).collect();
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
        let is_table = columns > 1 && (titles == 0 || fitting > 1 || table.len() == 1 && titles == 1);
        let doubtful = above.iter().any(|row| row.width() > 1);
        let padded =
            matches!(table, [first, next, ..] if (first.width() + 1..=first.cells.len()).contains(&next.width()));
        is_table.then_some(Self {
            separator,
            titles,
            doubtful,
            padded: padded && may_have_titles,
            merit: (2 * fitting as isize - table.len() as isize, columns),
        })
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
    let guess = guesses.max_by_key(|guess| guess.merit);
    let separator = guess.as_ref().map(|guess| guess.separator).or(named).unwrap_or(b',');
    let header = match columns {
        Some(names) => Header { names, spaced: false },
        None => Header::read(&mut input, separator, guess)?,
    };
    let keys: Vec<Val> = header.names.iter().map(jq::string).collect();
    Ok(Box::new(move || {
        let Some((line, mut row)) = next_row(&mut input, separator)? else { return Ok(None) };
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
            above = next_row(input, separator)?;
        }
        let (line, row) = next_row(input, separator)?.unwrap_or_default();
        let refuse = |cause: &str| Err(ReadError::Content(format!("line {line} should be the header, but {cause}")));
        let cells = &row.cells[..row.width()];
        let name = |(index, cell): (usize, &String)| match cell.trim() {
            "" => format!("column{}", index + 1),
            name => name.to_owned(),
        };
        let names: Vec<String> = cells.iter().enumerate().map(name).collect();
        let is_figure = |name: &&String| name.chars().all(|c| c.is_ascii_digit() || ".,-+/: ".contains(c));
        // One column of numbers with decimal commas looks like two columns under a title.
        let only_figures = above.is_some() && names.iter().all(|name| is_figure(&name));
        let doubtful = only_figures || guess.as_ref().is_some_and(|one| one.doubtful);
        let spaced = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' '));
        // So does one column of values such as `Smith, Ada`.
        let lacks_a_name = above.is_some_and(|(at, title)| {
            let is_one_short = title.width() + 1 == names.len() && (title.width() > 1 || spaced);
            at + 1 == line && is_one_short && !title.raw.starts_with(b"# ")
        });
        let mut seen = HashSet::new();
        if let Some(problem) = row.problem {
            refuse(problem)
        } else if std::str::from_utf8(&row.raw).is_err() {
            refuse("it has bytes that do not fit the file's encoding; see `encoding`")
        } else if let Some(figure) = names.iter().find(is_figure).filter(|_| doubtful) {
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
