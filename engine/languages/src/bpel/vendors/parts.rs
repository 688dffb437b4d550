//! What the first copy into a message does to its other parts, in the engines that created them all at once.

use std::sync::Arc;

use baton_model::soap::shape::Shape;
use baton_xml::Node;

use crate::bpel::{
    compile::Compiler,
    data::{copy::Operation, lvalue::Variable, unusable},
};

/// The variable that an end of a copy names, as an attribute or at the start of its expression.
pub fn variable_of(compiler: &Compiler<'_>, end: &Node) -> Option<Variable> {
    let text = end.own_text();
    let name = text.trim().strip_prefix('$').and_then(|path| path.split(['.', '/', '[', ' ']).next());
    compiler.variable(end, end.token("variable").or(name)?)
}

/// The first write to a message leaves its other parts empty, and not uninitialised.
pub fn completing(variable: Variable, is_header: bool, copy: Operation) -> Operation {
    let Shape::Message(message) = &variable.shape else { return copy };
    if message.parts.len() < 2 && !is_header {
        return copy;
    }
    let message = Arc::clone(message);
    Box::new(move |draft| {
        let is_first = draft.get(variable.id).is_none();
        copy(draft)?;
        if !is_first || (!is_header && draft.get(variable.id).is_none()) {
            return Ok(());
        }
        for place in message.parts.iter().filter(|it| !it.optional).filter_map(|it| variable.place(Some(&it.name))) {
            if place.find(draft)?.is_none() {
                place.store(draft, place.item().holding("").map_err(unusable)?)?;
            }
        }
        Ok(())
    })
}
