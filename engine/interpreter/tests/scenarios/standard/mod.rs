//! Standard WS-BPEL, from source files to SOAP answers. Each test writes the middle of a small shop's process.

mod binding;
mod changes;
mod data;
mod faults;
mod partners;
mod soap;

use baton_interpreter::{Delivery, Outcome};
use baton_model::{
    Channel, Outgoing, Process, Response, ReturnAddress, Timestamp, Value, bundle::Bundle, deployment::Deployment,
    diagnostic::Diagnostic,
};

use crate::harness::{Run, World, message_id};

const PORTS: (&str, &str) = ("ports.wsdl", include_str!("ports.wsdl"));
const ORDER: &str = r#"<order xmlns="urn:shop" currency="EUR"><id>007</id><item>tea</item><item>jam</item></order>"#;
const START: &str = r#"<receive partnerLink="in" operation="place" variable="order" createInstance="yes">
    <correlations><correlation set="id" initiate="yes"/></correlations></receive>"#;
const REPLY: &str = r#"<reply partnerLink="in" operation="place" variable="answer"/>"#;
const INVOKE: &str = r#"<invoke partnerLink="out" operation="place" inputVariable="order" outputVariable="answer"/>"#;

fn process(name: &str, activities: &str) -> String {
    format!(
        r#"<process name="{name}" targetNamespace="urn:p" xmlns:s="urn:shop" xmlns:x="http://www.w3.org/2001/XMLSchema"
            xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable" xmlns:baton="urn:baton:process"
            xmlns:b="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
          <import namespace="urn:shop" location="shop.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
          <partnerLinks>
            <partnerLink name="in" partnerLinkType="s:Trade" myRole="seller"/>
            <partnerLink name="out" partnerLinkType="s:Trade" partnerRole="seller"/>
          </partnerLinks>
          <variables>
            <variable name="order" messageType="s:Order"/><variable name="answer" messageType="s:Answer"/>
            <variable name="refusal" messageType="s:Refusal"/><variable name="sum" messageType="s:Sum"/>
            <variable name="copy" element="s:order"/><variable name="typed" type="s:Order"/>
            <variable name="n" type="x:int"/><variable name="m" type="x:int"><from>40 + 2</from></variable>
            <variable name="flag" type="x:boolean"/><variable name="price" type="x:decimal"/>
            <variable name="percent" type="s:Percent"/><variable name="token" element="s:token"/>
          </variables>
          <correlationSets><correlationSet name="id" properties="s:id"/></correlationSets>
          <sequence>{activities}</sequence>
        </process>"#
    )
}

/// Deploys the process `Shop` with further files.
fn try_deploy(activities: &str, files: &[(&str, &str)]) -> Result<Deployment, Vec<Diagnostic>> {
    let source = process("Shop", activities);
    let own =
        [("a.bpel", &*source), ("shop.wsdl", include_str!("shop.wsdl")), ("types/shop.xsd", include_str!("shop.xsd"))];
    let mut bundle = Bundle::default();
    for (path, text) in own.iter().chain(files) {
        bundle.insert(path, text.to_string()).unwrap();
    }
    baton_languages::compile(&bundle, &[])
}

/// The process as a server would have it: compiled again from its own sources.
fn deploy(activities: &str, files: &[(&str, &str)]) -> Process {
    let deployment = try_deploy(activities, files).unwrap_or_else(|errors| panic!("{errors:#?}"));
    baton_languages::recompile(&deployment.processes[0].sources, "Shop", &[]).unwrap()
}

fn xml(text: &str) -> Value {
    Value::from_body("text/xml", text.to_owned())
}

fn string(value: &Value) -> String {
    String::from_utf8(value.body().1.to_vec()).unwrap()
}

fn delivery(operation: &str, body: Value) -> Delivery {
    let mut message = Outgoing::new(body).stamp(message_id(0), Timestamp::from_millis(0));
    message.return_to = Some(ReturnAddress::Caller(message.id));
    Delivery { channel: Channel::Operation(operation.into()), message }
}

/// Places [`ORDER`] with a process that runs these activities and then replies.
fn run(activities: &str, files: &[(&str, &str)]) -> Run {
    World::new(deploy(&format!("{START}{activities}{REPLY}"), files)).start(delivery("in/place", xml(ORDER)))
}

fn assign(from: &str, to: &str) -> String {
    format!("<assign><copy><from>{from}</from><to>{to}</to></copy></assign>")
}

fn say(expression: &str) -> String {
    assign(expression, "$answer.body")
}

fn envelope(header: &str, body: &str) -> String {
    let namespace = "http://schemas.xmlsoap.org/soap/envelope/";
    format!(r#"<e:Envelope xmlns:e="{namespace}"><e:Header>{header}</e:Header><e:Body>{body}</e:Body></e:Envelope>"#)
}

fn ours(entries: &str) -> String {
    format!(r#"<deployment xmlns="urn:baton:deployment"><process name="Shop">{entries}</process></deployment>"#)
}

fn odes(processes: &str) -> String {
    format!(r#"<deploy xmlns="http://www.apache.org/ode/schemas/dd/2007/03" xmlns:p="urn:ports">{processes}</deploy>"#)
}

impl Run {
    /// The text of the first reply, or the name of its fault.
    fn outcome(&self) -> String {
        match &self.effects.replies[0].1 {
            Response { fault: Some(fault), .. } => format!("!{}", fault.name.local),
            Response { body, .. } => body.as_ref().unwrap().xml().unwrap().root_element().text(),
        }
    }

    fn stored(&self, name: &str) -> Option<String> {
        let variables = self.state.describe(&self.world.process).variables;
        variables.iter().find(|(found, _)| &**found == name).map(|(_, value)| string(value))
    }

    fn answer_last(&mut self, status: u16, body: &str) -> &mut Self {
        self.end_call(self.effects.calls.len() - 1, Outcome::Answered(Response::new(status, Some(xml(body)))))
    }
}
