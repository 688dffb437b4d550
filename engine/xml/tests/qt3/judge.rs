//! Runs a case, and judges its result by the assertions of `catalog-schema.xsd`.

use baton_xml::xpath::{Atomic, ERRORS_NAMESPACE, Item};
use baton_xml::xquery::{Input, Options, QueryError, Source, XQuery};
use baton_xml::{Document, Node, QName, Serializer, is_space};

use crate::catalog::{Case, Entry, Suite};

/// The error says what is wrong.
type Verdict<T = ()> = Result<T, String>;

pub fn case(suite: &Suite, case: &Case) -> Verdict {
    let source = Source::new(case.name(), case.query()?);
    let result = case.entry.all("result").next().ok_or("there is no result")?;
    let assertion = result.children().next().ok_or("there is no assertion")?;
    let mut verdict = Err("it applies to neither language".to_owned());
    for (language, is_xpath) in [("XQ10", false), ("XP20", true)].into_iter().filter(|it| case.applies_to(it.0)) {
        let environment = suite.environment(case, is_xpath)?;
        let outcome = XQuery::compile(&source, &environment.options, &mut |import| environment.resolve(import))
            .and_then(|query| query.evaluate(&environment.input));
        let options = Options { namespaces: environment.options.namespaces, ..Options::default() };
        judge(&assertion, &outcome, &options).map_err(|expected| {
            let found = outcome.as_ref().map_or_else(describe, |items| show(items));
            format!("{language}: expected {expected}, found {found}")
        })?;
        verdict = Ok(());
    }
    verdict
}

/// The error says what was expected.
fn judge(assertion: &Entry, outcome: &Result<Vec<Item>, QueryError>, options: &Options) -> Verdict {
    let (kind, text) = (assertion.node.local_name(), assertion.text()?);
    let mut parts = assertion.children().map(|part| judge(&part, outcome, options));
    let holds = match (kind, outcome) {
        ("all-of", _) => return parts.try_for_each(|verdict| verdict),
        ("any-of", _) => {
            let expected: Option<Vec<_>> = parts.map(Result::err).collect();
            return expected.map_or(Ok(()), |expected| Err(expected.join(" or ")));
        }
        ("error" | "assert-serialization-error", Err(error)) => Ok(has_code(error.code.as_ref(), assertion)),
        (_, Err(_)) | ("error", _) => Ok(false),
        (_, Ok(items)) => holds(assertion, &text, items, options),
    };
    let expected =
        || format!("{kind} {}", assertion.get("code").chars().chain(text.chars()).take(120).collect::<String>());
    match holds {
        Ok(true) => Ok(()),
        Ok(false) => Err(expected()),
        Err(why) => Err(format!("{} (not judged: {why})", expected())),
    }
}

fn has_code(code: Option<&QName>, assertion: &Entry) -> bool {
    code.is_some_and(|code| match assertion.get("code") {
        "*" => true,
        wanted => code.is(ERRORS_NAMESPACE, wanted) || wanted == format!("Q{{{}}}{}", code.namespace, code.local),
    })
}

