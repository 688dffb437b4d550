//! How each language spells what the generator wants.
//!
//! A compact process reads its conditions and times from `$box`, so an operator who spoils that causes incidents anywhere.

use baton_model::{Channel, Value, value::JSON};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Language {
    #[default]
    Compact,
    Bpel,
}

pub enum Type {
    Text,
    Counter,
    Message,
}

pub fn good_box(flag: bool) -> String {
    format!(r#"{{"flag": {flag}, "span": "2s", "one": 1, "three": 3, "nothing": {{}}, "items": ["/0", "/1"]}}"#)
}

impl Language {
    pub fn either<T>(self, compact: T, bpel: T) -> T {
        if self == Self::Compact { compact } else { bpel }
    }

    /// `handlers` and `variables` are the process's own.
    pub fn process(self, variables: &str, handlers: &str, body: &str) -> String {
        match self {
            Self::Compact => format!(
                r#"<process name="p" xmlns="urn:baton:process">
<variable name="t">"r"</variable><variable name="box">{}</variable>{variables}{handlers}
<receive operation="start" variable="input" createInstance="yes">
<correlation set="id" key=".body.id" initiate="yes"/></receive>{body}</process>"#,
                good_box(true)
            ),
            Self::Bpel => format!(
                r#"<process name="p" targetNamespace="urn:p" xmlns:s="urn:s" xmlns:x="http://www.w3.org/2001/XMLSchema"
xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
<import namespace="urn:s" location="ports.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
<partnerLinks><partnerLink name="in" partnerLinkType="s:In" myRole="r"/>
<partnerLink name="out" partnerLinkType="s:Out" partnerRole="r"/></partnerLinks>
<variables><variable name="t" type="x:string"><from>'r'</from></variable><variable name="mark" type="x:string"/>
<variable name="flag" type="x:boolean"><from>true()</from></variable><variable name="unset" type="x:int"/>
<variable name="input" messageType="s:M"/><variable name="last" messageType="s:M"/>{variables}</variables>
<correlationSets><correlationSet name="id" properties="s:id"/></correlationSets>{handlers}
<sequence><receive partnerLink="in" operation="start" variable="input" createInstance="yes">
<correlations><correlation set="id" initiate="yes"/></correlations></receive>{body}</sequence></process>"#
            ),
        }
    }

    pub fn variable(self, name: &str, kind: Type, first: &str) -> String {
        let (kind, first) = match kind {
            Type::Text => (r#"type="x:string""#, first),
            Type::Counter => (r#"type="x:int""#, "0"),
            Type::Message => (r#"messageType="s:M""#, ""),
        };
        match (self, first) {
            (Self::Compact, _) => format!(r#"<variable name="{name}">{first}</variable>"#),
            (Self::Bpel, "") => format!(r#"<variable name="{name}" {kind}/>"#),
            (Self::Bpel, _) => format!(r#"<variable name="{name}" {kind}><from>{first}</from></variable>"#),
        }
    }

    pub fn variables(self, declarations: &str) -> String {
        self.either(declarations.to_owned(), format!("<variables>{declarations}</variables>"))
    }

    pub fn assign(self, name: &str, variable: &str, value: &str) -> String {
        self.either(
            format!("\n<assign{name} variable=\"{variable}\">{value}</assign>"),
            format!("\n<assign{name}><copy><from>{value}</from><to variable=\"{variable}\"/></copy></assign>"),
        )
    }

    pub fn mark(self, name: &str, token: &str) -> String {
        let name = format!(r#" name="{name}""#);
        self.either(format!("\n<log{name}>${token}</log>"), self.assign(&name, "mark", &format!("${token}")))
    }

    /// The token of a pass, from that of its loop.
    pub fn counted(self, token: &str, counter: &str) -> String {
        self.either(format!(r#""\(${token})/\(${counter})""#), format!("concat(${token}, '/', ${counter})"))
    }

    /// The token of the work on a message.
    pub fn tagged(self, token: &str, message: &str) -> String {
        self.either(format!("${token} + ${message}.tag"), format!("concat(${token}, ${message}.body/@tag)"))
    }

    pub fn flag(self) -> &'static str {
        self.either("$box.flag", "$flag")
    }

    /// A receiving element, left open.
    pub fn inbound(self, element: &str, attributes: &str, operation: &str, variable: &str) -> String {
        let (link, correlation) = self.either(
            ("", r#"<correlation set="id" key=".body.id"/>"#),
            (r#" partnerLink="in""#, r#"<correlations><correlation set="id"/></correlations>"#),
        );
        format!("\n<{element}{attributes}{link} operation=\"{operation}\" variable=\"{variable}\">{correlation}")
    }

    pub fn reply(self, name: &str, operation: &str, variable: &str) -> String {
        self.either(
            format!("\n<reply{name} operation=\"{operation}\"><body>${variable}</body></reply>"),
            format!("\n<reply{name} partnerLink=\"in\" operation=\"{operation}\" variable=\"{variable}\"/>"),
        )
    }

    /// A `wait` or `onAlarm`, left open. Two seconds come from `$box`.
    pub fn timer(self, element: &str, name: &str, kind: &str, seconds: u32) -> String {
        match (self, seconds) {
            (Self::Compact, 2) => format!("\n<{element}{name} {kind}=\"{{$box.span}}\">"),
            (Self::Compact, _) => format!("\n<{element}{name} {kind}=\"{seconds}s\">"),
            (Self::Bpel, _) => format!("\n<{element}{name}><{kind}>'PT{seconds}S'</{kind}>"),
        }
    }

    pub fn channel(self, operation: &str) -> Channel {
        Channel::Operation(format!("{}{operation}", self.either("", "in/")).into())
    }

    pub fn body(self, serial: u64, position: u64, padding: usize) -> Value {
        let padding = "x".repeat(padding);
        match self {
            Self::Compact => Value::from_body(
                JSON,
                format!(r#"{{"id":1,"tag":"/{serial}","position":{position},"padding":"{padding}"}}"#),
            ),
            Self::Bpel => {
                Value::from_body("text/xml", format!(r#"<m xmlns="urn:s" id="1" tag="/{serial}">{padding}</m>"#))
            }
        }
    }

    pub fn answer(self, body: Value) -> Value {
        let content = String::from_utf8_lossy(body.stored().1);
        let envelope = format!(
            r#"<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>{content}</e:Body></e:Envelope>"#
        );
        self.either(body.clone(), Value::from_body("text/xml", envelope))
    }
}

/// Of the message that had this body.
pub fn serial_in(body: &Value) -> u64 {
    let text = String::from_utf8_lossy(body.stored().1);
    let (_, tag) = text.split_once("\"/").unwrap();
    tag.split('"').next().unwrap().parse().unwrap()
}
