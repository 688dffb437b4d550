//! How [message properties](super::properties) come in with a request or an answer, and go out with a call or a reply.
//!
//! A property that the message lacks is empty, and an empty one is not sent.

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    Call, Destination, Fault, Message, Property, Response, Span, Target, Value, credential,
    message::MAX_PRIORITY,
    process::{Changes, Env, Expr, Formula, Inbound, Invoke, Reply},
    soap::shape::text_of,
};
use baton_xml::{Builder, Document, Node, QName, is_ncname};

use super::{
    names::property_named,
    properties::{Carried, Meaning, all, own_name},
};
use crate::bpel::{
    compile::Compiler,
    data::{datum::Datum, endpoint, unusable},
    document::Kind,
};
use crate::overlay::Overlay;

/// Headers that describe one hop or one body, so that a copy of those that came in must not go out again.
const OF_THE_TRANSPORT: [&str; 9] = [
    "host",
    "connection",
    "content-length",
    "content-type",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
    "expect",
    "soapaction",
];

fn carried_by(compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Vec<Carried> {
    compiler.variable_in(activity, attribute).map(|variable| all(compiler, &variable)).unwrap_or_default()
}

fn map<K: AsRef<str>, V: ToString>(entries: impl IntoIterator<Item = (K, V)>) -> Result<Value, Fault> {
    let mut builder = Builder::new();
    builder.start_element(&QName::new("", "property"));
    for (name, value) in entries.into_iter().filter(|(name, _)| is_ncname(name.as_ref())) {
        builder.start_element(&QName::new("", name.as_ref())).text(&value.to_string()).end_element();
    }
    builder.finish().map(Value::from_xml).map_err(unusable)
}

fn entries(map: &Value) -> Result<Vec<(String, String)>, Fault> {
    let root = map.xml().map_err(unusable)?.root_element();
    Ok(root.elements().map(|entry| (entry.local_name().to_owned(), entry.text())).collect())
}

fn header_map(headers: &[String]) -> Result<Value, Fault> {
    Document::parse_str(&format!("<property>{}</property>", headers.concat())).map(Value::from_xml).map_err(unusable)
}

pub fn soap_headers(compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Option<Expr<Vec<String>>> {
    let holder =
        carried_by(compiler, activity, attribute).into_iter().find(|it| it.meaning == Meaning::SoapHeaders)?.holder;
    Some(Expr::new("", move |env| {
        let Some(map) = env.variable(holder.id) else { return Ok(Vec::new()) };
        Ok(map.xml().map_err(unusable)?.root_element().elements().map(|header| header.to_xml()).collect())
    }))
}

fn empty(meaning: Meaning) -> Result<Value, Fault> {
    if meaning.is_map() { map::<&str, &str>([]) } else { Ok(Value::string("")) }
}

pub fn receive(compiler: &mut Compiler<'_>, element: &Node, mut inbound: Inbound) -> Option<Inbound> {
    let carried = carried_by(compiler, element, "variable");
    if carried.is_empty() {
        return Some(inbound);
    }
    let link = compiler.source.resolve_attribute(element, Kind::PartnerLink, "partnerLink")?;
    let (link_name, ports) = (link.token("name")?.to_owned(), compiler.ports(compiler.member, link, "myRole")?);
    let address = compiler.addresses(compiler.member, &link_name, &ports).into_iter().next();
    let read = move |Carried { name, meaning, .. }: &Carried, message: &Message| {
        let fields = &message.fields;
        let text = match meaning {
            Meaning::HttpHeaders => return map(&fields.http),
            Meaning::SoapHeaders => return header_map(fields.soap.as_ref().map_or(&[], |context| &context.others)),
            Meaning::UserProperties => return map(&fields.properties),
            Meaning::MessageId => Some(message.id.to_string()),
            Meaning::Group => fields.group.clone(),
            Meaning::EndpointName => Some(link_name.clone()),
            Meaning::OwnAddress => address.clone(),
            Meaning::Sender => fields.sender.clone(),
            Meaning::CorrelationId => fields.correlation_id.clone(),
            Meaning::Priority => Some(fields.priority().to_string()),
            Meaning::Type => fields.kind.clone(),
            Meaning::Timestamp => Some(message.timestamp.millis().to_string()),
            Meaning::Redelivered => Some((message.delivery_count > 1).to_string()),
            Meaning::Own => fields.properties.get(own_name(name)).map(Property::to_string),
            Meaning::Address
            | Meaning::User
            | Meaning::Password
            | Meaning::TimeToLive
            | Meaning::TypeOfProperty
            | Meaning::Destination => None,
        };
        text.map_or_else(|| empty(*meaning), |text| Ok(Value::string(text)))
    };
    inbound.bind =
        also(
            inbound.bind,
            carried,
            move |it, message| if is_outbound(&it.name) { empty(it.meaning) } else { read(it, message) },
        );
    Some(inbound)
}

fn is_outbound(name: &str) -> bool {
    name.starts_with("org.glassfish.openesb.") && name.contains(".outbound.")
}

fn is_inbound(name: &str) -> bool {
    name.starts_with("org.glassfish.openesb.") && name.contains(".inbound.")
}

/// A binding that also sets the properties.
fn also<I: 'static>(
    bind: Formula<I, Changes>,
    carried: Vec<Carried>,
    read: impl Fn(&Carried, &I) -> Result<Value, Fault> + Send + Sync + 'static,
) -> Formula<I, Changes> {
    let text = bind.text().to_owned();
    Formula::with_input(&text, move |env, input| {
        let mut changes = bind.apply(env, input)?;
        for property in &carried {
            changes.push((property.holder.id, read(property, input)?));
        }
        Ok(changes)
    })
}

/// Those that may go out, with their values.
fn outgoing<'c>(carried: &'c [Carried], env: &dyn Env) -> Vec<(&'c Carried, Value)> {
    let set = carried.iter().filter_map(|it| Some((it, env.variable(it.holder.id).filter(|_| !is_inbound(&it.name))?)));
    set.filter(|(it, value)| it.meaning.is_map() || text_of(value).is_ok_and(|text| !text.is_empty())).collect()
}

