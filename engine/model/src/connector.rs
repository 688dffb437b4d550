//! A call to any connector other than HTTP's, in terms that say nothing of which. The interpreter, the decision and
//! scenarios have one case for them all.

use std::{collections::BTreeMap, sync::Arc};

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
