//! `validate`, and the `schema` of a receiving activity. A schema is XSD if its file is XML, and otherwise JSON Schema.

use std::sync::Arc;

use baton_model::{
    Fault, StandardFault, Value,
    process::{Activity, Expr, Validator},
};
use baton_xml::{
    Node as Element, QName, is_ncname,
    schema::{Schemas, Target},
};

use super::Compiler;
use crate::json_schema::JsonSchema;

#[derive(Clone)]
pub enum Schema {
    Xml(Schemas),
    Json(Arc<JsonSchema>),
}

impl Compiler<'_> {
    pub(super) fn validate(&mut self, element: &Element) -> Option<Activity> {
        self.basic(element, &["variable", "schema", "element"], &[]);
        let validator = self.required(element, "schema").and_then(|_| self.validator(element));
        let attribute = self.required(element, "variable")?;
        let name = attribute.value().to_owned();
        let variable = self.read_variable(&name, attribute.position());
        let validator = validator?;
        let check = move |value: Option<Value>| validator.check(&value.ok_or("it is not set")?);
        Some(Activity::Assign(Expr::new(attribute.value(), move |env| match check(env.variable(variable)) {
            Ok(()) => Ok(Vec::new()),
            Err(cause) => {
                Err(Fault::standard(StandardFault::InvalidVariables, format!("${name} is not valid: {cause}")))
            }
        })))
    }

    /// From the attributes `schema` and `element`.
    pub(super) fn validator(&mut self, element: &Element) -> Option<Validator> {
        let Some(file) = element.attribute_node("schema") else {
            self.only_with(element, &["element"], "`schema`");
            return None;
        };
        match self.files.schema(file.value()).map_err(|cause| self.error(&file, "invalidSchema", cause)).ok()? {
            Schema::Json(schema) => {
                self.only_with(element, &["element"], "an XML Schema");
                Some(Validator::new(file.value(), move |value| schema.validate(value)))
            }
            Schema::Xml(schemas) => {
                let expected = self.root_name(element);
                let root = expected.clone();
                let mut validator = Validator::new(file.value(), move |value| {
                    let root = value.xml().map_err(|error| error.0)?.root_element();
                    let target = Target::Element(expected.as_ref().unwrap_or(root.name()));
                    schemas.validate(&root, target).map_err(|error| error.to_string())
                });
                validator.root = root;
                Some(validator)
            }
        }
    }

    fn root_name(&mut self, element: &Element) -> Option<QName> {
        let name = element.attribute_node("element")?;
        // As in XPath, a name without a prefix is in no namespace. The default one is the process's own.
        if is_ncname(name.value()) {
            return Some(QName::new("", name.value()));
        }
        element.resolve_qname(name.value()).map_err(|error| self.error(&name, "invalidName", error.to_string())).ok()
    }
}
