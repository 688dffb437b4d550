//! A random process: a start, and then a few steps that each wait for messages, an answer or an alarm.
//!
//! It sends a report of all that it does to a queue, so the oracle reads neither its state nor its history.

use std::sync::Arc;

use baton_decide::Catalog;
use baton_model::bundle::Bundle;
use fastrand::Rng;

pub const NAME: &str = "order";
pub const REPORTS: &str = "reports";
/// The queue of the worker that it calls.
pub const WORK: &str = "work";
/// The index of the channel that starts instances.
pub const START: usize = 0;
/// The server's hold time. Times and durations are in milliseconds.
pub const HOLD: i64 = 1500;

#[derive(Debug)]
pub struct Process {
    pub channels: Vec<Channel>,
    pub remember: Option<i64>,
    pub one_at_a_time: bool,
    /// Of a scope around all the steps. It ends the instance.
    pub deadline: Option<Alarm>,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Channel {
    pub kind: Kind,
    pub name: String,
    pub hold: Option<i64>,
    /// Otherwise its messages find their instance by a selector.
    pub is_keyed: bool,
    pub is_serial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Operation,
    Queue,
    Topic,
}

#[derive(Clone, Copy, Debug)]
pub enum Alarm {
    For(i64),
    /// The time that the starting message names, which may have passed.
    Until,
}

#[derive(Debug)]
pub struct Step {
    pub activity: Activity,
    pub channels: Vec<usize>,
    pub alarm: Option<Alarm>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Wait,
    Pick,
    /// Its first channel has the parts, and its second the closing message.
    Aggregate,
    /// Without an alarm, its timeout is an incident.
    CallWorker,
    CallPartner,
}

impl Process {
    pub fn generate(random: &mut Rng) -> Self {
        let mut channels = Vec::from_iter((0..4).map(|index| {
            let kind = random.choice([Kind::Operation, Kind::Queue, Kind::Queue, Kind::Topic]).unwrap();
            let hold = random.choice([None, None, None, Some(0), Some(300), Some(3000)]).unwrap();
            let is_keyed = index < 3;
            Channel { kind, name: format!("c{index}"), hold, is_keyed, is_serial: random.u8(..5) == 0 }
        }));
        channels[START].hold = None;
        let deadline =
            random.choice([None, Some(Alarm::For(400)), Some(Alarm::For(1200)), Some(Alarm::Until)]).unwrap();
        let steps = Vec::from_iter((0..random.usize(1..=3)).map(|_| Step::generate(random, deadline.is_some())));
        let remember = (random.u8(..4) == 0).then(|| random.i64(200..2500));
        let one_at_a_time = channels[START].kind == Kind::Queue && random.u8(..5) == 0;
        Self { channels, remember, one_at_a_time, deadline, steps }
    }

    pub fn compile(&self) -> Arc<Catalog> {
        let mut bundle = Bundle::default();
        bundle.insert("process.xml", self.source()).unwrap();
        let deployment =
            baton_languages::compile(&bundle, &[]).unwrap_or_else(|errors| panic!("not valid: {errors:#?}"));
        Arc::new(Catalog::of(deployment.processes).unwrap())
    }

