//! WSDL's HTTP binding, with the verbs, headers and faults that Apache ODE added to it: messages without an envelope.

mod call;
mod layout;
mod serve;

use std::sync::Arc;

use baton_model::{
    Target,
    process::{Expr, Formula, Invoke},
    soap::{path_of, plain::PlainOperation},
    wsdl::Definitions,
};
use baton_xml::{Node, QName};
use layout::Exchange;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{compile::Compiler, descriptor::Setting};

const HTTP: &str = "http://schemas.xmlsoap.org/wsdl/http/";

/// Text as one segment of a path, or as one value of a query.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The binding and the address of the port that a descriptor names, if that is an HTTP port.
pub fn of(setting: &Setting, definitions: &Definitions) -> Option<(QName, String)> {
    let (service, name) = setting.port.as_ref()?;
    let port =
        definitions.services.get(service)?.ports.iter().find(|it| name.as_ref().is_none_or(|name| *name == it.name))?;
    let address = port.origin.node.element(HTTP, "address")?;
    Some((port.binding.clone()?, address.token("location")?.to_owned()))
}

/// The outer `None` is an error that has been reported, and the inner one a partner link with another binding.
fn exchange(compiler: &mut Compiler<'_>, activity: &Node, role: &str) -> Option<Option<Arc<Exchange>>> {
    let (link, operation) = (activity.token("partnerLink")?, activity.token("operation")?);
    let settings = compiler.settings.of_operation(link, role, operation);
    let name = settings.iter().find_map(|setting| setting.http_binding.as_ref());
    let binding = name.and_then(|name| compiler.definitions.bindings.get(name));
    let Some(binding) = binding.filter(|_| role == "myRole" || settings.iter().all(|it| it.destination.is_none()))
    else {
        return Some(None);
    };
    let interaction = compiler.source.interaction(activity, compiler.definitions)?;
    let exchange = Exchange::new(&binding.origin.node, &interaction, &mut compiler.shapes).map_err(|why| {
        let message = format!("in the operation `{operation}` of the HTTP binding `{}`, {why}", binding.name);
        compiler.diagnostics.error(&binding.origin.file, binding.origin.node.position(), "unsupportedBinding", message);
    });
    Some(Some(Arc::new(exchange.ok()?)))
}

/// The operation of an activity that receives, as its HTTP binding offers it at this address, if it has one.
pub fn offer(
    compiler: &mut Compiler<'_>,
    element: &Node,
    name: &str,
    address: Option<&str>,
) -> Option<Option<PlainOperation>> {
    let base = address.and_then(path_of).unwrap_or_default();
    Some(exchange(compiler, element, "myRole")?.map(|exchange| serve::operation(name.into(), base, exchange)))
}

/// The call as its HTTP binding has it, if it has one.
pub fn invoke(compiler: &mut Compiler<'_>, element: &Node, mut invoke: Invoke) -> Option<Invoke> {
    let Some(exchange) = exchange(compiler, element, "partnerRole")? else { return Some(invoke) };
    let (text, with_envelope, sending) = (invoke.call.text().to_owned(), invoke.call, Arc::clone(&exchange));
    invoke.call = Expr::new(&text, move |env| {
        let mut call = with_envelope.eval(env)?;
        if let Target::Http(request) = &mut call.target {
            sending.write_request(&call.message, request)?;
        }
        Ok(call)
    });
    let from_process = invoke.read;
    invoke.read = Formula::with_input("", move |env, response: &baton_model::Response| match response.fault {
        Some(_) => from_process.apply(env, response),
        None => exchange
            .read_answer(response)
            .map_err(|fault| baton_model::Fault { status: Some(response.status), ..fault }),
    });
    Some(invoke)
}
