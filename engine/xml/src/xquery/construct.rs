//! Evaluates the constructors of nodes.

use std::borrow::Cow;
use std::sync::Arc;

use super::ast::{Constructor, Content, Copying, Name};
use super::sink::Sink;
use crate::atomic::{self, Atomic};
use crate::name::XMLNS_NAMESPACE;
use crate::xpath::eval::{Evaluator, Focus, Fuel, Outcome};
use crate::xpath::parse::Bindings;
use crate::xpath::{EvalError, Item, Sequence};
use crate::{BuildError, Builder, Node, NodeKind, QName, XML_NAMESPACE, excerpt, is_ncname, is_space, trim};

/// What starting a tree costs.
const TREE_FUEL: usize = 64;
const NODE_FUEL: usize = 4;

/// A tree that is being built.
pub(crate) struct Tree {
    builder: Builder,
    /// A space goes between two atomic values of one enclosed expression.
    follows_atomic: bool,
    /// That of the innermost open element.
    copying: Copying,
}

impl From<BuildError> for EvalError {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::TooDeep(limit) => Self::Limit(limit, "elements inside each other"),
            BuildError::TooLarge(limit) => Self::Limit(limit, "bytes in a document"),
            BuildError::TooManyNamespaces(limit) => Self::Limit(limit, "namespace declarations in scope"),
            BuildError::InvalidCharacter(_) => Self::new("FOCH0001", error),
            other => Self::new("XQDY0074", other),
        }
    }
}

impl Tree {
    /// Whether building the node in place gives the same as building it apart and copying it.
    pub(super) fn takes_directly(&self, constructor: &Constructor) -> bool {
        match constructor.kind {
            NodeKind::Document => false,
            NodeKind::Element => self.copying == Copying::default(),
            _ => true,
        }
    }

    #[inline]
    fn check(&self) -> Outcome<()> {
        self.builder.error().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    pub(super) fn add(&mut self, item: &Item, fuel: &Fuel) -> Outcome<()> {
        let Item::Node(node) = item else { return self.add_atomized(item, fuel) };
        self.follows_atomic = false;
        fuel.burn(node.size() + node.text_weight())?;
        match node.kind() {
            NodeKind::Attribute => return self.attribute(node.prefix(), node.name(), node.value()),
            _ => self.builder.copy_as(node, !self.copying.drops_unused, !self.copying.inherits_none),
        };
        self.check()
    }

    pub(super) fn add_atomized(&mut self, item: &Item, fuel: &Fuel) -> Outcome<()> {
        fuel.burn(item.text_weight())?;
        if std::mem::replace(&mut self.follows_atomic, true) {
            self.builder.text(" ");
        }
        self.builder.text(&item.string());
        self.check()
    }

    fn attribute(&mut self, prefix: &str, name: &QName, value: &str) -> Outcome<()> {
        self.check()?;
        let (code, fault) = match self.builder.has_attribute(name) {
            Some(false) => {
                self.builder.attribute_prefixed(prefix, name, value);
                return self.check();
            }
            Some(true) => ("XQDY0025", "is given twice to one element"),
            None if self.builder.is_at_top() => ("XPTY0004", "cannot be the content of a document"),
            None => ("XQTY0024", "must come before the other content of its element; for its value, use data()"),
        };
        Err(EvalError::new(code, format!("the attribute {name} {fault}")))
    }
}

impl Evaluator<'_> {
    /// Makes a node that has no parent.
    pub(crate) fn construct(&mut self, constructor: &Constructor, focus: Focus<'_>) -> Outcome {
        self.fuel.burn(TREE_FUEL)?;
        if !matches!(constructor.kind, NodeKind::Element | NodeKind::Document) {
            let mut node = None;
            self.leaf(constructor, focus, &mut |prefix, name, value| {
                node = Some(Node::detached(constructor.kind, prefix, name, value)?);
                Ok(())
            })?;
            return Ok(node.into());
        }
        let mut tree = Box::new(Tree { builder: Builder::new(), follows_atomic: false, copying: constructor.copying });
        tree.builder.set_base_uri(constructor.base_uri.clone());
        self.build(constructor, focus, &mut tree)?;
        finish(tree, constructor.kind)
    }

