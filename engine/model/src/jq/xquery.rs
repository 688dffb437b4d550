//! `xquery` in jq: JSON becomes a query's variables, and its result becomes XML, text or JSON.

use baton_xml::{
    NodeKind, QName, Serializer,
    atomic::{Atomic, Type},
    effort,
    xpath::Item,
    xquery::{Declared, Input, XQuery},
};
use jaq_core::{
    Cv, Error, RunPtr, ValR,
    native::{Filter, bome, v},
};
use jaq_json::{Num, Val};

use super::{
    Metered, Run,
    datum::Datum,
    meter,
    origin::Origin,
    xml::{document, is_document, remember},
};
use crate::{diagnostic::hint, excerpt, json, value::number};

/// A query has a limit of its own. Charging up to this much for it bounds how often an expression can reach that.
const MOST_CHARGED: u64 = 50_000_000;

pub fn natives() -> [Filter<RunPtr<Metered>>; 1] {
    [("xquery", v(2), |cv| bome(evaluate(cv)))]
}

fn evaluate(mut cv: Cv<'_, Metered>) -> ValR<Datum> {
    let given = cv.0.pop_var();
    let file = json::text(&cv.0.pop_var().json);
    let run = cv.0.data();
    let query = run.xml.query(&file).ok_or_else(|| Error::str("the query was not loaded"))?;
    let has_context = query.uses_context() && !matches!(cv.1.json, Val::Null);
    let input = Input {
        context: has_context.then(|| document(run, &cv.1)).transpose()?.map(|it| it.node().into()),
        variables: variables(run, query, &file, &given)?,
        now: Some(run.now.into()),
        seed: run.draw_seed(),
        ..Input::default()
    };
    let began = effort::Reading::take();
    let result = query.evaluate(&input);
    meter::charge(200 + began.units_since().min(MOST_CHARGED) as usize);
    let mut items = result.map_err(|error| match error.code {
        Some(_) => Error::str(error),
        None => meter::abort(error.to_string()),
    })?;
    match items.len() {
        0 | 1 => items.pop().map_or(Ok(Datum::null()), |item| datum(item, Some(run))),
        _ => items.into_iter().map(|item| datum(item, None)).collect(),
    }
}

fn variables(run: &Run<'_>, query: &XQuery, file: &str, given: &Datum) -> ValR<Vec<(QName, Vec<Item>)>, Datum> {
    let Val::Obj(entries) = &given.json else { return Err(Error::typ(given.clone(), "object of variables")) };
    meter::walk(&given.json);
    let mut variables = Vec::new();
    for (key, value) in entries.iter() {
        let (key, before) = (json::text(key), variables.len());
        for name in query.external_variables().filter(|name| *name.local == *key) {
            let mut items = Vec::new();
            add_items(run, value, query.declared(name), &mut items)
                .map_err(|cause| Error::str(format!("${key} of {file}: {cause}")))?;
            variables.push((name.clone(), items));
        }
        if variables.len() == before {
            let names = Vec::from_iter(query.external_variables().map(|name| &*name.local));
            let advice = if names.is_empty() { "it has none".to_owned() } else { hint(&key, &names) };
            return Err(Error::str(format!("{file} has no external variable `{}`; {advice}", excerpt(&key))));
        }
    }
    Ok(variables)
}

/// Text is given untyped, so that the query converts it to the type that it declares.
fn add_items(run: &Run<'_>, value: &Val, declared: Declared, items: &mut Vec<Item>) -> Result<(), String> {
    let is_xml = || declared == Declared::Nodes || (declared == Declared::Anything && is_document(run, value));
    let atomic = match value {
        Val::Null => return Ok(()),
        Val::Arr(members) => return members.iter().try_for_each(|member| add_items(run, member, declared, items)),
        Val::TStr(_) | Val::BStr(_) if is_xml() => {
            let parsed = document(run, &Datum::given(value.clone(), Origin::Computed));
            items.push(parsed.map_err(|error| json::text(&error.into_val().json))?.node().into());
            return Ok(());
        }
        _ if declared == Declared::Nodes => return Err(format!("expected XML, found {}", excerpt(value))),
        Val::Bool(flag) => Atomic::from(*flag),
        Val::Num(number) => numeric(value, number),
        _ => Atomic::untyped(json::text(value)),
    };
    let is_converted = declared == Declared::Atomics && atomic.as_str().is_none();
    items.push(Item::Atomic(if is_converted { Atomic::untyped(&*atomic.text()) } else { atomic }));
    Ok(())
}

/// As a literal with these digits would be.
fn numeric(value: &Val, number: &Num) -> Atomic {
    let text = json::text(value);
    let exact = [Type::Integer, Type::Decimal].into_iter().find_map(|kind| Atomic::parse(&text, kind).ok());
    exact.unwrap_or_else(|| number::float(number).into())
}

/// With `run`, the tree of an XML result is kept for the next function that reads it.
fn datum(item: Item, run: Option<&Run<'_>>) -> ValR<Datum> {
    match item {
        Item::Node(node) if matches!(node.kind(), NodeKind::Element | NodeKind::Document) => {
            let is_whole = node.is_element()
                || (node.elements().count() == 1
                    && node.children().all(|it| it.kind() != NodeKind::Text || baton_xml::trim(it.value()).is_empty()));
            let mut result = Datum::from(Serializer::default().write(&[node.clone().into()]).map_err(Error::str)?);
            if is_whole {
                result.origin = Origin::Xml;
            }
            if let Some(run) = run.filter(|_| node.is_element()) {
                remember(run, &result, node.into_document().ok());
            }
            Ok(result)
        }
        Item::Atomic(Atomic::Boolean(flag)) => Ok(flag.into()),
        Item::Atomic(Atomic::Double(number)) => Ok(number.into()),
        Item::Atomic(atomic) if atomic.is_numeric() => {
            let exact = number::parse(&atomic.text()).map(|number| Datum::measured(Val::Num(number)));
            Ok(exact.unwrap_or_else(|| atomic.number().into()))
        }
        other => Ok(other.string().into_owned().into()),
    }
}
