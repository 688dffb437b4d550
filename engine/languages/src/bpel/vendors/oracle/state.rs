//! What the compiler keeps for this dialect while it compiles one process.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use baton_model::process::VariableId;
use baton_xml::Node;

use super::{component::Component, functions::ValueMap, policy::Policies};
use crate::bpel::compile::Compiler;

pub struct State {
    pub component: Component,
    pub policies: Policies,
    /// By path.
    pub value_maps: RefCell<HashMap<String, Arc<ValueMap>>>,
    /// The hidden variable in which a handler keeps its fault.
    pub caught: RefCell<HashMap<Node, VariableId>>,
}

impl State {
    pub fn of(compiler: &mut Compiler<'_>) -> Rc<Self> {
        if let Some(known) = compiler.declared.dialect.clone().and_then(|it| it.downcast().ok()) {
            return known;
        }
        let component = Component::find(compiler.unit.bundle, &compiler.source.origin(&compiler.source.root));
        compiler.files.extend(component.files());
        let policies = Policies::read(compiler, &component);
        let state = Rc::new(Self { component, policies, value_maps: RefCell::default(), caught: RefCell::default() });
        compiler.declared.dialect = Some(state.clone());
        state
    }
}
