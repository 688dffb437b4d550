//! Who owns a variable or an open request, given that neither has to be declared.
//!
//! A *round* is the body of a `forEach` or an `onEvent`. An undeclared variable belongs to a round if it is used only
//! there, or only in rounds that each set it. Otherwise it belongs to what holds them all: at last, the process.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_model::{
    diagnostic::{hint, nearest},
    jq::is_identifier,
    process::{ExchangeId, NodeId, SetId, VariableId},
};
use baton_xml::Node as Element;

use super::Compiler;

const PREDEFINED: [&str; 2] = ["instance", baton_model::setting::VARIABLE];

#[derive(Default)]
pub struct Names {
    /// What encloses the element being compiled, outermost first.
    frames: Vec<Frame>,
    /// What this walk has seen.
    seen: Survey,
    /// What the first walk saw.
    plan: Survey,
    round_variables: BTreeSet<(String, NodeId)>,
    variables: HashMap<(String, NodeId), VariableId>,
    exchanges: HashMap<(String, NodeId), ExchangeId>,
}

#[derive(Default)]
struct Survey {
    /// Uses of undeclared variables.
    uses: BTreeMap<String, Vec<Use>>,
    /// Each variable that is set, with the node that declares it, if any.
    written: BTreeSet<(String, Option<NodeId>)>,
    /// Each operation with every round around one of its receives, and with the process.
    received: BTreeSet<(String, NodeId)>,
    /// The same for its replies.
    replied: BTreeSet<(String, NodeId)>,
}

struct Use {
    rounds: Vec<NodeId>,
    writes: bool,
}

pub struct Frame {
    node: NodeId,
    is_round: bool,
    variables: BTreeSet<String>,
    sets: HashMap<String, SetId>,
}

impl Names {
    /// The names for the second walk.
    pub fn into_plan(self) -> Self {
        let mut round_variables = BTreeSet::new();
        for (name, uses) in &self.seen.uses {
            settle(uses.iter().collect(), 0, &mut |round| _ = round_variables.insert((name.clone(), round)));
        }
        Self { plan: self.seen, round_variables, ..Self::default() }
    }

    pub fn enter(&mut self, node: NodeId, is_round: bool) {
        self.frames.push(Frame { node, is_round, variables: BTreeSet::new(), sets: HashMap::new() });
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    /// Declares a variable in the innermost frame. False if that has one of the name already.
    pub fn declare(&mut self, name: &str) -> bool {
        self.frames.last_mut().is_some_and(|frame| frame.variables.insert(name.to_owned()))
    }

    /// As [`Self::declare`], for a correlation set.
    pub fn declare_set(&mut self, name: &str, id: SetId) -> bool {
        self.frames.last_mut().is_some_and(|frame| frame.sets.insert(name.to_owned(), id).is_none())
    }

    pub fn declared_set(&self, name: &str) -> Option<SetId> {
        self.frames.iter().rev().find_map(|frame| frame.sets.get(name).copied())
    }

    fn rounds(&self) -> Vec<NodeId> {
        self.frames.iter().filter(|frame| frame.is_round).map(|frame| frame.node).collect()
    }

    fn declarer(&self, name: &str) -> Option<NodeId> {
        self.frames.iter().rev().find(|frame| frame.variables.contains(name)).map(|frame| frame.node)
    }
}

/// Reports each round, `depth` rounds in or deeper, that has a variable of its own.
fn settle(uses: Vec<&Use>, depth: usize, owns: &mut impl FnMut(NodeId)) {
    let mut by_round: BTreeMap<Option<NodeId>, Vec<&Use>> = BTreeMap::new();
    for used in uses {
        by_round.entry(used.rounds.get(depth).copied()).or_default().push(used);
    }
    if by_round.iter().all(|(round, uses)| round.is_some() && uses.iter().any(|used| used.writes)) {
        for (round, uses) in by_round {
            round.into_iter().for_each(&mut *owns);
            settle(uses, depth + 1, owns);
        }
    }
}

impl Compiler<'_> {
    fn variable(&mut self, name: &str, writes: bool) -> VariableId {
        let names = &mut self.names;
        let declarer = names.declarer(name);
        if writes {
            names.seen.written.insert((name.to_owned(), declarer));
        }
        let owner = declarer.unwrap_or_else(|| {
            let rounds = names.rounds();
            let owner = rounds.iter().rev().find(|round| names.round_variables.contains(&(name.to_owned(), **round)));
            let owner = owner.copied().unwrap_or(NodeId::ROOT);
            names.seen.uses.entry(name.to_owned()).or_default().push(Use { rounds, writes });
            owner
        });
        *names.variables.entry((name.to_owned(), owner)).or_insert_with(|| self.builder.variable(name, owner))
    }

