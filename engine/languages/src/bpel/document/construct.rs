//! What one WS-BPEL element says about itself and its surroundings, without resolving any name.

use std::iter::from_fn;

use baton_model::process::Initiate;
use baton_xml::Node;

/// Every activity of the standard.
pub(crate) const ACTIVITIES: [&str; 21] = [
    "assign",
    "compensate",
    "compensateScope",
    "empty",
    "exit",
    "extensionActivity",
    "flow",
    "forEach",
    "if",
    "invoke",
    "pick",
    "receive",
    "repeatUntil",
    "reply",
    "rethrow",
    "scope",
    "sequence",
    "throw",
    "validate",
    "wait",
    "while",
];

/// The messages of a request-response `invoke` that a `correlation` applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Request,
    Response,
    RequestResponse,
}

/// An element of a process. [`Node::members`] and the like read its children and attributes.
pub trait Construct {
    fn is_activity(&self) -> bool;

    /// The activities directly inside, in order. The draft's `then` is looked through.
    fn activities(&self) -> impl Iterator<Item = Node> + use<Self>;

    /// The one activity of a construct that takes one.
    fn activity(&self) -> Option<Node> {
        self.activities().next()
    }

    /// The element and the BPEL elements below it in document order, less documentation and literals' content.
    fn constructs(&self) -> impl Iterator<Item = Node> + use<Self>;

    /// A yes/no attribute, if it is given.
    fn flag(&self, attribute: &str) -> Option<bool>;

    /// Whether a yes/no attribute is `yes`.
    fn is_set(&self, attribute: &str) -> bool {
        self.flag(attribute) == Some(true)
    }

    /// `suppressJoinFailure` or `exitOnStandardFault`, from the nearest element that gives it.
    fn inherited_flag(&self, attribute: &str) -> bool;

    /// An activity's `source` elements (`"sources"`) or `target` elements (`"targets"`).
    fn link_ends(&self, wrapper: &str) -> Vec<Node>;

    /// The role of its partner link that a messaging activity uses: `partnerRole` or `myRole`.
    fn role(&self) -> &'static str;

    /// The `catch` and `catchAll` elements of a process, scope or `invoke`.
    fn fault_handlers(&self) -> Vec<Node>;

    /// Those of an activity, and of each scope around it that can take its faults.
    fn handlers_around(&self) -> Vec<Node>;

    fn initiate(&self) -> Initiate;

    fn pattern(&self) -> Option<Pattern>;
}

impl Construct for Node {
    fn is_activity(&self) -> bool {
        ACTIVITIES.contains(&self.local_name()) && super::is_bpel_namespace(self.namespace())
    }

    fn activities(&self) -> impl Iterator<Item = Node> + use<> {
        let then = if self.local_name() == "if" { self.member("then") } else { None };
        self.members().chain(then.into_iter().flat_map(|then| then.members())).filter(Node::is_activity)
    }

    fn constructs(&self) -> impl Iterator<Item = Node> + use<> {
        let mut pending = vec![self.clone()];
        from_fn(move || {
            let node = pending.pop()?;
            let first = pending.len();
            match node.local_name() {
                "literal" => {}
                "extensionActivity" => pending.extend(link_wrappers(&node)),
                _ => pending.extend(node.members()),
            }
            pending[first..].reverse();
            Some(node)
        })
    }

    fn flag(&self, attribute: &str) -> Option<bool> {
        match self.token(attribute)?.to_ascii_lowercase().as_str() {
            "yes" | "true" => Some(true),
            "no" | "false" => Some(false),
            _ => None,
        }
    }

    fn inherited_flag(&self, attribute: &str) -> bool {
        self.lineage().find_map(|node| node.flag(attribute)).unwrap_or(false)
    }

    fn link_ends(&self, wrapper: &str) -> Vec<Node> {
        let wrappers = link_wrappers(self).into_iter().filter(|node| node.local_name() == wrapper);
        wrappers.flat_map(|node| node.members()).filter(|end| matches!(end.local_name(), "source" | "target")).collect()
    }

    fn role(&self) -> &'static str {
        if self.local_name() == "invoke" { "partnerRole" } else { "myRole" }
    }

    fn fault_handlers(&self) -> Vec<Node> {
        let handlers = self.members().chain(self.members_named("faultHandlers").flat_map(|list| list.members()));
        handlers.filter(|node| matches!(node.local_name(), "catch" | "catchAll")).collect()
    }

    fn handlers_around(&self) -> Vec<Node> {
        let mut handlers = self.fault_handlers();
        for (inner, outer) in self.lineage().zip(self.lineage().skip(1)) {
            if matches!(outer.local_name(), "scope" | "process")
                && (inner.is_activity() || inner.local_name() == "eventHandlers")
            {
                handlers.extend(outer.fault_handlers());
            }
        }
        handlers
    }

    fn initiate(&self) -> Initiate {
        match self.token("initiate") {
            Some("join" | "rendezvous") => Initiate::Join,
            _ if self.is_set("initiate") => Initiate::Yes,
            _ => Initiate::No,
        }
    }

    fn pattern(&self) -> Option<Pattern> {
        match self.token("pattern")? {
            "request" | "out" => Some(Pattern::Request),
            "response" | "in" => Some(Pattern::Response),
            "request-response" | "out-in" => Some(Pattern::RequestResponse),
            _ => None,
        }
    }
}

/// An activity's `sources` and `targets`. An `extensionActivity` keeps them in the element that it wraps.
fn link_wrappers(activity: &Node) -> Vec<Node> {
    let namespace = activity.namespace();
    let wrapped = activity.local_name() == "extensionActivity";
    let holder = wrapped.then(|| activity.elements().find(|child| child.namespace() != namespace)).flatten();
    let children = holder.as_ref().unwrap_or(activity).elements();
    children.filter(|child| child.is(namespace, "sources") || child.is(namespace, "targets")).collect()
}
