//! Oracle BPEL Process Manager and SOA Suite.

mod assign;
mod component;
pub mod composite;
mod faults;
mod functions;
mod headers;
mod leniency;
mod names;
mod policy;
mod properties;
mod recovery;
mod replay;
mod rewrite;
mod skeleton;
mod state;
mod system;

use std::mem;

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostics, Severity},
    process::{Activity, Expr, Inbound, NodeId},
    wsdl::Definitions,
};
use baton_xml::{Node, SourceNode, xpath::Call};

use crate::bpel::{
    compile::{
        Compiler, Hooks,
        adapter::{Adapter, Properties},
    },
    data::{
        copy::{Destination, FromSpec, Operation},
        function::Function,
        growth::Growth,
        lvalue::Variable,
    },
    dialect::{Dialect, Rewritten, Support, folder},
    document::Interaction,
};

pub struct Oracle;

impl Dialect for Oracle {
    fn name(&self) -> &'static str {
        "oracle"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        (root.is("http://xmlns.oracle.com/sca/1.0", "composite") || root.is("", "BPELSuitcase")).then(|| folder(file))
    }

    fn owns(&self, namespace: &str) -> bool {
        names::is_vendors(namespace)
    }

    fn documents(&self) -> &'static [[&'static str; 3]] {
        &[["RuntimeFault.wsdl", names::BPELX, include_str!("RuntimeFault.wsdl")]]
    }

    fn rewrite(&self, process: &SourceNode, bundle: &Bundle, diagnostics: &mut Diagnostics) -> Option<Rewritten> {
        rewrite::rewrite(process, bundle, diagnostics)
    }

    fn arguments<'n>(&self, scope: &'n Node) -> Option<Vec<(&'n str, &'n str)>> {
        rewrite::arguments(scope)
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

    fn severity(&self, code: &str, _: &Node) -> Option<Severity> {
        Some(leniency::severity(code))
    }
}

impl Hooks for Oracle {
    fn configure(&self, process: &mut crate::bpel::descriptor::Configuring<'_>) {
        composite::describe(process);
    }

    fn adapter(
        &self,
        compiler: &mut Compiler<'_>,
        of: &Interaction,
        role: &str,
        found: &mut Properties,
    ) -> Option<Adapter> {
        composite::adapter(compiler, of, role, found)
    }

    fn adapts(&self, binding: &Node) -> bool {
        composite::is_adapters(binding)
    }

    fn addressing(&self) -> Option<baton_model::soap::AddressingVersion> {
        Some(baton_model::soap::AddressingVersion::V10)
    }

    fn has_loose_roots(&self) -> bool {
        true
    }

    fn soap_headers(&self, compiler: &mut Compiler<'_>, activity: &Node, _: &str) -> Option<Expr<Vec<String>>> {
        headers::sent(compiler, activity)
    }

    fn activity(&self, compiler: &mut Compiler<'_>, element: &Node, id: NodeId) -> Option<Activity> {
        let built = match element.local_name() {
            "throw" => return faults::throw(compiler, element),
            "scope" => return replay::scope(compiler, element, id),
            _ => compiler.kind(element, id)?,
        };
        match (element.local_name(), built) {
            ("reply", Activity::Reply(reply)) => properties::reply(compiler, element, reply).map(Activity::Reply),
            // Its own handlers have made it a scope around the call.
            ("invoke", Activity::Scope(scope)) => {
                let call = mem::replace(&mut compiler.builder.node_mut(scope.body).activity, Activity::Empty);
                let built = invoke(compiler, element, scope.body, call)?;
                compiler.builder.fill(scope.body, built);
                Some(Activity::Scope(scope))
            }
            (_, built) => invoke(compiler, element, id, built),
        }
    }

    fn inbound(&self, compiler: &mut Compiler<'_>, element: &Node, inbound: Inbound) -> Option<Inbound> {
        properties::receive(compiler, element, inbound)
    }

    fn catches(&self, compiler: &mut Compiler<'_>, element: &Node, scope: NodeId) -> Option<Vec<NodeId>> {
        Some(vec![faults::catch(compiler, element, scope)?])
    }

    fn operation(&self, compiler: &mut Compiler<'_>, element: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
        assign::operation(compiler, element, written)
    }

    fn operation_name<'n>(&self, copy: &'n Node) -> Option<&'n str> {
        assign::name(copy)
    }

    fn source(&self, compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
        skeleton::source(compiler, from)
    }

    /// Oracle starts a variable with every element of its schema, so there a computed position finds the first.
    fn destination(&self, compiler: &mut Compiler<'_>, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        Some(match compiler.copy_destination(to, written)? {
            Destination::Inside { place, path, growth: None } => {
                let growth = compiler.creation(to.member("query").as_ref().unwrap_or(to), &place, &path);
                let growth = growth.map(|growth| Growth { marker: Some(compiler.growth_marker(&place)), ..growth });
                Destination::Inside { place, path, growth }
            }
            other => other,
        })
    }

    fn creates_missing(&self, to: &Node) -> bool {
        to.parent()
            .is_some_and(|copy| names::is_yes(&copy, "insertMissingToData") || assign::name(&copy) == Some("copyList"))
    }

    fn bind_function(&self, compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Result<Function, String> {
        functions::bind(compiler, at, call)
    }
}

/// Any other activity stays as it is.
fn invoke(compiler: &mut Compiler<'_>, element: &Node, id: NodeId, built: Activity) -> Option<Activity> {
    let Activity::Invoke(call) = built else { return Some(built) };
    let call = properties::invoke(compiler, element, *call)?;
    recovery::invoke(compiler, element, id, call)
}
