//! One instance under test. Its state is stored and loaded again after every event.

use std::{collections::HashMap, mem, rc::Rc};

use baton_interpreter::{
    Context, Delivery, Effects, Encoded, Event, Limits, Outcome, Position, Rejection, SetKey, State, Status, apply,
    migration::{Plan, migrate},
    start,
};
use baton_model::{
    Channel, Fault, InstanceId, MessageId, Outgoing, Process, Response, ReturnAddress, Timestamp, Value,
    bundle::Bundle, value::JSON,
};
use uuid::Uuid;

pub const INSTANCE: InstanceId = InstanceId(Uuid::from_u128(1));
pub const OTHER_INSTANCE: InstanceId = InstanceId(Uuid::from_u128(2));
/// Matches a message to the instance.
pub const OURS: &str = r#"<correlation set="id" key=".body.id"/>"#;
pub const START: &str = r#"<receive operation="start" variable="input" createInstance="yes">
    <correlation set="id" key=".body.id" initiate="yes"/></receive>"#;

pub fn compile_whole(content: &str) -> Process {
    let source = format!(r#"<process name="test" xmlns="urn:baton:process">{content}</process>"#);
    let mut bundle = Bundle::default();
    bundle.insert("test.xml", source.clone()).unwrap();
    let deployment = baton_languages::compile(&bundle, &[]).unwrap_or_else(|errors| panic!("{errors:#?} in {source}"));
    deployment.processes.into_iter().next().unwrap().process
}

/// A process that begins with [`START`].
pub fn compile(rest: &str) -> Process {
    compile_whole(&format!("{START}{rest}"))
}

pub fn receive(operation: &str) -> String {
    format!(r#"<receive operation="{operation}" variable="{operation}">{OURS}</receive>"#)
}

pub fn json(text: &str) -> Value {
    Value::from_body(JSON, text.to_owned())
}

pub fn text(value: &Value) -> String {
    value.json().unwrap().to_string()
}

pub fn message_id(number: u128) -> MessageId {
    MessageId(Uuid::from_u128(number))
}

/// A request from the HTTP caller with this number.
pub fn request(caller: u128, operation: &str, body: &str) -> Delivery {
    let mut message = Outgoing::new(json(body)).stamp(message_id(caller), Timestamp::from_millis(0));
    message.return_to = Some(ReturnAddress::Caller(message.id));
    Delivery { channel: Channel::Operation(operation.into()), message }
}

pub fn first_request() -> Delivery {
    request(0, "start", r#"{"id":1}"#)
}

pub fn by_digest(encoded: &Encoded) -> HashMap<[u8; 32], Value> {
    encoded.large.iter().map(|value| (*value.digest(), value.clone())).collect()
}

pub struct World {
    pub process: Rc<Process>,
    pub now: Timestamp,
    pub limits: Limits,
    /// The keys of another live instance.
    pub taken: Vec<SetKey>,
    /// What earlier instances left.
    pub positions: HashMap<SetKey, Position>,
    pub reloads: bool,
}

impl World {
    pub fn new(process: impl Into<Rc<Process>>) -> Self {
        let process = process.into();
        Self {
            process,
            now: Timestamp::from_millis(0),
            limits: Limits::default(),
            taken: Vec::new(),
            positions: HashMap::new(),
            reloads: true,
        }
    }

    pub fn start(self, delivery: Delivery) -> Run {
        let mut effects = Effects::default();
        let state = self.with_context(|context| start(delivery, context, &mut effects));
        Run { state: self.keep(state), world: self, effects }
    }

    fn with_context<T>(&self, act: impl FnOnce(&mut Context) -> T) -> T {
        let key_owner = &mut |key: &SetKey| self.taken.contains(key).then_some(OTHER_INSTANCE);
        let position = &mut |key: &SetKey| self.positions.get(key).cloned();
        let (process, now, limits) = (&self.process, self.now, self.limits);
        let settings = &Default::default();
        act(&mut Context {
            conceal: &|id| id,
            process,
            instance: INSTANCE,
            version: 1,
            now,
            limits,
            settings,
            key_owner,
            position,
        })
    }

    fn keep(&self, state: State) -> State {
        if !self.reloads {
            return state;
        }
        let encoded = state.encode();
        State::decode(&encoded.blob, &by_digest(&encoded)).unwrap()
    }
}

pub struct Run {
    pub world: World,
    pub state: State,
    pub effects: Effects,
}

impl Run {
    /// Starts a process that begins with [`START`].
    pub fn of(rest: &str) -> Self {
        World::new(compile(rest)).start(first_request())
    }

    pub fn limited(rest: &str, limits: Limits) -> Self {
        World { limits, ..World::new(compile(rest)) }.start(first_request())
    }

    pub fn try_apply(&mut self, event: Event) -> Result<(), Rejection> {
        let result = self.world.with_context(|context| apply(&mut self.state, event, context, &mut self.effects));
        if self.world.reloads {
            self.state = self.world.keep(self.state.clone());
        }
        result
    }

    #[track_caller]
    pub fn apply(&mut self, event: Event) -> &mut Self {
        self.try_apply(event).unwrap();
        self
    }

    /// The run goes on in `target`, unless the plan has obstacles.
    pub fn try_migrate(&mut self, target: impl Into<Rc<Process>>, mapping: &[(&str, &str)]) -> Plan {
        let mapping: Vec<_> = mapping.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect();
        let source = mem::replace(&mut self.world.process, target.into());
        let (plan, migrated) = self.world.with_context(|context| migrate(&self.state, &source, &mapping, context));
        match migrated {
            Some(migrated) => {
                self.state = self.world.keep(migrated.state);
                self.effects.history.extend(migrated.history);
            }
            None => self.world.process = source,
        }
        plan
    }

    pub fn accepts(&self, delivery: &Delivery) -> bool {
        self.state.accepts(&self.world.process, delivery)
    }

    #[track_caller]
    pub fn deliver(&mut self, delivery: Delivery) -> &mut Self {
        assert!(self.accepts(&delivery));
        self.apply(Event::Message(delivery))
    }

    #[track_caller]
    pub fn post(&mut self, operation: &str) -> &mut Self {
        self.deliver(request(9, operation, r#"{"id":1}"#))
    }

    /// Moves the clock on, and ticks until no timer is due or the instance has yielded.
    pub fn pass(&mut self, span: &str) -> &mut Self {
        self.world.now = self.world.now.plus(span.parse().unwrap());
        loop {
            self.apply(Event::Tick { due_by: self.world.now });
            if self.state.is_busy() || self.state.wake_at().is_none_or(|due| due > self.world.now) {
                return self;
            }
        }
    }

    /// Ticks while the instance is busy, and says how often.
    pub fn drain(&mut self) -> usize {
        let mut ticks = 0;
        while self.state.is_busy() {
            self.pass("0s");
            ticks += 1;
        }
        ticks
    }

    pub fn end_call(&mut self, index: usize, outcome: Outcome) -> &mut Self {
        self.apply(Event::CallResult { call: self.effects.calls[index].id, outcome })
    }

    pub fn answer(&mut self, index: usize, status: u16, body: &str) -> &mut Self {
        self.end_call(index, Outcome::Answered(Response::new(status, Some(json(body)))))
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.apply(Event::SetVariables(vec![(name.into(), json(value))]))
    }

    /// Checks the status, and what was logged since the last check.
    #[track_caller]
    pub fn expect(&mut self, logged: &str, status: Status) -> &mut Self {
        let lines: Vec<_> = mem::take(&mut self.effects.logs).into_iter().map(|(_, line)| line).collect();
        assert_eq!((lines.join(" ").as_str(), self.state.status()), (logged, status), "{:?}", self.fault());
        self
    }

    pub fn variable(&self, name: &str) -> String {
        let variables = self.state.describe(&self.world.process).variables;
        text(&variables.iter().find(|(found, _)| &**found == name).unwrap().1)
    }

    pub fn fault(&self) -> Option<Fault> {
        self.state.describe(&self.world.process).fault.map(|problem| problem.fault)
    }

    pub fn fault_name(&self) -> String {
        self.fault().unwrap().name.local.to_string()
    }

    /// Each as `caller: status fault-or-body`.
    pub fn replies(&self) -> Vec<String> {
        let show = |(to, response): &(ReturnAddress, Response)| {
            let ReturnAddress::Caller(caller) = to else { panic!("a reply to {to:?}") };
            let fault = response.fault.as_ref().map(|fault| fault.name.local.to_string());
            let content = fault.or(response.body.as_ref().map(text)).unwrap_or_default();
            format!("{}: {} {content}", caller.0.as_u128(), response.status)
        };
        self.effects.replies.iter().map(show).collect()
    }

    pub fn wake_at(&self) -> Option<i64> {
        self.state.wake_at().map(Timestamp::millis)
    }
}
