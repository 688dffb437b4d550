//! The vendor's activities, and what it lets any activity have: a skip condition, assertions and a timeout.

use baton_xml::{Node, QName};

use super::{Writer, is_standard};
use crate::bpel::{
    document::Construct,
    vendors::oracle::names::{BPELX, NOTE, written},
};

/// BPEL 1.1 has these without an `extensionActivity` around them.
const ACTIVITIES: [&str; 7] = ["assert", "call", "checkpoint", "dehydrate", "flowN", "replay", "validate"];
const MESSAGING: [&str; 4] = ["invoke", "receive", "reply", "onMessage"];
const BEFORE: [&str; 1] = ["preAssert"];
const AFTER: [&str; 2] = ["postAssert", "assert"];

fn is_vendors(node: &Node) -> bool {
    let is_assertion =
        || node.local_name() == "assert" && node.parent().is_some_and(|it| is_standard(&it, &MESSAGING[..3]));
    node.namespace() == BPELX && ACTIVITIES.contains(&node.local_name()) && !is_assertion()
}

pub fn is_activity(node: &Node) -> bool {
    node.is_element() && (node.is_activity() || is_vendors(node))
}

/// Whether an attribute or child has been written as something around its element.
pub fn is_rewritten(element: &Node, part: &Node) -> bool {
    part.namespace() == BPELX
        && match part.local_name() {
            "skipCondition" => element.is_activity(),
            "for" | "until" => element.local_name() == "receive",
            "preAssert" | "preAsserts" | "postAssert" | "postAsserts" => MESSAGING.contains(&element.local_name()),
            "assert" => part.is_element() && !is_vendors(part),
            _ => false,
        }
}

fn assertions(element: &Node, names: &[&str]) -> Vec<Node> {
    let own = element.elements().filter(|child| is_rewritten(element, child));
    let listed = own.flat_map(|child| child.elements().chain([child]));
    listed.filter(|it| it.namespace() == BPELX && names.contains(&it.local_name())).collect()
}

