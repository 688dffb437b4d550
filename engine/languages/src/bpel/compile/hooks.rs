//! Where a dialect steps into the compiler. Each default does what the standard says, so a dialect handles what is its
//! own and hands the rest back, as the default does.

use baton_model::process::{Activity, Behaviours, Expr, Inbound, NodeId};
use baton_model::soap::plain::PlainOperation;
use baton_xml::{Node, QName, SourceNode, xpath::Call};

use super::{
    Compiler,
    adapter::{Adapter, Properties},
};
use crate::bpel::{
    data::{
        copy::{Destination, FromSpec, Operation},
        expression::Property,
        function::Function,
        lvalue::Variable,
    },
    descriptor::Configuring,
    dialect::{Dialect, Standard},
    document::{Construct, Interaction},
};

pub trait Hooks: Dialect {
    /// The version of WS-Addressing by which a partner link with both roles is called back, with no correlation set.
    fn addressing(&self) -> Option<baton_model::soap::AddressingVersion> {
        None
    }

    fn behaviours(&self) -> Behaviours {
        Behaviours::default()
    }

    /// Completes what the descriptors say about a process, before any is compiled.
    fn configure(&self, _: &mut Configuring<'_>) {}

    /// What the node `id` does, for an activity or the process. Its links are dealt with. To put something around
    /// an activity, use [`Compiler::reserve_inner`].
    fn activity(&self, compiler: &mut Compiler<'_>, element: &Node, id: NodeId) -> Option<Activity> {
        compiler.kind(element, id)
    }

    /// The folder, queue or table to which the vendor's files bind an operation. Why it cannot run goes in `Properties`.
    fn adapter(&self, _: &mut Compiler<'_>, _: &Interaction, _role: &str, _: &mut Properties) -> Option<Adapter> {
        None
    }

    /// Whether a WSDL binding is one that [`Self::adapter`] reads.
    fn adapts(&self, _binding: &Node) -> bool {
        false
    }

    /// Has the last word on what a `receive`, `onMessage` or `onEvent` takes.
    fn inbound(&self, _: &mut Compiler<'_>, _element: &Node, inbound: Inbound) -> Option<Inbound> {
        Some(inbound)
    }

    /// How the operation of an activity that receives is also offered without an envelope, at this address. The outer
    /// `None` is a failure.
    fn plain_operation(
        &self,
        _: &mut Compiler<'_>,
        _element: &Node,
        _name: &str,
        _address: Option<&str>,
    ) -> Option<Option<PlainOperation>> {
        Some(None)
    }

    /// The XML of the SOAP headers that an `invoke` or `reply` sends beside the parts of the variable in `attribute`.
    fn soap_headers(&self, _: &mut Compiler<'_>, _activity: &Node, _attribute: &str) -> Option<Expr<Vec<String>>> {
        None
    }

    /// The handlers that a `catch` or `catchAll` of `scope` becomes. Several let one take the engine's own faults.
    fn catches(&self, compiler: &mut Compiler<'_>, element: &Node, scope: NodeId) -> Option<Vec<NodeId>> {
        Some(vec![compiler.catch(element, scope)?])
    }

    /// A `copy`, or an implemented element of the vendor's in an `assign` or its `extensionAssignOperation`. It adds
    /// the variables that it changes to `written`.
    fn operation(&self, compiler: &mut Compiler<'_>, element: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
        compiler.copy(element, written)
    }

    /// What a `copy` is shown as, if the dialect has made it of another operation.
    fn operation_name<'n>(&self, _copy: &'n Node) -> Option<&'n str> {
        None
    }

    fn source(&self, compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
        compiler.copy_source(from)
    }

    fn destination(&self, compiler: &mut Compiler<'_>, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        compiler.copy_destination(to, written)
    }

    /// Where a `from` or an expression finds a property of a variable.
    fn property(&self, compiler: &mut Compiler<'_>, variable: &Variable, name: &QName) -> Option<Property> {
        compiler.property(variable, name)
    }

    /// Whether a query that starts with `/` is read as in BPEL4WS 1.1.
    fn has_loose_roots(&self) -> bool {
        false
    }

    /// Whether the path of a `to` creates what it names and does not find.
    fn creates_missing(&self, _to: &Node) -> bool {
        false
    }

    /// Whether a `from` may select several nodes. They then replace all the elements that the last step of the `to`
    /// names, and any other `to` takes the first.
    fn copies_lists(&self) -> bool {
        false
    }

    /// Whether a computed number loses its fraction where it is copied to an integer type.
    fn truncates_numbers(&self) -> bool {
        false
    }

    /// Whether a `copy` whose `from` selects nothing is skipped.
    fn ignores_missing(&self, copy: &Node) -> bool {
        copy.is_set("ignoreMissingFromData")
    }

    /// Binds a call that [`Dialect::function`] has as implemented, in an expression or in a stylesheet. The error says
    /// what is wrong with it.
    fn bind_function(&self, _: &mut Compiler<'_>, _at: &SourceNode, call: &Call<'_>) -> Result<Function, String> {
        Err(format!("the function `{}` is not supported", call.name))
    }

    /// Binds a variable that [`Dialect::variable`] has as implemented, as a function without arguments.
    fn bind_variable(&self, _: &mut Compiler<'_>, _at: &Node, _name: &QName) -> Option<Function> {
        None
    }
}

impl Hooks for Standard {}