    /// Adds the node to a tree.
    pub(super) fn build(&mut self, constructor: &Constructor, focus: Focus<'_>, tree: &mut Tree) -> Outcome<()> {
        self.fuel.burn(NODE_FUEL + constructor.namespaces.len())?;
        match (constructor.kind, &constructor.name) {
            (NodeKind::Document, _) => return self.content(constructor, focus, tree),
            (NodeKind::Element, Name::Fixed(prefix, name)) => _ = tree.builder.start_prefixed(prefix, name),
            (NodeKind::Element, _) => {
                let (prefix, name) = self.name(constructor, focus)?;
                tree.builder.start_prefixed(&prefix, &name);
            }
            _ => return self.build_leaf(constructor, focus, tree),
        }
        constructor.namespaces.iter().for_each(|(prefix, uri)| _ = tree.builder.namespace(prefix, uri));
        // Endless recursion ends here, at the limit on depth.
        tree.check()?;
        self.content(constructor, focus, tree)?;
        tree.builder.end_element();
        tree.follows_atomic = false;
        tree.check()
    }

    fn build_leaf(&mut self, constructor: &Constructor, focus: Focus<'_>, tree: &mut Tree) -> Outcome<()> {
        self.leaf(constructor, focus, &mut |prefix, name, value| {
            tree.follows_atomic = false;
            match constructor.kind {
                NodeKind::Attribute => return tree.attribute(prefix, name, value),
                NodeKind::Comment => tree.builder.comment(value),
                NodeKind::ProcessingInstruction => tree.builder.processing_instruction(&name.local, value),
                _ => tree.builder.text(value),
            };
            tree.check()
        })
    }

    fn content(&mut self, constructor: &Constructor, focus: Focus<'_>, tree: &mut Tree) -> Outcome<()> {
        let outer = std::mem::replace(&mut tree.copying, constructor.copying);
        for content in &constructor.content {
            tree.follows_atomic = false;
            match content {
                Content::Text(text) => self.fuel.burn_text(text.len()).map(|()| _ = tree.builder.text(text))?,
                Content::Nested(nested) => self.build(nested, focus, tree)?,
                Content::Enclosed(expr) => self.send(expr, focus, &mut Sink::Content(tree, None))?,
            }
        }
        tree.copying = outer;
        Ok(())
    }

    /// Works out a node that has no children, and gives its prefix, name and value to `make`, unless there is no node.
    fn leaf(
        &mut self,
        constructor: &Constructor,
        focus: Focus<'_>,
        make: &mut dyn FnMut(&str, &QName, &str) -> Outcome<()>,
    ) -> Outcome<()> {
        let computed;
        let (prefix, name) = match &constructor.name {
            Name::Fixed(prefix, name) => (prefix, name),
            _ => {
                computed = self.name(constructor, focus)?;
                (&computed.0, &computed.1)
            }
        };
        let only;
        let value = match &constructor.content[..] {
            [Content::Text(text)] => self.fuel.burn_text(text.len()).map(|()| Cow::from(text))?,
            [Content::Enclosed(expr)] => {
                only = self.eval(expr, focus)?;
                match &only {
                    Sequence::Empty | Sequence::List(_) if only.is_empty() && constructor.kind == NodeKind::Text => {
                        return Ok(());
                    }
                    Sequence::One(item) => self.fuel.burn(item.text_weight()).map(|()| item.string())?,
                    _ => self.joined(&only, String::new())?.into(),
                }
            }
            parts => parts
                .iter()
                .try_fold(String::new(), |text, part| match part {
                    Content::Enclosed(expr) => self.eval(expr, focus).and_then(|items| self.joined(&items, text)),
                    Content::Text(fixed) => self.fuel.burn_text(fixed.len()).map(|()| text + fixed),
                    Content::Nested(_) => Ok(text),
                })?
                .into(),
        };
        make(prefix, name, &checked_value(constructor.kind, name, &value)?)
    }

    /// Appends the items' texts, with spaces between them.
    fn joined(&self, items: &Sequence, mut text: String) -> Outcome<String> {
        self.fuel.burn_reading(items)?;
        for (index, item) in items.each().enumerate() {
            text.extend([if index > 0 { " " } else { "" }, &item.string()]);
        }
        Ok(text)
    }

