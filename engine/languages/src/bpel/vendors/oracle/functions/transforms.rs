//! Functions that run a stylesheet or a query of the deployment.

use std::sync::Arc;

use baton_model::{Fault, StandardFault};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{Atomic, Call, Item, Value as Outcome},
    xquery::{Declared, Input, Options, Source},
    xslt::Output,
};

use super::{Body::Placed, Bound, Calls, MANY, Row, element, selected, unfit};
use crate::{
    bpel::{
        compile::Compiler,
        data::{
            fail,
            function::{Execution, Invocation},
            lvalue::alone,
            xquery::rooted,
        },
        vendors::oracle::{component::location, names::is_vendors, state::State},
    },
    query::Loader,
};

type Parameters = Result<Vec<(QName, Outcome)>, Fault>;

pub const ROWS: &[Row] = &[
    ("doXSLTransformForDoc", 2, MANY, Placed(|compiler, at, call| stylesheet(compiler, at, call, as_documents))),
    ("doXSLTransform", 2, MANY, Placed(|compiler, at, call| stylesheet(compiler, at, call, |call| Ok(pairs(call, 2))))),
    ("processXSLT", 2, 3, Placed(|compiler, at, call| stylesheet(compiler, at, call, listed))),
    ("processXQuery", 1, MANY, Placed(query)),
    ("processXQuery10", 1, MANY, Placed(query)),
    ("processXQuery2004", 1, MANY, Placed(query)),
];

/// The path of the file that a function's first argument names.
pub fn locate(compiler: &mut Compiler<'_>, at: &SourceNode, written: Option<&str>) -> Result<String, String> {
    let written = written.ok_or("a file whose name is computed is not supported; write its location in quotes")?.trim();
    let bundle = compiler.unit.bundle;
    State::of(compiler).component.locate(bundle, &at.file, written).ok_or_else(|| {
        let lacking = bundle.lacking_in_library(&at.file, written);
        lacking.unwrap_or_else(|| {
            format!("`{written}` is not in the deployment, and nothing is fetched from outside it; add the file")
        })
    })
}

/// As [`locate`]. One that ran another could run itself.
fn program(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Result<String, String> {
    if at.file != compiler.source.file {
        return Err(format!("{}() can be called only by a process; import the file instead", call.name.local));
    }
    locate(compiler, at, call.arguments[0])
}

/// The arguments from this one on, which are names and values in turn.
fn pairs(call: &Invocation<'_>, first: usize) -> Vec<(QName, Outcome)> {
    let pairs = call.arguments.get(first..).unwrap_or_default().as_chunks().0.iter();
    pairs.map(|[name, value]| (QName::new("", name.string().trim()), value.clone())).collect()
}

/// An element is passed as the document that has it as its root.
fn as_documents(call: &Invocation<'_>) -> Parameters {
    let document = |value| match value {
        Outcome::Nodes(nodes) if nodes.len() == 1 && nodes[0].is_element() => Ok(alone(&nodes[0])?.root().into()),
        other => Ok::<_, Fault>(other),
    };
    pairs(call, 2).into_iter().map(|(name, value)| Ok((name, document(value)?))).collect()
}

/// The third argument has an `item` for each, with its `name` and `value`.
fn listed(call: &Invocation<'_>) -> Parameters {
    let field = |item: &Node, name| item.elements().find(|it| it.local_name() == name).map(|it| it.text());
    let items = selected(call, 2).iter().flat_map(Node::elements);
    Ok(items
        .filter_map(|item| Some((QName::new("", field(&item, "name")?.trim()), field(&item, "value")?.into())))
        .collect())
}

fn stylesheet(
    compiler: &mut Compiler<'_>,
    at: &SourceNode,
    call: &Call<'_>,
    parameters: fn(&Invocation<'_>) -> Parameters,
) -> Bound {
    let path = program(compiler, at, call)?;
    let compiled = compiler.stylesheet(&at.node, &location(&at.file, &path)).ok_or("the stylesheet cannot be read")?;
    Ok(Arc::new(move |call| {
        let Ok(source) = element(call, 1) else {
            return fail(StandardFault::XsltInvalidSource, format!("the source for `{path}` is not an element"));
        };
        let mapping = compiled.as_ref().as_ref().or_else(unfit)?;
        match mapping.run(&alone(&source)?, &parameters(call)?, call.execution).or_else(unfit)? {
            Output::Document(document) => Ok(document.root_element().into()),
            Output::Fragment(fragment) => Ok(Outcome::Nodes(fragment.node().elements().collect())),
            Output::Text(text) => Ok(text.into()),
        }
    }))
}

/// After the file come names and values in turn. One argument before those is the context item.
fn query(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let (path, bundle) = (program(compiler, at, call)?, compiler.unit.bundle);
    let text = bundle.get(&path).and_then(|bytes| baton_xml::decode(bytes, None).ok());
    let text = text.ok_or_else(|| format!("`{path}` is not text; save it as UTF-8"))?;
    let host_namespaces = text.split(['"', '\'']).filter(|it| is_vendors(it)).map(str::to_owned).collect();
    let mut loader = Loader::new(bundle);
    let compiled = loader.compile(&Source::new(&*path, text), &Options { host_namespaces, ..Options::default() });
    compiler.files.extend(loader.read.into_iter().chain([Arc::from(&*path)]));
    let query = compiled.map_err(|error| error.to_string())?;
    let calls = Calls::bind(compiler, &SourceNode::new(&*path, at.node.clone()), &query.calls());
    let calls = calls.map_err(|why| format!("in `{path}`, {why}"))?;
    Ok(Arc::new(move |call| {
        let has_context = call.arguments.len().is_multiple_of(2);
        let passed = |(name, value): (QName, Outcome)| {
            let items = match (query.declared(&name), value) {
                (Declared::Atomics, value @ (Outcome::String(_) | Outcome::Number(_))) => {
                    vec![Item::Atomic(Atomic::untyped(value.string()))]
                }
                (_, value) => value.into(),
            };
            (name, items)
        };
        let input = Input {
            context: has_context.then(|| Ok::<_, Fault>(Item::Node(alone(&element(call, 1)?)?.root()))).transpose()?,
            variables: pairs(call, 1 + usize::from(has_context)).into_iter().map(passed).collect(),
            now: call.execution.map(|it| it.now),
            seed: call.execution.map(Execution::unique),
            ..Input::default()
        };
        let items = query.evaluate_with(&input, &mut calls.host(Vec::new(), call.execution)).or_else(unfit)?;
        items.into_iter().map(rooted).collect::<Result<Vec<_>, _>>().map(Outcome::from)
    }))
}
