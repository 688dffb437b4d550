//! Scopes and their fault, compensation, termination and event handlers (SA00003, SA00006 to SA00008, SA00077 to
//! SA00081, SA00083, SA00091 to SA00093).

use std::collections::{HashMap, HashSet};

use baton_model::fault::StandardFault;
use baton_xml::Node;

use super::{
    context::{Context, label},
    imported::given,
};
use crate::bpel::document::{Construct, is_bpel_namespace};

pub(super) fn check(cx: &mut Context) {
    for node in cx.process.constructs() {
        match node.local_name() {
            "faultHandlers" | "eventHandlers" => handler_list(cx, node),
            "catch" => catch(cx, node),
            "compensationHandler" => compensation_handler(cx, node),
            "rethrow" | "compensate" | "compensateScope" => placement(cx, node),
            "scope" => isolation(cx, node),
            _ => {}
        }
    }
    for owner in cx.all(&["process", "scope", "invoke"]) {
        distinct_catches(cx, owner);
    }
    compensation_targets(cx);
}

/// Whether an element is a fault, compensation or termination handler.
pub(super) fn is_handler(node: &Node) -> bool {
    matches!(node.local_name(), "catch" | "catchAll" | "compensationHandler" | "terminationHandler")
}

/// The process, scope or `invoke` that a handler belongs to.
pub(super) fn owner(handler: &Node) -> Option<Node> {
    handler.ancestors().find(|node| node.local_name() != "faultHandlers")
}

/// The process, scope or handler that immediately encloses an activity.
fn encloser(activity: &Node) -> Option<Node> {
    activity.ancestors().find(|node| is_handler(node) || matches!(node.local_name(), "scope" | "process"))
}

fn handler_list(cx: &mut Context, list: &Node) {
    let (code, handlers) = match list.local_name() {
        "faultHandlers" => ("SA00080", ["catch", "catchAll"]),
        _ => ("SA00083", ["onEvent", "onAlarm"]),
    };
    if !list.members().any(|member| handlers.contains(&member.local_name())) {
        cx.error(list, code, format!("{} is empty; add <{}>, or remove it", label(list), handlers.join("> or <")));
    }
}

fn catch(cx: &mut Context, catch: &Node) {
    match given(catch, &["faultVariable", "faultMessageType", "faultElement"]).as_slice() {
        [] if catch.attribute("faultName").is_none() => {
            cx.error(
                catch,
                "missingAttribute",
                "<catch> needs `faultName` or `faultVariable`; add one, or use <catchAll>",
            );
        }
        [] | ["faultVariable", _] => {}
        ["faultVariable", ..] => {
            cx.error(catch, "SA00081", "`faultVariable` needs `faultMessageType` or `faultElement`; give exactly one");
        }
        [attribute, ..] => {
            cx.error(
                catch,
                "SA00081",
                format!("`{attribute}` is the type of `faultVariable`; add that, or remove this"),
            );
        }
    }
    if let Some(data) = cx.process.variable_type(catch, cx.definitions) {
        cx.require_type(catch, &data);
    }
    if let Some(fault) = catch.qname("faultName")
        && is_bpel_namespace(&fault.namespace)
        && fault.local.parse::<StandardFault>().is_ok_and(|fault| fault != StandardFault::JoinFailure)
        && catch.inherited_flag("exitOnStandardFault")
    {
        let message = format!(
            "`{}` cannot be caught where exitOnStandardFault is `yes`; remove the <catch>, or set it to `no` on this scope",
            fault.local
        );
        cx.error(catch, "SA00003", message);
    }
}

fn distinct_catches(cx: &mut Context, owner: &Node) {
    let mut seen = HashSet::new();
    for catch in owner.fault_handlers().iter().filter(|handler| handler.local_name() == "catch") {
        if !seen.insert(["faultName", "faultMessageType", "faultElement"].map(|attribute| catch.qname(attribute))) {
            let message =
                format!("an earlier <catch> of {} takes the same fault name and type; merge them", label(owner));
            cx.error(catch, "SA00093", message);
        }
    }
}

