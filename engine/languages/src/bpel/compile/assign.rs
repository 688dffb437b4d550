//! `assign`, `validate` and the first values of variables.

use baton_model::{
    process::{Activity, Changes, Expr},
    soap::shape::Shape,
};
use baton_xml::{
    Node,
    xpath::{Origin, SimpleStep},
};

use super::{Compiler, content_model, literal};
use crate::bpel::{
    data::{
        Draft,
        copy::{Copy, Destination, FromSpec, Path},
        datum::Datum,
        endpoint::service_ref,
        expression::{Expression, Selector},
        growth::Growth,
        lvalue::{Lvalue, Variable},
    },
    document::{Construct, Kind, Selection},
};

/// Whether the expression is a variable and nothing else.
fn is_bare(expression: &Expression) -> bool {
    let path = expression.xpath.as_ref().and_then(|xpath| xpath.simple_path());
    path.is_some_and(|path| matches!(path.origin, Origin::Variable(_)) && path.steps.is_empty())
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
    pub(super) fn assign(&mut self, element: &Node) -> Option<Activity> {
        let (mut copies, mut lines, mut written) = (Vec::new(), Vec::new(), Vec::<Variable>::new());
        for copy in element.members_named("copy") {
            let (from, to) = (copy.member("from")?, copy.member("to")?);
            copies.push(Copy {
                keeps_name: copy.is_set("keepSrcElementName"),
                ignores_missing: copy.is_set("ignoreMissingFromData"),
                ..Copy::new(self.copy_source(&from)?, self.copy_destination(&to, &mut written)?)
            });
            lines.push(format!("{} := {}", summary(&to), summary(&from)));
        }
        let schemas = if element.is_set("validate") { Some(self.schemas()?) } else { None };
        Some(Activity::Assign(Expr::new(&lines.join("\n"), move |env| {
            let mut draft = Draft::new(env);
            copies.iter().try_for_each(|copy| copy.run(&mut draft))?;
            if let Some(schemas) = &schemas {
                let mut changed = written.iter().filter(|variable| draft.has_changed(variable.id));
                changed.try_for_each(|variable| variable.validate(&draft, schemas))?;
            }
            Ok(draft.into_changes())
        })))
    }

    pub(super) fn validate(&mut self, element: &Node) -> Option<Activity> {
        let names = element.token("variables")?;
        let variables =
            names.split_whitespace().map(|name| self.variable(element, name)).collect::<Option<Vec<_>>>()?;
        let schemas = self.schemas()?;
        Some(Activity::Assign(Expr::new(names, move |env| {
            variables.iter().try_for_each(|variable| variable.validate(&Draft::new(env), &schemas))?;
            Ok(Changes::new())
        })))
    }

    pub(super) fn initialiser(&mut self, declaration: &Node) -> Option<Expr<Changes>> {
        let (variable, from) = (self.declared.variables.get(declaration)?.clone(), declaration.member("from")?);
        let text = format!("${} := {}", variable.name, summary(&from));
        let to = variable.place(None).map_or(Destination::Message(variable), Destination::Whole);
        let copy = Copy::new(self.copy_source(&from)?, to);
        Some(Expr::new(&text, move |env| {
            let mut draft = Draft::new(env);
            copy.run(&mut draft).map(|()| draft.into_changes())
        }))
    }

    fn copy_source(&mut self, from: &Node) -> Option<FromSpec> {
        Some(match Selection::of(from)? {
            Selection::Variable { query } => {
                let variable = self.variable_in(from, "variable")?;
                match (&variable.shape, from.token("part")) {
                    (Shape::Message(_), None) => FromSpec::Message(variable),
                    (_, part) => FromSpec::Selector(Selector {
                        place: variable.place(part)?,
                        query: self.optional_query(query.as_ref())?,
                    }),
                }
            }
            Selection::Property => FromSpec::Selector(
                self.property(&self.variable_in(from, "variable")?, &from.qname("property")?)?.selector,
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
    fn copy_destination(&mut self, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
        let selection = Selection::of(to)?;
        let expression = if let Selection::Expression = selection { Some(self.expression(to)?) } else { None };
        let leading = expression.as_ref().and_then(|it| it.xpath.as_ref()?.leading_variable().cloned());
        let variable = match &leading {
            Some(name) => self.variable(to, name.local.split('.').next()?),
            None => self.variable_in(to, "variable"),
        };
        written.extend(variable.clone().filter(|variable| written.iter().all(|known| known.id != variable.id)));
        let (place, path) = match selection {
            Selection::PartnerLink => {
                let link = self.source.resolve_attribute(to, Kind::PartnerLink, "partnerLink")?;
                return Some(Destination::Partner(self.declared.partners.get(link)?.clone()));
            }
            Selection::Variable { query } => match variable.as_ref()?.place(to.token("part")) {
                Some(place) => (place, self.optional_query(query.as_ref())?.map(Path::Query)),
                None => return variable.map(Destination::Message),
            },
            Selection::Property => {
                let Selector { place, query } = self.property(&variable?, &to.qname("property")?)?.selector;
                (place, query.map(Path::Query))
            }
            _ => (self.place(to, &leading?)?, expression.filter(|it| !is_bare(it)).map(Path::Expression)),
        };
        Some(match path {
            Some(path) => Destination::Inside { growth: self.growth(&place, &path), place, path: Box::new(path) },
            None => Destination::Whole(place),
        })
    }

    /// How to make what a path names, if it is one of plain steps that the schema allows.
    fn growth(&mut self, place: &Lvalue, path: &Path) -> Option<Growth> {
        let (Path::Query(expression) | Path::Expression(expression)) = path;
        let simple = expression.xpath.as_ref()?.simple_path()?;
        let mut tests = simple.steps;
        match (path, simple.origin, tests.first()) {
            (Path::Query(_), Origin::Context, _) | (Path::Expression(_), Origin::Variable(_), _) => {}
            (_, Origin::Root, Some(SimpleStep::Element(root, _))) if *root == place.item().root => _ = tests.remove(0),
            _ => return None,
        }
        let to_text = tests.pop_if(|last| *last == SimpleStep::Text).is_some();
        let steps = content_model::steps(&self.definitions.schemas, &place.item().data, tests)?;
        let owner = self.builder.process()[place.variable].owner;
        let marker = self.declared.growth_markers.entry(place.variable);
        let marker = *marker.or_insert_with(|| self.builder.hidden_variable(&format!("{} grows", place.label), owner));
        Some(Growth { marker, steps, to_text })
    }
}
