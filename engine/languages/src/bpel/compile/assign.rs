//! `assign`, `validate` and the first values of variables.

use baton_model::{
    process::{Activity, Changes, Expr},
    soap::shape::Shape,
};
use baton_xml::{Node, xpath::Origin};

use super::{Compiler, literal};
use crate::bpel::{
    data::{
        Draft,
        copy::{Copy, Destination, FromSpec, Operation, Path},
        datum::Datum,
        endpoint::service_ref,
        expression::{Binding, Expression, Selector},
        lvalue::Variable,
    },
    dialect::Support,
    document::{Construct, Kind, Selection},
};

/// Whether the expression is a variable and nothing else.
fn is_bare(expression: &Expression) -> bool {
    let path = expression.xpath.as_ref().and_then(|xpath| xpath.simple_path());
    path.is_some_and(|path| matches!(path.origin, Origin::Variable(_)) && path.steps.is_empty())
        && !matches!(&expression.variables[..], [(_, Binding::Computed(_))])
}

/// How a `from` or `to` is shown to people.
fn summary(end: &Node) -> String {
    let attributes = ["variable", "part", "property", "partnerLink"].into_iter().filter_map(|name| end.token(name));
    match (attributes.collect::<Vec<_>>().join("."), end.member("literal")) {
        (_, Some(_)) => "literal".to_owned(),
        (names, None) if names.is_empty() => end.own_text().trim().to_owned(),
        (names, None) => format!("${names}"),
    }
}

