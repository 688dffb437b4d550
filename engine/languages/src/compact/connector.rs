//! How a connector adds to the compact language: elements that call it, and sources from which a `receive` takes.
//!
//! Its [`Syntax`] reads an element through the public methods of [`Compiler`], which report what is wrong and carry on.
//! Variables are numbered as they are first met, so the order in which it compiles expressions must never change.

use baton_model::{
    Channel,
    connector::{ConnectorCall, ConnectorSource, SourceSettings},
    process::{Activity, Invoke, NodeId},
};
pub use baton_xml::Node as Element;

pub use super::{
    Compiler,
    body::{Body, content_type},
    expression::Expression,
    template::{Parse, Template, number},
    timer::duration,
};

/// An element is compiled twice, and `None` follows an error.
pub trait Syntax: Sync {
    fn vocabulary(&self) -> &'static Vocabulary;

    /// Compiles one of its `elements`, to a call with a [`Target::Connector`](baton_model::Target::Connector).
    fn call(&self, _: &mut Compiler<'_>, _: &Element) -> Option<(Invoke, ConnectorCall)> {
        None
    }

    /// Compiles the attributes of an element that receives from one of its `sources`, and ends in [`Compiler::source`].
    fn source(&self, _: &mut Compiler<'_>, _: &Element) -> Option<Channel> {
        None
    }
}

pub type Syntaxes = [&'static dyn Syntax];

pub struct Vocabulary {
    /// Its activities.
    pub elements: &'static [&'static str],
    /// The attributes by which scenarios choose its calls, besides those that an `invoke` has.
    pub callee: &'static [&'static str],
    pub sources: &'static [SourceKind],
    /// For `baton schema`: a complex type named after each element, and a simple type after each attribute with choices.
    pub schema_types: &'static str,
}

pub struct SourceKind {
    /// The attribute that chooses it, on a `receive` and on a scenario's `send`.
    pub attribute: &'static str,
    /// The attributes that go with it. Several kinds may share one.
    pub options: &'static [&'static str],
    /// How the names of its queues begin.
    pub queue_prefix: &'static str,
    /// How to end an `aggregate` of its messages, since no selector can set one apart for a `closedBy`.
    pub aggregate_hint: &'static str,
}

pub fn source_kinds(syntaxes: &Syntaxes) -> impl Iterator<Item = &'static SourceKind> {
    syntaxes.iter().flat_map(|syntax| syntax.vocabulary().sources)
}

/// Those of every kind, once each.
pub fn source_options(syntaxes: &Syntaxes) -> Vec<&'static str> {
    let mut seen = std::collections::HashSet::new();
    source_kinds(syntaxes).flat_map(|kind| kind.options).copied().filter(|name| seen.insert(*name)).collect()
}

impl Compiler<'_> {
    /// Gives the queue of the source. An element that says nothing new about an address shares the source before it.
    pub fn source<T: SourceSettings + PartialEq>(
        &mut self,
        element: &Element,
        kind: &SourceKind,
        address: String,
        settings: T,
    ) -> Option<Channel> {
        let is_bare = kind.options.iter().all(|name| element.attribute(name).is_none());
        let is_same = |own: &T| is_bare || *own == settings;
        let known = &self.builder.process().connector_sources;
        if let Some(same) = known.iter().rfind(|one| one.address == address && one.settings().is_some_and(is_same)) {
            return Some(Channel::Queue(same.queue.clone()));
        }
        let taken = Vec::from_iter(known.iter().map(|known| known.queue.clone()));
        let queue = self.trigger_name(element, kind.queue_prefix, &taken)?.into();
        let (attribute, position, settings) = (kind.attribute, element.position(), Box::new(settings));
        let source = ConnectorSource { attribute, address, queue, position, settings };
        let channel = Channel::Queue(source.queue.clone());
        self.builder.connector_source(source);
        Some(channel)
    }

    /// The attributes that choose a source: the language's `own`, and then the connectors'.
    pub(super) fn sources(&self, own: &[&'static str]) -> Vec<&'static str> {
        own.iter().copied().chain(source_kinds(self.syntaxes).map(|kind| kind.attribute)).collect()
    }

    /// Refuses the options of all but the `chosen` source, and gives the syntax that has that one.
    pub(super) fn syntax_of_source(&mut self, element: &Element, chosen: &str) -> Option<&'static dyn Syntax> {
        let (syntaxes, is_chosen) = (self.syntaxes, |kind: &SourceKind| kind.attribute == chosen);
        let own = source_kinds(syntaxes).find(|kind| is_chosen(kind)).map_or(&[][..], |kind| kind.options);
        for kind in source_kinds(syntaxes) {
            let others = Vec::from_iter(kind.options.iter().copied().filter(|name| !own.contains(name)));
            self.only_with(element, &others, &format!("`{}`", kind.attribute));
        }
        syntaxes.iter().copied().find(|syntax| syntax.vocabulary().sources.iter().any(is_chosen))
    }

    pub(super) fn connector_call(&mut self, element: &Element, node: NodeId) -> Option<Activity> {
        let syntax = *self.syntaxes.iter().find(|it| it.vocabulary().elements.contains(&element.local_name()))?;
        let (invoke, call) = syntax.call(self, element)?;
        self.builder.connector_call(node, call);
        Some(Activity::Invoke(Box::new(invoke)))
    }
}
