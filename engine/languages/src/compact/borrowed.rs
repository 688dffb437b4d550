//! Compiles one element of a connector for a process in another language, so that both reach it by the same code.

use std::mem;

use baton_model::{
    Channel, Fault, Value,
    bundle::Bundle,
    connector::ConnectorCall,
    diagnostic::Diagnostics,
    process::{Builder, Expr, Formula, Invoke, NodeId},
};
use baton_xml::Node as Element;

use super::{Compiler, connector::Syntaxes};
use crate::{
    bpel::compile::adapter::{Connected, Connectors},
    overlay::Overlay,
};

/// All that the element's expressions can read.
const VARIABLES: [&str; 2] = ["body", "path"];

fn compiled<T>(
    element: &Element,
    syntaxes: &Syntaxes,
    step: impl FnOnce(&mut Compiler<'_>) -> Option<T>,
) -> Result<T, String> {
    let (bundle, mut diagnostics) = (Bundle::default(), Diagnostics::default());
    let built = step(&mut Compiler::new(&bundle, "", element, syntaxes, &mut diagnostics));
    match (diagnostics.error_count(), built) {
        (0, Some(built)) => Ok(built),
        (0, None) => Err("this build of Baton lacks its connector".to_owned()),
        _ => Err(Vec::from_iter(diagnostics.into_sorted().into_iter().map(|found| found.message)).join("; ")),
    }
}

pub struct Borrowed<'a>(pub &'a Syntaxes);

impl Connectors for Borrowed<'_> {
    fn source(&self, element: &Element, process: &mut Builder) -> Result<Channel, String> {
        let syntaxes = self.0;
        let is_chosen = |syntax: &&&dyn super::connector::Syntax| {
            syntax.vocabulary().sources.iter().any(|kind| element.attribute(kind.attribute).is_some())
        };
        compiled(element, syntaxes, |compiler| {
            let syntax = syntaxes.iter().find(is_chosen)?;
            mem::swap(&mut compiler.builder, process);
            let channel = syntax.source(compiler, element);
            mem::swap(&mut compiler.builder, process);
            channel
        })
    }

    fn call(&self, element: &Element, process: &mut Builder) -> Result<(Invoke, ConnectorCall, Connected), String> {
        let syntaxes = self.0;
        compiled(element, syntaxes, |compiler| {
            let syntax = syntaxes.iter().find(|it| it.vocabulary().elements.contains(&element.local_name()))?;
            let declare = |compiler: &mut Compiler<'_>| {
                compiler.names = mem::take(&mut compiler.names).into_plan();
                compiler.names.enter(NodeId::ROOT, false);
                VARIABLES.map(|name| compiler.bound_variable(name))
            };
            // The first time stands for the first walk, which learns what is set.
            declare(compiler);
            let variables = declare(compiler);
            let (mut invoke, call) = syntax.call(compiler, element)?;
            let own = compiler.builder.process();
            own.recipients.iter().for_each(|recipient| process.recipient(recipient.clone()));
            own.callees.iter().for_each(|(callee, position)| process.callee(callee.clone(), *position));
            let plain =
                mem::replace(&mut invoke.call, Expr::new("", |_| Err(Fault::expression_failed("it has no arguments"))));
            let connected = Formula::with_input("", move |env, values: &[Value; 2]| {
                plain.eval(&Overlay { env, variables: &[0, 1].map(|at| (variables[at], values[at].clone())) })
            });
            Some((invoke, call, connected))
        })
    }
}
