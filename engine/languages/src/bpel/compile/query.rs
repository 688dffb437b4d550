//! Queries as BPEL4WS 1.1 has them, and its function `getVariableData`.
//!
//! Such a query starts with `/`, and engines disagreed on what the first step names where a part has only a type.

use std::sync::Arc;

use baton_model::{
    Fault, StandardFault,
    soap::shape::{Content, Item, Shape},
};
use baton_xml::{
    Node, QName, is_ncname,
    xpath::{Call, Dialect, SimpleStep, Value as Outcome, Variables, XPath},
};

use super::{Compiler, content_model::placings, growth::split};
use crate::bpel::{
    data::{
        expression::{Expression, Selector, is_decimal, single},
        fail,
        function::Function,
        lvalue::{Lvalue, alone},
    },
    document::Edition,
};

impl Compiler<'_> {
    /// Compiles a query on this data. The outer `None` is a failure, and the inner one an absent query.
    pub fn query_in(&mut self, item: &Item, query: Option<&Node>) -> Option<Option<Expression>> {
        query.map_or(Some(None), |query| self.query_of(item, query, &query.own_text()).map(Some))
    }

    pub fn query_of(&mut self, item: &Item, at: &Node, text: &str) -> Option<Expression> {
        let is_loose = self.source.edition == Edition::Bpel4ws || self.hooks.has_loose_roots();
        let relative = is_loose.then(|| self.relative(item, text.trim())).flatten();
        self.expression_of(at, relative.as_deref().unwrap_or(text))
    }

    /// The first step names a child, if the schema has one of that name. Otherwise it is the data itself, under any
    /// name if that has only a type.
    fn relative(&self, item: &Item, path: &str) -> Option<String> {
        let from_root = path.strip_prefix('/').filter(|rest| !rest.starts_with('/') && !rest.contains('|'))?;
        let steps = split(from_root);
        let (&(test, predicates), rest) = steps.split_first()?;
        let local = test.rsplit(':').next()?;
        if !is_ncname(local) {
            return (!matches!(local, "*" | "" | "node()")).then(|| from_root.to_owned());
        }
        let step = [SimpleStep::Element(QName::new("", local), None)];
        if local != &*item.root.local && placings(&self.definitions.schemas, &item.data, &step).first()?.name.is_some()
        {
            return Some(from_root.to_owned());
        }
        let rest = Vec::from_iter(rest.iter().map(|(test, predicates)| format!("{test}{predicates}"))).join("/");
        (!item.is_element()).then(|| match (predicates, rest.as_str()) {
            ("" | "[1]", "") => ".".to_owned(),
            ("" | "[1]", _) if !rest.starts_with('/') => rest,
            (_, "") => format!("self::*{predicates}"),
            _ => format!("self::*{predicates}/{rest}"),
        })
    }

    /// Binds `getVariableData(variable, part?, path?)` in the expression that is written at `at`.
    pub fn variable_data(&mut self, at: &Node, call: &Call<'_>) -> Result<Function, String> {
        self.variable_nodes(at, call, !is_any_number_wanted(at))
    }

    /// Binds any function with those arguments. `is_checked` says that it must select one node.
    pub fn variable_nodes(&mut self, at: &Node, call: &Call<'_>, is_checked: bool) -> Result<Function, String> {
        const USAGE: &str = "getVariableData takes a variable and a part, in quotes, and then a path";
        let [Some(name), rest @ ..] = &call.arguments[..] else { return Err(USAGE.into()) };
        let variable = self.variable(at, name).ok_or_else(|| format!("the variable `{name}` is not declared here"))?;
        let (part, path) = match (&variable.shape, rest) {
            (Shape::Message(_), [] | [Some("")]) => return Ok(variable.whole_message()),
            (Shape::Message(_), [Some(part), path @ ..]) => (Some(*part), path),
            (Shape::Item(_), [Some(""), path @ ..] | path) => (None, path),
            _ => return Err(USAGE.into()),
        };
        let lacking = || format!("the variable `{name}` has no part `{}`", part.unwrap_or_default());
        let place = variable.place(part).ok_or_else(lacking)?;
        if path.is_empty()
            && let Some(typed) = as_typed(&place, part.is_none().then_some(*name), &at.own_text())
        {
            return Ok(typed);
        }
        let query = match path {
            [] | [Some("")] | [None] => None,
            [Some(path)] => Some(self.query_of(place.item(), at, path).ok_or(format!("`{path}` is not a valid path"))?),
            _ => return Err(USAGE.into()),
        };
        let is_computed = matches!(path, [None]);
        let (selector, at) = (Selector { place, query }, at.clone());
        Ok(Arc::new(move |call| {
            let Some(draft) = call.draft else { return Ok(Outcome::EMPTY) };
            let path = if is_computed { call.text(call.arguments.len() - 1) } else { selector.label().to_owned() };
            let found = match is_computed {
                true => follow(&selector.place, &alone(&selector.place.element(draft)?)?, &path, &at)?,
                false => selector.select(draft)?,
            };
            if is_checked { single(found, &path) } else { Ok(found) }
        }))
    }
}

