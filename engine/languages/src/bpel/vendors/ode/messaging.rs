//! `invoke`, `reply` and the activities that receive, as the engine and its descriptors had them.

use baton_model::{
    Fault, Message, Response, Target, credential,
    process::{Activity, Correlation, Expr, Inbound, Initiate, Invoke, NodeId, Reply},
    value::BodyError,
};
use baton_xml::Node;

use super::{failure, headers};
use crate::bpel::{compile::Compiler, document::Kind, http_binding};

/// The engine did not mind a set that was initiated already, and did not check what a process sends.
fn relax(correlations: &mut Vec<Correlation>) {
    correlations.retain(|used| used.initiate != Initiate::No);
    correlations.iter_mut().for_each(|used| used.initiate = Initiate::Join);
}

pub fn reply(mut reply: Reply) -> Reply {
    relax(&mut reply.correlations);
    reply
}

pub fn inbound(compiler: &mut Compiler<'_>, element: &Node, mut inbound: Inbound) -> Option<Inbound> {
    let link = element.token("partnerLink")?;
    if let Some(why) = closure(compiler, link, inbound.creates_instance) {
        let name = format!("{link}/{}", element.token("operation")?);
        compiler.builder.operation(&name).admit = Some(Box::new(move |_| Err(BodyError(why.clone()))));
    }
    let is_one_sided = compiler.source.resolve(element, Kind::PartnerLink, link)?.attribute("partnerRole").is_none();
    if is_one_sided && !inbound.creates_instance && inbound.correlations.is_empty() {
        let message = "implicit correlation by a session header is not supported, so this takes a message that is \
                       meant for any instance; give it a correlation set";
        compiler.warning(element, "vendorExtension", message.to_owned());
    }
    let repeatable =
        inbound.correlations.iter_mut().filter(|used| used.initiate == Initiate::Yes && !inbound.creates_instance);
    repeatable.for_each(|used| used.initiate = Initiate::Join);
    inbound.bind =
        headers::received(inbound.bind, headers::of(compiler, element, "variable"), |message: &Message| match &message
            .fields
            .soap
        {
            Some(context) => (context.others.clone(), Vec::new()),
            None => (Vec::new(), message.fields.http.clone().into_iter().collect()),
        });
    Some(inbound)
}

/// Why the process takes no such message, if it does not.
fn closure(compiler: &Compiler<'_>, link: &str, starts: bool) -> Option<String> {
    let says = |name, values: [&str; 2]| {
        let mut elements = compiler.settings.entries.iter().flat_map(|entry| entry.node.members_named(name));
        elements.any(|it| values.contains(&it.text().trim()))
    };
    if says("retired", ["true", "1"]) {
        starts.then(|| "deploy.xml has this process as retired, so it starts no instances".to_owned())
    } else if says("active", ["false", "0"]) {
        Some("deploy.xml has this process as not active, so it takes no messages".to_owned())
    } else {
        None
    }
    .or_else(|| compiler.settings.of(link, "myRole").find_map(|setting| setting.obstacle.clone()))
}

pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, id: NodeId, mut invoke: Invoke) -> Option<Activity> {
    relax(&mut invoke.request_correlations);
    relax(&mut invoke.response_correlations);
    let settings = Vec::from_iter(compiler.settings.of(element.token("partnerLink")?, "partnerRole"));
    let is_plain = settings.iter().any(|setting| setting.http_binding.is_some());
    let mut invoke = http_binding::invoke(compiler, element, invoke)?;
    invoke.bind =
        headers::received(invoke.bind, headers::of(compiler, element, "outputVariable"), move |answer: &Response| {
            let shown =
                answer.headers.iter().filter(|(name, value)| is_plain && !credential::is_header(name, value)).cloned();
            let status = is_plain.then(|| ("Status-Line".to_owned(), format!("HTTP/1.1 {}", answer.status)));
            (answer.soap_headers(), shown.chain(status).collect())
        });

    let obstacle = settings.iter().find_map(|setting| setting.obstacle.clone());
    let defaults = Vec::from_iter(settings.iter().flat_map(|setting| setting.http_headers.clone()));
    if obstacle.is_some() || !defaults.is_empty() {
        let (text, plain) = (invoke.call.text().to_owned(), invoke.call);
        invoke.call = Expr::new(&text, move |env| {
            let mut call = plain.eval(env)?;
            match (&mut call.target, &obstacle) {
                (Target::Http(_), Some(why)) => return Err(Fault::expression_failed(why.clone())),
                (Target::Http(request), None) => request.headers.extend(defaults.clone()),
                _ => {}
            }
            Ok(call)
        });
    }
    failure::invoke(compiler, element, id, invoke)
}
