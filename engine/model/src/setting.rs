//! The values that operators edit while processes run, and that expressions read as `$settings`.

use jaq_json::Val;

use crate::{
    Value,
    credential::{self, HIDDEN},
    excerpt, json,
    value::BodyError,
};

/// The variable's name, without `$`.
pub const VARIABLE: &str = "settings";
const MAX_NAME_BYTES: usize = 200;

/// Every setting as of one moment.
#[derive(Clone, Debug)]
pub struct SettingValues {
    all: Value,
    /// The same without credentials, worked out once and not at each step.
    shown: Value,
}

impl Default for SettingValues {
    fn default() -> Self {
        let all = Value::from_json(json::object([]));
        Self { shown: all.clone(), all }
    }
}

impl SettingValues {
    pub fn new(settings: impl IntoIterator<Item = (String, Value)>) -> Result<Self, BodyError> {
        let entries = settings.into_iter().map(|(name, value)| Ok((json::string(name), value.json()?.clone())));
        let all = Val::obj(entries.collect::<Result<_, BodyError>>()?);
        Ok(Self { shown: Value::from_json(without_credentials(&all)), all: Value::from_json(all) })
    }

    /// As `$settings`.
    pub fn object(&self) -> Value {
        self.all.clone()
    }

    /// For history: null if it is not set, and without whatever in it looks like a credential.
    pub fn get(&self, name: &str) -> Value {
        let found = match self.shown.json() {
            Ok(Val::Obj(entries)) => entries.get(&json::string(name)),
            _ => None,
        };
        found.cloned().map_or_else(Value::null, Value::from_json)
    }

    pub fn names(&self) -> Vec<String> {
        match self.all.json() {
            Ok(Val::Obj(entries)) => entries.keys().map(json::text).collect(),
            _ => Vec::new(),
        }
    }
}

fn without_credentials(value: &Val) -> Val {
    let member = |(name, value): (&Val, &Val)| match value {
        Val::TStr(_) | Val::Arr(_) | Val::Obj(_) if credential::is_name(&json::text(name)) => {
            (name.clone(), json::string(HIDDEN))
        }
        _ => (name.clone(), without_credentials(value)),
    };
    match value {
        Val::TStr(text) if str::from_utf8(text).is_ok_and(credential::is_value) => json::string(HIDDEN),
        Val::Arr(items) => items.iter().map(without_credentials).collect(),
        Val::Obj(members) => Val::obj(members.iter().map(member).collect()),
        other => other.clone(),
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
