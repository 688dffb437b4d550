//! `directory` as the source of a `receive`, and `write`.

use baton_model::{
    Call, Channel, Outgoing, Span, Target, Value, excerpt,
    file::{self, FilePath, WriteMode},
    json,
    process::{Activity, Directory, Expr, Formula, Invoke, Reading},
    records::{Cut, Layout},
    time::delays,
};
use baton_xml::Node as Element;
use encoding_rs::Encoding;
use jaq_json::Val;

use super::{
    Compiler,
    body::content_type,
    template::{evaluate, number},
    timer::duration,
};

pub const ATTRIBUTES: [&str; 12] = [
    "pattern",
    "records",
    "delimiter",
    "length",
    "separator",
    "columns",
    "each",
    "skip",
    "encoding",
    "contentType",
    "settle",
    "maxAhead",
];

/// Each kind of `records`, with the attributes that only it takes. Any of them also implies the kind.
const KINDS: [(&str, &[&str]); 7] = [
    ("whole", &["contentType"]),
    ("lines", &[]),
    ("delimited", &["delimiter"]),
    ("fixed", &["length"]),
    ("csv", &["separator", "columns"]),
    ("jsonLines", &[]),
    ("xml", &["each"]),
];
const DEFAULT_SETTLE: Span = Span::from_secs(2);

/// An attribute cannot hold most control characters, so they are written as in a JSON string.
fn unescaped(text: &str) -> Result<String, String> {
    let escaped = serde_json::from_str::<String>(&format!("\"{}\"", text.replace('"', "\\\"")));
    match escaped.unwrap_or_else(|_| text.to_owned()).replace("\r\n", "\n") {
        text if text.is_empty() => Err("expected at least one character".to_owned()),
        text => Ok(text),
    }
}

