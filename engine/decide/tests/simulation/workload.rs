//! One run: clients, workers and an operator act at random, while lanes stall, queues are paused and the node crashes.
//!
//! Then all is left to finish. Every instance must end while the paused queues are still paused, and no message may be
//! left once they are not.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use baton_core::{
    Command, NewMessage, Order, Policy, QueueName, ReplyAddress, ReplySigner, Topology, TopologyRows,
    envelope::DEAD_LETTER_PROPERTIES,
};
use baton_decide::{Answer, Catalog, CommandOrder, Config, Input, OperationRequest, Post, View};
use baton_interpreter::{Outcome, Status};
use baton_model::{CallId, Destination, InstanceId, MessageId, Outgoing, Property, Response, Span, Timestamp, Value};
use fastrand::Rng;
use uuid::Uuid;

use crate::{
    node::{Lane, Node},
    process::{HOLD, Kind, NAME, Process, REPORTS, START, WORK},
    record::{Event, Message, Record, Report, To},
};

/// The record's times count from here.
const EPOCH: i64 = 1_800_000_000_000;
const ACTIONS: usize = 150;
/// Instances have keys below this. Any other is one message's alone.
pub const KEYS: usize = 3;

struct Run<'a> {
    process: &'a Process,
    node: Node,
    random: Rng,
    record: &'a mut Record,
    /// Each with the time until which it is stalled.
    lanes: Vec<(Lane, i64)>,
    /// The channels that the process has.
    channels: Vec<usize>,
    calls: Vec<OpenCall>,
    /// Those that were accepted, and that a client may repeat for want of an answer.
    requests: Vec<OperationRequest>,
    /// One message in so many has a priority, and as many have a delay.
    disorder: u8,
    may_crash: bool,
}

#[derive(Clone)]
struct OpenCall {
    instance: InstanceId,
    id: CallId,
    step: usize,
    /// `None` if it goes over HTTP.
    reply_to: Option<Destination>,
}

pub fn run(process: &Process, catalog: Arc<Catalog>, mut random: Rng, record: &mut Record) -> Result<(), String> {
    let mut node = Node::new(view(process, catalog));
    let queues = BTreeSet::from_iter(node.view.catalog.queues().map(QueueName::from_stored));
    let mut lanes = vec![Lane::Internal, Lane::Timers, Lane::Parked, Lane::Sweep, Lane::Survey];
    for queue in queues {
        node.paused.extend((random.u8(..3) == 0).then(|| queue.clone()));
        lanes.push(Lane::Queue(queue));
    }
    record.events.push((0, Event::Note(format!("paused: {:?}", node.paused))));
    let channels = process.steps.iter().flat_map(|step| step.channels.clone()).chain([START]).collect();
    let (lanes, calls, requests) = (lanes.into_iter().map(|lane| (lane, 0)).collect(), Vec::new(), Vec::new());
    let disorder = random.choice([3, 10, u8::MAX]).unwrap();
    let mut run = Run { process, node, random, record, lanes, channels, calls, requests, disorder, may_crash: true };
    (0..ACTIONS).try_for_each(|_| run.act())?;
    run.may_crash = false;
    run.finish("an instance waits for ever", |run| run.live().is_empty())?;
    run.node.paused.clear();
    run.finish("a message is never routed", |run| run.live().is_empty() && !run.node.has_messages())
}

fn view(process: &Process, catalog: Arc<Catalog>) -> View {
    let serial = process.channels.iter().filter(|channel| channel.is_serial);
    let policies = serial.map(|channel| (channel.name.clone(), Policy { order: Order::Serial, ..Policy::default() }));
    let rows = TopologyRows { generation: 1, policies: policies.collect(), ..TopologyRows::default() };
    View {
        now: Timestamp::from_millis(EPOCH),
        micros: EPOCH * 1000,
        catalog,
        topology: Arc::new(Topology::default().next(rows).unwrap()),
        settings: Arc::default(),
        signer: ReplySigner::new(&[]),
        config: Arc::new(Config { hold: Span::from_millis(HOLD), ..Config::default() }),
    }
}

