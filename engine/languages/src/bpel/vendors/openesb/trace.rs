//! `sxt:trace`: lines for the log as an activity starts or completes. One that cannot be evaluated never faults.

use baton_model::{
    Fault, Value,
    process::{Activity, Expr, LogLevel, NodeId},
    soap::shape::text_of,
};
use baton_xml::Node;

use super::names;
use crate::bpel::{
    compile::Compiler,
    data::{
        ANONYMOUS, Draft,
        copy::{Copy, Destination, FromSpec},
        datum::Datum,
        unusable,
    },
    document::Construct,
};

fn is_scope(node: &Node) -> bool {
    matches!(node.local_name(), "process" | "scope")
}

/// The `log` and `alert` elements for an activity, the outermost first. Those of a scope, a handler or a branch go with
/// the activity inside it, where its variables exist.
fn lines(activity: &Node) -> Vec<Node> {
    if is_scope(activity) {
        return Vec::new();
    }
    let mut holders = vec![activity.clone()];
    while let Some(inner) = holders.last().filter(|inner| inner.is_activity())
        && let Some(outer) = inner.parent().filter(|outer| is_scope(outer) || !outer.is_activity())
    {
        holders.push(outer);
    }
    let children = holders.iter().rev().flat_map(Node::elements);
    children.filter(|it| names::extension(it.namespace()) == Some("Trace")).flat_map(|trace| trace.members()).collect()
}

/// What the node `id` does: what `build` makes of a node, between the activity's lines.
pub fn around(
    compiler: &mut Compiler<'_>,
    activity: &Node,
    id: NodeId,
    build: impl FnOnce(&mut Compiler<'_>, NodeId) -> Option<Activity>,
) -> Option<Activity> {
    let (after, before): (Vec<_>, Vec<_>) =
        lines(activity).into_iter().partition(|line| line.token("location") == Some("onComplete"));
    if before.is_empty() && after.is_empty() {
        return build(compiler, id);
    }
    let mut steps = Vec::from_iter(before.iter().filter_map(|line| log(compiler, line, id)));
    let inner = compiler.reserve_inner(id);
    let built = build(compiler, inner)?;
    compiler.builder.fill(inner, built);
    steps.push(inner);
    steps.extend(after.iter().filter_map(|line| log(compiler, line, id)));
    Some(Activity::Sequence(steps))
}

fn log(compiler: &mut Compiler<'_>, line: &Node, parent: NodeId) -> Option<NodeId> {
    let level = match line.token("level").unwrap_or_default() {
        "severe" | "fatal" | "critical" | "major" => LogLevel::Error,
        "warning" | "minor" => LogLevel::Warn,
        "config" | "fine" | "finer" | "finest" => LogLevel::Debug,
        _ => LogLevel::Info,
    };
    let from = line.elements().find(|child| child.local_name() == "from");
    let Some(source) = from.as_ref().and_then(|from| compiler.hooks.source(compiler, from)) else {
        let message = format!("<{}> writes nothing; give it a <from> that can be read here", line.qualified_name());
        compiler.warning(line, "vendorExtension", message);
        return None;
    };
    let keep = |datum, draft: &mut Draft| {
        let text = match datum {
            Datum::Element(element) => element.to_xml(),
            Datum::Text(text) => text,
        };
        draft.set(ANONYMOUS, Value::string(text));
        Ok(())
    };
    let copy = Copy::new(source, Destination::Other(Box::new(keep)));
    let text = Expr::new(from?.own_text().trim(), move |env| {
        Ok(read(&copy, Draft::new(env)).unwrap_or_else(|fault| format!("(no trace: {})", fault.message)))
    });
    let id = compiler.builder.reserve(Some(parent), "log", None, line.position());
    compiler.builder.fill(id, Activity::Log { level, text });
    Some(id)
}

fn read(copy: &Copy, mut draft: Draft) -> Result<String, Fault> {
    if let FromSpec::Message(variable) = &copy.from {
        return Ok(variable.value(&draft)?.xml().map_err(unusable)?.to_xml());
    }
    copy.run(&mut draft)?;
    text_of(&draft.get(ANONYMOUS).unwrap_or_else(Value::null)).map_err(unusable)
}
