//! The values that operators edit while processes run, and that expressions read as `$settings`.

use jaq_json::Val;

use crate::{Value, diagnostic::excerpt, jq, value::BodyError};

/// The variable's name, without `$`.
pub const VARIABLE: &str = "settings";
const MAX_NAME_BYTES: usize = 200;

/// Every setting as of one moment.
#[derive(Clone, Debug)]
pub struct SettingValues(Value);

impl Default for SettingValues {
    fn default() -> Self {
        Self(Value::from_json(jq::object([])))
    }
}

impl SettingValues {
    pub fn new(settings: impl IntoIterator<Item = (String, Value)>) -> Result<Self, BodyError> {
        let entries = settings.into_iter().map(|(name, value)| Ok((jq::string(name), value.json()?.clone())));
        Ok(Self(Value::from_json(Val::obj(entries.collect::<Result<_, BodyError>>()?))))
    }

    /// As `$settings`.
    pub fn object(&self) -> Value {
        self.0.clone()
    }

    /// Null if it is not set.
    pub fn get(&self, name: &str) -> Value {
        let found = match self.0.json() {
            Ok(Val::Obj(entries)) => entries.get(&jq::string(name)),
            _ => None,
        };
        found.cloned().map_or_else(Value::null, Value::from_json)
    }

    pub fn names(&self) -> Vec<String> {
        match self.0.json() {
            Ok(Val::Obj(entries)) => entries.keys().map(jq::text).collect(),
            _ => Vec::new(),
        }
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well
        && name.len() <= MAX_NAME_BYTES
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    {
        return Ok(());
    }
    Err(format!(
        "expected a setting's name: a letter or `_`, then letters, digits, `_`, `-` or `.`, up to {MAX_NAME_BYTES} in \
         all; found {:?}",
        excerpt(&name)
    ))
}
