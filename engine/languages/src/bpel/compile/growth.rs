//! How the path of a `to` creates what it names and does not find.

use baton_model::process::VariableId;
use baton_xml::{
    Builder, Node, QName,
    xpath::{Origin, SimpleStep, XPath},
};

use super::{Compiler, content_model::placings};
use crate::bpel::data::{
    Draft,
    copy::Path,
    growth::{Growth, Namesakes, Step},
    lvalue::Lvalue,
};

impl Compiler<'_> {
    /// In the standard dialect: if the path is one of plain steps that the schema allows.
    pub fn growth(&mut self, place: &Lvalue, path: &Path) -> Option<Growth> {
        let (Path::Query(expression) | Path::Expression(expression)) = path;
        let simple = expression.xpath.as_ref()?.simple_path()?;
        let mut tests = simple.steps;
        match (path, simple.origin, tests.first()) {
            (Path::Query(_), Origin::Context, _) | (Path::Expression(_), Origin::Variable(_), _) => {}
            (_, Origin::Root, Some(SimpleStep::Element(root, _))) if *root == place.item().root => _ = tests.remove(0),
            _ => return None,
        }
        let to_text = tests.pop_if(|last| *last == SimpleStep::Text).is_some();
        let placings = placings(&self.definitions.schemas, &place.item().data, &tests);
        let steps = tests.into_iter().zip(placings).map(|(test, placing)| {
            (!placing.is_ruled_out).then_some(Step {
                test,
                followers: placing.followers,
                selector: None,
                position: None,
                namesakes: None,
            })
        });
        let steps = steps.collect::<Option<_>>()?;
        Some(Growth { marker: Some(self.growth_marker(place)), steps, to_text, base: None })
    }

    pub fn growth_marker(&mut self, place: &Lvalue) -> VariableId {
        let owner = self.builder.process()[place.variable].owner;
        let marker = self.declared.growth_markers.entry(place.variable);
        *marker.or_insert_with(|| self.builder.hidden_variable(&format!("{} grows", place.label), owner))
    }

    /// Where a dialect creates what is missing: if each step of the path, which is written at `at`, is a name, with any
    /// predicates. A name without a prefix is created in the namespace that the schema gives it.
    pub fn creation(&mut self, at: &Node, place: &Lvalue, path: &Path) -> Option<Growth> {
        let (Path::Query(expression) | Path::Expression(expression)) = path;
        let mut written = split(&expression.text);
        let skipped = match (path, written.first()?) {
            (Path::Query(_), &("", _)) => 2,
            (Path::Query(_), _) => 0,
            (Path::Expression(_), (_, predicates)) => Some(1).filter(|_| matches!(*predicates, "" | "[1]"))?,
        };
        written = written.get(skipped..)?.iter().copied().filter(|step| *step != (".", "")).collect();
        let to_text = written.pop_if(|last| last.0 == "text()").is_some();
        let tests = written.iter().map(|(name, _)| {
            let step = XPath::compile(name, expression.dialect, &|prefix| at.lookup_namespace(prefix)).ok()?;
            step.simple_path()?.steps.pop()
        });
        let tests = tests.collect::<Option<Vec<_>>>()?;
        let placings = placings(&self.definitions.schemas, &place.item().data, &tests);
        let (mut steps, base) = (Vec::new(), placings.last().and_then(|last| last.base));
        for ((test, placing), (name, predicates)) in tests.into_iter().zip(placings).zip(written) {
            let test = match test {
                SimpleStep::Element(QName { namespace, .. }, _)
                    if namespace.is_empty()
                        && let Some(name) = placing.name =>
                {
                    SimpleStep::Element(name, None)
                }
                test => test,
            };
            let position = match predicates.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                Some(inner) => {
                    let position = self.expression_of(at, &format!("({inner})"));
                    let position = position.filter(|it| it.xpath.as_ref().is_some_and(|it| !it.uses_context()));
                    Some(position.or_else(|| self.expression_of(at, "false()"))?)
                }
                None => None,
            };
            let selector = Some(self.expression_of(at, &format!("{name}{predicates}"))?);
            let namesakes = self.namesakes(at, name, &test);
            steps.push(Step { test, followers: placing.followers, selector, position, namesakes });
        }
        Some(Growth { marker: None, steps, to_text, base })
    }

    /// If the name as it is `written` selects the element that its step creates.
    fn namesakes(&mut self, at: &Node, written: &str, test: &SimpleStep) -> Option<Namesakes> {
        let SimpleStep::Element(name, _) = test else { return None };
        let count = self.expression_of(at, &format!("count({written})"))?;
        let mut builder = Builder::new();
        builder.start_element(name).start_element(name);
        let found = count.query(&builder.finish().ok()?.root_element(), &Draft::default()).ok()?;
        let last = self.expression_of(at, &format!("{written}[last()]"))?;
        found.boolean().then_some(Namesakes { count, last })
    }
}

/// The steps of a path, each as its test and its predicates.
pub(super) fn split(path: &str) -> Vec<(&str, &str)> {
    let (mut depth, mut quote) = (0, None);
    let steps = path.split(|c| {
        match (quote, c) {
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '[' | '(') => depth += 1,
            (None, ']' | ')') => depth -= 1,
            _ => {}
        }
        c == '/' && depth == 0 && quote.is_none()
    });
    let halves = steps.map(|step| step.split_at(step.find('[').unwrap_or(step.len())));
    halves.map(|(test, predicates)| (test.trim(), predicates.trim())).collect()
}
