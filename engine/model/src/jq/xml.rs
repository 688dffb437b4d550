//! XML from jq. To jq a document is a string, which these functions read.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use baton_xml::{
    Charset, Document, Method, Node, QName, Serializer, effort,
    xpath::{self, Dialect, Variables, XPath},
    xquery::XQuery,
    xslt::{Occasion, Stylesheet, Written},
};
use jaq_core::{
    Cv, Error, RunPtr, ValR,
    native::{Filter, bome, v},
};
use jaq_json::Val;
use jaq_std::ValT;

use super::{Metered, Run, SyntaxError, datum::Datum, meter, origin::Origin};
use crate::{
    Value, excerpt, json,
    value::{BodyError, Format, TEXT, with_charset},
};

/// Compiles the stylesheet or the query that a file name refers to.
pub trait Mappings {
    fn stylesheet(&mut self, location: &str) -> Result<Arc<Stylesheet>, String>;
    fn query(&mut self, location: &str) -> Result<Arc<XQuery>, String>;
}

/// The reason for which there are none.
impl Mappings for &str {
    fn stylesheet(&mut self, _: &str) -> Result<Arc<Stylesheet>, String> {
        Err((*self).to_owned())
    }

    fn query(&mut self, _: &str) -> Result<Arc<XQuery>, String> {
        Err((*self).to_owned())
    }
}

/// The text that a stylesheet or a query gave last, with its tree, which indenting it or writing it as HTML has not changed.
pub type Transformed = Mutex<Option<(Val, Document)>>;

/// What an expression's XML calls need, prepared as it is compiled.
#[derive(Default)]
pub struct Context {
    namespaces: HashMap<String, String>,
    paths: HashMap<String, XPath>,
    stylesheets: Vec<(String, Arc<Stylesheet>)>,
    queries: HashMap<String, Arc<XQuery>>,
}

impl Context {
    pub fn new(calls: &[XmlCall], namespaces: &[(&str, &str)], load: &mut dyn Mappings) -> Result<Self, SyntaxError> {
        let mut context = Self::default();
        if !calls.is_empty() {
            context.namespaces = namespaces.iter().map(|(prefix, uri)| ((*prefix).into(), (*uri).into())).collect();
        }
        for XmlCall { function, offset, literal } in calls {
            let failure = |cause| SyntaxError { offset: *offset, message: format!("in `{function}`: {cause}") };
            match (function.as_str(), literal) {
                ("xslt", Some(file)) => {
                    context.stylesheets.push((file.clone(), load.stylesheet(file).map_err(failure)?))
                }
                ("xquery", Some(file)) => _ = context.queries.insert(file.clone(), load.query(file).map_err(failure)?),
                ("xquery", None) => return Err(failure("name the query's file with a plain string".to_owned())),
                ("xslt", None) => return Err(failure("name the stylesheet's file with a plain string".to_owned())),
                (_, Some(text)) => _ = context.paths.insert(text.clone(), context.compile(text).map_err(failure)?),
                (_, None) => {}
            }
        }
        Ok(context)
    }

    pub fn has_stylesheets(&self) -> bool {
        !self.stylesheets.is_empty()
    }

    pub fn has_queries(&self) -> bool {
        !self.queries.is_empty()
    }

    pub fn query(&self, file: &str) -> Option<&XQuery> {
        self.queries.get(file).map(Arc::as_ref)
    }

    /// Text from the stylesheet of this index, as a body in its `encoding`.
    pub fn encoded(&self, index: u16, is_page: bool, text: bytes::Bytes) -> Result<Value, BodyError> {
        let serializer = self.stylesheets.get(usize::from(index)).map(|(_, stylesheet)| stylesheet.serializer());
        let media_type = serializer.filter(|_| is_page).map_or(TEXT, Serializer::page_type);
        let charset = serializer.and_then(Serializer::charset).map_or("utf-8", Charset::name);
        Value::encoded(text, &with_charset(media_type, Some(charset)))
    }

    fn compile(&self, text: &str) -> Result<XPath, String> {
        let path = XPath::compile(text, Dialect::XPath1, &|prefix| self.namespaces.get(prefix).map(String::as_str))
            .map_err(|error| error.to_string())?;
        match path.calls().first() {
            Some(call) => Err(format!("there is no function {}()", call.name)),
            None => Ok(path),
        }
    }
}

pub fn natives() -> [Filter<RunPtr<Metered>>; 3] {
    [
        ("xslt", v(2), |cv| bome(transform(cv))),
        ("xpath", v(2), |cv| bome(evaluate(cv).map(simplest))),
        ("xpath_all", v(2), |cv| bome(evaluate(cv).map(|found| found.into_items().into_iter().map(whole).collect()))),
    ]
}

/// The entries of a jq object, as XPath's variables.
fn parameters(object: &Datum) -> ValR<Variables, Datum> {
    let Val::Obj(entries) = &object.json else { return Err(Error::typ(object.clone(), "object of parameters")) };
    meter::walk(&object.json);
    let value = |value: &Val| match value {
        Val::Null => xpath::Value::EMPTY,
        Val::Bool(flag) => xpath::Value::Boolean(*flag),
        Val::Num(_) => xpath::Value::Number(value.as_f64().unwrap_or(f64::NAN)),
        other => xpath::Value::String(json::text(other)),
    };
    Ok(entries.iter().map(|(name, given)| (QName::new("", json::text(name)), value(given))).collect())
}

