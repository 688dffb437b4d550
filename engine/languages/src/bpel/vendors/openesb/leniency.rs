//! The rules of the standard that the engine did not enforce, where the meaning of the process is still plain.

use baton_model::diagnostic::Severity;
use baton_xml::Node;

use super::names::property_named;

const UNENFORCED: [&str; 22] = [
    // Of files: unused operations, imports that misdescribe their file, and repeats, of which the first counts.
    "SA00001", "SA00002", "SA00011", "SA00012", "SA00013", "SA00014", "SA00022",
    // Of declarations and attributes that have no effect.
    "SA00005", "SA00016", "SA00017", "SA00046", "SA00078", "SA00079", "SA00080", "SA00083", "SA00092", "SA00093",
    // Of messages: no variable, or one of another type, whose parts the compiler compares.
    "SA00047", "SA00048", "SA00058", "SA00087",
    // Start activities that share no correlation set each start an instance.
    "SA00057",
];

pub fn severity(code: &str, at: &Node) -> Option<Severity> {
    match code {
        "SA00020" if property_named(at).is_some() => None,
        _ if UNENFORCED.contains(&code) => Some(Severity::Warning),
        _ => Some(Severity::Error),
    }
}