/// Whether the expression has a predicate that is only `operand`, with any prefix.
pub(super) fn is_position(text: &str, operand: &str) -> bool {
    let text = String::from_iter(text.split_whitespace()).replace('"', "'");
    let mut predicates = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    predicates.any(|it| it.split_once(':').filter(|(prefix, _)| is_ncname(prefix)).map_or(it, |it| it.1) == operand)
}

/// Reads a place of a numeric type as a number. The standard makes text of an `integer` or a `long`, and as a predicate
/// any text selects everything.
pub(super) fn as_number(place: &Lvalue) -> Option<Function> {
    matches!(place.item().content, Content::Simple(base) if is_decimal(base))
        .then(|| converted(place, |text| Outcome::from(text).number().into()))
}

/// Reads a variable by its type where its text cannot have been meant: a number as a position, and a boolean unless
/// the expression compares with the text of a false one.
fn as_typed(place: &Lvalue, variable: Option<&str>, text: &str) -> Option<Function> {
    if is_position(text, &format!("getVariableData('{}')", variable?)) {
        return as_number(place);
    }
    let has_text = text.split(['\'', '"']).any(|piece| matches!(piece, "false" | "0"));
    (matches!(place.item().content, Content::Simple("boolean")) && !has_text)
        .then(|| converted(place, |text| matches!(text.trim(), "true" | "1").into()))
}

fn converted(place: &Lvalue, convert: fn(String) -> Outcome) -> Function {
    let place = place.clone();
    Arc::new(move |call| call.draft.map_or(Ok(Outcome::EMPTY), |draft| place.text(draft).map(convert)))
}

/// The function must select one node. But a `copy` checks for itself what it copies, and to count one node is no use.
fn is_any_number_wanted(at: &Node) -> bool {
    let text = at.own_text();
    let mut before = text.match_indices("getVariableData").map(|(index, _)| {
        text[..index].trim_end_matches(|c: char| c.is_alphanumeric() || ":-_".contains(c)).trim_end()
    });
    let is_copied = at.local_name() == "from" && text.trim_end().ends_with(')') && before.clone().eq([""]);
    is_copied || before.any(|text| ["count(", "sum(", "exists(", "empty("].iter().any(|it| text.ends_with(it)))
}

fn follow(place: &Lvalue, root: &Node, path: &str, at: &Node) -> Result<Outcome, Fault> {
    let compiled = XPath::compile(path, Dialect::XPath1, &|prefix| at.lookup_namespace(prefix));
    let found = compiled
        .map_err(|error| error.to_string())
        .and_then(|path| path.evaluate(Some(root), &mut Variables::new()).map_err(|error| error.to_string()));
    found.or_else(|why| {
        fail(StandardFault::SubLanguageExecutionFault, format!("in `{path}` of `{}`: {why}", place.label))
    })
}
