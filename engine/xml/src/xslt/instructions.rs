//! Compiles the content of templates.

use super::XSLT_NAMESPACE;
use super::compile::Compiler;
use super::program::{
    Binding, Body, Expression, Instruction, Level, Literal, Named, Numbering, Selection, Sort, preserves_space,
};
use super::syntax::{Compiled, is_instruction, words};
use crate::{Node, NodeKind, QName, SourceNode, trim};

impl Compiler<'_, '_> {
    /// The XSLT elements of this name that come first in `parent`.
    pub(super) fn leading(parent: &SourceNode, name: &str) -> Compiled<Vec<SourceNode>> {
        let parts = parent.node.elements().take_while(|child| child.is(XSLT_NAMESPACE, name));
        parts.map(|child| parent.at(&child)).map(|part| part.xslt_name().map(drop).map(|()| part)).collect()
    }

    /// Compiles the content of `parent`, apart from its first `skipped` elements.
    pub(super) fn body(&mut self, parent: &SourceNode, skipped: usize) -> Compiled<Body> {
        let (scope, keeps_space) = (self.locals.len(), preserves_space(&parent.node));
        let (mut body, mut text, mut elements) = (Body::new(), String::new(), 0);
        for child in parent.node.children().map(Some).chain([None]) {
            match &child {
                Some(child) if child.kind() == NodeKind::Text => text.push_str(child.value()),
                Some(child) if !child.is_element() => {}
                _ => {
                    let text = std::mem::take(&mut text);
                    if !trim(&text).is_empty() || (keeps_space && elements >= skipped) {
                        body.push((Instruction::Text(text), parent.clone()));
                    }
                    elements += 1;
                    let child = child.filter(|child| elements > skipped && !child.is(XSLT_NAMESPACE, "fallback"));
                    if let Some(at) = child.map(|child| parent.at(&child)) {
                        body.push((self.element(&at)?, at));
                    }
                }
            }
        }
        self.locals.truncate(scope);
        Ok(body)
    }

    fn element(&mut self, at: &SourceNode) -> Compiled<Instruction> {
        let namespace = at.node.namespace();
        if namespace != XSLT_NAMESPACE
            && at.designated("extension-element-prefixes")?.iter().all(|uri| uri != namespace)
        {
            return self.literal(at);
        }
        if is_instruction(at.node.name()) {
            return self.instruction(at);
        }
        match at.node.element(XSLT_NAMESPACE, "fallback") {
            Some(fallback) => Ok(Instruction::Choose(vec![(None, self.body(&at.at(&fallback), 0)?)])),
            None if at.xslt_name()?.is_empty() => Err(at.unsupported()),
            None => Err(at.misplaced()),
        }
    }

    fn instruction(&mut self, at: &SourceNode) -> Compiled<Instruction> {
        match at.xslt_name()? {
            "element" => Ok(Instruction::Element(self.named(at)?, self.attribute_sets(at, "")?)),
            "attribute" => self.named(at).map(Instruction::Attribute),
            "comment" => self.body(at, 0).map(Instruction::Comment),
            "processing-instruction" => self.named(at).map(|named| Instruction::Pi(named.name, named.body)),
            "copy" => Ok(Instruction::Copy(self.attribute_sets(at, "")?, self.body(at, 0)?)),
            "for-each" => self.for_each(at),
            "if" => Ok(Instruction::Choose(vec![self.branch(at)?])),
            "choose" => self.choose(at),
            "variable" => {
                self.binding(at).inspect(|binding| self.locals.push(binding.name.clone())).map(Instruction::Variable)
            }
            "message" => Ok(Instruction::Message { terminate: at.flag("terminate")?, body: self.body(at, 0)? }),
            name @ ("apply-templates" | "call-template") => self.invocation(at, name == "call-template"),
            name => self.leaf(at, name),
        }
    }

    /// An instruction with no elements in it.
    fn leaf(&mut self, at: &SourceNode, name: &str) -> Compiled<Instruction> {
        if let Some(child) = at.node.elements().next() {
            return Err(at.at(&child).misplaced());
        }
        if at.flag("disable-output-escaping")? && !self.program.form.is_text {
            return Err(
                at.error("disable-output-escaping is not supported, since the result is a tree; build the elements")
            );
        }
        match name {
            "text" => Ok(Instruction::Text(at.node.text())),
            "value-of" => self.expression(at, at.required("select")?).map(Instruction::ValueOf),
            "copy-of" => self.expression(at, at.required("select")?).map(Instruction::CopyOf),
            "number" => self.numbering(at).map(|numbering| Instruction::Number(Box::new(numbering))),
            "apply-imports" => Ok(Instruction::ApplyImports),
            _ => Err(at.misplaced()),
        }
    }

    pub(super) fn literal(&mut self, at: &SourceNode) -> Compiled<Instruction> {
        let mut excluded = at.designated("exclude-result-prefixes")?;
        excluded.extend(at.designated("extension-element-prefixes")?.into_iter().chain([XSLT_NAMESPACE.to_owned()]));
        let namespaces = (at.node.namespaces().into_iter())
            .filter(|(_, uri)| !excluded.iter().any(|other| other == uri) && !self.aliases.contains_key(*uri))
            .map(|(prefix, uri)| (prefix.to_owned(), uri.to_owned()))
            .collect();
        let mut attributes = Vec::new();
        for attribute in at.node.attributes() {
            match (attribute.namespace(), attribute.local_name()) {
                (
                    XSLT_NAMESPACE,
                    "version" | "use-attribute-sets" | "exclude-result-prefixes" | "extension-element-prefixes",
                ) => {}
                (XSLT_NAMESPACE, name) => return Err(at.error(format!("the attribute xsl:{name} is not supported"))),
                _ => attributes.push((self.result_name(&attribute), self.avt(at, attribute.value())?)),
            }
        }
        let (name, attribute_sets) = (self.result_name(&at.node), self.attribute_sets(at, XSLT_NAMESPACE)?);
        Ok(Instruction::Literal(Literal { name, namespaces, attribute_sets, attributes, body: self.body(at, 0)? }))
    }

