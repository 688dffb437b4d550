//! Functions that name a variable in a string, then its part if it is a message, and then a path. Each may select any
//! number of nodes.

use std::sync::Arc;

use baton_xml::{
    SourceNode,
    xpath::{Call, Value as Outcome},
};

use super::{Body::Placed, Bound, Row, nodes::nth};
use crate::bpel::{compile::Compiler, data::function::Invocation};

pub const ROWS: &[Row] = &[
    ("getVariableData", 1, 3, Placed(nodes)),
    ("getNodes", 1, 3, Placed(nodes)),
    ("countNodes", 1, 3, Placed(count)),
    ("getElement", 4, 4, Placed(element)),
];

fn nodes(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    if at.file != compiler.source.file {
        return Err(format!("{}() can be called only by a process; pass the variable as a parameter", call.name.local));
    }
    compiler.variable_nodes(&at.node, call, false)
}

fn count(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let select = nodes(compiler, at, call)?;
    Ok(Arc::new(move |call| Ok((select(call)?.count() as f64).into())))
}

/// Its last argument is a position.
fn element(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let select = nodes(compiler, at, &Call { name: call.name, arguments: call.arguments[..3].to_vec() })?;
    Ok(Arc::new(move |call| match select(&Invocation { arguments: &call.arguments[..3], ..*call })? {
        Outcome::Nodes(found) => Ok(nth(found.into_iter(), call.arguments.get(3))),
        other => Ok(other),
    }))
}
