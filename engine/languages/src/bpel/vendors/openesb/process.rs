//! The vendor's attributes of a process, and what must hold of it as a whole.

use baton_model::{Span, soap::shape::Shape, wsdl::DataType};
use baton_xml::Node;

use super::{names, references};
use crate::bpel::compile::Compiler;

/// The bindings that took part in the transaction of an atomic process, by a word in their namespace.
const TRANSACTIONAL: [&str; 4] = ["/jms/", "/jdbc/", "/database/", "/mq/"];

/// How long a message waits for an instance to take it.
pub fn life_span(process: &Node) -> Option<Span> {
    let seconds: u32 = names::attribute(process, "waitingRequestLifeSpan")?.value().trim().parse().ok()?;
    Some(Span::from_millis(i64::from(seconds) * 1000)).filter(|span| span.is_positive())
}

pub fn check(compiler: &mut Compiler<'_>) {
    let source = compiler.source;
    if let Some(span) = names::attribute(&source.root, "waitingRequestLifeSpan")
        && span.value().trim().parse::<u32>().is_err()
    {
        compiler.error(&span, "invalidValue", format!("expected a number of seconds, found `{}`", span.value()));
    }
    let is_atomic = names::flag(&source.root, "atomic") == Some(true);
    for node in source.constructs() {
        match node.local_name() {
            "invoke" if is_atomic => _ = check_atomic(compiler, node),
            "partnerLink" => _ = references::check(compiler, node),
            "correlationSet" => check_keys(compiler, node),
            _ => {}
        }
        if matches!(node.local_name(), "invoke" | "receive" | "reply" | "onMessage" | "onEvent") {
            check_variables(compiler, node);
        }
    }
}

/// An atomic process rolled back what it had sent through a transactional binding, if it failed later. Where nothing
/// follows the call, or the binding took no part in the transaction, there is nothing to roll back.
fn check_atomic(compiler: &mut Compiler<'_>, invoke: &Node) -> Option<()> {
    let port_type = &compiler.source.interaction(invoke, compiler.definitions)?.port_type.name;
    let bindings = compiler.definitions.bindings.values().filter(|it| it.port_type.as_ref() == Some(port_type));
    let mut details = bindings.flat_map(|binding| binding.origin.node.elements());
    details.find(|it| TRANSACTIONAL.iter().any(|word| it.namespace().contains(word)))?;
    let is_followed = |node: Node| match node.parent() {
        Some(parent) if parent.local_name() == "sequence" => parent.members().last() != Some(node),
        Some(parent) => matches!(parent.local_name(), "flow" | "while" | "repeatUntil" | "forEach" | "eventHandlers"),
        None => false,
    };
    if invoke.lineage().any(is_followed) {
        let message = "`atomic` is not supported here, since a later fault would not take this call back; move the \
                       call to the end of the process, or remove `atomic` and undo the call in a <compensationHandler>";
        compiler.error(invoke, "vendorExtension", message.to_owned());
    }
    Some(())
}

fn check_keys(compiler: &mut Compiler<'_>, set: &Node) {
    let properties = set.qnames("properties");
    let aliases = compiler.definitions.aliases.iter();
    let mut own = aliases.filter(|alias| alias.property.as_ref().is_some_and(|name| properties.contains(name)));
    if let Some(name) = own.find_map(|alias| names::property_named(&alias.origin.node)) {
        let message = format!(
            "correlating on the message property `{name}` is not supported; give the property an alias in the body, \
             or correlate on the `correlationId` with <correlationSet key> in baton.xml"
        );
        compiler.error(set, "vendorExtension", message);
    }
}

/// The engine knew a message by its parts, so a variable of another message type will do if it has the same ones.
fn check_variables(compiler: &mut Compiler<'_>, activity: &Node) {
    let (source, definitions) = (compiler.source, compiler.definitions);
    let (sent, received) = (source.sent_message(activity, definitions), source.received_message(activity, definitions));
    for (attribute, message) in [("inputVariable", sent), ("outputVariable", received), ("variable", sent.or(received))]
    {
        let (Some(variable), Some(message)) = (compiler.variable_in(activity, attribute), message) else { continue };
        let fits = match &variable.shape {
            Shape::Message(own) if own.name == message.name => true,
            // Paths start inside a part, so the name of what is received plays no part.
            Shape::Message(own)
                if received.is_some_and(|it| it.name == message.name) && attribute != "inputVariable" =>
            {
                let theirs =
                    message.parts.iter().map(|it| (&it.name, matches!(it.content, Some(DataType::Element(_)))));
                own.parts.iter().map(|part| (&part.name, part.is_element())).eq(theirs)
            }
            Shape::Message(own) => {
                let theirs = message.parts.iter().map(|part| (&part.name, part.content.as_ref()));
                own.parts.iter().map(|part| (&part.name, Some(&part.data))).eq(theirs)
            }
            Shape::Item(item) => item.is_element() && message.sole_element() == Some(&item.root),
        };
        if !fits {
            let message =
                format!("`{}` lacks the parts of `{}`; declare it with that message type", variable.name, message.name);
            compiler.error(activity, "SA00058", message);
        }
    }
}
