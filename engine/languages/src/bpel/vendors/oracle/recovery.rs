//! What becomes of a failed `invoke`: what its [policy](super::policy) says, or a [system fault](super::system) if a
//! handler would take one. Otherwise it is an incident, which an operator can retry.

use std::sync::Arc;

use baton_model::{
    Fault, FaultName, Response, Span, Value,
    process::{Activity, Catch, Env, Expr, Formula, Initiate, Invoke, NodeId, Timer, VariableId},
    soap::shape::{MessageShape, text_of},
};
use baton_xml::Node;

use super::{
    faults,
    policy::{Policies, Rule, Step},
    replay::{self, Rounds, hidden},
    state::State,
    system,
};
use crate::bpel::{
    compile::Compiler,
    data::{Draft, unusable},
    document::Construct,
};

struct Recovery {
    rules: Vec<Rule>,
    declared: Vec<(FaultName, Arc<MessageShape>)>,
    /// The faults that its operation, a handler or a rule names.
    named: Vec<FaultName>,
    is_handled: bool,
    /// Counts the retries, where the call has hidden nodes around it.
    retries: Option<VariableId>,
}

fn text(env: &dyn Env, variable: VariableId) -> String {
    env.variable(variable).and_then(|value| text_of(&value).ok()).unwrap_or_default()
}

impl Recovery {
    fn made(&self, env: &dyn Env) -> u32 {
        self.retries.and_then(|retries| text(env, retries).parse().ok()).unwrap_or(0)
    }

    /// `None` leaves the fault as it is.
    fn step(&self, env: &dyn Env, cause: &Fault) -> Option<Step> {
        let fault = if cause.from_engine { &system::of_call(cause) } else { cause };
        let message = self.declared.iter().find(|(name, _)| *name == fault.name).map(|(_, message)| &**message);
        let draft = Draft::new(env);
        let rule = self.rules.iter().find(|rule| rule.fits(fault, message, draft.execution()));
        let step = rule.map(|rule| rule.step(self.made(env))).or(self.is_handled.then_some(Step::Rethrow));
        step.filter(|step| cause.from_engine || *step != Step::Rethrow)
    }

    /// The fault that an answer means.
    fn answered(&self, env: &dyn Env, response: &Response, fault: Fault) -> Fault {
        if fault.from_engine {
            return fault;
        }
        let is_known = response.fault.is_some() || self.named.contains(&fault.name);
        let fault = if is_known { fault } else { system::undeclared(&fault) };
        if self.step(env, &fault) != Some(Step::Intervention) {
            return fault;
        }
        let message = format!("the fault policy asks for an operator after {}: {}", fault.name, fault.message);
        Fault { data: fault.data, ..Fault::new(FaultName::plain("humanIntervention"), message).raised_by_engine() }
    }
}

