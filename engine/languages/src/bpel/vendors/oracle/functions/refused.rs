//! The functions that read or change something outside the instance. An expression does no I/O in Baton.

use crate::bpel::vendors::oracle::names::NO_JAVA;

const DIRECTORY: &str = "<invoke> a process that searches the directory with <ldap>";

/// By a word in their namespace.
const FAMILIES: [(&str, &str); 7] = [
    (".xref.", "keep the cross-references in a table, and <invoke> the database adapter"),
    ("/ldap", DIRECTORY),
    ("IdentityService", DIRECTORY),
    ("/workflow/", "Baton has no human tasks, so <invoke> a service that has them"),
    (".mediator.", "it belongs to a mediator; use <bpelx:fromProperties>"),
    (".socket.", "<invoke> a process that uses a TCP endpoint"),
    ("/bpmn", NO_JAVA),
];

const NAMES: [(&str, &str); 9] = [
    ("lookup-table query-database sequence-next-val processXSQL", "<invoke> the database adapter"),
    (
        "readFile readBinaryFromFile readBinaryFromFileWithMimeHeaders writeBinaryToFile get-content-from-file-function",
        "<invoke> the file adapter or, for XML that is deployed, use ora:doc()",
    ),
    (
        "translateFromNative translateToNative doTranslateFromNative doTranslateToNative doStreamingTranslate",
        "<invoke> a process that reads or writes the format, such as CSV or fixed width",
    ),
    (
        "getAttachmentContent getAttachmentProperty processXSLTAttachment processScalableDocumentToNative",
        "declare the content as base64Binary, which has an attachment's bytes",
    ),
    ("appendToList copyList", "use <bpelx:append> or <bpelx:copyList>"),
    ("authenticate listUsers lookupUser search getGroupIdsFromGroupAlias getUserAliasId", DIRECTORY),
    ("get-localized-string getMessage", "keep the texts in a value map, and use dvm:lookupValue()"),
    ("batchProcessActive batchProcessCompleted", "count the batches in a variable of the process that starts them"),
    (
        "getCompositeURL getProcessURL getCreator getProcessOwnerId getParentComponentInstanceID",
        "pass the value in the message, or make it a preference",
    ),
];

pub fn instead(namespace: &str, name: &str) -> Option<&'static str> {
    let named = NAMES.into_iter().find(|(names, _)| names.split(' ').any(|it| it.eq_ignore_ascii_case(name)));
    FAMILIES.into_iter().find(|(word, _)| namespace.contains(word)).or(named).map(|(_, instead)| instead)
}