    fn source(&self) -> String {
        let start = format!(
            r#"<receive {} variable="o" createInstance="yes" {}>
                 <correlation set="key" key=".body.key" initiate="yes" {}/>
               </receive>"#,
            self.channels[START].attributes(),
            if self.one_at_a_time { r#"oneAtATime="queue""# } else { "" },
            duration("remember", self.remember),
        );
        let handlers = self.deadline.map_or(String::new(), |alarm| {
            format!("<eventHandlers><onAlarm {}>{}<exit/></onAlarm></eventHandlers>", alarm.timer(), report("deadline"))
        });
        let steps = String::from_iter(self.steps.iter().map(|step| report("began") + &step.source(&self.channels)));
        let end = report("completed");
        format!(
            r#"<process name="{NAME}" xmlns="urn:baton:process">{start}<scope>{handlers}{steps}</scope>{end}</process>"#
        )
    }
}

impl Channel {
    fn attributes(&self) -> String {
        let selector = if self.is_keyed { "" } else { r#"selector="wanted = {$o.key}""# };
        format!(
            r#"{}="{}" {} {selector}"#,
            format!("{:?}", self.kind).to_lowercase(),
            self.name,
            duration("hold", self.hold)
        )
    }

    fn element(&self, name: &str, more: &str, content: &str) -> String {
        let correlation = if self.is_keyed { r#"<correlation set="key" key=".body.key"/>"# } else { "" };
        format!(r#"<{name} {} variable="m" {more}>{correlation}{content}</{name}>"#, self.attributes())
    }
}

impl Alarm {
    fn timer(self) -> String {
        match self {
            Self::For(millis) => duration("for", Some(millis)),
            Self::Until => r#"until="{$o.due}""#.into(),
        }
    }
}

impl Step {
    /// `may_wait_for_ever` if something else ends the instance.
    fn generate(random: &mut Rng, may_wait_for_ever: bool) -> Self {
        use Activity::*;
        let activity = random.choice([Wait, Pick, Pick, Pick, Aggregate, CallWorker, CallPartner]).unwrap();
        // The last channel has no key.
        let mut channels = if activity == Aggregate { vec![1, 2] } else { vec![1, 2, 3] };
        random.shuffle(&mut channels);
        let timeout = Some(Alarm::For(random.i64(50..700)));
        let (count, alarm) = match activity {
            Wait => (0, timeout),
            Pick => {
                let without = timeout.filter(|_| !may_wait_for_ever);
                (
                    random.usize(1..=2),
                    random.choice([timeout, without, Some(Alarm::For(0)), Some(Alarm::Until)]).unwrap(),
                )
            }
            Aggregate => (2, timeout),
            CallWorker => (0, timeout.filter(|_| random.u8(..3) > 0)),
            CallPartner => (0, None),
        };
        channels.truncate(count);
        Self { activity, channels, alarm }
    }

    fn source(&self, all: &[Channel]) -> String {
        let (took, alarm) = (report(r"took \($m.n)"), report("alarm"));
        let channels = Vec::from_iter(self.channels.iter().map(|index| &all[*index]));
        let timeout = if let Some(Alarm::For(millis)) = self.alarm { millis } else { 150 };
        match self.activity {
            Activity::Wait => format!(r#"<wait for="{timeout}ms"/>{alarm}"#),
            Activity::Pick => {
                let messages =
                    String::from_iter(channels.iter().map(|channel| channel.element("onMessage", "", &took)));
                let alarm = self.alarm.map(|one| format!("<onAlarm {}>{alarm}</onAlarm>", one.timer()));
                format!("<pick>{messages}{}</pick>", alarm.unwrap_or_default())
            }
            Activity::Aggregate => {
                let content = channels[1].element("closedBy", "", "") + &took;
                let aggregate =
                    channels[0].element("aggregate", &format!(r#"timeout="{timeout}ms" endedBy="by""#), &content);
                format!(r#"{aggregate}<if><condition>$by == "timeout"</condition>{alarm}<else>{took}</else></if>"#)
            }
            Activity::CallWorker => {
                let handlers = self
                    .alarm
                    .map(|_| format!(r#"<faultHandlers><catch faultName="timeout">{alarm}</catch></faultHandlers>"#));
                let invoke =
                    format!(r#"<invoke queue="{WORK}" timeout="{timeout}ms" variable="m"><body>null</body></invoke>"#);
                format!("<scope>{}{invoke}{took}</scope>", handlers.unwrap_or_default())
            }
            Activity::CallPartner => format!(r#"<invoke url="http://partner.example/" variable="m"/>{took}"#),
        }
    }
}

fn duration(attribute: &str, millis: Option<i64>) -> String {
    millis.map_or(String::new(), |millis| format!(r#"{attribute}="{millis}ms""#))
}

/// It begins with the number of the message that started the instance.
fn report(what: &str) -> String {
    format!(r#"<send queue="{REPORTS}"><body>"\($o.n) {what}"</body></send>"#)
}
