//! Links: each has one source and one target, and crosses only the boundaries that it may (SA00065 to SA00071).

use std::collections::{HashMap, HashSet};

use baton_xml::Node;

use super::{
    context::{Context, label},
    handlers::{is_handler, owner},
};
use crate::bpel::document::{Construct, Kind};

/// What runs any number of times, so that a link into or out of it would have no single status.
const REPEATED: [&str; 5] = ["while", "repeatUntil", "forEach", "eventHandlers", "compensationHandler"];

/// A link that has exactly one source and one target activity.
pub(super) struct Link<'a> {
    pub declaration: &'a Node,
    pub source: &'a Node,
    pub target: &'a Node,
}

/// The activities at one end of each link, by the link's declaration.
type Ends<'a> = HashMap<&'a Node, Vec<&'a Node>>;

pub(super) fn check<'a>(cx: &mut Context<'a>) -> Vec<Link<'a>> {
    let (sources, targets) = (ends(cx, "sources", "SA00068"), ends(cx, "targets", "SA00069"));
    let mut links = Vec::new();
    let mut joined = HashMap::new();
    for declaration in cx.all(&["link"]) {
        let [from, to] = [&sources, &targets].map(|ends| ends.get(declaration).map_or(&[][..], Vec::as_slice));
        let (&[source], &[target]) = (from, to) else {
            let message = format!(
                "{} has {} <source> and {} <target> elements; give it one of each",
                label(declaration),
                from.len(),
                to.len()
            );
            cx.error(declaration, "SA00066", message);
            continue;
        };
        if let Some(twin) = joined.insert((source, target), declaration) {
            let message = format!(
                "{} joins the same two activities as {}; keep one and combine their conditions",
                label(declaration),
                label(twin)
            );
            cx.error(declaration, "SA00067", message);
        }
        let link = Link { declaration, source, target };
        handler_boundaries(cx, &link);
        links.push(link);
    }
    links
}

fn ends<'a>(cx: &mut Context<'a>, wrapper: &str, repeated: &'static str) -> Ends<'a> {
    let mut ends = Ends::new();
    for activity in cx.process.constructs().iter().filter(|node| node.is_activity()) {
        let mut names = HashSet::new();
        for end in activity.link_ends(wrapper) {
            let Some(name) = end.token("linkName") else { continue };
            if !names.insert(name.to_owned()) {
                let message = format!("{} lists the link `{name}` twice in <{wrapper}>; remove one", label(activity));
                cx.error(&end, repeated, message);
            }
            let Some(declaration) = cx.declaration(&end, Kind::Link, name, "SA00065") else { continue };
            ends.entry(declaration).or_default().push(activity);
            if let Some(boundary) = crossed(activity, declaration).find(|node| REPEATED.contains(&node.local_name())) {
                let message = format!(
                    "the link `{name}` crosses the boundary of {}; declare it in a <flow> inside, or attach it outside",
                    label(&boundary)
                );
                cx.error(&end, "SA00070", message);
            }
        }
    }
    ends
}

/// The elements between an activity and the flow that declares its link.
fn crossed(activity: &Node, declaration: &Node) -> impl Iterator<Item = Node> + use<> {
    let flow = declaration.ancestors().nth(1);
    activity.ancestors().take_while(move |node| Some(node) != flow.as_ref())
}

fn handler_boundaries(cx: &mut Context, &Link { declaration, source, target }: &Link) {
    let [around_source, around_target] = [source, target].map(|end| end.ancestors().collect::<HashSet<_>>());
    let handlers =
        |end| crossed(end, declaration).filter(|it| is_handler(it) && it.local_name() != "compensationHandler");
    if let Some(handler) = handlers(target).find(|handler| !around_source.contains(handler)) {
        let message =
            format!("{} leads into {}, and links may only leave it; remove it", label(declaration), label(&handler));
        cx.error(target, "SA00071", message);
    }
    let mut left = handlers(source).filter(|handler| !around_target.contains(handler));
    if let Some(scope) = left.find_map(|handler| owner(&handler).filter(|scope| around_target.contains(scope))) {
        let message = format!(
            "{} leads from a handler back into its own {}; choose a target outside that",
            label(declaration),
            label(&scope)
        );
        cx.error(source, "SA00071", message);
    }
}
