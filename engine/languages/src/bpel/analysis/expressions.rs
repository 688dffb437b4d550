//! Expressions and queries: their language (SA00004), what they may refer to where they stand (SA00026 to SA00029,
//! SA00033, SA00073), the arguments of the standard's functions (SA00030, SA00031, SA00039 to SA00041), and
//! constant bounds of a `forEach` (SA00074, SA00075). What the standard gives a fault for is a warning.

use std::collections::HashSet;

use baton_model::{diagnostic::Severity, wsdl::DataType};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{Call, XPath},
};

use super::{context::Context, grammar::EXPRESSIONS, start::around_starts};
use crate::bpel::dialect::Support;
use crate::bpel::document::{
    BPEL4WS, Edition, Selection, XPATH_1, XPATH_2, XQUERY_1, is_bpel_namespace, is_xquery, may_be_xpath, name_argument,
    xpath_dialect,
};

pub(super) fn check(cx: &mut Context) {
    let around_starts = around_starts(cx);
    for node in cx.process.constructs() {
        languages(cx, &cx.process.origin(node));
        match node.local_name() {
            "targets" => join_condition(cx, node),
            "joinCondition" => {}
            "from" | "to" if !matches!(Selection::of(node), Some(Selection::Expression)) => {}
            "from" | "to" | "query" => expression(cx, node),
            "variables" if node.parent().is_some_and(|scope| around_starts.contains(&scope)) => {
                initial_values(cx, node)
            }
            "forEach" => bounds(cx, node),
            name if EXPRESSIONS.contains(&name) => expression(cx, node),
            _ => {}
        }
    }
    for alias in &cx.definitions.aliases {
        if let Some(query) = &alias.query {
            alias_query(cx, &alias.origin.at(query));
        }
    }
}

fn languages(cx: &mut Context, at: &SourceNode) {
    let languages =
        ["expressionLanguage", "queryLanguage"].into_iter().filter_map(|attribute| at.node.token(attribute));
    for language in languages.filter(|language| xpath_dialect(language).is_none()) {
        let message =
            format!("the language `{language}` is not supported; use `{XPATH_1}`, `{XPATH_2}` or `{XQUERY_1}`");
        cx.report(Severity::Error, at, "SA00004", message);
    }
}

fn compile(cx: &mut Context, at: &SourceNode) -> Option<XPath> {
    let node = &at.node;
    let dialect = xpath_dialect(cx.process.language(node))?;
    let text = node.own_text();
    if text.trim().is_empty() {
        let message = format!("<{}> is empty, and faults when it is reached; write an expression", node.local_name());
        cx.report(Severity::Warning, at, "emptyExpression", message);
        return None;
    }
    let compiled = cx.process.dialect.xpath(text.trim(), dialect, &|prefix| node.lookup_namespace(prefix));
    let language = cx.process.language(node);
    if is_xquery(language) && (compiled.is_err() || !may_be_xpath(language, &text)) {
        // The compiler checks it, with the modules that it imports.
        if node.local_name() == "to" {
            cx.error(node, "SA00033", "an expression in <to> must be a path from a variable; start it with `$name`");
        }
        return None;
    }
    compiled.map_err(|error| cx.report(Severity::Error, at, "invalidExpression", error.to_string())).ok()
}

fn expression(cx: &mut Context, node: &Node) {
    let Some(xpath) = compile(cx, &cx.process.origin(node)) else { return };
    if node.local_name() == "to" && xpath.leading_variable().is_none() {
        cx.error(node, "SA00033", "an expression in <to> must be a path from a variable; start it with `$name`");
    } else if node.local_name() != "query" {
        context_node(cx, node, &xpath);
    }
    for name in xpath.variables() {
        variable(cx, node, name);
    }
    for call in xpath.calls() {
        function(cx, node, &call);
    }
}

fn context_node(cx: &mut Context, node: &Node, xpath: &XPath) {
    if xpath.uses_context() {
        let message = "an expression has no context node, so this faults when it is reached; start each path with a \
                       variable, and put text in quotes";
        cx.warning(node, "SA00027", message);
    }
}

fn variable(cx: &mut Context, node: &Node, reference: &QName) {
    if !reference.namespace.is_empty() {
        if cx.settles(node, cx.process.dialect.variable(reference), &format!("the variable `{reference}`")) {
            return;
        }
        let message =
            format!("the variable `{reference}` is a vendor extension that is not supported; declare your own");
        return cx.error(node, "vendorExtension", message);
    }
    let (name, part) =
        reference.local.split_once('.').map_or((&*reference.local, None), |(name, part)| (name, Some(part)));
    match (cx.variable(node, name), part) {
        (Some(data), Some(part)) => _ = cx.part(node, name, &data, part),
        (Some(DataType::Message(_)), None) if cx.process.dialect.variable(reference) != Support::Implemented => {
            cx.error(node, "unknownPart", format!("`${name}` is a whole message; name a part, as in `${name}.part`"));
        }
        _ => {}
    }
}

