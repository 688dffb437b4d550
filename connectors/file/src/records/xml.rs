//! A repeated element, at any depth, as documents that keep the namespaces declared around them.

use baton_model::{Value, excerpt, nesting, value};
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::{
    Cutter, Next, Piece, ReadError,
    text::{Text, line_breaks},
};

/// Namespace declarations in force around a record, in all, since each record gets a copy.
const MAX_DECLARED_BYTES: usize = 64 << 10;

/// Attributes' names and values as written.
type Declarations = Vec<(String, String)>;

struct Elements {
    reader: Reader<Text>,
    buffer: Vec<u8>,
    name: String,
    /// Of each open element around the records.
    around: Vec<Declarations>,
    has_root: bool,
    has_records: bool,
    /// There are elements besides the root and the records.
    has_others: bool,
}

pub fn elements(input: Text, name: String) -> Cutter {
    let (reader, buffer, around) = (Reader::from_reader(input), Vec::new(), Vec::new());
    let mut elements =
        Elements { reader, buffer, name, around, has_root: false, has_records: false, has_others: false };
    Box::new(move || elements.next())
}

impl Elements {
    fn next(&mut self) -> Next {
        loop {
            self.reader.get_mut().begin_record();
            let (tag, is_empty) = match self.event()? {
                Event::Start(tag) => (tag, false),
                Event::Empty(tag) => (tag, true),
                Event::End(_) => {
                    self.around.pop();
                    continue;
                }
                Event::Eof => return self.finish(),
                _ => continue,
            };
            let is_root = !std::mem::replace(&mut self.has_root, true);
            if tag.local_name().into_inner() == self.name {
                self.has_records = true;
                return self.record(&tag, is_empty).map(Some);
            }
            self.has_others |= !is_root;
            self.around.extend((!is_empty).then(|| declarations(&tag)));
            let declared: usize = self.around.iter().flatten().map(|(name, uri)| name.len() + uri.len()).sum();
            let deepest = nesting::limit();
            if self.around.len() > deepest || declared > MAX_DECLARED_BYTES {
                return Err(
                    self.malformed(&format!("it has more than {deepest} levels, or 64 KiB of namespace declarations"))
                );
            }
        }
    }

    fn finish(&self) -> Next {
        if !self.has_root || !self.around.is_empty() {
            return Err(self.malformed("the file ends before its root element does"));
        }
        if self.has_others && !self.has_records {
            return Err(ReadError::Content(format!("it has no <{}> element", excerpt(&self.name))));
        }
        Ok(None)
    }

    fn record(&mut self, tag: &BytesStart, is_empty: bool) -> Result<Piece, ReadError> {
        let line = self.reader.get_ref().line() - line_breaks(tag.as_bytes());
        let mut xml = format!("<{}", &**tag);
        let mut declared: std::collections::HashSet<_> = declarations(tag).into_iter().map(|(name, _)| name).collect();
        for (name, uri) in self.around.iter().rev().flatten() {
            if declared.insert(name.clone()) {
                xml.extend([" ", name, "=\"", &uri.replace('"', "&quot;"), "\""]);
            }
        }
        xml.push_str(if is_empty { "/>" } else { ">" });
        let mut depth = usize::from(!is_empty);
        while depth > 0 {
            let event = self.event()?;
            depth = depth + usize::from(matches!(event, Event::Start(_))) - usize::from(matches!(event, Event::End(_)));
            xml.extend(match &event {
                Event::Start(tag) => ["<", tag, ">"],
                Event::End(tag) => ["</", tag, ">"],
                Event::Empty(tag) => ["<", tag, "/>"],
                Event::Text(text) => ["", text, ""],
                Event::CData(text) => ["<![CDATA[", text, "]]>"],
                Event::Comment(text) => ["<!--", text, "-->"],
                Event::GeneralRef(name) => ["&", name, ";"],
                Event::PI(text) => ["<?", text, "?>"],
                Event::Decl(_) | Event::DocType(_) => return Err(self.malformed("a declaration is inside an element")),
                Event::Eof => return Err(self.malformed("the file ends inside a record")),
            });
        }
        Ok(Piece::new(line, xml.into_bytes(), |xml| {
            Value::received(Some(value::XML), xml.to_owned().into()).map_err(|error| format!("in this record: {error}"))
        }))
    }

    fn event(&mut self) -> Result<Event<'static>, ReadError> {
        self.buffer.clear();
        match self.reader.read_event_into(&mut self.buffer).map(Event::into_owned) {
            Ok(event) => Ok(event),
            Err(quick_xml::Error::Io(error)) => Err(std::io::Error::new(error.kind(), error.to_string()).into()),
            Err(error) => Err(self.malformed(&format!("{:.300}", error.to_string()))),
        }
    }

    fn malformed(&self, cause: &str) -> ReadError {
        ReadError::Content(format!("expected XML, but at line {}: {cause}", self.reader.get_ref().line()))
    }
}

fn declarations(tag: &BytesStart) -> Declarations {
    let mut attributes = tag.attributes();
    let namespaces = attributes.with_checks(false).flatten().filter(|one| one.key.as_namespace_binding().is_some());
    namespaces.map(|one| (one.key.into_inner().to_owned(), one.value.into_owned())).collect()
}
