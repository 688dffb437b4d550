//! The BPEL service engine of OpenESB, GlassFish ESB and Java CAPS.

mod bindings;
mod exchange;
mod faults;
mod functions;
mod leniency;
mod names;
mod process;
mod properties;
mod references;
mod trace;

use baton_model::{
    diagnostic::Severity,
    process::{Activity, Expr, Inbound, NodeId},
    wsdl::Definitions,
};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{self, ANY_NAMESPACE, Call, Namespaces, StaticContext, SyntaxError, XPath},
};

use crate::bpel::{
    compile::adapter::{Adapter, Properties},
    document::Interaction,
};
use crate::bpel::{
    compile::{Compiler, Hooks},
    data::{
        copy::{Destination, FromSpec, Operation},
        expression::Property,
        function::Function,
        lvalue::Variable,
    },
    dialect::{Dialect, Support, folder},
    document::Construct,
};

pub struct OpenEsb;

impl Dialect for OpenEsb {
    fn name(&self) -> &'static str {
        "openesb"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        let is_module = root.is("http://www.netbeans.org/ns/project/1", "project")
            && root.member("type").is_some_and(|kind| kind.text().contains("bpel"));
        if is_module {
            folder(file).strip_suffix("nbproject/")
        } else if root.is("http://java.sun.com/xml/ns/jbi", "jbi") {
            folder(file).strip_suffix("META-INF/")
        } else {
            None
        }
    }

    fn owns(&self, namespace: &str) -> bool {
        names::is_vendors(namespace)
    }

    fn documents(&self) -> &'static [[&'static str; 3]] {
        &[["ErrorHandling.wsdl", names::ERROR_HANDLING, include_str!("ErrorHandling.wsdl")]]
    }

    fn amend(&self, definitions: &mut Definitions) {
        leniency::amend(definitions);
    }

    fn extension(&self, node: &Node) -> Support {
        names::support(node)
    }

    fn function(&self, call: &Call<'_>) -> Support {
        functions::support(call)
    }

    fn severity(&self, code: &str, at: &Node) -> Option<Severity> {
        leniency::severity(code, at)
    }

    /// A step without a prefix matches in every namespace. What XPath 1.0 lacks is taken from 2.0.
    fn xpath(&self, text: &str, version: xpath::Dialect, namespaces: &Namespaces<'_>) -> Result<XPath, SyntaxError> {
        let compile = |version, host_functions| {
            let context = StaticContext::new(version, namespaces);
            XPath::compile_in(
                text,
                &StaticContext { default_element_namespace: ANY_NAMESPACE, host_functions, ..context },
            )
        };
        let clocks: &[&str] = if version.is_1() { &functions::CLOCKS } else { &[] };
        compile(version, clocks).or_else(|error| compile(xpath::Dialect::XPath2Compatible, &[]).map_err(|_| error))
    }
}

impl Hooks for OpenEsb {
    fn adapter(
        &self,
        compiler: &mut Compiler<'_>,
        of: &Interaction,
        role: &str,
        found: &mut Properties,
    ) -> Option<Adapter> {
        bindings::adapter(compiler, of, role, found)
    }

    fn adapts(&self, binding: &Node) -> bool {
        bindings::is_components(binding)
    }

    fn activity(&self, compiler: &mut Compiler<'_>, element: &Node, id: NodeId) -> Option<Activity> {
        trace::around(compiler, element, id, |compiler, id| match (element.local_name(), compiler.kind(element, id)?) {
            ("process", built) => {
                process::check(compiler);
                Some(built)
            }
            ("scope", Activity::Scope(scope)) => Some(Activity::Scope(Box::new(faults::scope(*scope)))),
            ("reply", Activity::Reply(reply)) => exchange::reply(compiler, element, reply).map(Activity::Reply),
            ("invoke", built) => compiler.with_call(id, built, |compiler, id, call| {
                let call = exchange::invoke(compiler, element, call)?;
                faults::invoke(compiler, element, id, call)
            }),
            (_, built) => Some(built),
        })
    }

    fn inbound(&self, compiler: &mut Compiler<'_>, element: &Node, inbound: Inbound) -> Option<Inbound> {
        let hold = inbound.hold.or_else(|| process::life_span(&compiler.source.root));
        exchange::receive(compiler, element, Inbound { hold, ..inbound })
    }

    fn soap_headers(&self, compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Option<Expr<Vec<String>>> {
        exchange::soap_headers(compiler, activity, attribute)
    }

    fn catches(&self, compiler: &mut Compiler<'_>, element: &Node, scope: NodeId) -> Option<Vec<NodeId>> {
        Some(vec![faults::catch(compiler, element, scope)?])
    }

    fn operation(&self, compiler: &mut Compiler<'_>, element: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
        let copy = compiler.copy(element, written)?;
        properties::with_message(compiler, element, copy)
    }

    fn source(&self, compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
        match names::property_named(from) {
            Some(name) => properties::source(compiler, from, name),
            None => compiler.copy_source(from),
        }
    }

    fn destination(&self, compiler: &mut Compiler<'_>, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        (properties::destination(compiler, to).or_else(|| references::destination(compiler, to)))
            .or_else(|| compiler.copy_destination(to, written))
    }

    fn property(&self, compiler: &mut Compiler<'_>, variable: &Variable, name: &QName) -> Option<Property> {
        properties::aliased(compiler, variable, name).or_else(|| compiler.property(variable, name))
    }

    fn creates_missing(&self, _: &Node) -> bool {
        true
    }

    fn copies_lists(&self) -> bool {
        true
    }

    fn truncates_numbers(&self) -> bool {
        true
    }

    fn ignores_missing(&self, copy: &Node) -> bool {
        let own = copy.flag("ignoreMissingFromData");
        own.or_else(|| copy.lineage().find_map(|it| names::flag(&it, "ignoreMissingFromData"))).unwrap_or(false)
    }

    fn bind_function(&self, compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Result<Function, String> {
        functions::bind(compiler, &at.node, call)
    }
}