/// Whether a string is an XML variable, or what a stylesheet or a query has just given.
pub fn is_document(run: &Run<'_>, json: &Val) -> bool {
    let Val::TStr(text) = json else { return false };
    let is_it = |known: &Val| matches!(known, Val::TStr(known) if std::ptr::eq(&known[..], &text[..]));
    run.transformed.lock().unwrap_or_else(PoisonError::into_inner).as_ref().is_some_and(|(text, _)| is_it(text))
        || run.documents.iter().any(|value| value.format() == Format::Xml && value.json().is_ok_and(is_it))
}

/// Keeps the tree that a result stands for.
pub fn remember(run: &Run<'_>, result: &Datum, tree: Option<Document>) {
    *run.transformed.lock().unwrap_or_else(PoisonError::into_inner) = tree.map(|it| (result.json.clone(), it));
}

pub fn document(run: &Run<'_>, input: &Datum) -> ValR<Document, Datum> {
    let (Val::TStr(text) | Val::BStr(text)) = &input.json else { return Err(Error::typ(input.clone(), "XML")) };
    let is_input = |known: &Val| matches!(known, Val::TStr(known) if std::ptr::eq(&known[..], &text[..]));
    let transformed = run.transformed.lock().unwrap_or_else(PoisonError::into_inner).clone();
    if let Some((_, tree)) = transformed.filter(|(text, _)| is_input(text)) {
        meter::charge(200);
        return Ok(tree);
    }
    let known = run.documents.iter().find(|value| value.format() == Format::Xml && value.json().is_ok_and(is_input));
    meter::charge(if known.is_some() { 200 } else { text.len() / 4 + 200 });
    let parsed = match known {
        Some(value) => value.xml().cloned(),
        None => Value::from_json(input.json.clone()).xml().cloned(),
    };
    parsed.map_err(Error::str)
}

fn evaluate(mut cv: Cv<'_, Metered>) -> ValR<xpath::Value, Datum> {
    let mut parameters = parameters(&cv.0.pop_var())?;
    let path = cv.0.pop_var();
    let text = String::from_utf8_lossy(path.try_as_utf8_bytes()?);
    let run = cv.0.data();
    let computed;
    let path = match run.xml.paths.get(&*text) {
        Some(path) => path,
        None => {
            meter::charge(text.len().saturating_mul(20));
            computed = run.xml.compile(&text).map_err(Error::str)?;
            &computed
        }
    };
    let document = document(run, &cv.1)?;
    let began = effort::Reading::take();
    let found = path.evaluate(Some(&document.node()), &mut parameters);
    // XPath has a limit of its own. This bounds how often an expression can reach it.
    meter::charge((began.units_since() as usize).min(cv.1.size() / 2));
    found.map_err(|error| match error {
        xpath::EvalError::Limit(..) => meter::abort("its XPath does more work than one may"),
        other => Error::str(format_args!("in `{}`: {other}", excerpt(&text))),
    })
}

fn transform(mut cv: Cv<'_, Metered>) -> ValR<Datum> {
    let parameters = parameters(&cv.0.pop_var())?;
    let file = json::text(&cv.0.pop_var().json);
    let run = cv.0.data();
    let found = (0..).zip(&run.xml.stylesheets).find(|(_, (name, _))| *name == file);
    let (index, (_, stylesheet)) = found.ok_or_else(|| Error::str("the stylesheet was not loaded"))?;
    meter::charge(cv.1.size() / 2);
    let written = stylesheet.write(
        &document(run, &cv.1)?.node(),
        &parameters,
        Occasion { now: Some(run.now.into()), seed: run.draw_seed() },
    );
    let Written { text, method, document } = written.map_err(Error::str)?;
    let mut result = Datum::from(text);
    result.origin = match method {
        Method::Xml => Origin::Xml,
        Method::Html | Method::Xhtml => Origin::Page(index),
        Method::Text if stylesheet.serializer().charset().is_some() => Origin::Stylesheet(index),
        Method::Text => Origin::Computed,
    };
    remember(run, &result, document);
    Ok(result)
}

/// Nothing is null, one item is itself and several are an array. An element that holds only text is that text.
fn simplest(found: xpath::Value) -> Datum {
    let item = |item| match item {
        xpath::Value::Nodes(ref nodes) if nodes.iter().all(|node| node.elements().next().is_none()) => text(&item),
        other => whole(other),
    };
    match found.count() {
        0 => Datum::measured(Val::Null),
        1 => item(found),
        _ => found.into_items().into_iter().map(item).collect(),
    }
}

/// One item. An element is its XML.
fn whole(item: xpath::Value) -> Datum {
    match &item {
        xpath::Value::Boolean(flag) => Datum::from(*flag),
        xpath::Value::Number(number) => Datum::from(*number),
        xpath::Value::Nodes(nodes) => match nodes.first() {
            Some(node) if node.is_element() || node.parent().is_none() => markup(node),
            _ => text(&item),
        },
        _ => text(&item),
    }
}

fn text(item: &xpath::Value) -> Datum {
    Datum::from(item.string().into_owned())
}

fn markup(node: &Node) -> Datum {
    let mut datum = Datum::from(node.to_xml());
    datum.origin = Origin::Xml;
    datum
}

/// A call of `xpath`, `xpath_all`, `xslt` or `xquery`.
pub struct XmlCall {
    pub function: String,
    pub offset: usize,
    /// The first argument, if it is a plain string.
    pub literal: Option<String>,
}
