//! Oracle's native format: text in delimited or fixed-length records, which an annotated schema turns into XML.
//!
//! Nothing is cut or guessed. Text that does not fit the layout is an error, in both directions.

mod schema;

use baton_model::{excerpt, soap::shape::Item, wsdl::Schemas};
use baton_xml::{Builder, Node};
use schema::{Element, Style};

pub struct Native {
    root: Element,
    header_lines: usize,
    /// What is written before the records.
    pub heading: String,
    pub encoding: Option<String>,
    /// A line break ends a record, so no unquoted field has one.
    has_lines: bool,
}

/// The text that was left when reading failed, and the cause.
type Failure<'t> = (&'t str, String);

fn ends_line(element: &Element) -> bool {
    element.cell_end.as_deref() == Some("\n")
        || matches!(&element.style, Style::Terminated { end, .. } if end == "\n")
        || element.children.last().is_some_and(ends_line)
}

/// The text before `end`, and the text after it. The end of the text ends anything.
fn cut<'t>(text: &'t str, end: &str) -> (&'t str, &'t str) {
    text.split_once(end).filter(|_| !end.is_empty()).unwrap_or_else(|| text.split_at(text.len()))
}

impl Native {
    /// `None` if the schema is an ordinary one.
    pub fn of(item: &Item, schemas: &Schemas) -> Result<Option<Self>, String> {
        let declaration = schemas.elements.get(&item.root).map(|element| &element.origin.node);
        let Some((node, root)) = declaration.and_then(|node| Some((node, node.parent()?))) else { return Ok(None) };
        match schema::setting(&root, "version") {
            None => return Ok(None),
            Some("NXSD") => schema::check(&root)?,
            Some(other) => return Err(format!("the native format `{other}` is not supported; use an opaque payload")),
        }
        let element = schema::element(node, schemas, 0, &mut 0)?;
        let has_header = schema::setting(&root, "hasHeader") == Some("true");
        let encoding = schema::setting(&root, "encoding").map(|it| if it.contains("ASCII") { "UTF-8" } else { it });
        Ok(Some(Self {
            has_lines: ends_line(&element),
            root: element,
            header_lines: if has_header { schema::number(&root, "headerLines")?.unwrap_or(1) } else { 0 },
            heading: schema::literal(&root, "outboundHeader")?.unwrap_or_default(),
            encoding: encoding.filter(|it| !it.eq_ignore_ascii_case("UTF-8")).map(str::to_owned),
        }))
    }

    /// Makes it read single lines, if each is a record, and gives the number of header lines to pass over.
    pub fn by_lines(&mut self) -> Option<usize> {
        let [record] = &self.root.children[..] else { return None };
        let is_one_line = self.has_lines && !record.children.iter().rev().skip(1).any(ends_line);
        is_one_line.then(|| std::mem::take(&mut self.header_lines))
    }

    pub fn read(&self, text: &str) -> Result<Node, String> {
        let text = text.replace("\r\n", "\n");
        let records = (0..self.header_lines).fold(&text[..], |rest, _| cut(rest, "\n").1);
        let mut builder = Builder::new();
        let read = self.occurrence(&self.root, records, &mut builder).and_then(all_read);
        read.map_err(|(rest, cause)| {
            let offset = rest.as_ptr().addr() - text.as_ptr().addr();
            format!("line {} does not fit the native format: {cause}", text[..offset].matches('\n').count() + 1)
        })?;
        builder.finish().map(|document| document.root_element()).map_err(|error| error.to_string())
    }

