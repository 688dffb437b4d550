//! Who is acting, and why. This is the one place that decides who an operator is.

use axum::{extract::FromRequestParts, http::request::Parts};
use baton_interpreter::history::Attribution;
use baton_runtime::access::Caller;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::http::problem::{Problem, Result};

const MAX_NAME_BYTES: usize = 200;
const MAX_REASON_BYTES: usize = 2000;

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Operator {
    /// Who is acting, for the record. With a token it is ignored: that is the token's name.
    #[param(rename = "Baton-Operator")]
    name: Option<String>,
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Why {
    /// Why, for the record.
    pub reason: Option<String>,
}

impl Operator {
    pub fn because(self, reason: Option<String>) -> Result<Attribution> {
        let operator = bounded("a Baton-Operator", self.name, MAX_NAME_BYTES)?;
        Ok(Attribution { operator, reason: bounded("a reason", reason, MAX_REASON_BYTES)?, job: None })
    }
}

fn bounded(what: &str, text: Option<String>, most: usize) -> Result<Option<String>> {
    match text.as_ref().map(String::len) {
        Some(found) if found > most => {
            Err(Problem::bad_request(format!("expected {what} of at most {most} bytes, found {found}")))
        }
        _ => Ok(text.filter(|text| !text.trim().is_empty())),
    }
}

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        if let Some(name) = parts.extensions.get().and_then(Caller::name) {
            return Ok(Self { name: Some(name.to_owned()) });
        }
        // Browsers send a header as Latin-1, and command lines as UTF-8.
        let text = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        };
        Ok(Self { name: parts.headers.get("baton-operator").map(|value| text(value.as_bytes())) })
    }
}