impl Run<'_> {
    fn now(&self) -> i64 {
        self.node.view.now.millis() - EPOCH
    }

    fn note(&mut self, event: Event) {
        self.record.events.push((self.now(), event));
    }

    fn live(&self) -> Vec<(InstanceId, Status)> {
        let rows = self.node.memory.instances.iter().map(|kept| (kept.row.id, kept.row.status));
        rows.filter(|(_, status)| !status.is_ended()).collect()
    }

    fn act(&mut self) -> Result<(), String> {
        self.node.pass(self.random.i64(1..40));
        let lane = self.random.usize(..self.lanes.len());
        match self.random.u8(..100) {
            0..18 => self.send(),
            18..26 if !self.calls.is_empty() => self.answer(),
            26..31 => self.operate(),
            31..33 => return self.repeat(),
            33..37 => self.lanes[lane].1 = self.now() + self.random.i64(100..1500),
            _ if self.lanes[lane].1 <= self.now() => self.serve(lane),
            _ => {}
        }
        Ok(())
    }

    /// Gives every lane its turns, and every instance what only others can give it, for five minutes at most.
    fn finish(&mut self, failure: &str, is_done: impl Fn(&Self) -> bool) -> Result<(), String> {
        for _ in 0..1000 {
            if is_done(self) {
                return Ok(());
            }
            self.random.shuffle(&mut self.lanes);
            for lane in 0..self.lanes.len() {
                self.node.pass(1);
                self.serve(lane);
            }
            while !self.calls.is_empty() {
                self.node.pass(1);
                self.answer();
            }
            for (instance, _) in self.live().into_iter().filter(|(_, status)| *status == Status::Suspended) {
                self.node.pass(1);
                self.command(instance, Command::Resume);
            }
            self.node.pass(300);
        }
        Err(format!("{failure}: {:?}", self.live()))
    }

    fn serve(&mut self, lane: usize) {
        let inputs = self.node.read(&self.lanes[lane].0, self.random.usize(1..6));
        if !inputs.is_empty() {
            self.turn(&inputs, Vec::new());
        }
    }

    /// Several requests in one turn, or several messages in one post.
    fn send(&mut self) {
        let (process, is_post) = (self.process, self.random.bool());
        let fits = |index: &usize| (process.channels[*index].kind != Kind::Operation) == is_post;
        let channels = Vec::from_iter(self.channels.iter().copied().filter(fits));
        let (mut messages, mut inputs, mut post) = (Vec::new(), Vec::new(), Post::default());
        for _ in 0..self.random.usize(1..=4) {
            let Some(index) = self.random.choice(channels.iter().copied()) else { return };
            let (number, channel) = (self.record.messages.len() + messages.len(), &process.channels[index]);
            let message = messages.push_mut(self.message(number, index));
            let (name, message) = (channel.name.clone(), outgoing(message));
            match channel.kind {
                Kind::Queue => post.sends.push((Destination::Queue(name.into()), message)),
                Kind::Topic => post.sends.push((Destination::Topic(name.into()), message)),
                Kind::Operation => {
                    let (process, idempotency_key) = (NAME.into(), Some(number.to_string()));
                    let request =
                        OperationRequest { process, operation: name, message, by_get: false, idempotency_key };
                    inputs.push(Input::Operation(Arc::new(request)));
                }
            }
        }
        inputs.extend(is_post.then_some(Input::Post(post)));
        let first = self.record.messages.len();
        for (number, (input, answer)) in (first..).zip(inputs.iter().zip(self.turn(&inputs, messages))) {
            match (input, answer) {
                (Input::Operation(request), Ok(_)) => self.requests.push((**request).clone()),
                (_, Err(refusal)) => self.note(Event::Refused(number, refusal.to_string())),
                _ => {}
            }
        }
    }

    fn message(&mut self, number: usize, channel: usize) -> Message {
        let (now, random) = (self.now(), &mut self.random);
        let (is_queued, follows) = (self.process.channels[channel].kind == Kind::Queue, channel != START);
        let key = if follows && random.u8(..5) == 0 { KEYS + number } else { random.usize(..KEYS) };
        let mut sometimes =
            |one_in: u8, least: i64, most: i64| (random.u8(..one_in) == 0).then(|| random.i64(least..=most));
        Message {
            number,
            to: To::Channel(channel),
            key,
            accepted: now,
            arrives: now + sometimes(self.disorder, 20, 500).unwrap_or(0),
            expires: sometimes(15, 600, 2000).filter(|_| follows).map(|ttl| now + ttl),
            priority: sometimes(self.disorder, 5, 6).filter(|_| is_queued).map(|priority| priority as u8),
            group: sometimes(3, 0, 1).map(|group| group as u8),
            due: now + random.i64(-200..900),
        }
    }

    /// A worker may answer twice.
    fn answer(&mut self) {
        let (index, number, now) = (self.random.usize(..self.calls.len()), self.record.messages.len(), self.now());
        let OpenCall { instance, id, step, reply_to } = self.calls[index].clone();
        let to = To::Call { instance: instance.0.as_u128() as usize, step };
        let (expires, priority, group) = (None, None, None);
        let message = Message { number, to, key: 0, accepted: now, arrives: now, expires, priority, group, due: 0 };
        let (reply, is_last) = (outgoing(&message), reply_to.is_none() || self.random.u8(..4) > 0);
        let input = match reply_to {
            Some(to) => Input::Post(Post { sends: vec![(to, reply)], ..Post::default() }),
            None => {
                let outcome = Outcome::Answered(Response::new(200, Some(reply.body)));
                Input::CallResult { instance, call: id, outcome, ended: Some(Instant::now()) }
            }
        };
        if !self.turn(&[input], vec![message]).is_empty() && is_last {
            self.calls.remove(index);
        }
    }

    fn operate(&mut self) {
        match self.random.choice(self.live()) {
            Some((instance, Status::Suspended)) => self.command(instance, Command::Resume),
            Some((instance, Status::Running)) if self.random.u8(..5) > 0 => self.command(instance, Command::Suspend),
            Some((instance, _)) => self.command(instance, Command::Terminate { compensate: false }),
            None => {}
        }
    }

    fn command(&mut self, instance: InstanceId, command: Command) {
        let (number, place) = (instance.0.as_u128() as usize, self.record.events.len());
        let event = match command {
            Command::Terminate { .. } => Event::Report(number, Report::Terminated),
            _ => Event::Note(format!("{command:?} {number}")),
        };
        let order = Arc::new(CommandOrder::new(command, Default::default(), None));
        if let Some(answer) = self.turn(&[Input::Command { instance, order }], Vec::new()).pop() {
            answer.unwrap();
            self.record.events.insert(place, (self.now(), event));
        }
    }

    /// A request comes again with its idempotency key. If it then takes effect twice, the oracle sees that.
    fn repeat(&mut self) -> Result<(), String> {
        let Some(mut request) = self.random.choice(&self.requests).cloned() else { return Ok(()) };
        let (number, is_same) = (number_in(&request.message.body), self.random.bool());
        if !is_same {
            request.message.body = Value::null();
        }
        match self.turn(&[Input::Operation(Arc::new(request))], Vec::new()).pop() {
            Some(answer) if answer.is_ok() != is_same => {
                Err(format!("the key of request {number} came again (same body: {is_same}), and got {answer:?}"))
            }
            _ => Ok(()),
        }
    }

    /// Gives the answers, or none if the node crashes before the commit. The inputs bring the `messages`.
    fn turn(&mut self, inputs: &[Input], messages: Vec<Message>) -> Vec<baton_core::Result<Answer>> {
        let ids = messages.iter().map(|message| Uuid::from_u128(message.number as u128));
        self.node.memory.given_ids.extend(ids.map(|id| (MessageId(id), InstanceId(id))));
        let first_id = messages.first().map_or((self.now() as u128) << 32, |message| message.number as u128);
        let mut changes = self.node.decide(inputs, first_id);
        if self.may_crash && self.random.u8(..60) == 0 {
            self.note(Event::Note("crash".into()));
            self.node.crash();
            self.node.pass(self.random.i64(1..1500));
            return Vec::new();
        }
        self.node.commit(inputs, &mut changes);
        self.record.messages.extend(messages);
        for input in inputs {
            if let Input::Queued(queued) = input {
                let (message, is_paused) =
                    (number_in(&queued.envelope.message.body), self.node.paused.contains(&queued.queue));
                self.note(Event::Dequeued { message, is_paused });
            }
        }
        changes.outbox.messages.into_iter().for_each(|new| self.receive(new));
        changes.calls.into_iter().for_each(|call| self.open_call(call.instance, call.id, None));
        changes.answers
    }

    fn receive(&mut self, NewMessage { queue, envelope, .. }: NewMessage) {
        let (body, fields) = (envelope.message.body, envelope.message.fields);
        match queue.as_str() {
            REPORTS => {
                let text = String::from_utf8(body.body().1.to_vec()).unwrap();
                let words = Vec::from_iter(text.trim_matches('"').split(' '));
                let report = match words[1] {
                    "began" => Report::Began,
                    "took" => Report::Took(words[2].parse().unwrap()),
                    "alarm" => Report::Alarm,
                    "deadline" => Report::Deadline,
                    _ => Report::Completed,
                };
                self.note(Event::Report(words[0].parse().unwrap(), report));
            }
            WORK => {
                let ReplyAddress { instance, call } = ReplyAddress::of(fields.reply_to.as_ref().unwrap()).unwrap();
                self.open_call(instance, call, fields.reply_to);
            }
            _ => {
                self.note(Event::DeadLetter(number_in(&body), fields.properties[DEAD_LETTER_PROPERTIES[0]].to_string()))
            }
        }
    }

    /// It is the call of the instance's latest step.
    fn open_call(&mut self, instance: InstanceId, id: CallId, reply_to: Option<Destination>) {
        let began = |(_, event): &&(i64, Event)| matches!(event, Event::Report(number, Report::Began) if *number as u128 == instance.0.as_u128());
        let step = self.record.events.iter().filter(began).count() - 1;
        self.calls.push(OpenCall { instance, id, step, reply_to });
    }
}

fn outgoing(message: &Message) -> Outgoing {
    let Message { number, key, accepted, .. } = *message;
    let due = Timestamp::from_millis(EPOCH + message.due);
    let body = Value::from_body("application/json", format!(r#"{{"n": {number}, "key": {key}, "due": "{due}"}}"#));
    let mut outgoing = Outgoing::new(body);
    outgoing.delay = Some(Span::from_millis(message.arrives - accepted));
    outgoing.ttl = message.expires.map(|at| Span::from_millis(at - accepted));
    outgoing.fields.priority = message.priority;
    outgoing.fields.group = message.group.map(|group| group.to_string());
    outgoing.fields.properties.insert("wanted".into(), Property::Integer(key as i64));
    outgoing
}

fn number_in(body: &Value) -> usize {
    serde_json::from_slice::<serde_json::Value>(body.stored().1).unwrap()["n"].as_u64().unwrap() as usize
}
