//! What a SOAP call gets as it is sent, which is WS-Security and its `To`, and what is taken from its answer.

use baton_connector::{Outcome, PlainOrSecret};
use baton_core::{clock, credentials::Secret};
use baton_model::{
    HttpRequest, Response, Value, soap,
    soap::security::{self, Password, UsernameToken},
};
use serde::Deserialize;
use url::Url;

/// An endpoint's `ws-security`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `user` and `password`")]
pub struct WsSecurity {
    user: PlainOrSecret,
    pub password: Secret,
    #[serde(default)]
    digest: bool,
    #[serde(default)]
    timestamp: bool,
}

impl WsSecurity {
    fn token(&self) -> UsernameToken {
        let password = match self.digest {
            true => {
                let (nonce, created) = (uuid::Uuid::new_v4().as_bytes().to_vec(), clock::now().to_string());
                Password::Digest {
                    digest: security::digest(&nonce, &created, self.password.expose()).into(),
                    nonce,
                    created,
                }
            }
            false => Password::Text(self.password.expose().to_owned()),
        };
        UsernameToken { user: self.user.expose().to_owned(), password }
    }
}

/// The body to send. Each attempt has a nonce and a time of its own.
pub fn body(written: &HttpRequest, own: Option<&WsSecurity>, url: &Url) -> Result<Option<Value>, String> {
    let additions = written.soap.unwrap_or_default();
    if additions.security.username_token && own.is_none() {
        return Err("it needs a UsernameToken; call it through an endpoint that has `ws-security`".to_owned());
    }
    let has_timestamp = additions.security.timestamp || own.is_some_and(|own| own.timestamp);
    let header = security::header(own.map(WsSecurity::token).as_ref(), has_timestamp.then(clock::now), true);
    let url = &url[..url::Position::AfterQuery];
    let address = if url.contains('@') { &baton_model::call::shown_url(url) } else { url };
    Ok(written.body.as_ref().and_then(|body| additions.apply(body, &header, address)).or_else(|| written.body.clone()))
}

/// The answer without its `Security` header, which must hold if the answer is a good one.
pub fn checked(mut response: Response) -> Result<Response, Outcome> {
    if let Some((rest, verdict)) = response.body.as_ref().and_then(|it| security::take_from_answer(it, clock::now())) {
        if let (Err((_, cause)), 200..300) = (verdict, response.status) {
            return Err(Outcome::Unreadable(format!("its Security header does not hold: {cause}")));
        }
        response.body = Some(rest);
    }
    Ok(response)
}

/// A SOAP service declines a request with a 500, and is no less well for that.
pub fn is_decline(response: &Response) -> bool {
    response.status == 500 && response.body.as_ref().is_some_and(soap::is_fault)
}