impl Writer<'_> {
    pub(super) fn activity(&mut self, node: &Node) {
        let wrapped = node.elements().find(is_vendors).filter(|_| node.local_name() == "extensionActivity");
        let activity = wrapped.as_ref().unwrap_or(node);
        let skip = written(activity, "skipCondition").or_else(|| written(node, "skipCondition"));
        let branches = [activity.clone()].into_iter().chain(activity.members_named("onMessage"));
        let before = Vec::from_iter(branches.flat_map(|it| assertions(&it, &BEFORE)));
        let after = assertions(activity, &AFTER);
        if skip.is_none() && before.is_empty() && after.is_empty() {
            return self.bare(activity, true);
        }
        let needs_scope = node.parent().is_some_and(|it| is_standard(&it, &["forEach", "onEvent", "onAlarm"]));
        self.start(if needs_scope { "scope" } else { "sequence" }, activity);
        self.keep(activity, &["suppressJoinFailure"]);
        self.links_of(activity);
        if let Some(condition) = &skip {
            self.unless(condition, "skipCondition");
        }
        let is_several = !(before.is_empty() && after.is_empty()) && (needs_scope || skip.is_some());
        if is_several {
            self.start("sequence", activity);
        }
        before.iter().for_each(|it| self.assertion(it));
        self.bare(activity, false);
        after.iter().for_each(|it| self.assertion(it));
        (0..1 + usize::from(is_several) + 2 * usize::from(skip.is_some())).for_each(|_| _ = self.out.end_element());
    }

    /// The activity of an `onMessage`.
    pub(super) fn after_assertions(&mut self, branch: &Node, activity: &Node) {
        let after = assertions(branch, &AFTER);
        if after.is_empty() {
            return self.activity(activity);
        }
        self.start("sequence", branch);
        after.iter().for_each(|it| self.assertion(it));
        self.activity(activity);
        self.out.end_element();
    }

    /// Opens an `if` and its `else`.
    fn unless(&mut self, condition: &Node, name: &str) {
        self.start("if", condition);
        self.set("name", name);
        self.expression("condition", condition);
        self.leaf("empty", condition);
        self.start("else", condition);
    }

    fn assertion(&mut self, assertion: &Node) {
        let Some(condition) = written(assertion, "expression") else {
            self.error(assertion, format!("<{}> needs an expression; add one", assertion.qualified_name()));
            return self.leaf("empty", assertion);
        };
        self.unless(&condition, assertion.token("name").filter(|name| !name.is_empty()).unwrap_or("assert"));
        self.throw(assertion, "assertFailure");
        self.note("because", &format!("`{}` does not hold", condition.own_text().trim()));
        if let Some(message) = written(assertion, "message") {
            self.out.start_element(&QName::new(NOTE, "message")).text(&message.own_text()).end_element();
        }
        self.out.end_element().end_element().end_element();
    }

    /// Starts a `throw` of the fault that `origin` names, or else of one of the vendor's.
    fn throw(&mut self, origin: &Node, otherwise: &str) {
        self.start("throw", origin);
        self.out.namespace("oracle-fault", BPELX);
        let named = origin.token("faultName").filter(|name| !name.is_empty());
        self.set("faultName", named.unwrap_or(&format!("oracle-fault:{otherwise}")));
    }

    pub(super) fn links_of(&mut self, activity: &Node) {
        activity.elements().filter(|it| is_standard(it, &["targets", "sources"])).for_each(|it| self.node(&it));
    }

    /// The activity itself.
    fn bare(&mut self, activity: &Node, with_links: bool) {
        let timeout = written(activity, "for").or_else(|| written(activity, "until"));
        let timeout = timeout.filter(|_| activity.local_name() == "receive" && !activity.is_set("createInstance"));
        match (activity.namespace(), activity.local_name()) {
            (BPELX, "call") => return self.call(activity, with_links),
            (BPELX, "replay") => {
                self.throw(activity, "replay");
                activity.token("scope").inspect(|scope| self.note("scope", scope));
            }
            (BPELX, "validate") => self.start("validate", activity),
            (BPELX, "flowN") => {
                self.start("forEach", activity);
                self.set("parallel", "yes");
                self.set("counterName", activity.token("indexVariable").unwrap_or("flowN-index"));
            }
            (BPELX, "assert") => self.start("sequence", activity),
            // Every step is stored, so there is nothing to ask for.
            (BPELX, _) => self.start("empty", activity),
            _ if timeout.is_some() => self.start("pick", activity),
            _ => return self.element(activity, with_links),
        }
        self.keep(activity, &["name", "suppressJoinFailure", "variables"]);
        if with_links {
            self.links_of(activity);
        }
        match (activity.local_name(), timeout) {
            ("assert", _) => self.assertion(activity),
            ("flowN", _) => self.branches(activity),
            (_, Some(timeout)) => self.timed(activity, &timeout),
            _ => {}
        }
        self.out.end_element();
    }

    fn branches(&mut self, flow: &Node) {
        self.start("startCounterValue", flow);
        self.out.text("1").end_element();
        written(flow, "N").inspect(|count| self.expression("finalCounterValue", count));
        self.start("scope", flow);
        let is_inside = |it: &Node| !it.is(BPELX, "skipCondition") && !is_standard(it, &["targets", "sources"]);
        flow.elements().filter(is_inside).for_each(|it| self.node(&it));
        self.out.end_element();
    }

    /// The branches of the `pick` that a `receive` with a timeout becomes.
    fn timed(&mut self, receive: &Node, timeout: &Node) {
        self.start("onMessage", receive);
        self.keep(receive, &["partnerLink", "portType", "operation", "variable", "messageExchange"]);
        let foreign = receive.attributes().filter(|it| !it.namespace().is_empty() && !is_rewritten(receive, it));
        foreign.for_each(|it| _ = self.out.copy(&it));
        self.content(receive, false);
        self.leaf("empty", receive);
        self.out.end_element();
        self.start("onAlarm", timeout);
        self.expression(timeout.local_name(), timeout);
        self.throw(timeout, "timeout");
        self.note("because", "no message has come in time");
        self.out.end_element().end_element();
    }
}
