//! Functions that tell of the instance, its composite, and the fault that is being handled.

use std::sync::Arc;

use baton_xml::{Node, SourceNode, xpath::Value as Outcome};

use super::{
    Answer,
    Body::{Placed, Plain},
    Bound, Row, constant,
};
use crate::bpel::{
    compile::Compiler,
    data::{function::Invocation, unusable},
    vendors::oracle::state::State,
};

pub const ROWS: &[Row] = &[
    ("getInstanceId", 0, 0, Plain(instance)),
    ("getComponentInstanceId", 0, 0, Plain(instance)),
    ("getCompositeInstanceId", 0, 0, Plain(instance)),
    ("getConversationId", 0, 0, Plain(instance)),
    ("getECID", 0, 0, Plain(instance)),
    ("getFlowId", 0, 0, Plain(instance)),
    ("generateGUID", 0, 0, Plain(guid)),
    ("generate-guid", 0, 0, Plain(guid)),
    // A title served Oracle's console.
    ("setCompositeInstanceTitle", 1, 1, Plain(|call| Ok(call.text(0).into()))),
    ("setFlowInstanceTitle", 1, 1, Plain(|call| Ok(call.text(0).into()))),
    ("getProcessId", 0, 0, Placed(|compiler, _, _| constant(compiler.source.written_name().to_owned()))),
    ("getComponentName", 0, 0, Placed(|compiler, _, _| component_name(compiler))),
    ("getCompositeName", 0, 0, Placed(|compiler, _, _| of_composite(compiler, "name", compiler.source.written_name()))),
    ("getProcessVersion", 0, 0, Placed(|compiler, _, _| of_composite(compiler, "revision", "1.0"))),
    ("getApplicationName", 0, 0, Plain(|_| Ok("default".into()))),
    ("getDomainId", 0, 0, Plain(|_| Ok("default".into()))),
    ("getPreference", 1, 1, Placed(|compiler, _, _| preference(compiler))),
    ("getFaultAsXML", 0, 0, Placed(|compiler, at, _| fault(compiler, at, Outcome::from))),
    ("getFaultName", 0, 0, Placed(|compiler, at, _| fault(compiler, at, |fault| field(&fault, "faultName").into()))),
    ("getFaultAsString", 0, 0, Placed(|compiler, at, _| fault(compiler, at, |fault| describe(&fault).into()))),
];

fn instance(call: &Invocation<'_>) -> Answer {
    Ok(call.execution()?.instance.to_string().into())
}

fn guid(call: &Invocation<'_>) -> Answer {
    Ok(format!("{:032x}", call.execution()?.unique()).into())
}

fn component_name(compiler: &mut Compiler<'_>) -> Bound {
    constant(State::of(compiler).component.name().unwrap_or(compiler.source.written_name()).to_owned())
}

fn of_composite(compiler: &mut Compiler<'_>, attribute: &str, otherwise: &str) -> Bound {
    let state = State::of(compiler);
    constant(state.component.composite.as_ref().and_then(|it| it.node.token(attribute)).unwrap_or(otherwise).to_owned())
}

fn preference(compiler: &mut Compiler<'_>) -> Bound {
    let properties = State::of(compiler).component.properties();
    Ok(Arc::new(move |call| {
        let wanted = ["bpel.preference.", "preference."].map(|start| format!("{start}{}", call.text(0)));
        Ok(properties.iter().find(|(name, _)| wanted.contains(name)).map_or("", |(_, value)| value).into())
    }))
}

/// Outside a fault handler it is empty.
fn fault(compiler: &mut Compiler<'_>, at: &SourceNode, read: fn(Node) -> Outcome) -> Bound {
    let state = State::of(compiler);
    let kept = at.node.lineage().find_map(|handler| state.caught.borrow().get(&handler).copied());
    Ok(Arc::new(move |call| match kept.zip(call.draft).and_then(|(kept, draft)| draft.get(kept)) {
        Some(fault) => Ok(read(fault.xml().map_err(unusable)?.root_element())),
        None => Ok("".into()),
    }))
}

fn field(fault: &Node, name: &str) -> String {
    fault.member(name).map(|it| it.text()).unwrap_or_default()
}

fn describe(fault: &Node) -> String {
    let (summary, detail) = (field(fault, "summary"), field(fault, "detail"));
    let data = fault.member("data").and_then(|data| data.elements().next()).map(|data| data.to_xml());
    let more = data.or(Some(detail).filter(|detail| *detail != summary)).map(|more| format!("\n{more}"));
    format!("{}: {summary}{}", field(fault, "faultName"), more.unwrap_or_default())
}
