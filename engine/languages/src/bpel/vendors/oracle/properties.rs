//! Normalised message properties: `bpelx:toProperties` and `fromProperties`, and their forms in BPEL 1.1.

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    Call, Fault, Message, Property, Response, Span, Target, Value,
    message::MAX_PRIORITY,
    process::{Changes, Env, Expr, Formula, Inbound, Invoke, Reply},
    soap::shape::text_of,
};
use baton_xml::Node;

use super::{assign::read, headers, names::NOTE};
use crate::bpel::{
    compile::Compiler,
    data::{
        ANONYMOUS, Draft,
        copy::{Copy, FromSpec},
        datum::Datum,
        endpoint, unusable,
    },
    document::Kind,
};
use crate::overlay::Overlay;

#[derive(PartialEq)]
enum Meaning {
    /// The message's property of this name.
    Own(String),
    HttpHeader(String),
    CorrelationId,
    Type,
    Priority,
    TimeToLive,
    MessageId,
    Timestamp,
    Redelivered,
    Address,
    User,
    Password,
    /// It served Oracle's console.
    Tracking,
}

/// The properties of adapters that are carried as the message's own.
const OF_ADAPTERS: [&str; 3] = ["jca.file.FileName", "jca.ftp.FileName", "jca.jms.JMSReplyTo"];
/// Those that only a received message has.
const OF_SOURCES: [&str; 7] = [
    "jca.file.Directory",
    "jca.file.Batch",
    "jca.file.BatchIndex",
    "jca.ftp.Directory",
    "jca.ftp.Batch",
    "jca.ftp.BatchIndex",
    "jca.jms.JMSDeliveryMode",
];
/// A name that starts otherwise is the project's own.
const RESERVED: [&str; 8] = ["jca.", "wsa.", "javax.", "oracle.", "b2b.", "rest.", "transport.", "replyTo"];

fn meaning(name: &str, is_sent: bool) -> Option<Meaning> {
    let header = ["rest.binding.http.", "transport.http."].into_iter().find_map(|start| name.strip_prefix(start));
    Some(match (name, is_sent) {
        ("jca.jms.JMSCorrelationID", _) => Meaning::CorrelationId,
        ("jca.jms.JMSType", _) => Meaning::Type,
        ("jca.jms.JMSPriority", _) => Meaning::Priority,
        ("jca.jms.JMSExpiration", true) => Meaning::TimeToLive,
        ("jca.jms.JMSMessageID", false) => Meaning::MessageId,
        ("jca.jms.JMSTimestamp", false) => Meaning::Timestamp,
        ("jca.jms.JMSRedelivered", false) => Meaning::Redelivered,
        ("endpointURI", true) => Meaning::Address,
        ("javax.xml.ws.security.auth.username", true) => Meaning::User,
        ("javax.xml.ws.security.auth.password", true) => Meaning::Password,
        _ if let Some(own) = name.strip_prefix("jca.jms.JMSProperty.") => Meaning::Own(own.to_owned()),
        _ if let Some(header) = header => Meaning::HttpHeader(header.to_ascii_lowercase()),
        _ if name.starts_with("tracking.") => Meaning::Tracking,
        (_, false) if OF_SOURCES.contains(&name) => Meaning::Own(name.into()),
        _ if OF_ADAPTERS.contains(&name) || !RESERVED.iter().any(|it| name.starts_with(it)) => {
            Meaning::Own(name.into())
        }
        _ => return None,
    })
}

/// Compiles those of one direction, which is `sends` or `takes`.
fn each<T>(
    compiler: &mut Compiler<'_>,
    activity: &Node,
    direction: &str,
    compile: impl Fn(&mut Compiler<'_>, &Node) -> Option<T>,
) -> Option<Vec<(Meaning, T)>> {
    let compiled = activity.elements_named(NOTE, direction).map(|property| {
        let name = property.token("name").unwrap_or_default();
        let in_reply = |it: &Meaning| matches!(it, Meaning::Own(_) | Meaning::HttpHeader(_) | Meaning::Tracking);
        let meaning = meaning(name, direction == "sends").filter(|it| activity.local_name() != "reply" || in_reply(it));
        let message = match (meaning, property.elements().next().and_then(|end| compile(compiler, &end))) {
            (Some(meaning), Some(end)) => return Some((meaning, end)),
            (None, _) => format!(
                "the message property `{name}` is not supported here; set it in the adapter's file or in baton.xml, \
                 or carry the value in the message"
            ),
            (_, None) => format!("the variable or expression of the property `{name}` is not valid; check its names"),
        };
        compiler.error(&property, "vendorExtension", message);
        None
    });
    Vec::from_iter(compiled).into_iter().collect()
}

fn sent(compiler: &mut Compiler<'_>, activity: &Node) -> Option<Vec<(Meaning, FromSpec)>> {
    each(compiler, activity, "sends", |compiler, from| compiler.copy_source(from))
}

fn values<'m>(sent: &'m [(Meaning, FromSpec)], env: &dyn Env) -> Result<Vec<(&'m Meaning, String)>, Fault> {
    sent.iter().map(|(meaning, from)| Ok((meaning, read(from, &Draft::new(env))?.string().into_owned()))).collect()
}

