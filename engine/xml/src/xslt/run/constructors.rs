//! The instructions that make nodes.

use std::sync::Arc;

use super::sink::Sink;
use super::{Context, Ran, Run};
use crate::xpath::Item;
use crate::xslt::element::Element;
use crate::xslt::program::{Avt, Body, Expression, Literal, Name, Piece, ResultName, SimpleContent};
use crate::{Node, NodeKind, QName, excerpt, is_ncname, trim};

/// What starting a tree costs.
const TREE_FUEL: usize = 32;
/// How many computed names are kept, since a stylesheet that renames elements computes the same few again and again.
const KNOWN_NAMES: usize = 32;

pub(super) struct KnownName {
    instruction: (u64, u32, u32),
    text: String,
    namespace: Option<String>,
    name: ResultName,
}

impl<'a> Run<'a> {
    /// A document with what the body makes.
    pub(super) fn tree(&mut self, body: &'a Body, at: &Element, context: &Context<'_>) -> Ran<Node> {
        self.burn(TREE_FUEL, at)?;
        let mut out = Sink::for_tree();
        self.nested(2, at, |run| run.body(body, context, &mut out))?;
        Ok(out.into_tree().map_err(|error| at.unbuilt(&error))?.node())
    }

    pub(super) fn document(&mut self, body: &'a Body, at: &Element, context: &Context<'_>, out: &mut Sink<'_>) -> Ran {
        if out.is_in_tree() && !at.is("document") {
            return self.body(body, context, out);
        }
        let document = self.tree(body, at, context)?;
        at.place(out.extend(document.into(), self.fuel))
    }

    pub(super) fn text_of(
        &mut self,
        body: &'a Body,
        separator: &str,
        at: &Element,
        context: &Context<'_>,
    ) -> Ran<String> {
        let mut out = Sink::for_text(separator, !at.allows_2());
        self.nested(1, at, |run| run.body(body, context, &mut out)).map(|()| out.into_text())
    }

    fn simple(&mut self, content: &'a SimpleContent, at: &Element, context: &Context<'_>) -> Ran<String> {
        let separator = self.avt(&content.separator, at, context)?;
        self.text_of(&content.body, &separator, at, context)
    }

    pub(super) fn text(&self, text: &str, is_unescaped: bool, at: &Element, out: &mut Sink<'_>) -> Ran {
        let node = if out.makes_nodes() { TREE_FUEL } else { out.separator_length() / 16 };
        self.burn(node + text.len() / 16, at).map(|()| out.text(text, is_unescaped))
    }

    pub(super) fn value_of(
        &mut self,
        select: &'a Expression,
        is_unescaped: bool,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        self.with_text(select, context, |run, text| run.text(text, is_unescaped, &select.at, out))?
    }

    pub(super) fn joined_text(
        &mut self,
        content: &'a SimpleContent,
        is_unescaped: bool,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        self.simple(content, at, context).and_then(|text| self.text(&text, is_unescaped, at, out))
    }

    /// An element outside any tree starts one of its own.
    fn burn_node(&self, units: usize, at: &Element, out: &Sink<'_>) -> Ran {
        self.burn(units + if out.is_in_tree() { 0 } else { TREE_FUEL + out.separator_length() / 16 }, at)
    }

    pub(super) fn literal(
        &mut self,
        literal: &'a Literal,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        self.burn_node(4 + literal.namespaces.len(), at, out)?;
        let builder = out.start_element().start_prefixed(&literal.name.0, &literal.name.1);
        literal.namespaces.iter().for_each(|(prefix, uri)| _ = builder.namespace(prefix, uri));
        self.attribute_sets(&literal.attribute_sets, at, context, out)?;
        for ((prefix, name), value) in &literal.attributes {
            let mut set = |value: &str| _ = out.builder().attribute_prefixed(prefix, name, value);
            match &value[..] {
                [Piece::Value(only)] => self.with_text(only, context, |_, value| set(value))?,
                _ => set(&self.avt(value, at, context)?),
            }
        }
        self.body(&literal.body, context, out).map(|()| out.end_element())
    }

    pub(super) fn element(
        &mut self,
        name: &'a Name,
        sets: &'a [QName],
        body: &'a Body,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let name = self.name(name, NodeKind::Element, at, context)?;
        self.burn_node(2, at, out)?;
        out.start_element().start_prefixed(&name.0, &name.1);
        self.attribute_sets(sets, at, context, out)?;
        self.body(body, context, out).map(|()| out.end_element())
    }

    fn attribute_sets(&mut self, names: &'a [QName], at: &Element, context: &Context<'_>, out: &mut Sink<'_>) -> Ran {
        let program = self.program;
        for (used, attributes) in names.iter().flat_map(|name| &program.attribute_sets[name]) {
            self.burn(1, at)?;
            self.nested(1, at, |run| run.attribute_sets(used, at, context, out))?;
            self.isolated(|run| run.body(attributes, context, out))?;
        }
        Ok(())
    }

