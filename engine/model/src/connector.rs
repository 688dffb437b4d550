//! The calls and sources of any connector other than HTTP's and the schedules', in terms that say nothing of which.
//! The interpreter, the decision and scenarios have one case for them all.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use baton_xml::Position;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConnectorRequest {
    /// Only a caller of this kind understands it.
    pub kind: Arc<str>,
    /// It goes to a caller that has a route with which this starts. It ends in `/`.
    pub route: String,
    /// How history, faults and the console name what is called.
    pub label: String,
    /// The attributes by which a scenario's stubs and expectations choose it.
    pub callee: BTreeMap<String, String>,
    /// The other attributes.
    pub options: BTreeMap<String, String>,
    /// See [`Target::is_once`](crate::Target::is_once).
    pub once: bool,
}

/// What is known at deployment of an activity that makes a [`ConnectorRequest`].
pub struct ConnectorCall {
    /// As much of where it goes as is spelled out, so that a node can warn if it has no way there.
    pub address: Option<(String, Position)>,
    /// The `callee` of a request, from the `label` that history has.
    pub callee: fn(&str) -> Vec<(&'static str, &str)>,
    /// If not, it succeeds at once in a scenario that has no stub for it.
    pub has_timeout: bool,
}

/// What a process receives from through a connector. It feeds a queue of its own, which is routed like any other.
pub struct ConnectorSource {
    /// The attribute that chose it, such as `directory`.
    pub attribute: &'static str,
    /// The value of that attribute by which scenarios know it.
    pub address: String,
    pub queue: Arc<str>,
    pub position: Position,
    pub settings: Box<dyn SourceSettings>,
}

/// The rest of what a process says about a source, in a type that only its connector knows.
pub trait SourceSettings: Any + Send + Sync {
    /// Why another process cannot have the `other` source at the same address: a code, and what that process does.
    fn conflict(&self, other: &ConnectorSource) -> Option<(&'static str, &'static str)>;
}

impl ConnectorSource {
    /// `None` if it is another connector's.
    pub fn settings<T: SourceSettings>(&self) -> Option<&T> {
        (&*self.settings as &dyn Any).downcast_ref()
    }
}
