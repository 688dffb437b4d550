//! An HTTP call whose answer comes in pages: what a process says of them, and what one page holds.
//!
//! The connector goes from page to page outside any turn, so these expressions see a page and no variables.

use jaq_json::{Map, Val};
use serde::{Deserialize, Serialize};

use crate::{
    Timestamp, Value, excerpt,
    jq::{Program, SyntaxError},
    json,
    value::Format,
};

/// What `next` may read: the page's headers, and how many pages and items there have been.
pub const NEXT_VARIABLES: [&str; 3] = ["headers", "page", "count"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paging {
    /// Gives a page's array.
    pub items: String,
    /// Gives the next page's URL, or the value of `parameter` or `field`. Without it the `Link` header has the URL.
    pub next: Option<String>,
    /// Of the query.
    pub parameter: Option<String>,
    /// Of the request's JSON body, with dots between the keys that lead to it.
    pub field: Option<String>,
    /// The most pages.
    pub limit: u32,
    /// The prefixes for `xpath`.
    pub namespaces: Vec<(String, String)>,
}

impl Paging {
    /// `variables` are those that the expression may read.
    pub fn program(&self, source: &str, variables: &[&str]) -> Result<Program, SyntaxError> {
        let namespaces = Vec::from_iter(self.namespaces.iter().map(|(prefix, uri)| (prefix.as_str(), uri.as_str())));
        let refuse = &mut "a page cannot be transformed; transform the collected list";
        let program = Program::compile_at(source, &namespaces, refuse)?;
        let Some(name) = program.variables().iter().find(|name| !variables.contains(&name.as_str())) else {
            return Ok(program);
        };
        let others = String::from_iter(variables.iter().map(|name| format!(", `${name}`")));
        let message = format!("`${name}` cannot be read here: the expression sees only the page as `.`{others}");
        Err(SyntaxError { offset: source.find(&format!("${name}")).unwrap_or(0), message })
    }
}

/// Reads the pages of one call, in order.
pub struct PageReader {
    items: Program,
    next: Option<Program>,
    /// The keys of `field`, and the first request's body.
    field: Option<(Vec<Val>, Value)>,
    pages: usize,
    count: usize,
}

pub struct Page {
    /// As JSON with commas between them, and with one before them unless they are the first of all.
    pub items: Vec<u8>,
    /// What `next` gave, unless that ends the list.
    pub next: Option<Next>,
}

pub enum Next {
    /// A URL, or the value of `parameter`.
    Text(String),
    /// The request's body, with its `field` set.
    Body(Value),
}

impl PageReader {
    /// `body` is the request's.
    pub fn new(paging: &Paging, body: Option<&Value>) -> Result<Self, SyntaxError> {
        let keys = paging.field.as_ref().map(|field| field.split('.').map(json::string).collect());
        let field = keys.zip(body.cloned());
        let next = paging.next.as_ref().map(|next| paging.program(next, &NEXT_VARIABLES)).transpose()?;
        Ok(Self { items: paging.program(&paging.items, &[])?, next, field, pages: 0, count: 0 })
    }

    pub fn read(&mut self, body: Option<&Value>, headers: &[(String, String)], now: Timestamp) -> Result<Page, String> {
        self.pages += 1;
        let Some(body) = body else { return Ok(Page { items: Vec::new(), next: None }) };
        let body = body.json().map_err(|error| error.0)?;
        let run = |program: &Program, variables: &[Value]| {
            let result = program.run(body, variables, now).map_err(|error| error.to_string())?;
            result.json().cloned().map_err(|error| error.0)
        };
        let Val::Arr(found) = run(&self.items, &[])? else {
            let (source, keys) = (excerpt(self.items.source()), keys_of(body));
            return Err(format!("expected `{source}` to give an array; set `items` of <pages> to where that is{keys}"));
        };
        let mut items = Vec::new();
        for item in found.iter() {
            items.extend((self.count > 0).then_some(b','));
            json::write(item, &mut items);
            self.count += 1;
        }
        let Some(program) = &self.next else { return Ok(Page { items, next: None }) };
        let variables = program.variables().iter().map(|name| match name.as_str() {
            "headers" => json::headers(headers.iter()),
            "page" => self.pages.into(),
            _ => self.count.into(),
        });
        let next = match (run(program, &Vec::from_iter(variables.map(Value::from_json)))?, &self.field) {
            (Val::Null | Val::Bool(false), _) => None,
            (Val::TStr(text), _) if text.is_empty() => None,
            (next, Some((keys, first))) => {
                let first = Some(first).filter(|first| first.format() == Format::Json);
                let body = first.and_then(|first| with_field(first.json().ok()?, keys, next));
                let body = body.ok_or("the request's body is not a JSON object in which `field` can be set")?;
                Some(Next::Body(Value::from_json(body)))
            }
            (next @ (Val::TStr(_) | Val::Num(_)), None) => Some(Next::Text(json::text(&next))),
            _ => return Err(format!("expected `{}` to give text, a number or null", excerpt(program.source()))),
        };
        Ok(Page { items, next })
    }
}

fn with_field(object: &Val, keys: &[Val], value: Val) -> Option<Val> {
    let Some((key, rest)) = keys.split_first() else { return Some(value) };
    let mut entries = match object {
        Val::Obj(entries) => (**entries).clone(),
        Val::Null => Map::default(),
        _ => return None,
    };
    let inner = with_field(entries.get(key).unwrap_or(&Val::Null), rest, value)?;
    entries.insert(key.clone(), inner);
    Some(Val::obj(entries))
}

fn keys_of(page: &Val) -> String {
    let Val::Obj(entries) = page else { return String::new() };
    format!("; the page has {}", excerpt(&Vec::from_iter(entries.keys().map(json::text)).join(", ")))
}
