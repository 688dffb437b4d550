//! Parses sequence types and kind tests.
//!
//! No node is validated, so one that has the name of a schema's declaration is taken to have its type.

use std::sync::Arc;

use super::Parser;
use crate::atomic::{Atomic, Type};
use crate::xpath::ast::{Expr, FurtherTest, NodeTest, TypeOperator};
use crate::xpath::scan::{Parsed, Scanner};
use crate::xpath::types::{ItemType, SequenceType};
use crate::xquery::schemas::{Declarations, SchemaType};
use crate::{NodeKind, QName, XSD_NAMESPACE, is_ncname, trim};

/// Each with whether XPath 1.0 has it.
const KIND_TESTS: [(&str, Option<NodeKind>, bool); 9] = [
    ("node", None, true),
    ("text", Some(NodeKind::Text), true),
    ("comment", Some(NodeKind::Comment), true),
    ("processing-instruction", Some(NodeKind::ProcessingInstruction), true),
    ("element", Some(NodeKind::Element), false),
    ("attribute", Some(NodeKind::Attribute), false),
    ("document-node", Some(NodeKind::Document), false),
    ("schema-element", Some(NodeKind::Element), false),
    ("schema-attribute", Some(NodeKind::Attribute), false),
];

impl Parser<'_> {
    pub fn sequence_type(&mut self) -> Parsed<SequenceType> {
        let start = self.at;
        let item = if self.at.eat_all(&["empty-sequence", "(", ")"]) {
            return Ok(SequenceType { item: ItemType::Any, count: 0..=0, text: self.read_since(start) });
        } else if self.at.eat_all(&["item", "(", ")"]) {
            ItemType::Any
        } else if let Some(test) = self.kind_test()? {
            ItemType::Node(test)
        } else {
            ItemType::Atomic(self.atomic_type()?)
        };
        let count = match () {
            () if self.at.eat("?") => 0..=1,
            () if self.at.eat("*") => 0..=usize::MAX,
            () if self.at.eat("+") => 1..=usize::MAX,
            () => 1..=1,
        };
        Ok(SequenceType { item, count, text: self.read_since(start) })
    }

    /// The target of a cast.
    pub(super) fn single_type(&mut self) -> Parsed<SequenceType> {
        let start = self.at;
        if start.is_strict() && ["anyAtomicType", "NOTATION"].iter().any(|name| self.sees_built_in(name)) {
            return Err(start.coded("XPST0080", "nothing can be cast to an abstract type"));
        }
        let item = ItemType::Atomic(self.atomic_type()?);
        Ok(SequenceType { item, count: usize::from(!self.at.eat("?"))..=1, text: self.read_since(start) })
    }

    fn sees_built_in(&mut self, local: &str) -> bool {
        let start = self.at;
        let name = self.at.name().filter(|name| name.1 == local);
        self.at = start;
        name.and_then(|(prefix, _)| self.bound(prefix)).is_some_and(|namespace| &*namespace == XSD_NAMESPACE)
    }

    /// Less any comment that follows it.
    fn read_since(&self, start: Scanner<'_>) -> Arc<str> {
        let text = &start.rest()[..self.at.offset() - start.offset()];
        trim(text.split("(:").next().unwrap_or(text)).into()
    }

    fn schemas(&self) -> Option<&Declarations> {
        self.module.as_ref().map(|module| &module.schemas)
    }

    /// The built-in type of this name, or the one from which an imported type derives.
    pub(super) fn named_type(&self, name: &QName) -> Option<Type> {
        match &*name.namespace {
            XSD_NAMESPACE => Type::named(&name.local),
            _ => self.schemas()?.atomic_type(name),
        }
    }

    fn atomic_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let name = self.element_name()?;
        if self.at.peek() == Some('(') {
            return Err(start.expected("a type"));
        }
        let found = self.named_type(&name).or(self.is_skimming.then_some(Type::String));
        found.ok_or_else(|| start.coded("XPST0051", format!("{name} is not an atomic type that is known here")))
    }

    /// Only a literal can be cast from text to a name, since its prefix has a meaning only where it is written.
    pub(super) fn cast(
        &self,
        operand: Expr,
        operator: TypeOperator,
        target: SequenceType,
        at: Scanner<'_>,
    ) -> Parsed<Expr> {
        let (Some(text), ItemType::Atomic(Type::QName), false) = (operand.as_string(), &target.item, self.is_skimming)
        else {
            return Ok(Expr::Typed(Box::new(operand), operator, Box::new(target)));
        };
        let name = Atomic::parse_qname(text, &|prefix| self.bound(prefix).or(prefix.is_empty().then(Arc::default)));
        match operator {
            TypeOperator::CastableAs => Ok(Expr::Literal(name.is_ok().into())),
            _ => name.map(Expr::Literal).map_err(|error| at.coded(error.code, error.message)),
        }
    }

    pub(super) fn kind_test(&mut self) -> Parsed<Option<NodeTest>> {
        let start = self.at;
        let Some(&(name, kind, is_in_1)) = KIND_TESTS.iter().find(|(name, ..)| self.at.eat_all(&[name, "("])) else {
            return Ok(None);
        };
        if !is_in_1 {
            start.require_2(&format!("`{name}()`"))?;
        }
        let any = NodeTest { kind, ..NodeTest::default() };
        let test = match kind {
            Some(kind) if name.starts_with("schema-") => self.declaration_test(kind)?,
            _ if self.at.peek() == Some(')') => any,
            Some(kind @ (NodeKind::Element | NodeKind::Attribute)) => self.named_test(kind)?,
            Some(NodeKind::ProcessingInstruction) => NodeTest { local: Some(self.target()?), ..any },
            Some(NodeKind::Document) if self.at.sees(&["element"]) || self.at.sees(&["schema-element"]) => {
                NodeTest { further: self.kind_test()?.map(FurtherTest::Root).map(Arc::new), ..any }
            }
            _ => any,
        };
        self.at.expect(")").map(|()| Some(test))
    }

    fn target(&mut self) -> Parsed<Arc<str>> {
        let start = self.at;
        match self.at.string()? {
            Some(text) if is_ncname(trim(&text)) && !start.dialect.is_1() => Ok(trim(&text).into()),
            Some(text) if !start.is_strict() => Ok(text.into()),
            Some(_) => Err(start.coded("XPTY0004", "the target of a processing instruction is a name without a colon")),
            None => match self.at.name().filter(|_| !start.dialect.is_1()) {
                Some(("", target)) if target != "*" => Ok(target.into()),
                _ => Err(start.expected("`)`")),
            },
        }
    }

    /// The inside of `element(...)` or `attribute(...)`.
    fn named_test(&mut self, kind: NodeKind) -> Parsed<NodeTest> {
        let (start, NodeTest { namespace, local, .. }) = (self.at, self.name_test(kind)?);
        if namespace.is_some() != local.is_some() && start.is_strict() {
            return Err(start.expected("a name or `*`"));
        }
        let has_type = !self.at.eat(",") || self.is_type_of_all(kind)?;
        Ok(NodeTest {
            kind: Some(kind),
            namespace,
            local,
            further: (!has_type).then(|| Arc::new(FurtherTest::Names(Vec::new()))),
        })
    }

    /// Reads a type's name, and says whether nodes of this kind have that type.
    fn is_type_of_all(&mut self, kind: NodeKind) -> Parsed<bool> {
        let start = self.at;
        let name = self.element_name()?;
        if kind == NodeKind::Element {
            self.at.eat("?");
        }
        let imported: Option<&SchemaType> = self.schemas().and_then(|schemas| schemas.types.get(&name));
        match (&*name.namespace, &*name.local) {
            (XSD_NAMESPACE, "anyType") => Ok(true),
            (XSD_NAMESPACE, "untyped") => Ok(kind == NodeKind::Element),
            (XSD_NAMESPACE, "anySimpleType" | "anyAtomicType" | "untypedAtomic") => Ok(kind == NodeKind::Attribute),
            (XSD_NAMESPACE, local)
                if Type::named(local).is_some() || matches!(local, "NMTOKENS" | "IDREFS" | "ENTITIES") =>
            {
                Ok(false)
            }
            _ if imported.is_some() || self.is_skimming => Ok(true),
            _ => Err(start.coded("XPST0008", format!("no imported schema defines the type {name}"))),
        }
    }

    /// The inside of `schema-element(...)` or `schema-attribute(...)`.
    fn declaration_test(&mut self, kind: NodeKind) -> Parsed<NodeTest> {
        let start = self.at;
        let name = if kind == NodeKind::Element { self.element_name()? } else { self.qname()? };
        let any = NodeTest { kind: Some(kind), ..NodeTest::default() };
        match self.schemas().and_then(|schemas| schemas.names_for(kind, &name)) {
            Some(names) if names.len() > 1 => {
                Ok(NodeTest { further: Some(Arc::new(FurtherTest::Names(names))), ..any })
            }
            None if !self.is_skimming => Err(start.coded("XPST0008", format!("no imported schema declares {name}"))),
            _ => Ok(NodeTest { namespace: Some(name.namespace), local: Some(name.local), ..any }),
        }
    }
}