/// What the node `id` does for an `invoke`.
pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, id: NodeId, mut call: Invoke) -> Option<Activity> {
    let (state, interaction) = (State::of(compiler), compiler.source.interaction(element, compiler.definitions)?);
    let (namespace, operation) = (&interaction.port_type.name.namespace, interaction.operation);
    let declared = operation
        .faults
        .iter()
        .filter_map(|(name, it)| Some((FaultName::new(namespace, name), compiler.shapes.message(it)?)));
    let declared = Vec::from_iter(declared);
    let (rules, is_handled) =
        (Policies::of(compiler).rules(compiler, &state.component, element), faults::is_handled(element));
    let rounds = (is_handled || !rules.is_empty()).then(|| Rounds::reserve(compiler, id, element.position()));
    let retries = rounds.as_ref().map(|_| compiler.builder.hidden_variable("retries", id));
    let caught = element.handlers_around().into_iter().filter_map(|handler| handler.qname("faultName"));
    let named = (caught.map(|name| FaultName::new(&name.namespace, &name.local)))
        .chain(declared.iter().map(|(name, _)| name.clone()))
        .chain(rules.iter().filter_map(|rule| rule.name.clone()))
        .collect();
    let recovery = Arc::new(Recovery { rules, declared, named, is_handled, retries });
    let (read, reading) = (call.read, Arc::clone(&recovery));
    call.read = Formula::with_input("", move |env, response| {
        read.apply(env, response).map_err(|fault| reading.answered(env, response, fault))
    });
    let Some(rounds) = rounds else { return Some(Activity::Invoke(Box::new(call))) };

    let settings = compiler.settings.of_operation(element.token("partnerLink")?, "partnerRole", &operation.name);
    if settings.iter().all(|setting| setting.retry.is_none()) {
        call.retry = Expr::new("", |_| Ok(Vec::new()));
    }
    if recovery.rules.iter().any(Rule::has_retries) {
        let initiating = call.request_correlations.iter_mut().filter(|used| used.initiate == Initiate::Yes);
        initiating.for_each(|used| used.initiate = Initiate::Join);
    }
    compiler.builder.fill(rounds.body, Activity::Invoke(Box::new(call)));
    let names = [Some("callFailed"), Some("timeout")].into_iter().chain((!recovery.rules.is_empty()).then_some(None));
    let catches = names.map(|name| handler(compiler, element, &rounds, name, &recovery)).collect::<Option<_>>()?;
    Some(rounds.finish(compiler, catches))
}

/// A handler for one of the engine's faults, or for all others, that takes a fault if there is a step to carry out.
fn handler(
    compiler: &mut Compiler<'_>,
    element: &Node,
    rounds: &Rounds,
    name: Option<&str>,
    recovery: &Arc<Recovery>,
) -> Option<NodeId> {
    let (position, again, retries) = (element.position(), rounds.again, recovery.retries?);
    let id = hidden(compiler, rounds.round, position, Activity::Empty);
    let (kept, body) = (compiler.builder.hidden_variable("cause", id), hidden(compiler, id, position, Activity::Empty));
    let cause = move |env: &dyn Env| serde_json::from_str::<Fault>(&text(env, kept)).map_err(unusable);
    let delay = Expr::new("", move |env| Ok(Span::from_secs(text(env, again).parse().unwrap_or(0))));
    let mut choices = vec![("abort", Activity::Exit), ("throw", Activity::Throw(Expr::new("", cause)))];
    if recovery.rules.iter().any(|rule| rule.last == Step::Replay) {
        choices.push(("replay", replay::throw(compiler, element)?));
    }
    let branch = |(word, activity)| {
        (Expr::new("", move |env| Ok(text(env, again) == word)), hidden(compiler, body, position, activity))
    };
    let branches = choices.into_iter().map(branch).collect();
    let otherwise = Some(hidden(compiler, body, position, Activity::Wait(Timer::For(delay))));
    compiler.builder.fill(body, Activity::If { branches, otherwise });

    let (fitting, recovery) = (Arc::clone(recovery), Arc::clone(recovery));
    let fit = Formula::with_input("", move |env, fault| {
        Ok(fitting.step(env, fault).filter(|step| *step != Step::Intervention).map(|_| 0))
    });
    let bind = Formula::with_input("", move |env, fault| {
        let word = match recovery.step(env, fault) {
            Some(Step::Retry(delay)) => delay.to_std().as_secs().to_string(),
            Some(Step::Abort) => "abort".to_owned(),
            Some(Step::Replay) => "replay".to_owned(),
            _ => "throw".to_owned(),
        };
        let thrown = Fault { activity: fault.activity.clone(), ..system::of_call(fault) };
        Ok(vec![
            (again, Value::string(word)),
            (retries, Value::string(recovery.made(env).saturating_add(1).to_string())),
            (kept, Value::string(serde_json::to_string(&thrown).map_err(unusable)?)),
        ])
    });
    let catch = Catch { name: name.map(FaultName::plain), fit: Some(fit), bind: Some(bind), body };
    compiler.builder.fill(id, Activity::Catch(catch));
    Some(id)
}
