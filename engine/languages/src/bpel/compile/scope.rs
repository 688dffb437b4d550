//! Scopes, their handlers, and the faults that those catch.

use std::mem;

use baton_model::{
    Fault, FaultName,
    fault::BPEL_NAMESPACE,
    process::{Activity, Catch, EventAlarm, Expr, Formula, NodeId, Scope},
};
use baton_xml::Node;

use super::Compiler;
use crate::bpel::{
    data::{Draft, expression::Expression},
    document::{Construct, is_bpel_namespace},
};

const HANDLERS: [&str; 4] = ["catch", "catchAll", "compensationHandler", "terminationHandler"];

/// The engine's own faults have no namespace, which a process cannot easily write, so Baton's stands for none.
fn fault_name(element: &Node) -> Option<FaultName> {
    let name = element.qname("faultName")?;
    let namespace = match &*name.namespace {
        crate::NAMESPACE => "",
        standard if is_bpel_namespace(standard) => BPEL_NAMESPACE,
        other => other,
    };
    Some(FaultName::new(namespace, &name.local))
}

fn enclosing_scope(element: &Node) -> Option<Node> {
    element.lineage().skip(1).find(|node| matches!(node.local_name(), "process" | "scope" | "invoke"))
}

impl Compiler<'_> {
    pub fn scope(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        self.declare_all(element, id)?;
        let initialised = element.listed("variables").filter(|variable| variable.member("from").is_some());
        let mut initialisers = self.conversation_initialisers(element);
        initialisers.extend(initialised.map(|variable| self.initialiser(&variable)).collect::<Option<Vec<_>>>()?);
        let body = self.body(element, id)?;
        let mut scope =
            Scope { initialisers, isolated: element.is_set("isolated"), ..self.handled(element, id, body)? };
        for handler in element.members_named("eventHandlers").flat_map(|handlers| handlers.members()) {
            // The scope of an `onEvent` declares names that the event itself uses, so it comes first.
            let body = self.body(&handler, id)?;
            if handler.local_name() == "onEvent" {
                scope.events.push((self.require(&handler, |compiler| compiler.inbound(&handler, id))?, body));
            } else {
                let has_start = handler.member("for").or_else(|| handler.member("until")).is_some();
                let first = if has_start { Some(self.timer(&handler)?) } else { None };
                let repeat_every = self.optional_formula(handler.member("repeatEvery"), Expression::duration)?;
                scope.alarms.push(EventAlarm { first, repeat_every, body });
            }
        }
        Some(Activity::Scope(Box::new(scope)))
    }

    /// Makes `id` the target of a `compensateScope` that names the element, unless it has one.
    pub fn name_scope(&mut self, element: &Node, id: NodeId) {
        if let (Some(around), Some(name)) = (enclosing_scope(element), element.token("name")) {
            self.named_scopes.entry((around, name.to_owned())).or_insert(id);
        }
    }

    /// A scope around `body`, with the fault, compensation and termination handlers of a scope or an `invoke`.
    pub fn handled(&mut self, element: &Node, id: NodeId, body: NodeId) -> Option<Scope> {
        self.name_scope(element, id);
        let handlers = element.fault_handlers();
        Some(Scope {
            catches: handlers.iter().map(|it| self.hooks.catches(self, it, id)).collect::<Option<Vec<_>>>()?.concat(),
            compensation: element.member("compensationHandler").and_then(|handler| self.body(&handler, id)),
            termination: element.member("terminationHandler").and_then(|handler| self.body(&handler, id)),
            exit_on_standard_fault: element.inherited_flag("exitOnStandardFault"),
            ..Scope::around(body)
        })
    }

    pub fn catch(&mut self, element: &Node, scope: NodeId) -> Option<NodeId> {
        let kind = if element.local_name() == "catch" { "catch" } else { "catchAll" };
        let id = self.builder.reserve(Some(scope), kind, None, element.position());
        let (mut fit, mut bind) = (None, None);
        if let Some(name) = element.token("faultVariable") {
            let variable = self.declare_variable(element, "faultVariable", id)?;
            bind = Some(Formula::with_input(name, move |_, fault: &Fault| {
                Ok(fault.data.iter().map(|data| (variable.id, data.value.clone())).collect())
            }));
            let declared = element.token("faultMessageType").or_else(|| element.token("faultElement"))?;
            fit = Some(Formula::with_input(declared, move |_, fault: &Fault| {
                Ok(fault.data.as_ref().and_then(|data| variable.shape.fit(data)))
            }));
        }
        let body = self.body(element, id)?;
        self.builder.fill(id, Activity::Catch(Catch { name: fault_name(element), fit, bind, body }));
        Some(id)
    }

    pub fn throw(&mut self, element: &Node) -> Option<Activity> {
        let name = fault_name(element)?;
        let variable = self.variable_in(element, "faultVariable");
        Some(Activity::Throw(Expr::new(element.token("faultName")?, move |env| {
            let data =
                variable.as_ref().map(|it| it.complete(&Draft::new(env)).map(|value| it.shape.fault_data(value)));
            Ok(Fault { data: data.transpose()?, ..Fault::new(name.clone(), "thrown by the process") })
        })))
    }

    pub fn resolve_compensations(&mut self) {
        for (id, element) in mem::take(&mut self.compensations) {
            let target = self.require(&element, |compiler| {
                let handler = element.lineage().find(|node| HANDLERS.contains(&node.local_name()))?;
                compiler.named_scopes.get(&(enclosing_scope(&handler)?, element.token("target")?.to_owned())).copied()
            });
            self.builder.fill(id, Activity::Compensate { target });
        }
    }
}