fn holds(assertion: &Entry, text: &str, items: &[Item], options: &Options) -> Verdict<bool> {
    let is_true = |test: &str, result: Vec<Item>| {
        evaluate(&format!("boolean(({test}))"), options, result).map(|answer| is_boolean(&answer, true))
    };
    let test = |test: &str| is_true(test, items.to_vec());
    let serialized = || Serializer::default().write(items);
    match assertion.node.local_name() {
        "assert-true" => Ok(is_boolean(items, true)),
        "assert-false" => Ok(is_boolean(items, false)),
        "assert-empty" => Ok(items.is_empty()),
        "assert-count" => Ok(text.trim().parse() == Ok(items.len())),
        "assert" => test(text),
        "assert-type" => test(&format!("$result instance of {text}")),
        "assert-eq" => test(&format!("let $e := ({text}) return $result eq $e or ($result ne $result and $e ne $e)")),
        "assert-deep-eq" => test(&format!("deep-equal($result, ({text}))")),
        "assert-permutation" => test(&format!(
            "let $e := ({text}) return count($e) eq count($result) and (every $i in $e
             satisfies count($e[deep-equal(., $i)]) eq count($result[deep-equal(., $i)]))"
        )),
        "assert-string-value" => {
            let found = items.iter().map(Item::string).collect::<Vec<_>>().join(" ");
            let normalizes = assertion.get("normalize-space") == "true";
            Ok(if normalizes { words(&found).eq(words(text)) } else { found == text })
        }
        "assert-xml" => {
            let has_prefixes = assertion.get("ignore-prefixes") != "true";
            let found = fragment(&serialized().map_err(|error| error.to_string())?)?;
            let expected = fragment(without_declaration(text, assertion.get("file")))?;
            Ok(canonical(&found, has_prefixes) == canonical(&expected, has_prefixes))
        }
        "assert-serialization-error" => Ok(serialized().is_err_and(|error| has_code(error.code().as_ref(), assertion))),
        "serialization-matches" => {
            let found = serialized().map_err(|error| error.to_string())?;
            let arguments = [&*found, text, assertion.get("flags")].map(Item::from);
            is_true("matches($result[1], $result[2], $result[3])", arguments.into())
        }
        _ => Err("the assertion is unknown".to_owned()),
    }
}

/// Evaluates an expression of the catalog, which may read `$result`.
pub fn evaluate(text: &str, options: &Options, result: Vec<Item>) -> Verdict<Vec<Item>> {
    let name = QName::new("", "result");
    let options =
        Options { namespaces: options.namespaces.clone(), variables: vec![name.clone()], ..Options::default() };
    let context = if let [only] = &result[..] { Some(only.clone()) } else { None };
    let input = Input { context, variables: vec![(name, result)], ..Input::default() };
    let query = XQuery::compile(&Source::new("assertion", text), &options, &mut |_| Vec::new());
    query.and_then(|query| query.evaluate(&input)).map_err(|error| describe(&error))
}

fn is_boolean(items: &[Item], wanted: bool) -> bool {
    matches!(items, [Item::Atomic(Atomic::Boolean(found))] if *found == wanted)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// A declaration, and the line ends around the XML in a file, are no part of what is expected.
fn without_declaration<'t>(xml: &'t str, file: &str) -> &'t str {
    match xml.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")) {
        Some((_, rest)) => rest.trim(),
        None if file.is_empty() => xml,
        None => xml.trim_end_matches(['\r', '\n']),
    }
}

fn fragment(xml: &str) -> Verdict<Node> {
    let document = Document::parse_str(&format!("<fragment>{xml}</fragment>"));
    document.map(|document| document.root_element()).map_err(|error| error.to_string())
}

/// Two trees have the same text here if they have the same canonical XML.
fn canonical(node: &Node, has_prefixes: bool) -> String {
    let mut head: Vec<_> = node.attributes().map(|attribute| canonical(&attribute, has_prefixes)).collect();
    if has_prefixes {
        head.push(node.prefix().to_owned());
        head.extend(node.namespaces().iter().map(|binding| format!("{binding:?}")));
    }
    head.sort();
    let children: String = node.children().map(|child| canonical(&child, has_prefixes)).collect();
    format!("({:?} {} {:?} {head:?} {children})", node.kind(), node.name(), node.value())
}

fn describe(error: &QueryError) -> String {
    format!("error {} ({})", error.code.as_ref().map_or("without a code", |code| &code.local), error.message)
}

fn show(items: &[Item]) -> String {
    let shown = items.iter().take(20).map(|item| match item {
        Item::Node(node) => node.to_xml(),
        Item::Atomic(atomic) => format!("{}({:?})", atomic.type_of(), atomic.text()),
    });
    format!("({})", shown.collect::<Vec<_>>().join(", "))
}
