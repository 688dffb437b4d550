//! The points on which languages, and dialects of one, want the same activities to run differently.
//!
//! A compiler chooses them. Whatever runs a process asks for one of these, and never for its language.

#[derive(Clone, Copy, Debug)]
pub struct Behaviours {
    /// Two activities that wait for one message are a fault. Otherwise the one that has waited longer takes it.
    pub receives_conflict: bool,
    /// A key that another instance owns is an engine fault, and so an incident unless a `catch` names it.
    pub taken_key_is_engine_fault: bool,
    /// A value that an activity cannot use is the engine's `expressionFailed`, not `invalidExpressionValue`.
    pub invalid_value_is_engine_fault: bool,
    /// An instance can migrate only to a version that holds its variables in the same way.
    pub variables: VariableModel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableModel {
    /// Any value, as it was received or computed.
    Untyped,
    /// XML in the [shape](crate::soap::shape) of its declaration.
    Declared,
}

/// Those of WS-BPEL 2.0, which a process has unless its compiler chooses others.
impl Default for Behaviours {
    fn default() -> Self {
        Self {
            receives_conflict: true,
            taken_key_is_engine_fault: false,
            invalid_value_is_engine_fault: false,
            variables: VariableModel::Declared,
        }
    }
}
