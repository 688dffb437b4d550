//! The two compilers, with a short life for each process that they accept; SOAP requests; and stored state.

use std::{collections::HashMap, sync::LazyLock};

use baton_interpreter::{Context, Delivery, Effects, Event, Limits, Outcome, State, Status, apply, history, start};
use baton_model::{InstanceId, Process, Response, Span, Timestamp, Value, bundle::Bundle, value::JSON};

use crate::{Target, samples, texts::message};

pub const SHOP: &str = include_str!("samples/shop.bpel");
pub const WSDL: &str = include_str!("samples/shop.wsdl");
const COMPACT: [&str; 2] = [include_str!("samples/control.xml"), include_str!("samples/messages.xml")];
const ORDER: &str = r#"<order xmlns="urn:shop"><id>7</id><item>tea</item></order>"#;

pub fn compile(files: &[(&str, &[u8])]) -> Option<Process> {
    let mut bundle = Bundle::default();
    files.iter().for_each(|(path, content)| bundle.insert(path, content.to_vec()).unwrap());
    Some(baton_languages::compile(&bundle, &[&baton_file::FileSyntax]).ok()?.processes.pop()?.process)
}

/// Starts an instance and gives it what it waits for. Gives each state that it is in, and all that it did.
pub fn live(process: &Process, body: &Value) -> (Vec<State>, Effects) {
    let (mut states, mut effects) = (Vec::<State>::new(), Effects::default());
    let delivery = |channel| Delivery { channel, message: message(body.clone()) };
    let Some(first) = process.inbounds.iter().find(|inbound| inbound.creates_instance) else {
        return (states, effects);
    };
    for step in 0..16 {
        let now = Timestamp::from_millis(0).plus(Span::from_secs(step));
        let context = &mut Context {
            conceal: &|id| id,
            process,
            instance: InstanceId(uuid::Uuid::nil()),
            version: 1,
            now,
            limits: Limits { activities: 2000, branches: 100, ..Limits::default() },
            settings: &Default::default(),
            key_owner: &mut |_| None,
            position: &mut |_| None,
        };
        let Some(last) = states.last() else {
            states.push(start(delivery(first.channels[0].clone()), context, &mut effects));
            continue;
        };
        let encoded = last.encode();
        let large = encoded.large.iter().map(|value| (*value.digest(), value.clone())).collect();
        let mut state = State::decode(&encoded.blob, &large).unwrap();
        let call = effects.calls.iter().find(|call| state.awaits(call.id));
        let channel = state.channels(process).iter().cycle().nth(step as usize).cloned().filter(|_| step % 3 > 0);
        let event = match (state.describe(process).status, call, channel) {
            (Status::Incident, ..) => Event::Skip,
            _ if step == 12 => Event::Compensate,
            (_, Some(call), _) => {
                Event::CallResult { call: call.id, outcome: Outcome::Answered(Response::new(200, Some(body.clone()))) }
            }
            (_, _, Some(channel)) => Event::Message(delivery(channel)),
            _ => Event::Tick { due_by: now },
        };
        _ = apply(&mut state, event, context, &mut effects);
        states.push(state);
    }
    (states, effects)
}

fn json_order() -> Value {
    Value::from_body(JSON, r#"{"id": 7, "n": 2, "items": ["a", "b"]}"#)
}

#[test]
fn compact() {
    let read = |input: &[u8]| compile(&[("p.xml", input)]).map(|process| live(&process, &json_order())).is_some();
    let words = "yes no join { } {{ {$in.n} {null} {$in} $in $fault .body 0s -1s P1M * > / a.*.> @daily GET <exit/> \
        <rethrow/> <compensate/> <empty/> <sequence/> <flow/> <scope/> <pick/> <catchAll/>";
    Target { name: "compact", samples: samples(COMPACT), words, short_run: 200, read }.fuzz();
}

pub fn run_bpel(process: &[u8], wsdl: &[u8]) -> Option<(Vec<State>, Effects)> {
    let process = compile(&[("shop.bpel", process), ("shop.wsdl", wsdl)])?;
    process.services.iter().for_each(|service| _ = service.describe("http://localhost/", None));
    Some(live(&process, &Value::from_body("text/xml", ORDER)))
}

#[test]
fn bpel() {
    let read = |input: &[u8]| run_bpel(input, WSDL.as_bytes()).is_some();
    let words = "yes no join s:Order s:order x:int x:date : $in.body $n / . in out place <exit/> <rethrow/> <compensate/> \
        <empty/> <sequence/> <flow/> <scope/> <from/> <to/> <literal/> request-response";
    Target { name: "bpel", samples: samples([SHOP]), words, short_run: 100, read }.fuzz();
}

#[test]
fn wsdl() {
    let read = |input: &[u8]| run_bpel(SHOP.as_bytes(), input).is_some();
    let words = "s:Order s:order s:Small x:anyType rpc encoded unbounded shop.wsdl : element type <part/> <x:any/>";
    Target { name: "wsdl", samples: samples([WSDL]), words, short_run: 100, read }.fuzz();
}

#[test]
fn soap() {
    static PROCESS: LazyLock<Process> =
        LazyLock::new(|| compile(&[("shop.bpel", SHOP.as_bytes()), ("shop.wsdl", WSDL.as_bytes())]).unwrap());
    let envelope = |namespace| {
        format!(
            r#"<e:Envelope xmlns:e="{namespace}"><e:Header><h e:mustUnderstand="0"/></e:Header><e:Body>{ORDER}</e:Body></e:Envelope>"#
        )
    };
    let samples =
        samples(["http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope"].map(envelope));
    let read = |input: &[u8]| {
        PROCESS.services[0].decode(input, None, None).map(|request| live(&PROCESS, &request.body)).is_ok()
    };
    Target { name: "soap", samples, words: "<e:Fault/> <e:Body/> e:role true href xmlns:e", short_run: 100, read }
        .fuzz();
}

/// A state that decodes but does not fit its process is not run here. A turn makes an incident of the panic.
#[test]
fn state() {
    let mut samples = Vec::new();
    for source in COMPACT {
        let (states, effects) = live(&compile(&[("p.xml", source.as_bytes())]).unwrap(), &json_order());
        samples.extend(states.iter().map(|state| state.encode().blob).chain([history::encode(&effects.history).blob]));
    }
    let read = |input: &[u8]| {
        let state = State::decode(input, &HashMap::new()).map(|mut state| {
            _ = (state.wake_at().map(|due| due.to_string()), state.problem(), state.spill(), state.spilled());
            let stored = state.encode();
            let large = stored.large.into_iter().map(|value| (*value.digest(), value)).collect();
            State::decode(&stored.blob, &large).expect("a state that was stored again must load");
        });
        state.is_ok()
            || history::decode(input, &HashMap::new()).inspect(|entries| _ = history::versions(entries, 1)).is_ok()
    };
    Target { name: "state", samples, words: "", short_run: 2000, read }.fuzz();
}
