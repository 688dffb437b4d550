//! Compiles literal result elements, and the instructions that make nodes.

use super::{Compiler, Kind};
use crate::xslt::XSLT_NAMESPACE;
use crate::xslt::element::{Compiled, Element, words};
use crate::xslt::program::{Avt, Instruction, Level, Literal, Name, Numbering, Piece, SimpleContent};
use crate::{Node, NodeKind, QName, trim};

impl Compiler<'_, '_> {
    pub(super) fn constructor(&mut self, at: &Element, name: &str) -> Compiled<Instruction> {
        let is_unescaped = at.flag("disable-output-escaping", false)?;
        let has_namespaces = at.flag("copy-namespaces", true)?;
        let is_leaf = matches!(name, "text" | "copy-of" | "number") || (name == "value-of" && !at.allows_2());
        if let Some(child) = at.node.elements().next().filter(|_| is_leaf) {
            return Err(at.child(&child).misplaced());
        }
        Ok(match name {
            "element" => {
                let name = self.name(at, NodeKind::Element)?;
                Instruction::Element(name, self.attribute_sets(at, "")?, self.body(at, 0)?)
            }
            "attribute" => Instruction::Attribute(self.name(at, NodeKind::Attribute)?, self.simple(at, "XTSE0840")?),
            "comment" => Instruction::Comment(self.simple(at, "XTSE0940")?),
            "processing-instruction" => {
                Instruction::Pi(self.avt(at, at.required("name")?)?, self.simple(at, "XTSE0880")?)
            }
            "namespace" => Instruction::Namespace(self.avt(at, at.required("name")?)?, self.simple(at, "XTSE0910")?),
            "document" => Instruction::Document(self.body(at, 0)?),
            "copy" => Instruction::Copy {
                attribute_sets: self.attribute_sets(at, "")?,
                has_namespaces,
                body: self.body(at, 0)?,
            },
            "copy-of" => Instruction::CopyOf { select: self.required_expression(at, "select")?, has_namespaces },
            "text" => Instruction::Text { text: at.node.text(), is_unescaped },
            "value-of" if !at.allows_2() => {
                Instruction::ValueOf { select: self.required_expression(at, "select")?, is_unescaped }
            }
            "value-of" => {
                let mut content = self.simple(at, "XTSE0870")?;
                let is_plain = at.get("select").is_some() && at.get("separator").is_none();
                match content.body.pop_if(|_| is_plain) {
                    Some((Instruction::Sequence(select), _)) => Instruction::ValueOf { select, is_unescaped },
                    _ => Instruction::JoinedText { content, is_unescaped },
                }
            }
            "number" => Instruction::Number(Box::new(self.numbering(at)?)),
            "message" => {
                if at.get("terminate").is_some_and(|text| !at.allows_2() || !text.contains('{')) {
                    at.flag("terminate", false)?;
                }
                let select = self.optional_expression(at, "select")?;
                let mut body: Vec<_> = select.map(|it| (Instruction::Sequence(it), at.clone())).into_iter().collect();
                body.extend(self.body(at, 0)?);
                Instruction::Message { terminate: self.optional_avt(at, "terminate")?, body }
            }
            _ => return Err(at.misplaced()),
        })
    }

    /// `both` is the code of the error of having both a `select` and content.
    fn simple(&mut self, at: &Element, both: &str) -> Compiled<SimpleContent> {
        let is_spaced = at.get("select").is_some() || (at.is_2() && !at.is("attribute") && !at.is("value-of"));
        let separator = self.avt(at, at.get("separator").unwrap_or(if is_spaced { " " } else { "" }))?;
        Ok(SimpleContent { body: self.selected_or_content(at, "select", 0, both)?, separator })
    }

    pub(super) fn literal(&mut self, at: &Element) -> Compiled<Instruction> {
        at.check_literal()?;
        let mut namespaces = self.result_namespaces(at)?;
        // These instructions leave what is in them directly in the element around them.
        let is_transparent = |node: &Node| {
            let names = ["for-each", "for-each-group", "if", "choose", "when", "otherwise"];
            node.namespace() == XSLT_NAMESPACE && names.contains(&node.local_name())
        };
        let parent = at.node.lineage().skip(1).find(|node| !is_transparent(node));
        if let Some(parent) = parent.filter(|parent| parent.namespace() != XSLT_NAMESPACE && self.aliases.is_empty()) {
            let inherited = self.result_namespaces(&at.child(&parent))?;
            namespaces.retain(|binding| !inherited.contains(binding));
        }
        let mut attributes = Vec::new();
        for attribute in at.node.attributes().filter(|attribute| attribute.namespace() != XSLT_NAMESPACE) {
            attributes.push((self.result_name(&attribute), self.avt(at, attribute.value())?));
        }
        let (name, attribute_sets) = (self.result_name(&at.node), self.attribute_sets(at, XSLT_NAMESPACE)?);
        Ok(Instruction::Literal(Literal { name, namespaces, attribute_sets, attributes, body: self.body(at, 0)? }))
    }