impl Compiler<'_> {
    pub fn assign(&mut self, element: &Node) -> Option<Activity> {
        let (mut copies, mut lines, mut written) = (Vec::new(), Vec::new(), Vec::<Variable>::new());
        let (hooks, namespace) = (self.hooks, element.namespace());
        let children = element.elements().flat_map(|child| match child.is(namespace, "extensionAssignOperation") {
            true => child.elements().filter(|inner| inner.namespace() != namespace).collect(),
            false => vec![child],
        });
        for step in children.filter(|it| it.is(namespace, "copy") || hooks.extension(it) == Support::Implemented) {
            copies.push(hooks.operation(self, &step, &mut written)?);
            lines.push(match (step.local_name(), step.member("from"), step.member("to")) {
                ("copy", Some(from), Some(to)) => {
                    format!("{} {} {}", summary(&to), hooks.operation_name(&step).unwrap_or(":="), summary(&from))
                }
                _ => step.qualified_name().to_string(),
            });
        }
        let schemas = if element.is_set("validate") { Some(self.schemas()?) } else { None };
        Some(Activity::Assign(Expr::new(&lines.join("\n"), move |env| {
            let mut draft = Draft::new(env);
            copies.iter().try_for_each(|copy| copy(&mut draft))?;
            if let Some(schemas) = &schemas {
                let mut changed = written.iter().filter(|variable| draft.has_changed(variable.id));
                changed.try_for_each(|variable| variable.validate(&draft, schemas))?;
            }
            Ok(draft.into_changes())
        })))
    }

    pub fn copy(&mut self, copy: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
        let (hooks, from, to) = (self.hooks, copy.member("from")?, copy.member("to")?);
        let copy = Copy {
            keeps_name: copy.is_set("keepSrcElementName"),
            truncates_numbers: hooks.truncates_numbers(),
            copies_lists: hooks.copies_lists(),
            ignores_missing: hooks.ignores_missing(copy),
            ..Copy::new(hooks.source(self, &from)?, hooks.destination(self, &to, written)?)
        };
        Some(Box::new(move |draft| copy.run(draft)))
    }

    pub fn validate(&mut self, element: &Node) -> Option<Activity> {
        let names = element.token("variables")?;
        let variables =
            names.split_whitespace().map(|name| self.variable(element, name)).collect::<Option<Vec<_>>>()?;
        let schemas = self.schemas()?;
        Some(Activity::Assign(Expr::new(names, move |env| {
            variables.iter().try_for_each(|variable| variable.validate(&Draft::new(env), &schemas))?;
            Ok(Changes::new())
        })))
    }

    pub fn initialiser(&mut self, declaration: &Node) -> Option<Expr<Changes>> {
        let (variable, from) = (self.declared.variables.get(declaration)?.clone(), declaration.member("from")?);
        let text = format!("${} := {}", variable.name, summary(&from));
        let to = variable.place(None).map_or(Destination::Message(variable), Destination::Whole);
        let copy = Copy::new(self.hooks.source(self, &from)?, to);
        Some(Expr::new(&text, move |env| {
            let mut draft = Draft::new(env);
            copy.run(&mut draft).map(|()| draft.into_changes())
        }))
    }

    pub fn copy_source(&mut self, from: &Node) -> Option<FromSpec> {
        Some(match Selection::of(from)? {
            Selection::Variable { query } => {
                let variable = self.variable_in(from, "variable")?;
                match (&variable.shape, from.token("part")) {
                    (Shape::Message(_), None) => FromSpec::Message(variable),
                    (_, part) => {
                        let place = variable.place(part)?;
                        FromSpec::Selector(Selector { query: self.query_in(place.item(), query.as_ref())?, place })
                    }
                }
            }
            Selection::Property => FromSpec::Selector(
                self.hooks.property(self, &self.variable_in(from, "variable")?, &from.qname("property")?)?.selector,
            ),
            Selection::PartnerLink => {
                let link = self.source.resolve_attribute(from, Kind::PartnerLink, "partnerLink")?;
                if from.token("endpointReference") != Some("myRole") {
                    return Some(FromSpec::Partner(self.declared.partners.get(link)?.clone()));
                }
                FromSpec::Fixed(Datum::Element(service_ref(&self.own_address(from, link)?, None).ok()?.root_element()))
            }
            Selection::Literal(element) => FromSpec::Fixed(literal::datum(&element)?),
            Selection::Expression => match self.expression(from)? {
                // Read directly, a number keeps its digits as written.
                bare if is_bare(&bare) => FromSpec::Selector(Selector {
                    place: self.place(from, bare.xpath?.leading_variable()?)?,
                    query: None,
                }),
                expression => FromSpec::Expression(expression),
            },
        })
    }

    /// Adds the variable that it changes to `written`.
    pub fn copy_destination(&mut self, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        let selection = Selection::of(to)?;
        let expression = if let Selection::Expression = selection { Some(self.expression(to)?) } else { None };
        let leading = expression.as_ref().and_then(|it| it.xpath.as_ref()?.leading_variable().cloned());
        let variable = match &leading {
            Some(name) => self.variable(to, name.local.split('.').next()?),
            None => self.variable_in(to, "variable"),
        };
        written.extend(variable.clone().filter(|variable| written.iter().all(|known| known.id != variable.id)));
        let mut written_at = to.member("query").unwrap_or_else(|| to.clone());
        let (place, path) = match selection {
            Selection::PartnerLink => {
                let link = self.source.resolve_attribute(to, Kind::PartnerLink, "partnerLink")?;
                return Some(Destination::Partner(self.declared.partners.get(link)?.clone()));
            }
            Selection::Variable { query } => match variable.as_ref()?.place(to.token("part")) {
                Some(place) => (place.clone(), self.query_in(place.item(), query.as_ref())?.map(Path::Query)),
                None => return variable.map(Destination::Message),
            },
            Selection::Property => {
                let (variable, name) = (variable?, to.qname("property")?);
                written_at = self.alias_in(&variable, &name)?.query.clone().unwrap_or(written_at);
                let Selector { place, query } = self.property(&variable, &name)?.selector;
                (place, query.map(Path::Query))
            }
            _ => (self.place(to, &leading?)?, expression.filter(|it| !is_bare(it)).map(Path::Expression)),
        };
        Some(match path {
            Some(path) => {
                let creates = self.hooks.creates_missing(to);
                let growth =
                    if creates { self.creation(&written_at, &place, &path) } else { self.growth(&place, &path) };
                Destination::Inside { growth, place, path: Box::new(path) }
            }
            None => Destination::Whole(place),
        })
    }
}
