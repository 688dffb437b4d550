//! The content of a stylesheet's element, without what `use-when` leaves out.

use crate::xpath::eval::{Environment, Evaluator, Focus, Fuel, Outcome};
use crate::xpath::{EvalError, Sequence};
use crate::xslt::element::{Compiled, Element, setting};
use crate::{NodeKind, QName, trim};

/// The work that one `use-when` may do.
const FUEL: usize = 10_000;

pub(super) enum Child {
    Element(Element),
    /// Text that only comments or omitted elements interrupt is one piece.
    Text(String),
}

impl Element {
    pub(super) fn content(&self) -> Compiled<Vec<Child>> {
        let mut content = Vec::new();
        for node in self.node.children() {
            match (node.kind(), content.last_mut()) {
                (NodeKind::Text, Some(Child::Text(text))) => text.push_str(node.value()),
                (NodeKind::Text, _) => content.push(Child::Text(node.value().to_owned())),
                (NodeKind::Element, _) => {
                    let child = self.child(&node);
                    if child.is_used()? {
                        content.push(Child::Element(child));
                    }
                }
                _ => {}
            }
        }
        Ok(content)
    }

    /// The child elements, where no text belongs.
    pub(super) fn parts(&self) -> Compiled<Vec<Self>> {
        let code = if self.is("stylesheet") || self.is("transform") { "XTSE0120" } else { "XTSE0010" };
        let stray = || self.coded(code, format!("text is not allowed directly in <{}>", self.node.qualified_name()));
        let parts = self.content()?.into_iter().filter_map(|child| match child {
            Child::Element(part) => Some(Ok(part)),
            Child::Text(text) => (!trim(&text).is_empty()).then(|| Err(stray())),
        });
        parts.collect()
    }

    /// The XSLT elements of this name that come first in it.
    pub(super) fn leading(&self, name: &str) -> Compiled<Vec<Self>> {
        let elements = self.content()?.into_iter().filter_map(|child| match child {
            Child::Element(part) => Some(part),
            Child::Text(_) => None,
        });
        elements.take_while(|part| part.is(name)).map(|part| part.xslt_name().map(drop).map(|()| part)).collect()
    }

    pub(super) fn is_used(&self) -> Compiled<bool> {
        let Some(test) = setting(&self.node, "use-when").filter(|_| self.allows_2()) else { return Ok(true) };
        let (xpath, fuel) = (self.parse(test)?, Fuel::new(FUEL));
        let holds = Evaluator::new(&mut Processor(self), &fuel, xpath.dialect).holds(&xpath.expr, Focus::NONE);
        holds.map_err(|error| self.error(format!("in use-when: {error}")))
    }
}

/// What `use-when` can ask about.
struct Processor<'a>(&'a Element);

impl Environment for Processor<'_> {
    fn variable(&mut self, name: &QName) -> Outcome {
        Err(EvalError::new("XPST0008", format!("there are no variables here, so ${name} is not defined")))
    }

    fn call(&mut self, name: &QName, arguments: Vec<Sequence>, _: Focus<'_>) -> Outcome {
        let function = self.0.function(name).filter(|(_, counts)| counts.contains(&arguments.len()));
        let answer = function.and_then(|(function, _)| self.0.inquire(function, &arguments, &[]));
        answer
            .unwrap_or_else(|| Err(EvalError::new("XPST0017", format!("the function {name}() is not available here"))))
    }
}