    fn name(&mut self, name: &'a Name, kind: NodeKind, at: &Element, context: &Context<'_>) -> Ran<ResultName> {
        match name {
            Name::Fixed(name) => Ok(name.clone()),
            Name::Computed { name, namespace } => {
                let name = self.avt(name, at, context)?;
                let namespace = namespace.as_ref().map(|namespace| self.avt(namespace, at, context)).transpose()?;
                let (instruction, namespace) = (at.node.key(), namespace.as_deref());
                let is_it = |it: &&KnownName| {
                    it.text == name && it.instruction == instruction && it.namespace.as_deref() == namespace
                };
                if let Some(known) = self.names.iter().find(is_it) {
                    return Ok(known.name.clone());
                }
                let made = Arc::new(at.result_name(kind, &name, namespace)?);
                if self.names.len() < KNOWN_NAMES {
                    let (text, namespace) = (name.into_owned(), namespace.map(str::to_owned));
                    self.names.push(KnownName { instruction, text, namespace, name: made.clone() });
                }
                Ok(made)
            }
        }
    }

    pub(super) fn attribute(
        &mut self,
        name: &'a Name,
        content: &'a SimpleContent,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let (name, value) = (self.name(name, NodeKind::Attribute, at, context)?, self.simple(content, at, context)?);
        if name.1.is("", "xmlns") {
            return Err(at.coded("XTDE0855", "`xmlns` is not a valid XML name for an attribute").into());
        }
        self.burn_node(0, at, out).map(|()| out.leaf(NodeKind::Attribute, &name.0, Some(&name.1), &value))
    }

    pub(super) fn comment(
        &mut self,
        content: &'a SimpleContent,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let text = self.simple(content, at, context)?;
        self.burn_node(0, at, out).map(|()| out.leaf(NodeKind::Comment, "", None, &text))
    }

    pub(super) fn processing_instruction(
        &mut self,
        target: &'a Avt,
        content: &'a SimpleContent,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let (target, data) = (QName::new("", self.avt(target, at, context)?), self.simple(content, at, context)?);
        self.burn_node(0, at, out).map(|()| out.leaf(NodeKind::ProcessingInstruction, "", Some(&target), &data))
    }

    pub(super) fn namespace(
        &mut self,
        prefix: &'a Avt,
        content: &'a SimpleContent,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let (prefix, uri) = (self.avt(prefix, at, context)?, self.simple(content, at, context)?);
        let prefix = trim(&prefix);
        if prefix == "xmlns" || !(prefix.is_empty() || is_ncname(prefix)) {
            return Err(at.coded("XTDE0920", format!("`{}` cannot be a prefix", excerpt(prefix))).into());
        }
        if out.is_in_tree() && out.builder().has_other_namespace(prefix, &uri) {
            return Err(at
                .coded("XTDE0430", format!("the prefix `{prefix}` already has another namespace here"))
                .into());
        }
        if uri.is_empty() {
            return Err(at.coded("XTDE0930", "the namespace is empty; give it a URI").into());
        }
        self.burn_node(0, at, out).map(|()| out.leaf(NodeKind::Namespace, "", Some(&QName::new("", prefix)), &uri))
    }

    pub(super) fn copy(
        &mut self,
        sets: &'a [QName],
        has_namespaces: bool,
        body: &'a Body,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        match context.focus.as_node() {
            Some(node) if node.kind() == NodeKind::Document => self.document(body, at, context, out),
            Some(node) if node.is_element() => {
                self.burn_node(4, at, out)?;
                let builder = out.start_element();
                _ = if has_namespaces {
                    builder.reopen(node)
                } else {
                    builder.start_prefixed(node.prefix(), node.name())
                };
                self.attribute_sets(sets, at, context, out)?;
                self.body(body, context, out).map(|()| out.end_element())
            }
            Some(node) => {
                self.burn_node(2 + node.value().len() / 16, at, out)?;
                out.leaf(node.kind(), node.prefix(), Some(node.name()), node.value());
                Ok(())
            }
            None => {
                let item = at.place(context.focus.item())?;
                self.burn_node(2 + item.text_weight(), at, out).map(|()| out.copy(&item, true))
            }
        }
    }

    pub(super) fn copy_of(
        &mut self,
        select: &'a Expression,
        has_namespaces: bool,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let (value, at) = (self.evaluate(select, context)?, &select.at);
        if !at.allows_2()
            && value.len() == 1
            && let Item::Atomic(_) = &*value.at(0)
        {
            return self.text(&value.string_in(select.xpath.dialect), false, at, out);
        }
        self.burn(if out.makes_nodes() { value.len().saturating_mul(TREE_FUEL) } else { 0 }, at)?;
        at.place(out.copy_all(&value, has_namespaces, self.fuel))
    }
}