    fn name(&mut self, constructor: &Constructor, focus: Focus<'_>) -> Outcome<(Arc<str>, QName)> {
        let Name::Computed(expr, namespaces) = &constructor.name else { return Ok(Default::default()) };
        let value = self.eval(expr, focus)?.atomize(self.fuel)?;
        let (prefix, name) = computed_name(constructor.kind, value, namespaces)?;
        check_name(constructor.kind, &prefix, &name).map(|()| (prefix, name))
    }
}

/// A builder is large, and unboxed it would be in the frame of every nested constructor.
fn finish(tree: Box<Tree>, kind: NodeKind) -> Outcome {
    Ok(match kind {
        NodeKind::Document => tree.builder.finish_fragment()?.node().into(),
        _ => tree.builder.finish_detached()?.into(),
    })
}

fn computed_name(kind: NodeKind, value: Option<Atomic>, namespaces: &Bindings) -> Outcome<(Arc<str>, QName)> {
    let (whole, text) = match &value {
        Some(Atomic::QName(name)) if kind != NodeKind::ProcessingInstruction => {
            return Ok((name.prefix.clone(), name.name.clone()));
        }
        Some(Atomic::String(text, _) | Atomic::Untyped(text)) => (text, trim(text)),
        _ => return Err(Sequence::from(value).is_not("a name")),
    };
    let invalid = |code, fault| EvalError::new(code, format!("the name `{}` {fault}", excerpt(text)));
    if kind == NodeKind::ProcessingInstruction && !is_ncname(text) {
        return Err(invalid("XQDY0041", "is not valid for a processing instruction"));
    }
    let (prefix, local) = crate::name::split(text).map_err(|_| invalid("XQDY0074", "is not a valid XML name"))?;
    let binding = namespaces.iter().rfind(|(known, _)| &**known == prefix);
    let bound = binding.map(|(_, uri)| uri.clone());
    match bound.filter(|uri| !uri.is_empty() && (kind == NodeKind::Element || !prefix.is_empty())) {
        None if !prefix.is_empty() => Err(invalid("XQDY0074", "has a prefix that is not declared")),
        namespace => {
            let local = if local.len() == whole.len() { whole.clone() } else { local.into() };
            let prefix = binding.map(|(prefix, _)| prefix.clone()).unwrap_or_default();
            Ok((prefix, QName::new(namespace.unwrap_or_default(), local)))
        }
    }
}

/// Refuses the names that XML keeps for itself.
pub(super) fn check_name(kind: NodeKind, prefix: &str, name: &QName) -> Outcome<()> {
    let is_xml = &*name.namespace == XML_NAMESPACE;
    let misuses_xml = (prefix == "xml") != is_xml && !(kind == NodeKind::Attribute && prefix.is_empty());
    let is_reserved = prefix == "xmlns" || &*name.namespace == XMLNS_NAMESPACE || misuses_xml;
    let code = match kind {
        NodeKind::Element if is_reserved => "XQDY0096",
        NodeKind::Attribute if is_reserved || name.is("", "xmlns") => "XQDY0044",
        NodeKind::ProcessingInstruction if name.local.eq_ignore_ascii_case("xml") => "XQDY0064",
        _ => return Ok(()),
    };
    Err(EvalError::new(code, format!("XML keeps the name {name} or its prefix for itself")))
}

fn checked_value<'v>(kind: NodeKind, name: &QName, value: &'v str) -> Outcome<Cow<'v, str>> {
    match kind {
        NodeKind::Attribute if name.is(XML_NAMESPACE, "id") => Ok(atomic::collapse(value)),
        NodeKind::Comment if value.contains("--") || value.ends_with('-') => {
            Err(EvalError::new("XQDY0072", "a comment cannot have `--` in it, or end with `-`"))
        }
        NodeKind::ProcessingInstruction if value.contains("?>") => {
            Err(EvalError::new("XQDY0026", "a processing instruction cannot have `?>` in it"))
        }
        NodeKind::ProcessingInstruction => Ok(value.trim_start_matches(is_space).into()),
        _ => Ok(value.into()),
    }
}
