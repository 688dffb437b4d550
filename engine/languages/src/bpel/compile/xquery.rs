//! Expressions and queries in XQuery. One that is XPath 2.0 as well never comes here, since it is compiled as that.

use std::collections::HashSet;

use baton_xml::{
    Node, NodeKind, Position, QName,
    xquery::{Options, Source},
};

use super::Compiler;
use crate::{
    bpel::{
        data::{
            expression::Expression,
            xquery::{Inline, Start},
        },
        dialect::Support,
        document::{DRAFT, EXECUTABLE, name_argument},
    },
    query::Loader,
};

impl Compiler<'_> {
    /// Completes an expression that has only its text.
    pub(super) fn xquery(&mut self, at: &Node, mut expression: Expression) -> Option<Expression> {
        let alias = self.definitions.aliases.iter().find(|alias| alias.query.as_ref() == Some(at));
        let file = alias.map_or(&self.source.file, |alias| &alias.origin.file).clone();
        let (start, mut loader) = (Start { file, position: start_of(at) }, Loader::new(self.unit.bundle));
        let compiled =
            loader.compile(&Source::new(start.file.clone(), &*expression.text), &self.options(at, &expression.text));
        self.files.extend(loader.read);
        let query = compiled.map_err(|error| start.placed(error)).map_err(|error| {
            self.diagnostics.error(&error.file, error.position, "invalidExpression", error.coded_message());
        });
        let (query, mut wrong) = (query.ok()?, Vec::new());
        for name in query.external_variables() {
            let is_known = name.namespace.is_empty() || self.hooks.variable(name) == Support::Implemented;
            match (is_known && alias.is_none()).then(|| self.binding(at, name, &expression.text)).flatten() {
                Some(binding) => expression.variables.push((name.clone(), binding)),
                None => wrong.push(format!("XPST0008: `${name}` is no variable or part that can be read here")),
            }
        }
        for call in query.calls() {
            if let Support::Refused(instead) = self.hooks.function(&call) {
                wrong.push(format!("XPST0017: the function `{}` is not supported; {instead}", call.name));
            } else if alias.is_some() || self.bind_call(at, &call, &mut expression).is_none() {
                wrong.push(format!(
                    "XPST0017: `{}` cannot be called here with these arguments; check its name, and that each variable, \
                     property or file is named in quotes",
                    call.name
                ));
            }
        }
        for message in &wrong {
            self.diagnostics.error(&start.file, start.position, "invalidExpression", message);
        }
        wrong.is_empty().then(|| Expression { xquery: Some(Box::new(Inline { query, start })), ..expression })
    }

    /// The default namespace is the process's own, so a query does not get it.
    fn options(&self, at: &Node, text: &str) -> Options {
        let prefixed = Vec::from_iter(at.namespaces().into_iter().filter(|(prefix, _)| !prefix.is_empty()));
        let vendors = prefixed.iter().map(|(_, uri)| *uri).filter(|uri| self.hooks.owns(uri));
        Options {
            host_namespaces: vendors.chain([EXECUTABLE, DRAFT]).map(str::to_owned).collect(),
            namespaces: prefixed.iter().map(|&(prefix, uri)| (prefix.to_owned(), uri.to_owned())).collect(),
            variables: mentioned_variables(at, text),
            ..Options::default()
        }
    }
}

/// Where the text in an element begins, after its white space.
fn start_of(at: &Node) -> Position {
    let mut texts = at.children().filter(|child| child.kind() == NodeKind::Text);
    texts.find(|text| !text.value().trim().is_empty()).map_or(at.position(), |text| {
        let value = text.value();
        text.position().after(&value.as_bytes()[..value.len() - value.trim_start().len()])
    })
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '.' | ':'));
    text[..end.unwrap_or(text.len())].trim_end_matches(':')
}

/// Every name that follows a `$`. The query then tells which of them it does not bind itself.
fn mentioned_variables(at: &Node, text: &str) -> Vec<QName> {
    let mut seen = HashSet::new();
    let names = text.split('$').skip(1).filter_map(|rest| name_argument(at, leading_name(rest.trim_start())).ok());
    names.filter(|name| seen.insert(name.clone())).collect()
}
