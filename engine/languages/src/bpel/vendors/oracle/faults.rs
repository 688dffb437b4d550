//! `throw` and `catch`, with the message of the system faults, `bpelx:RuntimeFaultMessage`.
//!
//! A system fault has no data. A handler that asks for the message gets one made from the fault's code and cause.

use baton_model::{
    Fault, FaultData, FaultName, StandardFault, Value,
    process::{Activity, Catch, Expr, Formula, NodeId},
    soap::shape::Shape,
};
use baton_xml::{Builder, Node, QName};

use super::{
    names::{BPELX, NOTE},
    replay,
    state::State,
    system::part,
};
use crate::bpel::{
    compile::Compiler,
    data::{Draft, unusable},
    document::Construct,
};

fn message_type() -> QName {
    QName::new(BPELX, "RuntimeFaultMessage")
}

fn data(fault: &Fault, shape: &Shape, is_named: bool) -> Option<FaultData> {
    let is_system = is_named || fault.name.is_standard() || &*fault.name.namespace == BPELX;
    let (None, Shape::Message(message), true) = (&fault.data, shape, is_system) else { return fault.data.clone() };
    let parts = message.parts.iter().map(|item| item.holding(part(fault, &item.name).unwrap_or_default()));
    let parts = Vec::from_iter(parts.map(|document| Some(document.ok()?.root_element())));
    Some(shape.fault_data(message.join(&parts).ok()?))
}

/// Whether a handler around the `invoke` would take a failure of the call, and none names the engine's own.
pub fn is_handled(invoke: &Node) -> bool {
    let takes = |handler: &Node| {
        let is_of_call = |name: QName| name.is(BPELX, "remoteFault") || name.is(BPELX, "bindingFault");
        handler.qname("faultName").is_none_or(is_of_call)
            && handler.qname("faultMessageType").is_none_or(|name| name == message_type())
            && handler.attribute("faultElement").is_none()
    };
    let is_batons = |handler: &Node| handler.qname("faultName").is_some_and(|it| &*it.namespace == crate::NAMESPACE);
    let handlers = invoke.handlers_around();
    handlers.iter().any(takes) && !handlers.iter().any(is_batons)
}

pub fn catch(compiler: &mut Compiler<'_>, element: &Node, scope: NodeId) -> Option<NodeId> {
    let kept = element.text().contains("getFault").then(|| compiler.builder.hidden_variable("fault", scope));
    State::of(compiler).caught.borrow_mut().extend(kept.map(|kept| (element.clone(), kept)));
    let id = compiler.catch(element, scope)?;
    let is_system = element.qname("faultMessageType") == Some(message_type());
    let variable = compiler.declared.variables.get(element).filter(|_| is_system).cloned();
    let Activity::Catch(Catch { name, fit, bind, .. }) = &mut compiler.builder.node_mut(id).activity else {
        return Some(id);
    };
    if *name == Some(FaultName::new(BPELX, "invalidVariables")) {
        *name = Some(StandardFault::InvalidVariables.name());
    }
    if let Some(variable) = variable {
        let (is_named, shape) = (name.is_some(), variable.shape.clone());
        *bind = Some(Formula::with_input(&variable.name.clone(), move |_, fault| {
            Ok(Vec::from_iter(data(fault, &variable.shape, is_named).map(|data| (variable.id, data.value))))
        }));
        *fit = Some(Formula::with_input("bpelx:RuntimeFaultMessage", move |_, fault| {
            Ok(data(fault, &shape, is_named).and_then(|data| shape.fit(&data)))
        }));
    }
    if let Some(kept) = kept {
        let plain = bind.take();
        let text = plain.as_ref().map_or("", Formula::text).to_owned();
        *bind = Some(Formula::with_input(&text, move |env, fault| {
            let mut changes = plain.as_ref().map_or(Ok(Vec::new()), |plain| plain.apply(env, fault))?;
            changes.push((kept, as_xml(fault)?));
            Ok(changes)
        }));
    }
    Some(id)
}

/// A fault as `ora:getFaultAsXML()` gives it.
fn as_xml(fault: &Fault) -> Result<Value, Fault> {
    let mut builder = Builder::new();
    builder.start_element(&QName::new("", "bpelFault"));
    builder.start_element(&QName::new("", "faultName")).text(&fault.name.to_string()).end_element();
    for name in ["code", "summary", "detail"] {
        builder.start_element(&QName::new("", name)).text(part(fault, name).unwrap_or_default()).end_element();
    }
    if let Some(data) = fault.data.as_ref().and_then(|data| data.value.xml().ok()) {
        builder.start_element(&QName::new("", "data")).copy(&data.root_element());
    }
    builder.finish().map(Value::from_xml).map_err(unusable)
}

pub fn throw(compiler: &mut Compiler<'_>, element: &Node) -> Option<Activity> {
    let name = element.qname("faultName")?;
    if name.is(BPELX, "replay") {
        return replay::throw(compiler, element);
    } else if name.is(BPELX, "rollback") {
        let message = "`bpelx:rollback` is not supported, since no transaction spans a process's calls; throw a fault \
                       of your own, and undo the calls in a <compensationHandler>";
        compiler.error(element, "vendorExtension", message.to_owned());
        return None;
    }
    let Some(cause) = element.attribute_ns(NOTE, "because") else { return compiler.throw(element) };
    // An assertion's message is an expression, or else plain words.
    let written = element.element(NOTE, "message");
    let expression = written.as_ref().and_then(|it| compiler.expression(it));
    let expression = expression.filter(|it| it.xpath.as_ref().is_some_and(|xpath| !xpath.uses_context()));
    let words = written.map_or_else(|| cause.to_owned(), |it| it.own_text().trim().to_owned());
    let name = FaultName::new(&name.namespace, &name.local);
    Some(Activity::Throw(Expr::new(&name.local.clone(), move |env| {
        let computed = expression.as_ref().map(|it| it.evaluate(&Draft::new(env))).transpose()?;
        Ok(Fault::new(name.clone(), computed.map_or_else(|| words.clone(), |it| it.string().into_owned())))
    })))
}
