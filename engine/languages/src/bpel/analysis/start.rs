//! Start activities: there is one (SA00015), nothing runs before it (SA00056), several agree on their instance
//! (SA00057), and none waits for an alarm (SA00062).

use std::collections::{BTreeSet, HashMap, HashSet};

use baton_model::process::Initiate;
use baton_xml::Node;

use super::{
    context::{Context, label},
    control::Order,
    handlers::owner,
};
use crate::bpel::document::{Construct, Kind};

/// Activities that do nothing themselves, and so may begin before a start activity.
const CONTAINERS: [&str; 3] = ["scope", "flow", "sequence"];

fn start_activities<'a>(cx: &Context<'a>) -> Vec<&'a Node> {
    cx.all(&["receive", "pick"]).filter(|activity| activity.is_set("createInstance")).collect()
}

/// The elements that contain a start activity.
pub(super) fn around_starts(cx: &Context) -> HashSet<Node> {
    start_activities(cx).into_iter().flat_map(Node::ancestors).collect()
}

pub(super) fn check(cx: &mut Context, order: &Order) {
    let starts = start_activities(cx);
    if starts.is_empty() {
        let message = "nothing starts this process; set createInstance=\"yes\" on its first <receive> or <pick>";
        return cx.error(&cx.process.root, "SA00015", message);
    }
    for alarm in starts.iter().flat_map(|start| start.members_named("onAlarm")) {
        cx.error(&alarm, "SA00062", "a <pick> that creates the instance can wait only for messages; remove <onAlarm>");
    }
    for activity in
        order.independent_of(&after_creation(cx, &starts)).into_iter().filter(|activity| acts_at_once(activity))
    {
        let message = format!(
            "{} could run before the instance is created; put it after a start activity, by a <sequence> or a link",
            label(activity)
        );
        cx.error(activity, "SA00056", message);
    }
    if starts.len() > 1 {
        shared_correlation(cx, &starts);
    }
}

/// The start activities, and the activities of the handlers around them: a handler runs only in an instance.
fn after_creation(cx: &Context, starts: &[&Node]) -> Vec<Node> {
    let around = around_starts(cx);
    let handlers = cx.all(&["catch", "catchAll", "terminationHandler"]);
    let handlers = handlers.filter(|handler| owner(handler).is_some_and(|scope| around.contains(&scope)));
    handlers.filter_map(Node::activity).chain(starts.iter().copied().cloned()).collect()
}

/// Whether an activity has an effect, and is reached through containers alone and not through a handler.
fn acts_at_once(activity: &Node) -> bool {
    let is_container = |node: &Node| CONTAINERS.contains(&node.local_name());
    let is_inert = is_container(activity) || matches!(activity.local_name(), "empty" | "extensionActivity");
    !is_inert && activity.lineage().skip(1).all(|node| is_container(&node) || node.local_name() == "process")
}

fn shared_correlation(cx: &mut Context, starts: &[&Node]) {
    let process = cx.process;
    let entries = starts.iter().flat_map(|start| match start.local_name() {
        "pick" => start.members_named("onMessage").collect(),
        _ => vec![(*start).clone()],
    });
    let entries: Vec<_> = entries.collect();
    let set_of = |correlation: &Node| process.resolve_attribute(correlation, Kind::CorrelationSet, "set");
    let mut users: HashMap<&Node, usize> = HashMap::new();
    for entry in &entries {
        for set in entry.listed("correlations").filter_map(|it| set_of(&it)).collect::<BTreeSet<_>>() {
            *users.entry(set).or_default() += 1;
        }
    }
    let Some(last) = starts.last() else { return };
    if users.is_empty() {
        let message = "the start activities have no correlation, so each message makes its own instance; give them a \
                       common set with initiate=\"join\"";
        return cx.warning(last, "SA00057", message);
    }
    users.retain(|_, count| *count == entries.len());
    if users.is_empty() {
        cx.error(last, "SA00057", "the start activities share no correlation set; give all one with initiate=\"join\"");
    }
    for correlation in entries.iter().flat_map(|entry| entry.listed("correlations")) {
        if let Some(set) = set_of(&correlation).filter(|set| users.contains_key(set))
            && correlation.initiate() != Initiate::Join
        {
            let message = format!("all start activities share {}; set initiate=\"join\" on each", label(set));
            cx.error(&correlation, "SA00057", message);
        }
    }
}
