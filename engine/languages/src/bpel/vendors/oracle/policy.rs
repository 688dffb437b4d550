//! Fault policies and their bindings: what is done about a failed `invoke` before any handler sees it.

use std::{rc::Rc, sync::Arc};

use baton_model::{Fault, FaultName, Span, fault::BPEL_NAMESPACE, soap::shape::MessageShape};
use baton_xml::{
    Node, SourceNode,
    xpath::{Dialect, Value as Outcome, XPath},
};

use super::{
    component::{Component, parse},
    functions::Calls,
    state::{State, kept},
    system,
};
use crate::bpel::{compile::Compiler, data::function::Execution};

/// How many actions may follow one another. It also ends a circle of them.
const LONGEST_CHAIN: usize = 16;

#[derive(Default)]
pub struct Policies {
    policies: Vec<SourceNode>,
    bindings: Option<SourceNode>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Retry(Span),
    Rethrow,
    Abort,
    /// An incident.
    Intervention,
    Replay,
}

struct Retry {
    count: u32,
    interval: Span,
    doubles: bool,
}

pub struct Rule {
    /// Absent in one for every fault.
    pub name: Option<FaultName>,
    test: Option<(XPath, Calls)>,
    retries: Vec<Retry>,
    pub last: Step,
}

impl Policies {
    pub fn of(compiler: &mut Compiler<'_>) -> Rc<Self> {
        let state = State::of(compiler);
        kept(compiler, |compiler| Self::read(compiler, &state.component))
    }

    fn read(compiler: &mut Compiler<'_>, component: &Component) -> Self {
        let Some(descriptor) = component.composite.as_ref().or(component.entry.as_ref()) else {
            return Self::default();
        };
        let mut open = |property: &str, default: &str| {
            let named = descriptor.node.members_named("property").filter(|it| it.token("name") == Some(property));
            let (bundle, mut found) = (compiler.unit.bundle, Vec::new());
            for property in named {
                let location = property.text().trim().to_owned();
                let path = component.locate(bundle, &descriptor.file, &location);
                match path.and_then(|path| parse(bundle, "", &path)) {
                    Some(root) => found.push(root),
                    None => report(
                        compiler,
                        &descriptor.at(&property),
                        format!("`{location}` is not in the deployment, or is not XML; add it"),
                    ),
                }
            }
            found.extend(parse(bundle, &descriptor.file, default).filter(|_| found.is_empty()));
            compiler.files.extend(found.iter().map(|it| Arc::clone(&it.file)));
            found
        };
        let files = open("oracle.composite.faultPolicyFile", "fault-policies.xml");
        let each =
            |file: &SourceNode| Vec::from_iter(file.node.members().chain([file.node.clone()]).map(|it| file.at(&it)));
        let policies = files.iter().flat_map(each).filter(|it| it.node.local_name() == "faultPolicy").collect();
        Self { policies, bindings: open("oracle.composite.faultBindingFile", "fault-bindings.xml").into_iter().next() }
    }

    /// The bindings that apply to an `invoke`, in the order in which they are asked.
    fn bound(&self, component: &Component, invoke: &Node) -> Vec<SourceNode> {
        let (Some(bindings), Some(link)) = (&self.bindings, invoke.token("partnerLink")) else { return Vec::new() };
        let wired = component.wired(link);
        let names = |binding: &Node, wanted: Option<&str>| {
            binding.members_named("name").any(|it| Some(it.text().trim()) == wanted)
        };
        let has_port_type = |binding: &Node| {
            let mut listed = binding.members_named("portType").filter_map(|it| it.resolve_qname(it.text().trim()).ok());
            listed.any(|name| Some(name) == invoke.qname("portType"))
        };
        let rank = |binding: &Node| match binding.local_name() {
            "reference" | "partnerLink" if names(binding, Some(link)) || names(binding, wired.as_deref()) => Some(0),
            "reference" | "partnerLink" if has_port_type(binding) => Some(1),
            "component" if names(binding, component.name()) => Some(2),
            "composite" | "process" => Some(3),
            _ => None,
        };
        let mut ranked = Vec::from_iter(bindings.node.members().filter_map(|it| Some((rank(&it)?, bindings.at(&it)))));
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, binding)| binding).collect()
    }

    fn named(&self, binding: &Node) -> Option<&SourceNode> {
        self.policies.iter().find(|policy| policy.node.token("id") == binding.token("faultPolicy"))
    }

    pub fn replays(&self, component: &Component, invoke: &Node) -> bool {
        let bound = self.bound(component, invoke);
        let mut policies = bound.iter().filter_map(|binding| self.named(&binding.node));
        policies.any(|policy| {
            conditions(&policy.node).any(|it| actions(&policy.node, &it).is_ok_and(|(_, last)| last == Step::Replay))
        })
    }

    /// The first that fits a fault decides.
    pub fn rules(&self, compiler: &mut Compiler<'_>, component: &Component, invoke: &Node) -> Vec<Rule> {
        let mut rules = Vec::new();
        for binding in self.bound(component, invoke) {
            let Some(policy) = self.named(&binding.node) else {
                let id = binding.node.token("faultPolicy").unwrap_or_default();
                let message = format!("there is no fault policy `{id}`, so this binding has no effect; check the name");
                compiler.diagnostics.warning(&binding.file, binding.node.position(), "faultPolicy", message);
                continue;
            };
            let first = rules.len();
            for condition in conditions(&policy.node) {
                match Rule::read(compiler, policy, &condition) {
                    Ok(rule) => rules.push(rule),
                    Err((at, why)) => report(compiler, &policy.at(&at), why),
                }
            }
            rules[first..].sort_by_key(|rule| rule.name.is_none());
        }
        rules
    }
}

