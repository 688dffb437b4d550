//! What the engine accepted although the standard does not, where the meaning of the process is still plain.

use std::collections::BTreeSet;

use baton_model::diagnostic::Severity;
use baton_xml::{
    Node,
    xpath::{Dialect, Namespaces, SyntaxError, XPath},
};

use crate::bpel::{
    document::{Construct, is_bpel_namespace},
    earlier::join_starts,
    tree::Element,
};

const UNENFORCED: [&str; 27] = [
    // Of files: unused operations, imports that misdescribe their file, and repeats, of which the first counts.
    "SA00001",
    "SA00002",
    "SA00011",
    "SA00012",
    "SA00013",
    "SA00014",
    "SA00019",
    "SA00022",
    // Of declarations and attributes that have no effect.
    "SA00016",
    "SA00017",
    "SA00024",
    "SA00026",
    "SA00046",
    "SA00047",
    "SA00067",
    "SA00076",
    "SA00078",
    "SA00079",
    "SA00080",
    "SA00083",
    "SA00086",
    "SA00090",
    "SA00092",
    "SA00093",
    "unknownAttribute",
    // Of how an instance starts.
    "SA00056",
    "SA00057",
];

pub fn severity(code: &str, at: &Node) -> Option<Severity> {
    let is_eased = match (code, at.local_name()) {
        ("SA00020", _) if at.attribute("header").is_some() && at.attribute("messageType").is_some() => return None,
        // Each matters only once something uses it.
        ("SA00020" | "SA00061", _) | ("SA00004", "process") => true,
        // It is a `catchAll`.
        ("missingAttribute", "catch") => true,
        // Only validation needs the definition of an element or type.
        ("SA00010", "variable") => at.attribute("messageType").is_none(),
        ("SA00010", "part") => true,
        ("unknownElement", _) => at.namespace().is_empty() && !is_an_activity_elsewhere(at),
        _ => UNENFORCED.contains(&code),
    };
    Some(if is_eased { Severity::Warning } else { Severity::Error })
}

/// The engine passed over such an element too, but nobody can have meant that.
fn is_an_activity_elsewhere(node: &Node) -> bool {
    crate::bpel::document::ACTIVITIES.contains(&node.local_name())
}

/// What XPath 1.0 lacks is taken from 2.0.
pub fn xpath(text: &str, version: Dialect, namespaces: &Namespaces<'_>) -> Result<XPath, SyntaxError> {
    let text = tidied(text);
    XPath::compile(&text, version, namespaces).or_else(|error| match version.is_1() {
        true => XPath::compile(&text, Dialect::XPath2Compatible, namespaces).map_err(|_| error),
        false => Err(error),
    })
}

/// The engine's parser passed over a quote at the end that opens nothing, and took `$message./part` for `$message/part`.
fn tidied(text: &str) -> String {
    let (mut tidy, mut quote) = (String::with_capacity(text.len()), None);
    for c in text.chars() {
        if c == '/'
            && quote.is_none()
            && let Some(before) = tidy.strip_suffix('.')
        {
            let rest = before.trim_end_matches(|c: char| c.is_alphanumeric() || "-_".contains(c));
            if rest.ends_with('$') {
                tidy.pop();
            }
        }
        quote = quote.map_or(matches!(c, '\'' | '"').then_some(c), |open| Some(open).filter(|open| *open != c));
        tidy.push(c);
    }
    match quote.and_then(|open| tidy.strip_suffix(open)) {
        Some(before) => before.to_owned(),
        None => tidy,
    }
}

/// Removes what the engine never read, and declares the message exchanges, which it did not ask for.
pub fn repair(process: &mut Element) {
    join_starts(process);
    let mut exchanges = BTreeSet::new();
    visit(process, None, &mut exchanges);
    if !exchanges.is_empty() && process.child("messageExchanges").is_none() {
        let is_earlier = |it: &Element| matches!(it.local(), "extensions" | "import" | "partnerLinks");
        let index = process.children.iter().rposition(is_earlier).map_or(0, |last| last + 1);
        process.children.insert(index, process.beside("messageExchanges"));
    }
    if let Some(list) = process.child("messageExchanges") {
        let declarations =
            Vec::from_iter(exchanges.iter().map(|name| list.beside("messageExchange").with("name", name)));
        list.children.extend(declarations);
    }
}

/// `language` is that of the `assign` around it.
fn visit(element: &mut Element, language: Option<&str>, undeclared: &mut BTreeSet<String>) {
    if element.is_data || !is_bpel_namespace(&element.name.namespace) {
        return;
    }
    let mut own = None;
    match &*element.name.local.clone() {
        "process" | "scope" => _ = element.take("exitOnStandardFault"),
        "assign" => {
            element.take("validate");
            let query = element.take("queryLanguage");
            own = element.take("expressionLanguage").or(query);
        }
        "from" | "to" => {
            let written = element.take("expressionLanguage").or(element.take("queryLanguage"));
            let (language, is_expression) = (written.as_deref().or(language), !element.text.trim().is_empty());
            match (language, element.child("query")) {
                (Some(language), Some(query)) if query.get("queryLanguage").is_none() => {
                    query.set("queryLanguage", language)
                }
                (Some(language), None) if is_expression => element.set("expressionLanguage", language),
                _ => {}
            }
        }
        "invoke" | "receive" | "reply" | "onMessage" | "onEvent" => {
            element.take("portType");
            let scopes = element.origin.ancestors().chain(element.origin.activity());
            let declared = Vec::from_iter(scopes.flat_map(|scope| scope.listed("messageExchanges")));
            let name =
                element.get("messageExchange").filter(|name| declared.iter().all(|it| it.token("name") != Some(name)));
            undeclared.extend(name.map(str::to_owned));
        }
        _ => {}
    }
    element.children.iter_mut().for_each(|child| visit(child, own.as_deref().or(language), undeclared));
}