/// A binding that also stores the properties. One that the message lacks is empty.
fn taking<I: 'static>(
    compiler: &mut Compiler<'_>,
    activity: &Node,
    bind: Formula<I, Changes>,
    value: fn(&Meaning, &I) -> Option<String>,
) -> Option<Formula<I, Changes>> {
    let taken = each(compiler, activity, "takes", |compiler, to| {
        let held =
            |draft: &Draft| Ok(text_of(&draft.get(ANONYMOUS).unwrap_or_else(Value::null)).map_err(unusable)?.into());
        Some(Copy::new(FromSpec::Other(String::new(), Box::new(held)), compiler.copy_destination(to, &mut Vec::new())?))
    })?;
    if taken.is_empty() {
        return Some(bind);
    }
    let text = bind.text().to_owned();
    Some(Formula::with_input(&text, move |env, input| {
        let mut draft = Draft::new(env);
        bind.apply(env, input)?.into_iter().for_each(|(id, value)| draft.set(id, value));
        for (meaning, copy) in &taken {
            let text =
                if *meaning == Meaning::Tracking { Some(env.instance().to_string()) } else { value(meaning, input) };
            draft.set(ANONYMOUS, Value::string(text.unwrap_or_default()));
            copy.run(&mut draft)?;
        }
        Ok(draft.into_changes().into_iter().filter(|(id, _)| *id != ANONYMOUS).collect())
    }))
}

pub fn receive(compiler: &mut Compiler<'_>, element: &Node, inbound: Inbound) -> Option<Inbound> {
    let bind = taking(compiler, element, inbound.bind, |meaning, message: &Message| {
        let fields = &message.fields;
        let header = |name: &str| fields.http.get(&name.to_ascii_lowercase()).cloned();
        match meaning {
            Meaning::Own(name) => fields.properties.get(name).map(Property::to_string).or_else(|| header(name)),
            Meaning::HttpHeader(name) => header(name),
            Meaning::CorrelationId => fields.correlation_id.clone(),
            Meaning::Type => fields.kind.clone(),
            Meaning::Priority => Some(fields.priority().to_string()),
            Meaning::MessageId => Some(message.id.to_string()),
            Meaning::Timestamp => Some(message.timestamp.millis().to_string()),
            Meaning::Redelivered => Some((message.delivery_count > 1).to_string()),
            Meaning::TimeToLive | Meaning::Address | Meaning::User | Meaning::Password | Meaning::Tracking => None,
        }
    })?;
    let others = |message: &Message| message.fields.soap.as_ref().map(|it| it.others.clone()).unwrap_or_default();
    Some(Inbound { bind: headers::taking(compiler, element, bind, others), ..inbound })
}

pub fn reply(compiler: &mut Compiler<'_>, element: &Node, mut reply: Reply) -> Option<Reply> {
    let sent = sent(compiler, element)?;
    if !sent.is_empty() {
        let (text, plain) = (reply.response.text().to_owned(), reply.response);
        reply.response = Expr::new(&text, move |env| {
            let mut response = plain.eval(env)?;
            for (meaning, value) in values(&sent, env)? {
                if let Meaning::Own(name) | Meaning::HttpHeader(name) = meaning {
                    response.headers.push((name.clone(), value));
                }
            }
            Ok(response)
        });
    }
    Some(reply)
}

pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, mut invoke: Invoke) -> Option<Invoke> {
    invoke.bind = taking(compiler, element, invoke.bind, |meaning, answer: &Response| match meaning {
        Meaning::Own(name) | Meaning::HttpHeader(name) => answer.header(name).map(str::to_owned),
        _ => None,
    })?;
    invoke.bind = headers::taking(compiler, element, invoke.bind, |answer: &Response| answer.soap_headers());
    let sent = sent(compiler, element)?;
    if sent.is_empty() {
        return Some(invoke);
    }
    let link = compiler.source.resolve_attribute(element, Kind::PartnerLink, "partnerLink")?;
    let partner = compiler.declared.partners.get(link)?.variable;
    let (text, plain) = (invoke.call.text().to_owned(), invoke.call);
    invoke.call = Expr::new(&text, move |env| {
        let values = values(&sent, env)?;
        let value = |wanted| values.iter().find(|(meaning, _)| **meaning == wanted).map(|(_, text)| text.clone());
        let mut call = match value(Meaning::Address) {
            Some(url) => plain.eval(&Overlay {
                env,
                variables: &[(partner, Value::from_xml(endpoint::normalise(&Datum::Text(url))?))],
            }),
            None => plain.eval(env),
        }?;
        if let (Target::Http(request), Some(user)) = (&mut call.target, value(Meaning::User)) {
            let pair = STANDARD.encode(format!("{user}:{}", value(Meaning::Password).unwrap_or_default()));
            request.headers.push(("Authorization".to_owned(), format!("Basic {pair}")));
        }
        values.into_iter().try_for_each(|(meaning, text)| apply(meaning, text, &mut call))?;
        Ok(call)
    });
    Some(invoke)
}

fn apply(meaning: &Meaning, text: String, call: &mut Call) -> Result<(), Fault> {
    let number = |name: &str, most: u32| {
        let number = text.trim().parse::<u32>().ok().filter(|number| *number <= most);
        number.ok_or_else(|| unusable(format!("expected `{name}` to be a number from 0 to {most}, found `{text}`")))
    };
    let fields = &mut call.message.fields;
    match (meaning, &mut call.target) {
        (Meaning::Own(name) | Meaning::HttpHeader(name), Target::Http(request)) => {
            request.headers.push((name.clone(), text))
        }
        (Meaning::Own(name), _) => _ = fields.properties.insert(name.clone(), Property::String(text)),
        (Meaning::CorrelationId, _) => fields.correlation_id = Some(text),
        (Meaning::Type, _) => fields.kind = Some(text),
        (Meaning::Priority, _) => fields.priority = u8::try_from(number("JMSPriority", MAX_PRIORITY.into())?).ok(),
        (Meaning::TimeToLive, _) => {
            call.message.ttl =
                Some(Span::from_millis(number("JMSExpiration", u32::MAX)?.into())).filter(|it| it.is_positive());
        }
        _ => {}
    }
    Ok(())
}
