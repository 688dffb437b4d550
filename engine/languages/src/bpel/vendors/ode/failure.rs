//! Activity failure: a call that gets neither its answer nor a declared fault.
//!
//! It is tried again as `failureHandling` says. Then it waits for an operator, as an incident, or is a fault.

use baton_model::{
    Fault, FaultName, Response, Span, Target,
    process::{Activity, Expr, Formula, Invoke, NodeId},
};
use baton_xml::Node;

use super::names::RECOVERY;
use crate::bpel::compile::Compiler;

const MOST_RETRIES: u32 = 1000;

/// The nearest around the activity, or else that of its partner link or its process in `deploy.xml`.
fn handling(compiler: &Compiler<'_>, invoke: &Node) -> Option<(Node, std::sync::Arc<str>)> {
    let links = compiler.settings.of(invoke.token("partnerLink")?, "partnerRole").map(|setting| &setting.origin);
    let holders = invoke.lineage().map(|node| compiler.source.origin(&node));
    holders.chain(links.chain(&compiler.settings.entries).cloned()).find_map(|holder| {
        Some((holder.node.elements().find(|child| child.local_name() == "failureHandling")?, holder.file))
    })
}

pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, id: NodeId, mut call: Invoke) -> Option<Activity> {
    call.read = undeclared_fails(compiler, element, call.read)?;
    let Some((handling, file)) = handling(compiler, element) else { return Some(Activity::Invoke(Box::new(call))) };
    let child = |name| handling.elements().find(|child| child.local_name() == name);
    let mut number = |name, most: u32| {
        let Some(node) = child(name) else { return Some(0) };
        let number = node.text().trim().parse().ok().filter(|number| *number <= most);
        if number.is_none() {
            let message = format!("expected <{name}> to be a whole number from 0 to {most}, found `{}`", node.text());
            compiler.diagnostics.error(&file, node.position(), "invalidValue", message);
        }
        number
    };
    let (count, seconds) = (number("retryFor", MOST_RETRIES)?, number("retryDelay", 31_536_000)?);

    let settings =
        compiler.settings.of_operation(element.token("partnerLink")?, "partnerRole", element.token("operation")?);
    if settings.iter().all(|setting| setting.retry.is_none()) {
        let delay = Span::from_millis(i64::from(seconds) * 1000);
        call.retry = Expr::new(&format!("{count} times after {delay}"), move |_| Ok(vec![delay; count as usize]));
        let (text, plain) = (call.call.text().to_owned(), call.call);
        call.call = Expr::new(&text, move |env| {
            let mut call = plain.eval(env)?;
            if let Target::Http(request) = &mut call.target {
                request.once &= count == 0;
            }
            Ok(call)
        });
    }
    if !child("faultOnFailure").is_some_and(|it| matches!(it.text().trim(), "true" | "1")) {
        return Some(Activity::Invoke(Box::new(call)));
    }
    let fault = |cause| Fault::new(FaultName::new(RECOVERY, "activityFailure"), cause);
    Some(compiler.throwing_on_failure(element, id, call, "activityFailure", fault))
}

/// A fault that the operation does not declare stays one only if some `catch` names it or its element.
fn undeclared_fails(
    compiler: &Compiler<'_>,
    element: &Node,
    read: Formula<Response, baton_model::Value>,
) -> Option<Formula<Response, baton_model::Value>> {
    let interaction = compiler.source.interaction(element, compiler.definitions)?;
    let declared =
        interaction.operation.faults.keys().map(|name| FaultName::new(&interaction.port_type.name.namespace, name));
    let catches = compiler.source.constructs().iter().filter(|node| node.local_name() == "catch");
    let named = catches.flat_map(|catch| catch.qname("faultName").into_iter().chain(catch.qname("faultElement")));
    let known = Vec::from_iter(declared.chain(named.map(|name| FaultName::new(&name.namespace, &name.local))));
    Some(Formula::with_input("", move |env, response: &Response| {
        read.apply(env, response).map_err(|fault| {
            if fault.from_engine || response.fault.is_some() || known.contains(&fault.name) {
                return fault;
            }
            let message = format!("the partner sent the undeclared fault {}: {}", fault.name, fault.message);
            Fault { status: fault.status, ..Fault::call_failed(message) }
        })
    }))
}
