//! The grammar of executable WS-BPEL 2.0, as a table.

use baton_xml::Node;

use crate::bpel::document::Construct;

/// Stands for any activity in a list of children.
pub(super) const ACTIVITY: &str = "activity";

/// Each element with its attributes and, in order, its children.
///
/// A bare name is required. `?` is optional, `*` is any number and `!` is at least one. The standard also requires
/// an attribute marked `~` and one child marked `+`, but their absence has a clear meaning. Where a numbered rule
/// covers something, it is optional here.
const ELEMENTS: &[(&str, &str, &str)] = &[
    (
        "process",
        "name targetNamespace~ queryLanguage? expressionLanguage? suppressJoinFailure? exitOnStandardFault?",
        "extensions? import* partnerLinks? messageExchanges? variables? correlationSets? faultHandlers? eventHandlers? \
         activity",
    ),
    ("extensions", "", "extension+"),
    ("extension", "namespace mustUnderstand~", ""),
    ("import", "namespace? location? importType~", ""),
    ("partnerLinks", "", "partnerLink+"),
    ("partnerLink", "name partnerLinkType myRole? partnerRole? initializePartnerRole?", ""),
    ("messageExchanges", "", "messageExchange+"),
    ("messageExchange", "name", ""),
    ("variables", "", "variable+"),
    ("variable", "name messageType? type? element?", "from?"),
    ("correlationSets", "", "correlationSet+"),
    ("correlationSet", "name properties", ""),
    ("faultHandlers", "", "catch* catchAll?"),
    ("catch", "faultName? faultVariable? faultMessageType? faultElement?", "activity"),
    ("catchAll", "", "activity"),
    ("compensationHandler", "", "activity"),
    ("terminationHandler", "", "activity"),
    ("eventHandlers", "", "onEvent* onAlarm*"),
    (
        "onEvent",
        "partnerLink portType? operation messageType? element? variable? messageExchange?",
        "correlations? fromParts? scope",
    ),
    ("onMessage", "partnerLink portType? operation variable? messageExchange?", "correlations? fromParts? activity"),
    ("onAlarm", "", "for? until? activity"),
    ("correlations", "", "correlation+"),
    ("correlation", "set initiate? pattern?", ""),
    ("fromParts", "", "fromPart+"),
    ("fromPart", "part toVariable", ""),
    ("toParts", "", "toPart+"),
    ("toPart", "part fromVariable", ""),
    ("links", "", "link+"),
    ("link", "name", ""),
    ("targets", "", "joinCondition? target+"),
    ("target", "linkName", ""),
    ("sources", "", "source+"),
    ("source", "linkName", "transitionCondition?"),
    ("copy", "keepSrcElementName? ignoreMissingFromData?", "from to"),
    ("from", "variable? part? property? partnerLink? endpointReference? expressionLanguage?", "query? literal?"),
    ("to", "variable? part? property? partnerLink? endpointReference? expressionLanguage?", "query? literal?"),
    ("query", "queryLanguage?", ""),
    ("literal", "", ""),
    ("extensionAssignOperation", "", ""),
    ("then", "", "activity"),
    ("elseif", "", "condition activity"),
    ("else", "", "activity"),
    ("completionCondition", "", "branches?"),
    ("branches", "expressionLanguage? successfulBranchesOnly?", ""),
    ("assign", "validate?", "copy* extensionAssignOperation*"),
    ("compensate", "", ""),
    ("compensateScope", "target", ""),
    ("empty", "", ""),
    ("exit", "", ""),
    ("extensionActivity", "", ""),
    ("flow", "", "links? activity+"),
    ("forEach", "counterName parallel~", "startCounterValue finalCounterValue completionCondition? scope"),
    ("if", "", "condition activity elseif* else?"),
    (
        "invoke",
        "partnerLink portType? operation inputVariable? outputVariable?",
        "correlations? catch* catchAll? compensationHandler? toParts? fromParts?",
    ),
    ("pick", "createInstance?", "onMessage! onAlarm*"),
    (
        "receive",
        "partnerLink portType? operation variable? createInstance? messageExchange?",
        "correlations? fromParts?",
    ),
    ("repeatUntil", "", "activity condition"),
    ("reply", "partnerLink portType? operation variable? faultName? messageExchange?", "correlations? toParts?"),
    ("rethrow", "", ""),
    (
        "scope",
        "isolated? exitOnStandardFault?",
        "partnerLinks? messageExchanges? variables? correlationSets? faultHandlers? compensationHandler? \
         terminationHandler? eventHandlers? activity",
    ),
    ("sequence", "", "activity+"),
    ("throw", "faultName faultVariable?", ""),
    ("validate", "variables", ""),
    ("wait", "", "for? until?"),
    ("while", "", "condition activity"),
];

/// The elements whose text is always an expression.
pub(super) const EXPRESSIONS: [&str; 9] = [
    "condition",
    "joinCondition",
    "transitionCondition",
    "for",
    "until",
    "repeatEvery",
    "startCounterValue",
    "finalCounterValue",
    "branches",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Optional,
    /// Its absence is a warning.
    Expected,
    Required,
}

/// An attribute or a child that an element may have.
pub(super) struct Slot {
    pub name: &'static str,
    pub need: Need,
    pub repeats: bool,
}

pub(super) struct Production {
    pub attributes: Vec<Slot>,
    pub children: Vec<Slot>,
}

/// What an element may hold where it stands; `None` if the standard has no such element.
pub(super) fn production(node: &Node) -> Option<Production> {
    let name = node.local_name();
    let (attributes, children) = match name {
        "onAlarm" if node.parent().is_some_and(|parent| parent.local_name() == "eventHandlers") => {
            ("", "for? until? repeatEvery? scope")
        }
        "if" if node.elements().any(|child| child.local_name() == "then") => ("", "condition then elseif* else?"),
        _ => match ELEMENTS.iter().find(|(element, ..)| *element == name) {
            Some((_, attributes, children)) => (*attributes, *children),
            None => EXPRESSIONS.contains(&name).then_some(("expressionLanguage?", ""))?,
        },
    };
    let standard = if node.is_activity() { ("name? suppressJoinFailure?", "targets? sources?") } else { ("", "") };
    Some(Production { attributes: slots([standard.0, attributes]), children: slots([standard.1, children]) })
}

fn slots(lists: [&'static str; 2]) -> Vec<Slot> {
    let slot = |word: &'static str| {
        let name = word.trim_end_matches(['?', '*', '+', '!', '~']);
        let (need, repeats) = match &word[name.len()..] {
            "?" => (Need::Optional, false),
            "*" => (Need::Optional, true),
            "~" => (Need::Expected, false),
            "+" => (Need::Expected, true),
            "!" => (Need::Required, true),
            _ => (Need::Required, false),
        };
        Slot { name, need, repeats }
    };
    lists.into_iter().flat_map(str::split_whitespace).map(slot).collect()
}
