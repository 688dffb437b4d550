//! What a JMS program needs of a message that a process sends: the kind of its body, and the types of its values.

use baton_model::{
    Fault, Property, Value, excerpt,
    jms::{BodyKind, Entry, ID_PREFIX, Type, Types},
    json,
    process::Env,
};
use baton_xml::Node as Element;
use jaq_json::{Num, Val};
use jaq_std::ValT;

use super::{Compiler, body::Body, expression::Expression, syntax::all};

/// The attributes `as` and `types`.
pub struct Conversion(Option<(BodyKind, Types)>);

impl Conversion {
    pub fn apply(&self, body: &Body, value: Option<Value>) -> Result<Option<Value>, Fault> {
        let Some((kind, types)) = &self.0 else { return Ok(value) };
        kind.convert(&value.unwrap_or_else(Value::null), types).map(Some).map_err(|error| body.failure(error))
    }
}

/// The `<property>` children.
pub struct Properties(Vec<(String, Option<Type>, Expression)>);

impl Properties {
    /// `None` stands for a null.
    pub fn values(&self, env: &dyn Env) -> Result<Vec<(String, Option<Property>)>, Fault> {
        let value = |(name, wanted, expression): &(String, Option<Type>, Expression)| {
            let value = match (wanted, expression.json(env)?) {
                (Some(Type::String), json) if json != Val::Null => property(&json::string(json::text(&json))),
                (Some(wanted), json) if json != Val::Null => wanted.read(&json).map(|entry| Some(entry.into())),
                (_, json) => property(&json),
            };
            Ok((name.clone(), value.map_err(|cause| expression.failure(cause))?))
        };
        self.0.iter().map(value).collect()
    }
}

/// A property that is passed on keeps the type that it came with, unless the process has put something else in its place.
pub fn copied_property(value: &Val, types: Option<&Types>) -> Result<Option<Property>, String> {
    match (types.and_then(|types| Entry::from_json(value, types).ok()), value) {
        (_, Val::Null) => Ok(None),
        (Some(entry), _) => Ok(Some(entry.into())),
        (None, Val::Arr(_) | Val::Obj(_)) => Entry::from_json(value, &Types::default()).map(|entry| Some(entry.into())),
        (None, _) => property(value),
    }
}

fn property(value: &Val) -> Result<Option<Property>, String> {
    Ok(Some(match value {
        Val::Null => return Ok(None),
        Val::Bool(flag) => Property::Boolean(*flag),
        Val::Num(Num::Int(number)) => Property::Integer(*number as i64),
        Val::Num(Num::BigInt(_)) => {
            return Err(format!(
                "{} does not fit a property's 64 bits; send it as text, with tostring",
                excerpt(value)
            ));
        }
        Val::Num(_) => Property::Float(value.as_f64().filter(|n| n.is_finite()).ok_or("the number is too large")?),
        Val::TStr(_) | Val::BStr(_) => Property::String(field_text(&json::text(value))?),
        Val::Arr(_) | Val::Obj(_) => {
            return Err(format!("a property is text, a number or a boolean, found {}", excerpt(value)));
        }
    }))
}

pub fn field_text(text: &str) -> Result<String, String> {
    if text.contains('\0') { Err("a message's fields cannot hold a NUL character".to_owned()) } else { Ok(text.into()) }
}

pub fn producer_id(text: &str) -> Result<String, String> {
    if text.starts_with(ID_PREFIX) && text.len() > ID_PREFIX.len() {
        return field_text(text);
    }
    Err(format!("expected an id that begins with `{ID_PREFIX}`, as JMS demands, found `{}`", excerpt(&text)))
}

impl Compiler<'_> {
    pub(super) fn conversion(&mut self, activity: &Element) -> Conversion {
        let kind = self.choice(activity, "as", &BodyKind::CHOICES);
        if matches!(kind, Some(BodyKind::Map | BodyKind::Stream | BodyKind::Object)) {
            for element in all(activity, "body").chain([activity.clone()]) {
                self.only_with(&element, &["contentType"], "a text or bytes message");
            }
        }
        if !matches!(kind, Some(BodyKind::Map | BodyKind::Stream)) {
            self.only_with(activity, &["types"], r#"as="map" or as="stream""#);
        }
        let types = self.literal(activity, "types", Types::parse).unwrap_or_default();
        Conversion(kind.map(|kind| (kind, types)))
    }

    pub(super) fn properties(&mut self, activity: &Element) -> Properties {
        let properties = all(activity, "property").filter_map(|element| {
            let (value, wanted) =
                (self.content(&element, &["name", "type"]), self.literal(&element, "type", Type::named));
            Some((self.required(&element, "name")?.value().to_owned(), wanted, value))
        });
        Properties(properties.collect())
    }
}