    pub(super) fn read_variable(&mut self, name: &str, at: baton_xml::Position) -> VariableId {
        let written = &self.names.plan.written;
        if !written.contains(&(name.to_owned(), self.names.declarer(name))) {
            let near = nearest(name, written.iter().take(1000).map(|(name, _)| name.as_str()).chain(PREDEFINED));
            let hint = match near {
                _ if name == "fault" => "it exists only inside <catch> and <catchAll>".to_owned(),
                Some(near) if near == name => "the one that is set belongs to another scope or round".to_owned(),
                Some(near) => format!("did you mean `${near}`?"),
                None => format!("set it first, with variable=\"{name}\" on an <assign>, <receive> or <invoke>"),
            };
            self.diagnostics.error(self.file, at, "unsetVariable", format!("nothing sets `${name}`; {hint}"));
        }
        self.variable(name, false)
    }

    /// The variable that an attribute names, which the activity sets.
    pub fn written_variable(&mut self, attribute: &Element) -> VariableId {
        let name = attribute.value();
        if PREDEFINED.contains(&name) {
            self.error(attribute, "invalidName", format!("`${name}` is set by the engine; choose another name"));
        } else if !is_identifier(name) {
            let message = format!("`{name}` cannot name a variable; use letters, digits and `_`, without `$`");
            self.error(attribute, "invalidName", message);
        }
        self.variable(name, true)
    }

    /// A variable of the innermost frame, which the engine sets.
    pub(super) fn bound_variable(&mut self, name: &str) -> VariableId {
        self.names.declare(name);
        self.variable(name, true)
    }

    /// Notes a receive of the operation. It has an exchange if anything replies to the operation.
    pub(super) fn request_exchange(&mut self, operation: &str) -> Option<ExchangeId> {
        let around = self.names.rounds().into_iter().chain([NodeId::ROOT]);
        self.names.seen.received.extend(around.map(|node| (operation.to_owned(), node)));
        self.names.plan.replied.contains(&(operation.to_owned(), NodeId::ROOT)).then(|| self.exchange(operation))
    }

    pub(super) fn reply_exchange(&mut self, attribute: &Element) -> ExchangeId {
        let operation = attribute.value();
        let around = self.names.rounds().into_iter().chain([NodeId::ROOT]);
        self.names.seen.replied.extend(around.map(|node| (operation.to_owned(), node)));
        let received = &self.names.plan.received;
        if !received.contains(&(operation.to_owned(), NodeId::ROOT)) {
            let known = received.iter().filter(|(_, node)| *node == NodeId::ROOT).map(|(name, _)| name.as_str());
            let hint = hint(operation, &known.take(1000).collect::<Vec<_>>());
            self.error(attribute, "unknownOperation", format!("nothing receives the operation `{operation}`; {hint}"));
        }
        self.exchange(operation)
    }

    /// The innermost round that both receives and answers the operation owns the request, or else the process.
    fn exchange(&mut self, operation: &str) -> ExchangeId {
        let plan = &self.names.plan;
        let mut rounds = self.names.rounds().into_iter().rev().map(|round| (operation.to_owned(), round));
        let key = rounds.find(|key| plan.received.contains(key) && plan.replied.contains(key));
        let key = key.unwrap_or_else(|| (operation.to_owned(), NodeId::ROOT));
        *self.names.exchanges.entry(key).or_insert_with_key(|key| self.builder.exchange(operation, key.1))
    }
}
