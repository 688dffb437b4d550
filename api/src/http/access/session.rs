//! Signing in from a browser. The cookie is a secret of its own, so a page never has to keep the token.

use axum::{
    Extension, Json,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use baton_runtime::access::{Caller, Credential, SESSION_LIFE};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    challenge,
    credentials::{self, COOKIE},
    guard::BEARER,
};
use crate::{
    auth::Unidentified,
    http::{
        Api, Routes, Unauthenticated,
        input::Payload,
        problem::{Problem, Result},
    },
    listener::Transport,
};

/// Anyone may send this body, so it is kept small.
const MAX_BODY_BYTES: usize = 4096;

pub fn routes() -> Routes {
    routes!["access": get_session, sign_in, sign_out]
}

#[derive(Serialize, ToSchema)]
struct Session {
    /// The server demands no token, and none was shown.
    open: bool,
    /// Of the token. Null if `open`.
    #[schema(required)]
    name: Option<String>,
    /// `viewer`, `sender`, `operator` or `admin`, which it is if `open`.
    role: &'static str,
    /// The names that the token is limited to. Empty for all.
    patterns: Vec<String>,
}

impl From<Caller> for Session {
    fn from(caller: Caller) -> Self {
        let name = caller.name().map(str::to_owned);
        Self { open: name.is_none(), name, role: caller.role().into(), patterns: caller.names.patterns().to_vec() }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    token: String,
}

/// Learn who you are to the server
#[utoipa::path(get, path = "/session", responses((status = 200, description = "The caller.", body = Session)))]
async fn get_session(api: Api) -> impl IntoResponse {
    ([(header::CACHE_CONTROL, "no-store")], Json(Session::from(api.caller)))
}

/// Exchange a token for a cookie, which lasts 12 hours
#[utoipa::path(post, path = "/session", request_body = SignIn, responses(
    (status = 200, description = "The caller.", body = Session, headers(("Set-Cookie" = String))),
    (status = 401, description = "The token is unknown or revoked."),
    (status = 403, description = "The `Origin` is foreign, or the connection lacks TLS."),
))]
async fn sign_in(
    State(api): Unauthenticated,
    Extension(transport): Extension<Transport>,
    request: Request,
) -> Result<Response> {
    api.auth.check_secrecy(transport.peer)?;
    let Payload { headers, bytes, .. } = Payload::read(request, MAX_BODY_BYTES, api.runtime.budget()).await?;
    // The parser's own error could repeat the token.
    let SignIn { token } = serde_json::from_slice(&bytes)
        .map_err(|_| Problem::bad_request(r#"expected {"token": "…"} as the body, found something else"#))?;
    let Some(caller) = api.runtime.access.identify(Credential::Token(token.trim())).await? else {
        return Ok(challenge(Problem::from(Unidentified::WrongToken).into_response(), BEARER));
    };
    let cookie = cookie(transport, &headers, &api.runtime.access.sign_in(token.trim()).await?, SESSION_LIFE.as_secs());
    Ok(([(header::SET_COOKIE, cookie)], Json(Session::from(caller))).into_response())
}

/// End the session of the cookie, on every node
#[utoipa::path(delete, path = "/session", responses(
    (status = 204, description = "There is no session now.", headers(("Set-Cookie" = String))),
    (status = 403, description = "The `Origin` is foreign."),
))]
async fn sign_out(
    State(api): Unauthenticated,
    Extension(transport): Extension<Transport>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    if let Some(session) = credentials::session(&headers) {
        api.runtime.access.sign_out(session).await?;
    }
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie(transport, &headers, "", 0))]))
}

fn cookie(transport: Transport, request: &HeaderMap, value: &str, seconds: u64) -> String {
    let says_https = |name: &str| request.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let secure =
        if transport.is_tls || says_https("origin") || says_https("x-forwarded-proto") { "; Secure" } else { "" };
    format!("{COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}