    /// Each of these gives the text that is left.
    fn occurrences<'t>(&self, element: &Element, text: &'t str, out: &mut Builder) -> Result<&'t str, Failure<'t>> {
        let (mut rest, after) =
            element.array_end.as_ref().map(|end| cut(text, end)).map_or((text, None), |it| (it.0, Some(it.1)));
        for count in 0..element.most {
            if element.most > 1 && ends_line(element) {
                rest = rest.trim_start_matches('\n');
            }
            let is_over = rest.trim_start_matches('\n').is_empty() || !rest.starts_with(&element.start);
            if is_over && (count >= element.least || (element.most > 1 && count == 0)) {
                break;
            }
            let before = rest.len();
            rest = match &element.cell_end {
                Some(end) => {
                    let (cell, others) = cut(rest, end);
                    self.occurrence(element, cell, out).and_then(all_read).map(|()| others)?
                }
                None => self.occurrence(element, rest, out)?,
            };
            if rest.len() == before {
                break;
            }
        }
        after.map_or(Ok(rest), |after| all_read(rest).map(|()| after))
    }

    fn occurrence<'t>(&self, element: &Element, text: &'t str, out: &mut Builder) -> Result<&'t str, Failure<'t>> {
        let Element { name, start, style, children, .. } = element;
        let fail = |cause: String| (text, format!("`{}` {cause}", name.local));
        let text = text.strip_prefix(start).ok_or_else(|| fail(format!("does not start with `{start}`")))?;
        let mut quote = None;
        let (content, rest) = match style {
            Style::Open => (text, None),
            Style::Terminated { end, quote: Some(mark) } if text.starts_with(mark) && children.is_empty() => {
                let (inside, mut length) = (&text[mark.len()..], 0);
                loop {
                    length += inside[length..].find(mark).ok_or_else(|| fail("has no closing quote".into()))?;
                    if !inside[length + mark.len()..].starts_with(mark) {
                        break;
                    }
                    length += 2 * mark.len();
                }
                let (between, rest) = cut(&inside[length + mark.len()..], end);
                if !between.trim_matches(' ').is_empty() {
                    return Err(fail("goes on after its closing quote".into()));
                }
                quote = Some(mark);
                (&inside[..length], Some(rest))
            }
            Style::Terminated { end, .. } => {
                let (content, rest) = cut(text, end);
                let is_unended = content.len() == text.len() && !matches!(&end[..], "" | "\n") && element.most == 1;
                if children.is_empty() && self.has_lines && (is_unended || content.contains('\n')) {
                    return Err(fail(format!("is not followed by `{}`", end.escape_debug())));
                }
                (content, Some(rest))
            }
            Style::Fixed { length, pad, is_pad_first } => {
                let end = text.char_indices().nth(*length).map_or(text.len(), |(at, _)| at);
                let (content, rest) = text.split_at(end);
                // Editors take the spaces from the end of a line.
                let is_short = content.chars().count() < *length && (*pad != Some(' ') || *is_pad_first);
                if children.is_empty() && (is_short || content.contains('\n')) {
                    return Err(fail(format!("has fewer than {length} characters")));
                }
                let content = match pad.filter(|_| children.is_empty()) {
                    Some('0') if content.bytes().all(|byte| byte == b'0') => &content[..content.len().min(1)],
                    Some(pad) if *is_pad_first => content.trim_start_matches(pad),
                    Some(pad) => content.trim_end_matches(pad),
                    None => content,
                };
                (content, Some(rest))
            }
        };
        out.start_element(name);
        let left = if children.is_empty() {
            out.text(&quote.map_or_else(|| content.to_owned(), |mark| content.replace(&mark.repeat(2), mark)));
            &content[content.len()..]
        } else {
            children.iter().try_fold(content, |rest, child| self.occurrences(child, rest, out))?
        };
        out.end_element();
        rest.map_or(Ok(left), |rest| all_read(left).map(|()| rest))
    }

    pub fn write(&self, root: &Node) -> Result<String, String> {
        Ok(self.heading.clone() + &self.written(&self.root, Some(root))?)
    }

    /// An element that is missing is written as empty, so that the others keep their places.
    fn written(&self, element: &Element, node: Option<&Node>) -> Result<String, String> {
        let fail = |text: &str, cause: &str| format!("`{}` is `{}`, which {cause}", element.name.local, excerpt(&text));
        let is_leaf = element.children.is_empty();
        let mut text = node.filter(|_| is_leaf).map(Node::text).unwrap_or_default();
        for child in &element.children {
            let found = node.into_iter().flat_map(Node::elements).filter(|it| it.local_name() == &*child.name.local);
            let mut found = Vec::from_iter(found.map(Some));
            if found.is_empty()
                && child.most == 1
                && (child.least > 0 || (child.children.is_empty() && child.start.is_empty()))
            {
                found.push(None);
            }
            for (index, one) in found.iter().enumerate() {
                let cell = self.written(child, one.as_ref())?;
                let end = child.cell_end.as_deref().unwrap_or_default();
                if !end.is_empty() && cell.contains(end) {
                    return Err(fail(&cell, "holds the separator of its records"));
                }
                text.extend([&cell[..], if index + 1 == found.len() && child.array_end.is_some() { "" } else { end }]);
            }
            text.extend(child.array_end.as_deref());
        }
        let has_break = is_leaf && self.has_lines && text.contains(['\r', '\n']);
        let text = match &element.style {
            Style::Open => text,
            Style::Terminated { end, quote } => {
                let is_unsafe = has_break || (!end.is_empty() && text.contains(end));
                match quote.as_ref().filter(|_| is_leaf) {
                    Some(mark) if is_unsafe || text.contains(mark) => {
                        format!("{mark}{}{mark}{end}", text.replace(mark, &mark.repeat(2)))
                    }
                    _ if is_unsafe => return Err(fail(&text, "holds a delimiter, and has no `nxsd:quotedBy`")),
                    _ => text + end,
                }
            }
            Style::Fixed { length, pad, is_pad_first } => {
                let room = length.checked_sub(text.chars().count()).filter(|_| !has_break);
                let room = room.ok_or_else(|| fail(&text, &format!("does not fit {length} characters of a line")))?;
                let padding = pad.unwrap_or(' ').to_string().repeat(room);
                if *is_pad_first { padding + &text } else { text + &padding }
            }
        };
        Ok(element.start.clone() + &text)
    }
}

fn all_read(rest: &str) -> Result<(), Failure<'_>> {
    if rest.trim().is_empty() { Ok(()) } else { Err((rest, format!("`{}` is left over", excerpt(&rest.trim())))) }
}