fn separator(text: &str) -> Result<u8, String> {
    match *unescaped(text)?.as_bytes() {
        [byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(format!("expected one ASCII character such as `;` or `\\t`, found `{}`", excerpt(&text))),
    }
}

fn columns(text: &str) -> Result<Vec<String>, String> {
    let names: Vec<String> = text.split(',').map(|name| name.trim().to_owned()).collect();
    let distinct: std::collections::HashSet<_> = names.iter().filter(|name| !name.is_empty()).collect();
    if distinct.len() == names.len() { Ok(names) } else { Err("expected different names, with commas".to_owned()) }
}

fn encoding(text: &str) -> Result<String, String> {
    let known = Encoding::for_label_no_replacement(text.as_bytes()).map(|encoding| encoding.name().to_owned());
    known.ok_or_else(|| format!("expected an encoding such as windows-1252, found `{}`", excerpt(&text)))
}

fn element_name(text: &str) -> Result<String, String> {
    let valid = baton_xml::is_ncname(text).then(|| text.to_owned());
    valid.ok_or_else(|| format!("expected an element's name without a prefix, found `{}`", excerpt(&text)))
}

fn pattern(text: &str) -> Result<String, String> {
    let valid = (!text.is_empty() && text.len() <= 255 && !text.contains('/')).then(|| text.to_owned());
    valid.ok_or_else(|| format!("expected a file name with `*` or `?`, found `{}`", excerpt(&text)))
}

/// A value stays within one name.
fn path_part(path: &mut String, value: &Val) -> Result<(), String> {
    let part = json::text(value);
    if part.contains('/') {
        return Err(format!("the value `{}` would change the file's folder", excerpt(&part)));
    }
    path.push_str(&part);
    Ok(())
}

impl Compiler<'_> {
    /// A receive that says nothing new about a directory shares the source of the one before it.
    pub(super) fn directory(&mut self, element: &Element) -> Option<Channel> {
        let (path, reading) = (self.literal(element, "directory", str::parse::<FilePath>), self.reading(element));
        let (path, reading) = (path?, reading?);
        let is_bare = ATTRIBUTES.iter().all(|name| element.attribute(name).is_none());
        let known = &self.builder.process().directories;
        if let Some(same) = known.iter().rfind(|known| known.path == path && (is_bare || known.reading == reading)) {
            return Some(Channel::Queue(same.queue.clone()));
        }
        let taken: Vec<_> = known.iter().map(|known| known.queue.clone()).collect();
        let queue = self.trigger_name(element, "files.", &taken)?;
        self.builder.directory(Directory { path, reading, queue: queue.as_str().into(), position: element.position() });
        Some(Channel::Queue(queue.into()))
    }

    fn reading(&mut self, element: &Element) -> Option<Reading> {
        let cut = self.cut(element);
        if matches!(cut, Some(Cut::Whole { .. } | Cut::Xml(_))) {
            self.only_with(element, &["skip"], "`records` other than whole and xml");
        }
        let encoding = self.literal(element, "encoding", encoding);
        let skip = self.literal(element, "skip", |text| number(text, 0, 1_000_000));
        Some(Reading {
            pattern: self.literal(element, "pattern", pattern).unwrap_or_else(|| "*".to_owned()),
            settle: self.literal(element, "settle", duration).unwrap_or(DEFAULT_SETTLE),
            max_ahead: self.literal(element, "maxAhead", |text| number(text, 1, 1_000_000_000)),
            layout: Layout { cut: cut?, encoding, skip },
        })
    }

    fn cut(&mut self, element: &Element) -> Option<Cut> {
        let has = |name: &&str| element.attribute(name).is_some();
        let kind = match has(&"records") {
            true => self.choice(element, "records", &KINDS.map(|(kind, _)| (kind, kind)))?,
            false => KINDS.iter().find(|(_, own)| own.iter().any(has)).map_or("whole", |(kind, _)| kind),
        };
        for (other, own) in KINDS.iter().filter(|(other, _)| *other != kind) {
            self.only_with(element, own, &format!("records=\"{other}\""));
        }
        Some(match kind {
            "lines" => Cut::Lines,
            "jsonLines" => Cut::JsonLines,
            "delimited" => Cut::Delimited(self.needed(element, "delimiter", unescaped)?),
            "fixed" => Cut::Fixed(self.needed(element, "length", |text| number(text, 1, 1 << 24))?),
            "xml" => Cut::Xml(self.needed(element, "each", element_name)?),
            "csv" => Cut::Csv {
                separator: self.literal(element, "separator", separator),
                columns: self.literal(element, "columns", columns),
            },
            _ => Cut::Whole { content_type: self.literal(element, "contentType", content_type) },
        })
    }

    /// An attribute that holds no expression. `None` if it is absent or wrong.
    fn literal<T>(&mut self, element: &Element, name: &str, parse: fn(&str) -> Result<T, String>) -> Option<T> {
        let attribute = element.attribute_node(name)?;
        let refuse = |cause| self.error(&attribute, "invalidValue", format!("in `{name}`: {cause}"));
        parse(attribute.value()).map_err(refuse).ok()
    }

    fn needed<T>(&mut self, element: &Element, name: &str, parse: fn(&str) -> Result<T, String>) -> Option<T> {
        self.required(element, name)?;
        self.literal(element, name, parse)
    }

    /// A `write` is a call, so the instance waits for its result and a failure is `callFailed`.
    pub(super) fn write(&mut self, element: &Element) -> Option<Activity> {
        self.basic(element, &["file", "mode", "newline", "retry", "contentType"], &["body"]);
        let mode = self.choice(element, "mode", &file::MODES).unwrap_or(WriteMode::Create);
        let ends_line = self.flag(element, "newline").unwrap_or(mode == WriteMode::Append);
        let (body, retry) = (self.body(element), self.template(element, "retry", delays));
        if !body.is_present() {
            self.error(element, "missingElement", "<write> needs a <body>");
        }
        let file = self.required(element, "file")?;
        let path = self.escaped_template(&file, path_part, str::parse::<FilePath>)?;
        // The folders that are spelled out, before any expression.
        let start = file.value().split('{').next().and_then(|start| start.rsplit_once('/')?.0.parse().ok());
        if let Some(start) = start.or_else(|| path.fixed().cloned()) {
            self.builder.written_folder(start, file.position());
        }
        let call = Expr::new(file.value(), move |env| {
            let message = Outgoing::new(body.for_file(env, mode == WriteMode::Append, ends_line)?);
            Ok(Call { target: Target::Connector(file::request(&path.value(env)?, mode)), message })
        });
        let written = element.attribute("retry").unwrap_or_default();
        Some(Activity::Invoke(Box::new(Invoke {
            call,
            request_correlations: Vec::new(),
            timeout: Expr::new("", |_| Ok(Span::ZERO)),
            retry: Expr::new(written, move |env| Ok(evaluate(&retry, env)?.unwrap_or_default())),
            read: Formula::with_input("", |_, _| Ok(Value::null())),
            response_correlations: Vec::new(),
            bind: Formula::with_input("", |_, _| Ok(Vec::new())),
        })))
    }
}
