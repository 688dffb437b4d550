//! Serving through an HTTP binding: which requests are an operation's, their message, and the form of the reply.

use std::{collections::HashMap, sync::Arc};

use baton_model::{
    Response, Value,
    soap::plain::{PlainOperation, PlainRequest},
    value::BodyError,
};
use baton_xml::Document;
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::layout::Exchange;

/// A path, as the texts that it must have and the parts that lie between them.
struct Template {
    start: String,
    /// Each part, and the text that follows it.
    rest: Vec<(usize, String)>,
}

impl Template {
    fn new(path: &str, exchange: &Exchange) -> Self {
        let input = &exchange.input;
        let part = |piece: &str| {
            let (name, after) = piece.split_once([')', '}']).filter(|_| input.fills_url)?;
            Some((input.message.index(name)?, after.to_owned()))
        };
        let (mut template, mut end) = (Self { start: String::new(), rest: Vec::new() }, path.len());
        for (open, _) in path.rmatch_indices(['(', '{']) {
            if let Some(found) = part(&path[open + 1..end]) {
                template.rest.insert(0, found);
                end = open;
            }
        }
        Self { start: path[..end].to_owned(), ..template }
    }

    /// The text of each part, if the path fits. None has a `/` that is not escaped.
    fn values<'p>(&self, path: &'p str) -> Option<Vec<(usize, &'p str)>> {
        let (mut left, mut values) = (path.trim_end_matches('/').strip_prefix(&self.start)?, Vec::new());
        for (index, after) in &self.rest {
            let (value, more) = if after.is_empty() { (left, "") } else { left.split_once(after)? };
            values.push((*index, Some(value).filter(|value| !value.contains('/'))?));
            left = more;
        }
        left.is_empty().then_some(values)
    }
}

/// `base` is the path of the port's address.
pub fn operation(name: Arc<str>, base: &str, exchange: Arc<Exchange>) -> PlainOperation {
    let location = exchange.location.split('?').next().unwrap_or_default();
    let path = format!("{}/{}", base.trim_end_matches('/'), location.trim_start_matches('/'));
    let template = Arc::new(Template::new(path.trim_end_matches('/'), &exchange));
    let (method, fitting, reading) = (exchange.method.clone(), Arc::clone(&template), Arc::clone(&exchange));
    PlainOperation {
        name,
        takes: Box::new(move |verb, path| verb == method && fitting.values(path).is_some()),
        read: Box::new(move |request| reading.read_request(&template, request)),
        write: Box::new(move |reply| exchange.write_reply(reply)),
    }
}

impl Exchange {
    fn read_request(&self, template: &Template, request: &PlainRequest<'_>) -> Result<Value, BodyError> {
        let input = &self.input;
        let mut parts = input.read(&request.headers, Some(&request.body).filter(|_| self.has_body()))?;
        let form = if self.has_body() && input.body.is_none() { request.body.body().1 } else { Default::default() };
        let fields: HashMap<_, _> =
            form_urlencoded::parse(request.query.as_bytes()).chain(form_urlencoded::parse(&form)).collect();
        for index in input.fields() {
            if let Some(text) = fields.get(input.message.parts[index].name.as_str()) {
                parts[index] = Some(input.holding(index, text)?);
            }
        }
        for (index, text) in template.values(request.path).unwrap_or_default() {
            let text =
                percent_decode_str(text).decode_utf8().map_err(|_| BodyError("expected UTF-8 in the path".into()))?;
            parts[index] = Some(input.holding(index, &text)?);
        }
        input.message.accept(&parts)
    }

    /// A fault's data is the body of a 500.
    fn write_reply(&self, mut reply: Response) -> Response {
        let others = reply.soap_headers.iter().filter_map(|xml| Some(Document::parse_str(xml).ok()?.root_element()));
        reply.headers.extend(Vec::from_iter(others.map(|header| (header.local_name().to_owned(), header.text()))));
        match (&reply.fault, &self.output, &reply.body) {
            (Some(_), _, Some(_)) => reply.status = 500,
            (None, Some(output), Some(body)) if let Ok(parts) = output.message.split(body) => {
                reply.headers.extend(output.write_headers(&parts));
                reply.body = output.write_body(&parts);
            }
            _ => {}
        }
        reply
    }
}
