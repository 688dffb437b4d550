//! Running something again: a scope that is replayed, or a call that a policy retries.

use baton_model::{
    Fault, FaultName, Value,
    process::{Activity, Catch, Expr, Formula, NodeId, Scope, VariableId},
    soap::shape::text_of,
};
use baton_xml::{Node, Position};

use super::{
    names::{BPELX, NOTE},
    policy::Policies,
    state::State,
};
use crate::bpel::compile::Compiler;

/// Hidden nodes inside the node of an activity, which run it until a handler no longer asks for another round.
pub struct Rounds {
    /// The scope of one round.
    pub round: NodeId,
    /// Empty as a round starts. A handler gives it text to have another.
    pub again: VariableId,
    /// The node for the activity, which has its name.
    pub body: NodeId,
    repeat: NodeId,
}

pub fn hidden(compiler: &mut Compiler<'_>, parent: NodeId, position: Position, activity: Activity) -> NodeId {
    let id = compiler.builder.reserve(Some(parent), "", None, position);
    compiler.builder.fill(id, activity);
    id
}

impl Rounds {
    pub fn reserve(compiler: &mut Compiler<'_>, id: NodeId, position: Position) -> Self {
        let repeat = hidden(compiler, id, position, Activity::Empty);
        let (round, body) = (hidden(compiler, repeat, position, Activity::Empty), compiler.reserve_inner(id));
        compiler.builder.node_mut(body).parent = Some(round);
        Self { round, again: compiler.builder.hidden_variable("again", id), body, repeat }
    }

    /// What the outer node does.
    pub fn finish(self, compiler: &mut Compiler<'_>, catches: Vec<NodeId>) -> Activity {
        let Self { round, again, body, repeat } = self;
        let initialisers = vec![Expr::new("", move |_| Ok(vec![(again, Value::string(""))]))];
        compiler.builder.fill(round, Activity::Scope(Box::new(Scope { initialisers, catches, ..Scope::around(body) })));
        let is_done = move |value: Value| text_of(&value).is_ok_and(|text| text.is_empty());
        let condition = Expr::new("", move |env| Ok(env.variable(again).is_none_or(is_done)));
        compiler.builder.fill(repeat, Activity::RepeatUntil { body: round, condition });
        Activity::Scope(Box::new(Scope::around(repeat)))
    }
}

/// The scope that a `throw` replays, or the policy of an `invoke`: the one that it names, or else the nearest.
fn target(activity: &Node) -> Option<Node> {
    let wanted = activity.attribute_ns(NOTE, "scope");
    activity.lineage().find(|it| it.local_name() == "scope" && wanted.is_none_or(|name| it.token("name") == Some(name)))
}

/// It is the engine's, so that no `catchAll` on the way takes it.
fn signal(scope: &Node) -> Fault {
    let name = FaultName::plain(&format!("replay{}", scope.lineage().count()));
    Fault::new(name, "the scope is run again").raised_by_engine()
}

pub fn throw(compiler: &mut Compiler<'_>, activity: &Node) -> Option<Activity> {
    let is_own = |scope: &Node| scope.parent().is_none_or(|it| !matches!(it.local_name(), "forEach" | "onEvent"));
    let Some(fault) = target(activity).filter(is_own).as_ref().map(signal) else {
        let message = "a replay needs a <scope> around it, other than that of a <forEach> or <onEvent>; add one";
        compiler.error(activity, "vendorExtension", message.to_owned());
        return None;
    };
    Some(Activity::Throw(Expr::new("replay", move |_| Ok(fault.clone()))))
}

/// What the node `id` does for a scope.
pub fn scope(compiler: &mut Compiler<'_>, element: &Node, id: NodeId) -> Option<Activity> {
    let (state, policies) = (State::of(compiler), Policies::of(compiler));
    let replays = |it: &Node| match it.local_name() {
        "throw" => it.qname("faultName").is_some_and(|name| name.is(BPELX, "replay")),
        "invoke" => policies.replays(&state.component, it),
        _ => false,
    };
    if !element.descendants().any(|it| replays(&it) && target(&it).as_ref() == Some(element)) {
        return compiler.kind(element, id);
    }
    compiler.name_scope(element, id);
    let (position, rounds) = (element.position(), Rounds::reserve(compiler, id, element.position()));
    let scope = compiler.kind(element, rounds.body)?;
    compiler.builder.fill(rounds.body, scope);
    let (handler, again) = (hidden(compiler, rounds.round, position, Activity::Empty), rounds.again);
    let body = hidden(compiler, handler, position, Activity::Empty);
    let bind = Some(Formula::with_input("", move |_, _| Ok(vec![(again, Value::string("replay"))])));
    compiler.builder.fill(handler, Activity::Catch(Catch { name: Some(signal(element).name), fit: None, bind, body }));
    Some(rounds.finish(compiler, vec![handler]))
}
