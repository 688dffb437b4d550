//! Expressions and queries, with every name in them resolved once.

use baton_model::{
    Fault,
    process::Expr,
    soap::shape::Shape,
    wsdl::{DataType, PropertyAlias},
};
use baton_xml::{Node, QName, xpath::Call};

use super::{
    Compiler,
    query::{as_number, is_position},
};
use crate::bpel::{
    data::{
        Draft,
        expression::{Binding, Expression, Property, Selector},
        lvalue::{Lvalue, Variable},
        transform::Transform,
    },
    dialect::{Dialect, Standard, Support},
    document::{is_xquery, may_be_xpath, name_argument, xpath_dialect},
};

type Evaluation<T> = fn(&Expression, &Draft) -> Result<T, Fault>;

impl<'a> Compiler<'a> {
    pub fn formula<T: 'static>(&mut self, element: &Node, evaluate: Evaluation<T>) -> Option<Expr<T>> {
        let expression = self.expression(element)?;
        let text = expression.text.clone();
        Some(Expr::new(&text, move |env| evaluate(&expression, &Draft::new(env))))
    }

    /// The outer `None` is a failure, and the inner one an absent element.
    pub fn optional_formula<T: 'static>(
        &mut self,
        element: Option<Node>,
        evaluate: Evaluation<T>,
    ) -> Option<Option<Expr<T>>> {
        element.map_or(Some(None), |element| self.formula(&element, evaluate).map(Some))
    }

    pub fn condition(&mut self, holder: &Node) -> Option<Expr<bool>> {
        self.formula(&holder.member("condition")?, Expression::boolean)
    }

    pub fn optional_query(&mut self, query: Option<&Node>) -> Option<Option<Expression>> {
        query.map_or(Some(None), |query| self.expression(query).map(Some))
    }

    /// Compiles the text of an element or attribute.
    pub fn expression(&mut self, at: &Node) -> Option<Expression> {
        self.expression_of(at, &at.own_text())
    }

    /// Compiles any text as if it stood at an element or attribute.
    pub fn expression_of(&mut self, at: &Node, text: &str) -> Option<Expression> {
        let dialect = xpath_dialect(self.source.language(at))?;
        let text = text.trim().to_owned();
        let (variables, properties, transforms, functions) = Default::default();
        let mut expression =
            Expression { text, xpath: None, xquery: None, dialect, variables, properties, transforms, functions };
        if expression.text.is_empty() {
            return Some(expression);
        }
        let language = self.source.language(at);
        let xpath = match self.hooks.xpath(&expression.text, dialect, &|prefix| at.lookup_namespace(prefix)) {
            Ok(xpath) if may_be_xpath(language, &expression.text) => xpath,
            _ if is_xquery(language) => return self.xquery(at, expression),
            _ => return None,
        };
        for name in xpath.variables() {
            let binding = self.binding(at, name, &expression.text)?;
            expression.variables.push((name.clone(), binding));
        }
        for call in xpath.calls() {
            self.bind_call(at, &call, &mut expression)?;
        }
        Some(Expression { xpath: Some(xpath), ..expression })
    }

    /// What a variable stands for in the expression that has this text.
    pub(super) fn binding(&mut self, at: &Node, name: &QName, text: &str) -> Option<Binding> {
        Some(match at.local_name() {
            "joinCondition" => Binding::Link(self.link(at, &name.local)?),
            _ if !name.namespace.is_empty() => Binding::Computed(self.hooks.bind_variable(self, at, name)?),
            _ if self.place(at, name).is_none() => Binding::Computed(self.variable(at, &name.local)?.whole_message()),
            _ if text.contains(&format!("${}/", name.local)) => Binding::Element(self.place(at, name)?),
            _ if self.hooks.name() != Standard.name() && is_position(text, &format!("${}", name.local)) => {
                let place = self.place(at, name)?;
                as_number(&place).map_or(Binding::Typed(place), Binding::Computed)
            }
            _ => Binding::Typed(self.place(at, name)?),
        })
    }

    /// What `$variable` or `$variable.part` names.
    pub fn place(&self, at: &Node, reference: &QName) -> Option<Lvalue> {
        let mut names = reference.local.splitn(2, '.');
        self.variable(at, names.next()?)?.place(names.next())
    }

    pub(super) fn bind_call(&mut self, at: &Node, call: &Call, expression: &mut Expression) -> Option<()> {
        if self.hooks.function(call) == Support::Implemented {
            let bound = self.hooks.bind_function(self, &self.source.origin(at), call);
            expression.functions.add(call, bound.map_err(|why| self.error(at, "invalidExpression", why)).ok()?);
            return Some(());
        }
        match (&*call.name.local, &call.arguments[..]) {
            ("getVariableData", _) => {
                let bound = self.variable_data(at, call);
                expression.functions.add(call, bound.map_err(|why| self.error(at, "invalidExpression", why)).ok()?);
            }
            ("getVariableProperty", &[Some(variable), Some(name)]) => {
                let property =
                    self.hooks.property(self, &self.variable(at, variable)?, &name_argument(at, name).ok()?)?;
                expression.properties.push(([variable.to_owned(), name.to_owned()], property));
            }
            ("doXslTransform", [Some(location), _, arguments @ ..]) => {
                let transforms = &mut expression.transforms;
                if transforms.iter().all(|transform| transform.location != *location) {
                    let stylesheet = self.stylesheet(at, location);
                    transforms.push(Transform { location: (*location).to_owned(), stylesheet, parameters: Vec::new() });
                }
                let transform = transforms.iter_mut().find(|transform| transform.location == *location)?;
                for name in arguments.iter().step_by(2).flatten() {
                    transform.parameters.push(((*name).to_owned(), name_argument(at, name).ok()?));
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub fn alias_in(&self, variable: &Variable, name: &QName) -> Option<&'a PropertyAlias> {
        let subject = match &variable.shape {
            Shape::Message(message) => DataType::Message(message.name.clone()),
            Shape::Item(item) => item.data.clone(),
        };
        self.definitions.alias(name, &subject)
    }

    /// Where a variable keeps a property.
    pub fn property(&mut self, variable: &Variable, name: &QName) -> Option<Property> {
        let alias = self.alias_in(variable, name)?;
        let base = match self.definitions.properties.get(name)?.content.as_ref()? {
            data @ DataType::Type(name) if self.definitions.schemas.is_simple(name)? => self.shapes.base(data),
            _ => None,
        };
        let place = variable.place(alias.part.as_deref())?;
        Some(Property { selector: Selector { query: self.query_in(place.item(), alias.query.as_ref())?, place }, base })
    }
}
