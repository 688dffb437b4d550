//! Parses what has a keyword and then braces: computed constructors, `ordered`, `unordered` and pragmas.

use std::collections::HashSet;
use std::sync::Arc;

use crate::atomic::Atomic;
use crate::xpath::ast::Expr;
use crate::xpath::parse::Parser;
use crate::xpath::scan::Parsed;
use crate::xquery::ast::{Constructor, Content, Name};
use crate::xquery::construct::check_name;
use crate::{NodeKind, QName, is_space};

const CONSTRUCTORS: [(&str, NodeKind); 6] = [
    ("element", NodeKind::Element),
    ("attribute", NodeKind::Attribute),
    ("processing-instruction", NodeKind::ProcessingInstruction),
    ("document", NodeKind::Document),
    ("text", NodeKind::Text),
    ("comment", NodeKind::Comment),
];

impl Parser<'_> {
    /// Whether one of these comes next, rather than a step with the same name.
    pub(crate) fn sees_braced(&self) -> bool {
        let mut ahead = self.at;
        match ahead.name() {
            Some(("", "element" | "attribute" | "processing-instruction" | "validate")) => _ = ahead.name(),
            Some(("", "document" | "text" | "comment" | "ordered" | "unordered")) => {}
            _ => return false,
        }
        ahead.sees(&["{"])
    }

    pub(super) fn enclosed(&mut self, may_be_empty: bool) -> Parsed<Expr> {
        self.at.expect("{")?;
        let inner = if may_be_empty && self.at.sees(&["}"]) { Expr::EMPTY } else { self.located(Self::sequence)? };
        self.at.expect("}").map(|()| inner)
    }

    pub(super) fn constructor(&mut self, kind: NodeKind, name: Name, content: Vec<Content>) -> Constructor {
        let (base_uri, module) = (self.base_uri.clone(), self.module());
        let around = if kind == NodeKind::Element { &module.constructed_namespaces[..] } else { &[] };
        let mut prefixes = HashSet::new();
        let mut namespaces = Vec::from_iter(around.iter().rev().filter(|(prefix, _)| prefixes.insert(prefix)).cloned());
        namespaces.reverse();
        Constructor { kind, name, namespaces, content, base_uri, copying: module.copying }
    }

    pub(crate) fn braced_expression(&mut self) -> Parsed<Expr> {
        if self.at.sees(&["validate"]) {
            return Err(self.at.coded("XQST0075", "a query cannot validate; validate its result in the process"));
        }
        let Some(&(_, kind)) = CONSTRUCTORS.iter().find(|(word, _)| self.at.eat(word)) else {
            self.at.name();
            return self.enclosed(false);
        };
        let name = match kind {
            NodeKind::Document | NodeKind::Text | NodeKind::Comment => Name::None,
            _ if self.at.sees(&["{"]) => Name::Computed(self.enclosed(false)?, self.namespaces.clone()),
            _ => self.fixed_name(kind)?,
        };
        let content = self.enclosed(!matches!(name, Name::None))?;
        Ok(Expr::Construct(Box::new(self.constructor(kind, name, vec![Content::Enclosed(content)]))))
    }

    fn fixed_name(&mut self, kind: NodeKind) -> Parsed<Name> {
        let start = self.at;
        let (prefix, local) = self.lexical_name()?;
        let namespace = match kind {
            NodeKind::Element => self.element_namespace(prefix, start)?,
            NodeKind::ProcessingInstruction if !prefix.is_empty() => {
                return Err(start.expected("a name without a colon"));
            }
            _ => self.namespace(prefix, start)?,
        };
        let name = QName::new(namespace, local);
        Ok(match check_name(kind, prefix, &name) {
            Ok(()) => Name::Fixed(Arc::from(prefix), name),
            // That is an error only if it is evaluated.
            Err(_) if kind == NodeKind::ProcessingInstruction => {
                Name::Computed(Expr::Literal(local.into()), Vec::new())
            }
            Err(_) => Name::Computed(Expr::Literal(Atomic::qname(prefix, name)), Vec::new()),
        })
    }

    /// No pragma is known, so each is passed over.
    pub(crate) fn extension_expression(&mut self) -> Parsed<Expr> {
        while self.at.sees(&["(#"]) {
            self.at.take(2);
            self.raw_space();
            let start = self.at;
            match self.raw_name()? {
                ("", name) => return Err(start.coded("XPST0081", format!("the pragma {name} needs a prefix"))),
                (prefix, _) => self.namespace(prefix, start)?,
            };
            match self.at.rest().find("#)") {
                Some(end) if end == 0 || self.at.rest().starts_with(is_space) => self.at.take(end + 2),
                _ => return Err(self.at.expected("`#)`")),
            };
            self.at.resume();
        }
        if self.at.sees(&["{", "}"]) {
            return Err(self.at.coded("XQST0079", "this pragma is not known, so it needs an expression"));
        }
        self.enclosed(false)
    }
}
