//! Diagnostics for a terminal, each with the line of source that it is about.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use baton_model::diagnostic::{Diagnostic, Severity};

use crate::sources::Sources;

/// The diagnostics as text, coloured if that is for a terminal.
pub fn render(sources: &Sources, diagnostics: &[Diagnostic], for_terminal: bool) -> String {
    let coloured = for_terminal && std::env::var_os("NO_COLOR").is_none();
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    let mut rendered = String::new();
    for of_one_file in diagnostics.chunk_by(|one, other| one.file == other.file) {
        let file = &of_one_file[0].file;
        let content = sources.bundle.get(file).map_or(&[][..], |content| content);
        let text = baton_xml::decode(content, None).unwrap_or_else(|_| String::from_utf8_lossy(content).into_owned());
        let text = text.replace("\r\n", "\n");
        let lines: Vec<&str> = text.split(['\n', '\r']).collect();
        let path = sources.shown(file).display().to_string();
        for diagnostic in of_one_file {
            let line = lines.get((diagnostic.line as usize).saturating_sub(1));
            rendered += &renderer.render(&[group(diagnostic, &path, line.copied().unwrap_or_default())]);
            rendered += "\n\n";
        }
    }
    rendered
}

fn group<'a>(diagnostic: &'a Diagnostic, path: &'a str, line: &'a str) -> Group<'a> {
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(diagnostic.message.as_str()).id(diagnostic.code);
    let (number, column) = (diagnostic.line as usize, diagnostic.column as usize);
    if line.is_empty() {
        return title.element(Origin::path(path).line(number).char_column(column));
    }
    let marked = AnnotationKind::Primary.span(word_at(line, column));
    title.element(Snippet::source(line).path(path).line_start(number).annotation(marked))
}

/// The bytes of the name that starts at a column, which counts characters from 1.
fn word_at(line: &str, column: usize) -> Range<usize> {
    let start = line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(offset, _)| offset);
    let mut rest = line[start..].char_indices().skip(1);
    let end = rest.find(|(_, c)| !c.is_alphanumeric() && !"_-:".contains(*c));
    start..end.map_or(line.len(), |(offset, _)| start + offset)
}
