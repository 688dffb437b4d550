//! Activities in general, their links, and the structured ones.

use baton_model::{
    Value,
    process::{Activity, Completion, ForEach, Formula, Join, NodeId, Round, Rounds, Timer},
};
use baton_xml::Node;

use super::Compiler;
use crate::bpel::{
    data::expression::Expression,
    document::{ACTIVITIES, Construct},
};

impl Compiler<'_> {
    /// Compiles an activity or the process. After an error its node stays empty.
    pub fn activity(&mut self, element: &Node, parent: Option<NodeId>) -> NodeId {
        let kind = ACTIVITIES.into_iter().find(|kind| *kind == element.local_name()).unwrap_or("process");
        let id = self.builder.reserve(parent, kind, element.token("name"), element.position());
        let built = self.require(element, |compiler| {
            compiler.link_ends(element, id)?;
            compiler.hooks.activity(compiler, element, id)
        });
        self.builder.fill(id, built.unwrap_or(Activity::Empty));
        id
    }

    /// The one activity inside a construct.
    pub fn body(&mut self, holder: &Node, parent: NodeId) -> Option<NodeId> {
        Some(self.activity(&holder.activity()?, Some(parent)))
    }

    /// An empty node inside `id`, which takes its name and element.
    pub fn reserve_inner(&mut self, id: NodeId) -> NodeId {
        let outer = self.builder.node_mut(id);
        let (kind, name, position) = (std::mem::take(&mut outer.element), outer.name.take(), outer.position);
        self.builder.reserve(Some(id), kind, name.as_deref(), position)
    }

    /// What the standard has the node `id` do.
    pub fn kind(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        Some(match element.local_name() {
            "process" | "scope" => self.scope(element, id)?,
            "sequence" => Activity::Sequence(self.children(element, id)),
            "flow" => {
                for link in element.listed("links") {
                    let declared = self.builder.link(link.token("name")?, id);
                    self.declared.links.insert(link, declared);
                }
                Activity::Flow(self.children(element, id))
            }
            "if" => self.conditional(element, id)?,
            "while" => Activity::While { condition: self.condition(element)?, body: self.body(element, id)? },
            "repeatUntil" => {
                Activity::RepeatUntil { body: self.body(element, id)?, condition: self.condition(element)? }
            }
            "forEach" => self.for_each(element, id)?,
            "receive" | "pick" => self.pick(element, id)?,
            "reply" => self.reply(element)?,
            "invoke" => self.invoke(element, id)?,
            "assign" => self.assign(element)?,
            "validate" => self.validate(element)?,
            "wait" => Activity::Wait(self.timer(element)?),
            "throw" => self.throw(element)?,
            "rethrow" => Activity::Rethrow,
            "exit" => Activity::Exit,
            "compensate" => Activity::Compensate { target: None },
            "compensateScope" => {
                self.compensations.push((id, element.clone()));
                Activity::Empty
            }
            // Analysis has refused every extension that may not be skipped.
            "empty" | "extensionActivity" => Activity::Empty,
            _ => return None,
        })
    }

    fn children(&mut self, element: &Node, id: NodeId) -> Vec<NodeId> {
        element.activities().map(|child| self.activity(&child, Some(id))).collect()
    }

    fn link_ends(&mut self, element: &Node, id: NodeId) -> Option<()> {
        for source in element.link_ends("sources") {
            let link = self.link(&source, source.token("linkName")?)?;
            let transition = self.optional_formula(source.member("transitionCondition"), Expression::boolean)?;
            let row = self.builder.link_mut(link);
            (row.source, row.transition) = (id, transition);
            self.builder.node_mut(id).sources.push(link);
        }
        let targets = element.link_ends("targets");
        let Some(list) = targets.first().and_then(Node::parent) else { return Some(()) };
        let links = targets.iter().map(|target| self.link(target, target.token("linkName")?));
        let links = links.collect::<Option<Vec<_>>>()?;
        links.iter().for_each(|link| self.builder.link_mut(*link).target = id);
        let condition = self.optional_formula(list.member("joinCondition"), Expression::boolean)?;
        let suppress_failure = element.inherited_flag("suppressJoinFailure");
        self.builder.node_mut(id).join = Some(Join { links, condition, suppress_failure });
        Some(())
    }

    fn conditional(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        let mut branches = Vec::new();
        for branch in [element.clone()].into_iter().chain(element.members_named("elseif")) {
            branches.push((self.condition(&branch)?, self.body(&branch, id)?));
        }
        let otherwise = element.member("else").and_then(|branch| self.body(&branch, id));
        Some(Activity::If { branches, otherwise })
    }

    fn for_each(&mut self, element: &Node, id: NodeId) -> Option<Activity> {
        let first = self.formula(&element.member("startCounterValue")?, Expression::unsigned)?;
        let last = self.formula(&element.member("finalCounterValue")?, Expression::unsigned)?;
        let branches = element.member("completionCondition").and_then(|condition| condition.member("branches"));
        let successful_only = branches.as_ref().is_some_and(|branches| branches.is_set("successfulBranchesOnly"));
        let branches = self.optional_formula(branches, Expression::unsigned)?;
        let body = self.body(element, id)?;
        let counter = self.declared.variables.get(element)?.clone();
        Some(Activity::ForEach(Box::new(ForEach {
            rounds: Rounds::Counter { first, last },
            bind: Formula::with_input(&counter.name, move |_, round: &Round| {
                Ok(vec![(counter.id, Value::string(round.number.to_string()))])
            }),
            body,
            parallel: element.is_set("parallel"),
            max_parallel: None,
            completion: branches.map(|branches| Completion { branches, successful_only }),
            collect: None,
            timeout: None,
        })))
    }

    /// The `for` or `until` inside an element.
    pub fn timer(&mut self, element: &Node) -> Option<Timer> {
        match element.member("for") {
            Some(duration) => self.formula(&duration, Expression::duration).map(Timer::For),
            None => self.formula(&element.member("until")?, Expression::deadline).map(Timer::Until),
        }
    }
}