fn compensation_handler(cx: &mut Context, handler: &Node) {
    let Some(scope) = handler.parent() else { return };
    if let Some(outer) = encloser(&scope).filter(is_handler) {
        let message = format!(
            "{} is outermost in {}, so nothing could run its <compensationHandler>; remove that",
            label(&scope),
            label(&outer)
        );
        cx.error(handler, "SA00079", message);
    }
}

fn placement(cx: &mut Context, activity: &Node) {
    let mut handlers = activity.ancestors().filter(is_handler);
    let anywhere = "a fault, compensation or termination handler";
    let (is_placed, code, place) = match activity.local_name() {
        "rethrow" => (handlers.any(|it| it.local_name().starts_with("catch")), "SA00006", "a <catch> or <catchAll>"),
        "compensateScope" => (handlers.next().is_some(), "SA00007", anywhere),
        _ => (handlers.next().is_some(), "SA00008", anywhere),
    };
    if !is_placed {
        cx.error(activity, code, format!("{} can stand only in {place}; move it there", label(activity)));
    }
}

fn isolation(cx: &mut Context, scope: &Node) {
    if scope.is_set("isolated")
        && let Some(outer) = scope.ancestors().find(|node| node.local_name() == "scope" && node.is_set("isolated"))
    {
        let message =
            format!("{} is isolated inside the isolated {}; remove `isolated` here", label(scope), label(&outer));
        cx.error(scope, "SA00091", message);
    }
}

/// Named activities, by what immediately encloses them and their name.
type Enclosed<'a> = HashMap<(Node, &'a str), &'a Node>;

/// The scopes and `invoke`s that have a handler. A scope also counts if its default compensation has work to do.
fn compensable(cx: &Context) -> HashSet<Node> {
    let owners = cx.all(&["catch", "catchAll"]).filter_map(owner);
    let around = cx.all(&["compensationHandler"]).flat_map(Node::ancestors);
    owners.chain(around).filter(|node| matches!(node.local_name(), "scope" | "invoke")).collect()
}

/// Checks that scopes' names are unique. Where a scope and another activity share a name, the scope is kept.
fn enclosed<'a>(cx: &mut Context<'a>, compensable: &HashSet<Node>) -> Enclosed<'a> {
    let is_scope = |node: &Node| node.local_name() == "scope" || compensable.contains(node);
    let mut enclosed = Enclosed::new();
    for activity in cx.process.constructs().iter().filter(|node| node.is_activity()) {
        let (Some(name), Some(outer)) = (activity.token("name"), encloser(activity)) else { continue };
        let kept = enclosed.entry((outer.clone(), name)).or_insert(activity);
        if !is_scope(kept) {
            *kept = activity;
        } else if *kept != activity && is_scope(activity) && !is_handler(&outer) {
            cx.error(activity, "SA00092", format!("{} has two scopes named `{name}`; rename one", label(&outer)));
        }
    }
    enclosed
}

fn compensation_targets(cx: &mut Context) {
    let compensable = compensable(cx);
    let enclosed = enclosed(cx, &compensable);
    for activity in cx.all(&["compensateScope"]) {
        let scope = activity.ancestors().find(is_handler).and_then(|handler| owner(&handler));
        let (Some(name), Some(scope)) = (activity.token("target"), scope) else { continue };
        match enclosed.get(&(scope.clone(), name)) {
            Some(target) if compensable.contains(target) => {}
            Some(target) => {
                let message = format!(
                    "{} is not a scope or <invoke> with a fault or compensation handler; give it one, or choose another \
                     target",
                    label(target)
                );
                cx.error(activity, "SA00078", message);
            }
            None => {
                let known = enclosed.keys().filter(|(outer, _)| *outer == scope).map(|(_, name)| *name);
                let advice = cx.advice(name, known, "a scope nested deeper is compensated through the one around it");
                let message = format!("{} immediately encloses no scope named `{name}`; {advice}", label(&scope));
                cx.error(activity, "SA00077", message);
            }
        }
    }
}