    fn result_namespaces(&self, literal: &Element) -> Compiled<Vec<(String, String)>> {
        let mut excluded = literal.designated("exclude-result-prefixes", "XTSE0808")?;
        excluded.extend(literal.designated("extension-element-prefixes", "XTSE1430")?);
        let is_kept = |uri: &str| {
            uri != XSLT_NAMESPACE && excluded.iter().all(|other| other != uri) && !self.aliases.contains_key(uri)
        };
        let kept = literal.node.namespaces().into_iter().filter(|(_, uri)| is_kept(uri));
        Ok(kept.map(|(prefix, uri)| (prefix.to_owned(), uri.to_owned())).collect())
    }

    fn result_name(&self, node: &Node) -> (String, QName) {
        match self.aliases.get(node.namespace()).filter(|_| node.is_element() || !node.prefix().is_empty()) {
            Some((prefix, namespace)) => (prefix.clone(), QName::new(&**namespace, node.local_name())),
            None => (node.prefix().to_owned(), node.name().clone()),
        }
    }

    pub(super) fn attribute_sets(&self, at: &Element, namespace: &str) -> Compiled<Vec<QName>> {
        let names = words(at.node.attribute_ns(namespace, "use-attribute-sets").unwrap_or_default());
        names
            .map(|name| at.qname(name).and_then(|name| self.find(at, Kind::AttributeSet, &name).map(|_| name)))
            .collect()
    }

    /// A name that is wrong is an error only if its instruction runs.
    fn name(&mut self, at: &Element, kind: NodeKind) -> Compiled<Name> {
        let namespace = at.get("namespace").map(|text| self.avt(at, text)).transpose()?;
        let name = self.avt(at, at.required("name")?)?;
        let resolved = match (fixed(&name), namespace.as_ref().map(fixed)) {
            (None, _) | (_, Some(None)) => None,
            (Some(name), namespace) => at.result_name(kind, name, namespace.flatten()).ok(),
        };
        Ok(resolved.map_or(Name::Computed { name, namespace }, |name| Name::Fixed(name.into())))
    }

    fn numbering(&mut self, at: &Element) -> Compiled<Numbering> {
        let level = match at.get("level").map(trim) {
            None | Some("single") => Level::Single,
            Some("multiple") => Level::Multiple,
            Some("any") => Level::Any,
            Some(other) => return Err(at.invalid("XTSE0020", "level", other, "single, multiple or any")),
        };
        let counts = ["select", "level", "count", "from"].iter().any(|attribute| at.get(attribute).is_some());
        let message = || "with a `value`, leave out `select`, `level`, `count` and `from`".to_owned();
        at.require(at.get("value").is_none() || !counts, "XTSE0975", message)?;
        if let Some(lang) = at.get("lang").filter(|lang| lang.split('-').next() != Some("en")) {
            return Err(at.invalid("XTSE0020", "lang", lang, "en, or no lang"));
        }
        let mut patterns = |attribute| at.get(attribute).map(|text| self.patterns(at, text)).transpose();
        Ok(Numbering {
            level,
            count: patterns("count")?,
            from: patterns("from")?.unwrap_or_default(),
            value: self.optional_expression(at, "value")?,
            select: self.optional_expression(at, "select")?,
            format: self.optional_avt(at, "format")?,
            ordinal: self.optional_avt(at, "ordinal")?,
            grouping_separator: self.optional_avt(at, "grouping-separator")?,
            grouping_size: self.optional_avt(at, "grouping-size")?,
        })
    }
}

/// Its text, if it has no expression.
fn fixed(avt: &Avt) -> Option<&str> {
    match &avt[..] {
        [] => Some(""),
        [Piece::Text(text)] => Some(text),
        _ => None,
    }
}
