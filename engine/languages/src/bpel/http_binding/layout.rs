//! Where an HTTP binding puts each part of an operation's messages: in the path, a form, a header or the body.

use std::sync::Arc;

use baton_model::{
    FaultName, Value,
    soap::shape::{Content, MessageShape, Shapes},
    value::BodyError,
};
use baton_xml::{Node, QName};

use super::HTTP;
use crate::bpel::document::Interaction;

pub const FORM: &str = "application/x-www-form-urlencoded";

pub struct Exchange {
    pub method: String,
    /// It follows the port's address.
    pub location: String,
    pub input: Layout,
    pub output: Option<Layout>,
    pub faults: Vec<(FaultName, Arc<MessageShape>)>,
}

pub struct Layout {
    pub message: Arc<MessageShape>,
    /// Each `(part)` or `{part}` in the URL stands for a part.
    pub fills_url: bool,
    /// The parts that are nowhere else are fields of a form, or of the query.
    pub has_form: bool,
    /// The part that is the body, and its content type.
    pub body: Option<(usize, String)>,
    pub headers: Vec<(String, HeaderValue)>,
}

pub enum HeaderValue {
    Part(usize),
    Fixed(String),
}

fn extension(parent: &Node, name: &str) -> Option<Node> {
    parent.elements().find(|child| child.local_name() == name)
}

impl Exchange {
    pub fn new(binding: &Node, interaction: &Interaction, shapes: &mut Shapes) -> Result<Self, String> {
        let Interaction { port_type, operation, .. } = interaction;
        let mut bound = binding.members_named("operation").filter(|it| it.token("name") == Some(&operation.name));
        let bound = bound.next().ok_or("nothing is bound; add the operation")?;
        let verb = |holder| extension(holder, "binding")?.token("verb").map(str::to_ascii_uppercase);
        let method = verb(&bound).or_else(|| verb(binding)).ok_or("there is no verb; add <http:binding verb>")?;
        if !["GET", "POST", "PUT", "DELETE"].contains(&method.as_str()) {
            return Err(format!("the verb is `{method}`; use GET, POST, PUT or DELETE"));
        }
        let mut layout = |direction, name: &QName| {
            let message = shapes.message(name).ok_or_else(|| format!("the message `{name}` is not defined"))?;
            Layout::new(&bound.member(direction).unwrap_or_else(|| bound.clone()), message)
        };
        let input = layout("input", operation.input.as_ref().ok_or("there is no input")?)?;
        let output = operation.output.as_ref().map(|name| layout("output", name)).transpose()?;
        let faults = operation.faults.iter().filter_map(|(name, message)| {
            Some((FaultName::new(&port_type.name.namespace, name), shapes.message(message)?))
        });
        let location = bound.element(HTTP, "operation").and_then(|it| it.token("location").map(str::to_owned));
        Ok(Self { method, location: location.unwrap_or_default(), input, output, faults: faults.collect() })
    }

    pub fn has_body(&self) -> bool {
        matches!(self.method.as_str(), "POST" | "PUT")
    }
}

impl Layout {
    fn new(bound: &Node, message: Arc<MessageShape>) -> Result<Self, String> {
        let index = |part: &str| message.index(part).ok_or_else(|| format!("`{}` has no part `{part}`", message.name));
        let mut headers = Vec::new();
        for header in bound.elements().filter(|child| child.local_name() == "header") {
            let value = match header.token("part") {
                Some(part) => HeaderValue::Part(index(part)?),
                None => HeaderValue::Fixed(header.token("value").unwrap_or_default().to_owned()),
            };
            headers.push((header.token("name").ok_or("a header has no `name`")?.to_owned(), value));
        }
        if extension(bound, "multipartRelated").is_some() {
            return Err("<multipartRelated> is not supported; bind one part with <mime:content>".into());
        }
        let content = extension(bound, "content").or_else(|| extension(bound, "mimeXml"));
        let kind = content.as_ref().and_then(|it| it.token("type")).unwrap_or("text/xml");
        let part =
            content.as_ref().filter(|_| kind != FORM).map(|it| it.token("part").map_or(Ok(0), index)).transpose()?;
        Ok(Self {
            fills_url: extension(bound, "urlReplacement").is_some(),
            has_form: kind == FORM || extension(bound, "urlEncoded").is_some(),
            body: part.filter(|_| !message.parts.is_empty()).map(|index| (index, kind.to_owned())),
            headers,
            message,
        })
    }

    /// The parts that are neither the body nor a header.
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        let is_header =
            |index| self.headers.iter().any(|(_, it)| matches!(it, HeaderValue::Part(part) if *part == index));
        (0..self.message.parts.len())
            .filter(move |index| !is_header(*index) && self.body.as_ref().is_none_or(|it| it.0 != *index))
    }

    pub fn write_headers(&self, parts: &[Option<Node>]) -> Vec<(String, String)> {
        let values = self.headers.iter().filter_map(|(name, value)| match value {
            HeaderValue::Part(index) => Some((name.clone(), parts[*index].as_ref()?.text())),
            HeaderValue::Fixed(text) => Some((name.clone(), text.clone())),
        });
        values.collect()
    }

    pub fn write_body(&self, parts: &[Option<Node>]) -> Option<Value> {
        let (index, kind) = self.body.as_ref()?;
        let part = parts[*index].as_ref()?;
        let is_text = matches!(self.message.parts[*index].content, Content::Simple(_)) || !kind.contains("xml");
        Some(Value::from_body(kind, if is_text { part.text() } else { part.to_xml() }))
    }

    pub fn holding(&self, index: usize, text: &str) -> Result<Node, BodyError> {
        let document = self.message.parts[index].holding(text).map_err(|error| BodyError(error.to_string()))?;
        Ok(document.root_element())
    }

    /// The parts that the headers and the body give. One whose header is missing is empty.
    pub fn read(&self, headers: &[(String, String)], body: Option<&Value>) -> Result<Vec<Option<Node>>, BodyError> {
        let mut parts = vec![None; self.message.parts.len()];
        for (name, value) in &self.headers {
            if let HeaderValue::Part(index) = value {
                let found = headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
                parts[*index] = Some(self.holding(*index, found.map_or("", |(_, text)| text))?);
            }
        }
        if let Some(((index, kind), body)) = self.body.as_ref().zip(body) {
            let is_simple = matches!(self.message.parts[*index].content, Content::Simple(_));
            parts[*index] = Some(match body.xml() {
                Ok(document) if kind.contains("xml") => document.root_element(),
                Err(error) if kind.contains("xml") && !is_simple => return Err(error),
                _ => {
                    let (kind, bytes) = body.body();
                    let text = baton_xml::decode(&bytes, baton_model::value::text::charset(kind));
                    self.holding(*index, &text.map_err(|error| BodyError(error.to_string()))?)?
                }
            });
        }
        Ok(parts)
    }
}
