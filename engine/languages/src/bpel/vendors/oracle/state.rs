//! What the compiler keeps for this dialect while it compiles one process.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use baton_model::process::VariableId;
use baton_xml::Node;

use super::component::Component;
use crate::bpel::compile::Compiler;

/// The one value of its type, which is made when it is first asked for.
pub fn kept<T: 'static>(compiler: &mut Compiler<'_>, make: impl FnOnce(&mut Compiler<'_>) -> T) -> Rc<T> {
    compiler.declared.dialect.iter().find_map(|it| Rc::clone(it).downcast().ok()).unwrap_or_else(|| {
        let made = Rc::new(make(compiler));
        compiler.declared.dialect.push(made.clone());
        made
    })
}

pub struct State {
    pub component: Component,
    /// The hidden variable in which a handler keeps its fault.
    pub caught: RefCell<HashMap<Node, VariableId>>,
}

impl State {
    pub fn of(compiler: &mut Compiler<'_>) -> Rc<Self> {
        kept(compiler, |compiler| {
            let component = Component::find(compiler.unit.bundle, &compiler.source.origin(&compiler.source.root));
            Self { component, caught: RefCell::default() }
        })
    }
}
