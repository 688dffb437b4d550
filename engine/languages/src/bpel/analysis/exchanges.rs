//! Message exchanges, which pair each `reply` with its request (SA00060, SA00061, SA00089).

use std::collections::{HashMap, HashSet};

use baton_xml::Node;

use super::context::{Context, label};
use crate::bpel::document::Kind;

/// An activity that takes or answers the request of a request-response operation.
struct Side<'a> {
    activity: &'a Node,
    /// The partner link's declaration, and the operation's name.
    operation: (Node, &'a str),
    /// The exchange's declaration; `None` for the default exchange.
    exchange: Option<&'a Node>,
}

impl Side<'_> {
    fn is_reply(&self) -> bool {
        self.activity.local_name() == "reply"
    }
}

pub(super) fn check(cx: &mut Context) {
    let activities = cx.all(&["receive", "onMessage", "onEvent", "reply"]);
    let sides: Vec<_> = activities.filter_map(|activity| side(cx, activity)).collect();
    pairs(cx, &sides);
    overlapping_requests(cx, &sides);
}

fn side<'a>(cx: &mut Context<'a>, activity: &'a Node) -> Option<Side<'a>> {
    let exchange = match activity.token("messageExchange") {
        Some(name) => Some(declaration(cx, activity, name)?),
        None => None,
    };
    let interaction = cx.process.interaction(activity, cx.definitions)?;
    let operation = (interaction.partner_link, interaction.operation.name.as_str());
    interaction.operation.output.is_some().then_some(Side { activity, operation, exchange })
}

fn declaration<'a>(cx: &mut Context<'a>, activity: &Node, name: &str) -> Option<&'a Node> {
    let found = cx.declaration(activity, Kind::MessageExchange, name, "SA00061");
    if found.is_none() && activity.local_name() == "onEvent" {
        let message = format!("neither the scope of this <onEvent> nor one around it declares `{name}`; declare it");
        cx.error(activity, "SA00089", message);
    }
    found
}

/// Finds requests and replies that differ only in their exchange. One that has no counterpart at all is left to
/// the faults `missingReply` and `missingRequest`.
fn pairs(cx: &mut Context, sides: &[Side]) {
    let operations: HashSet<_> = sides.iter().map(|side| (side.is_reply(), &side.operation)).collect();
    let exchanges: HashSet<_> = sides.iter().map(|side| (side.is_reply(), &side.operation, side.exchange)).collect();
    for side in sides.iter().filter(|side| side.is_reply() || side.exchange.is_some()) {
        let other = !side.is_reply();
        if operations.contains(&(other, &side.operation))
            && !exchanges.contains(&(other, &side.operation, side.exchange))
        {
            let message = format!(
                "{} uses {}, but no {} for `{}` does; give a request and its reply the same `messageExchange`",
                label(side.activity),
                side.exchange.map_or_else(|| "the default exchange".to_owned(), label),
                if side.is_reply() { "request" } else { "reply" },
                side.operation.1
            );
            cx.error(side.activity, "SA00061", message);
        }
    }
}

/// Finds the plain case: a sequence receives a second request before anything could answer the first.
fn overlapping_requests(cx: &mut Context, sides: &[Side]) {
    let mut open = HashMap::new();
    for side in sides {
        let key = (&side.operation, side.exchange);
        if side.is_reply() {
            open.remove(&key);
        } else if let Some(sequence) = side.activity.parent().filter(|parent| parent.local_name() == "sequence")
            && open.insert(key, sequence.clone()) == Some(sequence)
        {
            let message = format!(
                "an earlier request for `{}` is still open, so this throws conflictingRequest; give each its own \
                 `messageExchange`",
                side.operation.1
            );
            cx.warning(side.activity, "SA00060", message);
        }
    }
}