    fn result_name(&self, node: &Node) -> (String, QName) {
        match self.aliases.get(node.namespace()).filter(|_| node.is_element() || !node.prefix().is_empty()) {
            Some((prefix, namespace)) => (prefix.clone(), QName::new(&**namespace, node.local_name())),
            None => (node.prefix().to_owned(), node.name().clone()),
        }
    }

    pub(super) fn attribute_sets(&self, at: &SourceNode, namespace: &str) -> Compiled<Vec<QName>> {
        let names = words(at.node.attribute_ns(namespace, "use-attribute-sets").unwrap_or_default());
        names.map(|name| self.check_declared(at, "attribute set", at.qname(name)?)).collect()
    }

    fn named(&mut self, at: &SourceNode) -> Compiled<Named> {
        let namespace = at.node.attribute("namespace").map(|text| self.avt(at, text)).transpose()?;
        Ok(Named { name: self.avt(at, at.required("name")?)?, namespace, body: self.body(at, 0)? })
    }

    fn optional_expression(&mut self, at: &SourceNode, attribute: &str) -> Compiled<Option<Expression>> {
        at.node.attribute(attribute).map(|text| self.expression(at, text)).transpose()
    }

    pub(super) fn binding(&mut self, at: &SourceNode) -> Compiled<Binding> {
        let (select, body) = (self.optional_expression(at, "select")?, self.body(at, 0)?);
        if select.is_some() && !body.is_empty() {
            return Err(at.error("there is both a `select` and content; remove one"));
        }
        Ok(Binding { name: at.name()?, select, body, at: at.clone() })
    }

    fn branch(&mut self, at: &SourceNode) -> Compiled<(Option<Expression>, Body)> {
        Ok((Some(self.expression(at, at.required("test")?)?), self.body(at, 0)?))
    }

    fn choose(&mut self, at: &SourceNode) -> Compiled<Instruction> {
        let parts = at.parts()?;
        let branches = parts.iter().zip(1..).map(|(part, place)| match part.xslt_name()? {
            "when" => self.branch(part),
            "otherwise" if place == parts.len() => Ok((None, self.body(part, 0)?)),
            _ => Err(part.misplaced()),
        });
        branches.collect::<Compiled<_>>().map(Instruction::Choose)
    }

    fn for_each(&mut self, at: &SourceNode) -> Compiled<Instruction> {
        let sorts = Self::leading(at, "sort")?.iter().map(|sort| self.sort(sort)).collect::<Compiled<Vec<_>>>()?;
        let body = self.body(at, sorts.len())?;
        Ok(Instruction::ForEach(Selection { nodes: self.expression(at, at.required("select")?)?, sorts }, body))
    }

    fn invocation(&mut self, at: &SourceNode, is_by_name: bool) -> Compiled<Instruction> {
        let (mut sorts, mut arguments) = (Vec::new(), Vec::new());
        for part in at.parts()? {
            match part.xslt_name()? {
                "with-param" => arguments.push(self.binding(&part)?),
                "sort" if !is_by_name => sorts.push(self.sort(&part)?),
                _ => return Err(part.misplaced()),
            }
        }
        if is_by_name {
            return Ok(Instruction::CallTemplate(self.check_declared(at, "template", at.name()?)?, arguments));
        }
        let nodes = self.expression(at, at.node.attribute("select").unwrap_or("node()"))?;
        Ok(Instruction::ApplyTemplates {
            select: Selection { nodes, sorts },
            mode: at.optional_name("mode")?,
            arguments,
        })
    }

    fn sort(&mut self, at: &SourceNode) -> Compiled<Sort> {
        Ok(Sort {
            key: self.expression(at, at.node.attribute("select").unwrap_or("."))?,
            data_type: self.optional_avt(at, "data-type")?,
            order: self.optional_avt(at, "order")?,
            case_order: self.optional_avt(at, "case-order")?,
            lang: self.optional_avt(at, "lang")?,
        })
    }

    fn numbering(&mut self, at: &SourceNode) -> Compiled<Numbering> {
        let level = match at.node.attribute("level").map(trim) {
            None | Some("single") => Level::Single,
            Some("multiple") => Level::Multiple,
            Some("any") => Level::Any,
            Some(other) => return Err(at.invalid("level", other, "single, multiple or any")),
        };
        let mut patterns = |attribute| at.node.attribute(attribute).map(|text| self.patterns(at, text)).transpose();
        Ok(Numbering {
            level,
            count: patterns("count")?,
            from: patterns("from")?.unwrap_or_default(),
            value: self.optional_expression(at, "value")?,
            format: self.optional_avt(at, "format")?,
            grouping_separator: self.optional_avt(at, "grouping-separator")?,
            grouping_size: self.optional_avt(at, "grouping-size")?,
        })
    }
}