fn http_headers(map: &Value) -> Result<impl Iterator<Item = (String, String)> + use<>, Fault> {
    Ok(entries(map)?.into_iter().filter(|(name, _)| !OF_THE_TRANSPORT.iter().any(|it| it.eq_ignore_ascii_case(name))))
}

/// A reply has no fields of JMS, so it must not be the only way out for one that the process sets.
fn check_reply(compiler: &mut Compiler<'_>, reply: &Node) -> Option<()> {
    let (constructs, variable) = (compiler.source.constructs(), Some(reply.token("variable")?));
    if constructs.iter().any(|it| it.token("inputVariable") == variable) {
        return None;
    }
    for to in constructs.iter().filter(|it| it.local_name() == "to" && it.token("variable") == variable) {
        if let Some(name) = property_named(to).filter(|name| name.starts_with("org.glassfish.openesb.jms.")) {
            let message = format!(
                "a <reply> cannot carry the message property `{name}`; remove this copy, or send the answer with an \
                 <invoke> on a one-way operation"
            );
            compiler.error(to, "vendorExtension", message);
        }
    }
    Some(())
}

pub fn reply(compiler: &mut Compiler<'_>, element: &Node, mut reply: Reply) -> Option<Reply> {
    check_reply(compiler, element);
    let carried = carried_by(compiler, element, "variable");
    if !carried.is_empty() {
        let (text, plain) = (reply.response.text().to_owned(), reply.response);
        reply.response = Expr::new(&text, move |env| {
            let mut response = plain.eval(env)?;
            for (property, value) in outgoing(&carried, env) {
                if property.meaning == Meaning::HttpHeaders {
                    response.headers.extend(http_headers(&value)?);
                }
            }
            Ok(response)
        });
    }
    Some(reply)
}

pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, mut invoke: Invoke) -> Option<Invoke> {
    let (sent, answered) =
        (carried_by(compiler, element, "inputVariable"), carried_by(compiler, element, "outputVariable"));
    if !answered.is_empty() {
        invoke.bind = also(invoke.bind, answered, |property, answer: &Response| match property.meaning {
            Meaning::HttpHeaders if is_inbound(&property.name) => {
                let shown = answer.headers.iter().filter(|(name, value)| !credential::is_header(name, value));
                map(shown.map(|(name, value)| (name.to_ascii_lowercase(), value)))
            }
            Meaning::SoapHeaders => header_map(&answer.soap_headers()),
            other => empty(other),
        });
    }
    if !sent.is_empty() {
        let link = compiler.source.resolve_attribute(element, Kind::PartnerLink, "partnerLink")?;
        let partner = compiler.declared.partners.get(link)?.variable;
        let (text, plain) = (invoke.call.text().to_owned(), invoke.call);
        invoke.call = Expr::new(&text, move |env| {
            let properties = outgoing(&sent, env);
            let text =
                |wanted| properties.iter().find(|(it, _)| it.meaning == wanted).and_then(|(_, it)| text_of(it).ok());
            let mut call = match text(Meaning::Address) {
                Some(url) => plain.eval(&Overlay {
                    env,
                    variables: &[(partner, Value::from_xml(endpoint::normalise(&Datum::Text(url))?))],
                }),
                None => plain.eval(env),
            }?;
            if let (Target::Http(request), Some(user)) = (&mut call.target, text(Meaning::User)) {
                let pair = STANDARD.encode(format!("{user}:{}", text(Meaning::Password).unwrap_or_default()));
                request.headers.push(("Authorization".to_owned(), format!("Basic {pair}")));
            }
            properties.iter().try_for_each(|(property, value)| apply(property, value, &mut call))?;
            Ok(call)
        });
    }
    Some(invoke)
}

fn apply(Carried { name, meaning, .. }: &Carried, value: &Value, call: &mut Call) -> Result<(), Fault> {
    let (text, fields) = (|| text_of(value).map_err(unusable), &mut call.message.fields);
    let number = |most: i64| {
        let text = text()?;
        let number = text.trim().parse().ok().filter(|number| (0..=most).contains(number));
        number.ok_or_else(|| unusable(format!("expected `{name}` to be a number from 0 to {most}, found `{text}`")))
    };
    match (meaning, &mut call.target) {
        (Meaning::HttpHeaders, Target::Http(request)) => request.headers.extend(http_headers(value)?),
        (Meaning::UserProperties, _) => {
            fields.properties.extend(entries(value)?.into_iter().map(|(name, text)| (name, Property::String(text))));
        }
        (Meaning::Own, _) => _ = fields.properties.insert(own_name(name).to_owned(), Property::String(text()?)),
        // Properties are applied in the order of their names, so the value is there by now.
        (Meaning::TypeOfProperty, _) => {
            if let Some(property) = own_name(name).strip_suffix(".type").and_then(|it| fields.properties.get_mut(it)) {
                let (kind, value) = (text()?, property.to_string());
                let unfit = || unusable(format!("`{name}` is `{kind}`, which is no JMS type of `{value}`"));
                *property = typed(&value, &kind).ok_or_else(unfit)?;
            }
        }
        (Meaning::Destination, Target::OneWay(to) | Target::Destination(to)) => {
            let named = if let Destination::Topic(_) = to { Destination::topic } else { Destination::queue };
            *to = named(text()?.trim()).map_err(unusable)?;
        }
        (Meaning::Group, _) => fields.group = Some(text()?),
        (Meaning::CorrelationId, _) => fields.correlation_id = Some(text()?),
        (Meaning::Type, _) => fields.kind = Some(text()?),
        (Meaning::Priority, _) => fields.priority = u8::try_from(number(MAX_PRIORITY.into())?).ok(),
        (Meaning::TimeToLive, _) => call.message.ttl = Some(Span::from_millis(number(u32::MAX.into())?)),
        _ => {}
    }
    Ok(())
}

fn typed(text: &str, kind: &str) -> Option<Property> {
    let token = text.trim();
    Some(match kind.trim().to_ascii_lowercase().as_str() {
        "string" => Property::String(text.to_owned()),
        "boolean" => Property::Boolean(token.parse().ok()?),
        "byte" => Property::Byte(token.parse().ok()?),
        "short" => Property::Short(token.parse().ok()?),
        "int" | "integer" => Property::Integer(token.parse::<i32>().ok()?.into()),
        "long" => Property::Long(token.parse().ok()?),
        "float" => Property::Single(token.parse().ok()?),
        "double" => Property::Float(token.parse().ok()?),
        _ => return None,
    })
}
