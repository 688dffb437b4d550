//! Apache ODE, and the engines that are built on it: WSO2 BPS, RiftSaw and SwitchYard.

mod assign;
mod endpoint_files;
mod endpoints;
mod evaluation;
mod failure;
mod found;
mod functions;
mod headers;
mod leniency;
mod messaging;
mod names;
mod nodes;
mod switchyard;
mod urls;

use baton_model::{
    diagnostic::Severity,
    process::{Activity, Expr, Inbound, NodeId},
    soap::{AddressingVersion, plain::PlainOperation},
};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{self, Call, Namespaces, SyntaxError, XPath},
};

use crate::bpel::{
    compile::{Compiler, Hooks},
    data::{
        copy::{Destination, FromSpec, Operation},
        expression::Property,
        function::Function,
        lvalue::Variable,
    },
    descriptor::{Configuring, is_ode_descriptor},
    dialect::{Dialect, Support, folder},
    document::Construct,
    http_binding,
    tree::Element,
};

pub struct Ode;

impl Dialect for Ode {
    fn name(&self) -> &'static str {
        "ode"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        match folder(file) {
            around if switchyard::is_descriptor(root) => Some(around.strip_suffix("META-INF/").unwrap_or(around)),
            around => is_ode_descriptor(root).then_some(around),
        }
    }

    fn owns(&self, namespace: &str) -> bool {
        names::is_vendors(namespace)
    }

    fn repair(&self) -> Option<fn(&mut Element)> {
        Some(leniency::repair)
    }

    fn extension(&self, node: &Node) -> Support {
        names::support(node)
    }

    fn function(&self, call: &Call<'_>) -> Support {
        functions::support(call)
    }

    fn variable(&self, name: &QName) -> Support {
        functions::variable_support(name)
    }

    fn severity(&self, code: &str, at: &Node) -> Option<Severity> {
        leniency::severity(code, at)
    }

    fn xpath(&self, text: &str, version: xpath::Dialect, namespaces: &Namespaces<'_>) -> Result<XPath, SyntaxError> {
        leniency::xpath(text, version, namespaces)
    }
}

impl Hooks for Ode {
    fn addressing(&self) -> Option<AddressingVersion> {
        Some(AddressingVersion::V10)
    }

    fn configure(&self, process: &mut Configuring<'_>) {
        endpoints::configure(process);
    }

    fn activity(&self, compiler: &mut Compiler<'_>, element: &Node, id: NodeId) -> Option<Activity> {
        match (element.local_name(), compiler.kind(element, id)?) {
            ("reply", Activity::Reply(reply)) => Some(Activity::Reply(messaging::reply(reply))),
            ("invoke", built) => {
                compiler.with_call(id, built, |compiler, id, call| messaging::invoke(compiler, element, id, call))
            }
            (_, built) => Some(built),
        }
    }

    fn inbound(&self, compiler: &mut Compiler<'_>, element: &Node, inbound: Inbound) -> Option<Inbound> {
        messaging::inbound(compiler, element, inbound)
    }

    fn plain_operation(
        &self,
        compiler: &mut Compiler<'_>,
        element: &Node,
        name: &str,
        address: Option<&str>,
    ) -> Option<Option<PlainOperation>> {
        http_binding::offer(compiler, element, name, address)
    }

    fn soap_headers(&self, compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Option<Expr<Vec<String>>> {
        headers::sent(compiler, activity, attribute)
    }

    fn operation(&self, compiler: &mut Compiler<'_>, element: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
        assign::copy(compiler, element, written)
    }

    fn source(&self, compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
        assign::source(compiler, from)
    }

    fn destination(&self, compiler: &mut Compiler<'_>, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        assign::destination(compiler, to, written)
    }

    fn property(&self, compiler: &mut Compiler<'_>, variable: &Variable, name: &QName) -> Option<Property> {
        headers::property(compiler, variable, name).or_else(|| compiler.property(variable, name))
    }

    fn has_loose_roots(&self) -> bool {
        true
    }

    fn creates_missing(&self, to: &Node) -> bool {
        to.parent().is_some_and(|copy| copy.is_set("insertMissingToData"))
    }

    fn bind_function(&self, compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Result<Function, String> {
        functions::bind(compiler, &at.node, call)
    }

    fn bind_variable(&self, compiler: &mut Compiler<'_>, _: &Node, name: &QName) -> Option<Function> {
        functions::variable(compiler, name)
    }
}