fn function(cx: &mut Context, node: &Node, call: &Call) {
    if cx.settles(node, cx.process.dialect.function(call), &format!("the function `{}`", call.name)) {
        return;
    }
    let is_standard = is_bpel_namespace(&call.name.namespace)
        || (&*call.name.namespace == BPEL4WS && cx.process.edition != Edition::Executable);
    let (code, advice) = match &*call.name.local {
        // The compiler says what is wrong with its arguments.
        "getVariableData" if is_standard && cx.process.edition != Edition::Executable => return,
        _ if !is_standard => ("vendorExtension", "it is an extension; use XPath's own"),
        "getVariableProperty" => return variable_property(cx, node, &call.arguments),
        "doXslTransform" => return transform(cx, node, &call.arguments),
        "getVariableData" => ("invalidExpression", "it belongs to BPEL4WS 1.1; write `$variable.part/path`"),
        "getLinkStatus" => ("invalidExpression", "it belongs to BPEL4WS 1.1; write `$link` in a <joinCondition>"),
        _ => ("invalidExpression", "the standard has only getVariableProperty and doXslTransform; use one of those"),
    };
    cx.error(node, code, format!("the function `{}` is not supported: {advice}", call.name));
}

fn variable_property(cx: &mut Context, node: &Node, arguments: &[Option<&str>]) {
    let &[Some(variable), Some(property)] = arguments else {
        let message = "getVariableProperty takes a variable's name and a property's name; write both in quotes";
        return cx.error(node, "SA00030", message);
    };
    let data = cx.variable(node, variable);
    match name_argument(node, property) {
        Ok(property) => cx.require_property(node, &property, data),
        Err(error) => cx.error(node, "SA00031", format!("in the property of getVariableProperty, {error}")),
    }
}

fn transform(cx: &mut Context, node: &Node, arguments: &[Option<&str>]) {
    if !matches!(arguments, [Some(_), ..]) {
        cx.error(node, "SA00039", "doXslTransform takes the stylesheet's location first; write it in quotes");
    }
    if arguments.len() < 2 || !arguments.len().is_multiple_of(2) {
        let message = "doXslTransform takes a stylesheet, a source, and a name and a value for each parameter; add \
                       what is missing";
        cx.error(node, "SA00040", message);
    }
    if arguments.iter().skip(2).step_by(2).any(|name| name.is_none_or(|name| name_argument(node, name).is_err())) {
        let message =
            "each parameter of doXslTransform needs a qualified name; write it in quotes, with a declared prefix";
        cx.error(node, "SA00041", message);
    }
}

fn join_condition(cx: &mut Context, targets: &Node) {
    let Some(node) = &targets.member("joinCondition") else { return };
    let Some(xpath) = compile(cx, &cx.process.origin(node)) else { return };
    context_node(cx, node, &xpath);
    let targets: Vec<_> = targets.members_named("target").collect();
    let links: HashSet<_> = targets.iter().filter_map(|target| target.token("linkName")).collect();
    for name in xpath.variables().into_iter().filter(|name| !name.namespace.is_empty() || !links.contains(&*name.local))
    {
        let advice = cx.advice(&name.local, links.iter().copied(), "a <joinCondition> reads only those");
        cx.error(node, "SA00073", format!("`${name}` is not one of this activity's incoming links; {advice}"));
    }
    for Call { name, .. } in xpath.calls() {
        let code = if is_bpel_namespace(&name.namespace) { "SA00028" } else { "SA00073" };
        cx.error(node, code, format!("a <joinCondition> cannot call `{name}`; test that in a <transitionCondition>"));
    }
}

fn alias_query(cx: &mut Context, query: &SourceNode) {
    languages(cx, query);
    let Some(xpath) = compile(cx, query) else { return };
    for name in xpath.variables().into_iter().chain(xpath.calls().into_iter().map(|call| call.name)) {
        let message = format!("the query of an alias cannot use `{name}`; write a path from the aliased value");
        cx.report(Severity::Error, query, "SA00029", message);
    }
}

/// The clock is the only thing that an expression can read and that differs between two evaluations.
fn initial_values(cx: &mut Context, variables: &Node) {
    for from in variables.members().filter_map(|variable| variable.member("from")) {
        let text = from.member("query").as_ref().unwrap_or(&from).own_text();
        if let Some(function) = clock_call(&text) {
            let message = format!(
                "{function}() gives a new value each time, and this variable is set before the instance starts; \
                 use an <assign> after the start activity"
            );
            cx.error(&from, "SA00026", message);
        }
    }
}

fn clock_call(expression: &str) -> Option<&'static str> {
    let mut quote = None;
    let mut is_code = |c: char| {
        let outside = quote.is_none();
        quote = if outside { matches!(c, '\'' | '"').then_some(c) } else { quote.filter(|open| *open != c) };
        outside
    };
    let code: String = expression.chars().filter(|c| is_code(*c) && !c.is_whitespace()).collect();
    ["current-dateTime", "current-date", "current-time"].into_iter().find(|name| code.contains(&format!("{name}(")))
}

fn bounds(cx: &mut Context, for_each: &Node) {
    let branches = for_each.member("completionCondition").and_then(|condition| condition.member("branches"));
    let [start, last] = ["startCounterValue", "finalCounterValue"].map(|name| constant(cx, &for_each.member(name)?));
    if let Some(node) = &branches
        && let (Some(wanted), Some(start), Some(last)) = (constant(cx, node), start, last)
        && let rounds = (last - start + 1.0).max(0.0)
        && wanted > rounds
    {
        let message =
            format!("{wanted} of {rounds} branches cannot complete, so this throws invalidBranchCondition; lower it");
        cx.warning(node, "SA00075", message);
    }
}

/// The value of a bound that is written as a valid number.
fn constant(cx: &mut Context, node: &Node) -> Option<f64> {
    let value: f64 = node.own_text().trim().trim_matches(['\'', '"']).parse().ok()?;
    let is_valid = value.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&value);
    if !is_valid {
        let message = format!("{value} throws invalidExpressionValue; use a whole number from 0 to {}", u32::MAX);
        cx.warning(node, "SA00074", message);
    }
    is_valid.then_some(value)
}