fn report(compiler: &mut Compiler<'_>, at: &SourceNode, message: String) {
    compiler.diagnostics.error(&at.file, at.node.position(), "faultPolicy", message);
}

/// Those for the faults of a mediator cannot apply to an `invoke`.
fn conditions(policy: &Node) -> impl Iterator<Item = Node> + use<> {
    let faults = policy.members_named("Conditions").flat_map(|list| list.members_named("faultName"));
    let faults = faults.filter(|it| it.qname("name").is_none_or(|name| !name.namespace.contains("/mediator/")));
    faults.flat_map(|fault| fault.members_named("condition"))
}

/// The retries that a condition leads to, and what follows them.
fn actions(policy: &Node, condition: &Node) -> Result<(Vec<Retry>, Step), (Node, String)> {
    let references = Vec::from_iter(condition.members_named("action"));
    let refused = |at: &Node| {
        let name = at.local_name();
        (
            at.clone(),
            format!("<{name}> is not supported; use <humanIntervention>, or <rethrowFault> and do it in a <catch>"),
        )
    };
    let defined = |list, reference: &Node| {
        policy.members_named(list).flat_map(|it| it.members()).find(|it| it.token("id") == reference.token("ref"))
    };
    if let Some(alert) = references.iter().find_map(|it| defined("Alerts", it)).or_else(|| condition.member("alert")) {
        return Err(refused(&alert));
    }
    let (mut next, mut retries) = (references.first().cloned(), Vec::new());
    while let Some(reference) = next.take().filter(|_| retries.len() < LONGEST_CHAIN) {
        let Some(action) = defined("Actions", &reference).and_then(|it| it.members().next()) else {
            let message = format!("the policy has no action `{}`; add it", reference.token("ref").unwrap_or_default());
            return Err((reference, message));
        };
        let number = |name| {
            let text = action.member(name).map(|it| it.text()).unwrap_or_default();
            text.trim()
                .parse::<u32>()
                .map_err(|_| (action.clone(), format!("expected a number in <{name}>, found `{text}`")))
        };
        match action.local_name() {
            "rethrowFault" => return Ok((retries, Step::Rethrow)),
            "abort" => return Ok((retries, Step::Abort)),
            "humanIntervention" => break,
            "replayScope" => return Ok((retries, Step::Replay)),
            "retry" => {
                if let Some(success) = action.member("retrySuccessAction") {
                    return Err((success, "<retrySuccessAction> is not supported; remove it".to_owned()));
                }
                let (count, interval) = (number("retryCount")?, Span::from_secs(number("retryInterval")?.into()));
                retries.push(Retry { count, interval, doubles: action.member("exponentialBackoff").is_some() });
                next = action.member("retryFailureAction");
            }
            _ => return Err(refused(&action)),
        }
    }
    Ok((retries, Step::Intervention))
}

impl Rule {
    fn read(compiler: &mut Compiler<'_>, policy: &SourceNode, condition: &Node) -> Result<Self, (Node, String)> {
        let (retries, last) = actions(&policy.node, condition)?;
        let listed = condition.parent().filter(|it| it.token("name").is_some_and(|name| !name.is_empty()));
        let name = listed.map(|it| it.qname("name").ok_or((it, "the prefix of this name is not declared".to_owned())));
        let name = name.transpose()?.map(|name| {
            let is_standard = name.namespace.ends_with("/business-process/");
            FaultName::new(if is_standard { BPEL_NAMESPACE } else { &name.namespace }, &name.local)
        });
        let test = condition.member("test").filter(|it| !it.text().trim().is_empty()).map(|test| {
            let xpath = XPath::compile(test.text().trim(), Dialect::XPath1, &|prefix| test.lookup_namespace(prefix));
            let xpath = xpath.map_err(|error| (test.clone(), error.to_string()))?;
            let calls = Calls::bind(compiler, &policy.at(&test), &xpath.calls()).map_err(|why| (test.clone(), why))?;
            Ok((xpath, calls))
        });
        Ok(Self { name, test: test.transpose()?, retries, last })
    }

    /// `message` is that of a declared fault. A test that cannot be evaluated does not hold.
    pub fn fits(&self, fault: &Fault, message: Option<&MessageShape>, execution: Option<&Execution>) -> bool {
        let holds = |(test, calls): &(XPath, Calls)| {
            let value = |name: &str| {
                let part = name.strip_prefix("fault.")?;
                match (message, &fault.data) {
                    (Some(message), Some(data)) => {
                        message.part(&data.value, message.index(part)?).ok()?.map(Outcome::from)
                    }
                    _ => system::part(fault, part).map(Outcome::from),
                }
            };
            let variables =
                test.variables().into_iter().map(|it| (it.clone(), value(&it.local).unwrap_or(Outcome::EMPTY)));
            test.holds(None, &mut calls.host(variables.collect(), execution)).unwrap_or(false)
        };
        self.name.as_ref().is_none_or(|name| *name == fault.name) && self.test.as_ref().is_none_or(holds)
    }

    pub fn has_retries(&self) -> bool {
        !self.retries.is_empty()
    }

    /// What to do once this many retries have been made.
    pub fn step(&self, mut made: u32) -> Step {
        for Retry { count, interval, doubles } in &self.retries {
            if made < *count {
                let factor = if *doubles { 1_i64 << made.min(20) } else { 1 };
                return Step::Retry(Span::from_secs(interval.to_std().as_secs() as i64 * factor));
            }
            made -= count;
        }
        self.last
    }
}
