//! The vendor's namespaces, and what becomes of each attribute and element that it adds to a process.

use baton_xml::Node;

use crate::bpel::dialect::Support;

pub const EXTENSION: &str = "http://www.apache.org/ode/type/extension";
pub const RECOVERY: &str = "http://ode.apache.org/activityRecovery";

const OWN: [&str; 3] = ["http://ode.apache.org/", "http://www.apache.org/ode/", "http://wso2.org/bps/"];
const EDITORS: [&str; 3] = ["http://www.intalio.com/bpms", "http://www.intalio/designer/", "http://www.eclipse.org/"];
const PEOPLE: [&str; 2] = ["http://docs.oasis-open.org/ns/bpel4people/", "http://www.example.org/BPEL4People"];

fn is_among(starts: &[&str], namespace: &str) -> bool {
    starts.iter().any(|start| namespace.starts_with(start))
}

pub fn is_vendors(namespace: &str) -> bool {
    is_among(&OWN, namespace)
}

pub fn support(node: &Node) -> Support {
    let (namespace, holder) = (node.namespace(), node.parent());
    let (holder, value) = (holder.as_ref().map_or("", Node::local_name), node.value().trim());
    match (namespace, node.local_name(), holder) {
        ("", "header", "from" | "to") | ("", "insertMissingToData" | "ignoreUninitializedFromVariable", "copy") => {
            Support::Implemented
        }
        // A key always has one instance.
        ("", "unique", "correlationSet") => Support::Cosmetic,
        (_, "route", _) if namespace.is_empty() || is_vendors(namespace) => match value {
            "all" => Support::refused("a message goes to one instance, so send each its own, or publish it to a topic"),
            _ => Support::Cosmetic,
        },
        // An `assign` calls nothing that could fail.
        (RECOVERY, "failureHandling", "assign") => Support::Cosmetic,
        (RECOVERY, "failureHandling", _) => Support::Implemented,
        _ if is_among(&EDITORS, namespace) => Support::Cosmetic,
        _ if is_among(&PEOPLE, namespace) => Support::refused(
            "Baton has no human tasks, so <invoke> a task service and <receive> its result by a correlation set",
        ),
        _ if !is_vendors(namespace) => Support::Foreign,
        (_, "atomic", _) if matches!(value, "no" | "false") => Support::Cosmetic,
        (_, "atomic", _) => Support::refused("calls are not rolled back, so undo them in a <compensationHandler>"),
        (_, "sequenceValue", _) => Support::refused(
            "count from 1 to count(sequence) with <startCounterValue> and <finalCounterValue>, and read sequence[$counter]",
        ),
        _ if namespace.contains("externalVariables") => Support::refused(
            "a variable cannot be a row of a database, so <invoke> a compact process that reads and writes it with <sql>",
        ),
        _ if namespace.contains("e4x") => {
            Support::refused("Baton runs no JavaScript, so write it as <copy> with XPath or XQuery, or as a stylesheet")
        }
        _ => Support::refused("remove it if the process is correct without it"),
    }
}
