//! Handlers. In BPEL4WS 1.1 they declare no variable, but fill one of the scope around them.

use baton_xml::{Node, QName};

use super::Upgrade;
use crate::bpel::document::{BPEL4WS, DRAFT, EXECUTABLE};
use crate::bpel::tree::Element;

/// The children of a handler or a `forEach` that are not its activity.
const BEFORE_ACTIVITY: [&str; 12] = [
    "documentation",
    "annotation",
    "correlations",
    "fromParts",
    "for",
    "until",
    "repeatEvery",
    "sources",
    "targets",
    "startCounterValue",
    "finalCounterValue",
    "completionCondition",
];

/// Puts something around the activity of a construct.
fn wrap(holder: &mut Element, around: impl FnOnce(&Element, Element) -> Element) {
    let is_activity = |child: &Element| !BEFORE_ACTIVITY.contains(&child.local());
    let own = holder.children.iter().position(|it| is_activity(it) && it.name.namespace == holder.name.namespace);
    if let Some(index) = own.or_else(|| holder.children.iter().rposition(is_activity)) {
        let activity = holder.children.remove(index);
        holder.children.insert(index, around(holder, activity));
    }
}

/// The `variable` that has this name around a handler.
fn declaration(handler: &Node, name: &str) -> Option<Node> {
    handler.ancestors().flat_map(|it| it.listed("variables")).find(|it| it.token("name") == Some(name))
}

/// Gives a handler a variable of its own, which it first copies to the one that `attribute` names.
fn fill_outer(handler: &mut Element, attribute: &str, types: [&str; 2]) -> Option<()> {
    let outer = handler.get(attribute).filter(|_| types.iter().all(|it| handler.get(it).is_none()))?.to_owned();
    let declaration = declaration(&handler.origin, &outer)?;
    let mut given = types.into_iter().zip(["messageType", "element"]);
    let (type_attribute, name) = given.find_map(|(own, declared)| Some((own, declaration.qname(declared)?)))?;
    let own = format!("{outer}-received");
    handler.set(attribute, &own);
    handler.set_name(type_attribute, &name);
    wrap(handler, |at, activity| {
        let ends = [at.beside("from").with("variable", &own), at.beside("to").with("variable", &outer)];
        at.beside("sequence").holding([at.beside("assign").holding([at.beside("copy").holding(ends)]), activity])
    });
    Some(())
}

impl Upgrade<'_> {
    pub(super) fn fault_name(&self, element: &mut Element) {
        if let Some(name) = element.origin.qname("faultName").filter(|it| self.is_bpel4ws && &*it.namespace == BPEL4WS)
        {
            let local = if &*name.local == "invalidReply" { "missingRequest" } else { &name.local };
            element.set_name("faultName", &QName::new(EXECUTABLE, local));
        }
    }

    pub(super) fn catch(&self, catch: &mut Element) {
        self.fault_name(catch);
        fill_outer(catch, "faultVariable", ["faultMessageType", "faultElement"]);
    }

    /// Before there were termination handlers, a scope caught the fault `forcedTermination`.
    pub(super) fn termination_handler(&self, scope: &mut Element) {
        let is_termination = |catch: &mut Element| {
            let name = catch.origin.qname("faultName");
            name.is_some_and(|name| {
                self.is_bpel4ws && [BPEL4WS, DRAFT].iter().any(|it| name.is(it, "forcedTermination"))
            })
        };
        let Some(handlers) = scope.child("faultHandlers") else { return };
        let Some(catch) = handlers.children.extract_if(.., is_termination).next() else { return };
        let is_earlier = |it: &Element| matches!(it.local(), "faultHandlers" | "compensationHandler");
        let index = scope.children.iter().rposition(is_earlier).map_or(0, |last| last + 1);
        scope.children.insert(index, catch.beside("terminationHandler").holding(catch.children));
    }

    pub(super) fn event_handler(&self, handler: &mut Element) {
        if handler.name == self.name("onMessage") {
            handler.rename("onEvent");
            fill_outer(handler, "variable", ["messageType", "element"]);
        }
        if handler.name == self.name("onEvent") || handler.name == self.name("onAlarm") {
            self.scoped(handler);
        }
    }

    /// Makes the activity of a construct a scope, unless it is one.
    pub(super) fn scoped(&self, holder: &mut Element) {
        wrap(holder, |at, it| if it.name == self.name("scope") { it } else { at.beside("scope").holding([it]) });
    }
}
