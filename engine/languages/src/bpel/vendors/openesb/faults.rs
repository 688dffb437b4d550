//! System faults. Whatever goes wrong with a call, other than a fault that its operation declares, is
//! `sxeh:systemFault`, with its cause as the data.
//!
//! A call that fails where no handler would take that fault stays an incident, which an operator can retry.

use baton_model::{
    Fault, FaultData, FaultName, Response, StandardFault, Value,
    process::{Activity, Catch, Expr, Formula, Invoke, NodeId, Scope, Timer},
    soap::shape::Shape,
    wsdl::DataType,
};
use baton_xml::{Node, QName};

use super::names::ERROR_HANDLING;
use crate::bpel::{compile::Compiler, document::Construct};

/// The status with which a process answers when it has failed, and not replied.
const UNHANDLED: u16 = 500;

fn message_type() -> QName {
    QName::new(ERROR_HANDLING, "faultMessage")
}

/// The data of a system fault, if the process knows the message.
#[derive(Clone)]
struct Cause(Option<Shape>);

impl Cause {
    fn new(compiler: &mut Compiler<'_>) -> Self {
        Self(compiler.shapes.of("", DataType::Message(message_type())))
    }

    fn data(&self, text: &str) -> Option<FaultData> {
        let Some(shape @ Shape::Message(message)) = &self.0 else { return None };
        Some(shape.fault_data(Value::from_xml(message.parts.first()?.holding(text).ok()?)))
    }

    fn fault(&self, text: String) -> Fault {
        Fault { data: self.data(&text), ..Fault::new(FaultName::new(ERROR_HANDLING, "systemFault"), text) }
    }
}

fn describe(fault: &Fault) -> String {
    let data = fault.data.as_ref().and_then(|data| data.value.xml().ok());
    let data = data.map(|document| format!("; its data is {}", document.to_xml())).unwrap_or_default();
    format!("{}: {}{data}", fault.name, fault.message)
}

/// A standard fault has no data, but a handler for the system's message takes it too, with its cause.
pub fn catch(compiler: &mut Compiler<'_>, element: &Node, scope: NodeId) -> Option<NodeId> {
    let id = compiler.catch(element, scope)?;
    if element.qname("faultMessageType") != Some(message_type()) {
        return Some(id);
    }
    let (cause, variable) = (Cause::new(compiler), compiler.declared.variables.get(element)?.clone());
    let data = move |fault: &Fault| match &fault.data {
        None if fault.name.is_standard() => cause.data(&describe(fault)),
        data => data.clone(),
    };
    if let Activity::Catch(Catch { fit: Some(fit), bind: Some(bind), .. }) = &mut compiler.builder.node_mut(id).activity
    {
        let bound = data.clone();
        *bind = Formula::with_input(bind.text(), move |_, fault: &Fault| {
            Ok(Vec::from_iter(bound(fault).map(|data| (variable.id, data.value))))
        });
        *fit = Formula::with_input(fit.text(), move |_, fault| Ok(data(fault).and_then(|it| variable.shape.fit(&it))));
    }
    Some(id)
}

/// An alarm that cannot be set keeps its scope from starting.
pub fn scope(mut scope: Scope) -> Scope {
    fn starting<T: 'static>(formula: Expr<T>) -> Expr<T> {
        let text = formula.text().to_owned();
        Expr::new(&text, move |env| {
            formula.eval(env).map_err(|fault| match fault.from_engine {
                true => fault,
                false => Fault::standard(StandardFault::ScopeInitializationFailure, describe(&fault)),
            })
        })
    }
    for alarm in &mut scope.alarms {
        alarm.first = alarm.first.take().map(|timer| match timer {
            Timer::For(duration) => Timer::For(starting(duration)),
            Timer::Until(deadline) => Timer::Until(starting(deadline)),
        });
    }
    scope
}

/// Whether a handler around the `invoke` would take a system fault, and none names the engine's own.
fn is_handled(invoke: &Node) -> bool {
    let handlers = invoke.handlers_around();
    let takes = |handler: &Node| {
        handler.qname("faultName").is_none_or(|name| name == QName::new(ERROR_HANDLING, "systemFault"))
            && handler.qname("faultMessageType").is_none_or(|name| name == message_type())
            && handler.attribute("faultElement").is_none()
    };
    let is_batons = |handler: &Node| handler.qname("faultName").is_some_and(|it| &*it.namespace == crate::NAMESPACE);
    handlers.iter().any(takes) && !handlers.iter().any(is_batons)
}

/// What the node `id` does for an `invoke`.
pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, id: NodeId, mut call: Invoke) -> Option<Activity> {
    let interaction = compiler.source.interaction(element, compiler.definitions)?;
    let namespace = &interaction.port_type.name.namespace;
    let declared = Vec::from_iter(interaction.operation.faults.keys().map(|name| FaultName::new(namespace, name)));
    let (cause, read) = (Cause::new(compiler), call.read);
    let undeclared = cause.clone();
    call.read = Formula::with_input("", move |env, response: &Response| {
        read.apply(env, response).map_err(|fault| {
            let is_unhandled = response.fault.is_some() && response.status == UNHANDLED;
            match fault.from_engine || (declared.contains(&fault.name) && !is_unhandled) {
                true => fault,
                false => Fault { status: fault.status, ..undeclared.fault(describe(&fault)) },
            }
        })
    });
    if !is_handled(element) {
        return Some(Activity::Invoke(Box::new(call)));
    }
    let settings =
        compiler.settings.of_operation(element.token("partnerLink")?, "partnerRole", &interaction.operation.name);
    if settings.iter().all(|setting| setting.retry.is_none()) {
        call.retry = Expr::new("", |_| Ok(Vec::new()));
    }
    Some(compiler.throwing_on_failure(element, id, call, "sxeh:systemFault", move |why| cause.fault(why)))
}
