//! What every request passes before its handler, and before its body is read: its site, its secret, its role, and the
//! name in its path.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use baton_model::Destination;
use baton_runtime::{
    ErrorKind,
    access::{Credential, Denied, Kind},
};

use super::{
    credentials,
    needs::{Need, Subject, need},
};
use crate::{
    auth::{PageOrigin, Unidentified},
    http::{
        Api, Context, PREFIX, Unauthenticated, broker, idempotency, input, openapi,
        problem::{DatabaseOption, Particulars, Problem, Result},
        unrouted,
    },
    listener::Transport,
};

/// The [`challenge`] of every route but SOAP's. `Basic` would make a browser ask for a password over the console.
pub const BEARER: &str = "Bearer realm=\"Baton\"";

/// Why the guard found no caller for a binding's route, or for a path that is no route's: a status and a detail.
#[derive(Clone)]
pub struct Refused(pub u16, pub String);

pub async fn guard(State(api): Unauthenticated, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let route = head.extensions.get::<MatchedPath>().cloned();
    let need = route.as_ref().map(|route| need(&head.method, route.as_str()));
    let page = api.auth.sites().check_origin(&head.headers);
    // A link from another site may lead to the console, and a probe may use any host name.
    let admitted = match need {
        Some(Need::Nothing) if !head.uri.path().starts_with(PREFIX) => Ok(false),
        _ => admit(&api, &mut head, need, page).await,
    };
    match (admitted, route) {
        (Ok(by_cookie), _) => confine(
            idempotency::honour(&api, Request::from_parts(head, body), next, credentials::secret).await,
            by_cookie,
        ),
        // It may be an address of a binding's, or a page. The fallback knows, and has no caller to act for.
        (Err(problem), None) if !head.uri.path().starts_with(PREFIX) => {
            head.extensions.insert(Refused(problem.status, problem.detail));
            next.run(Request::from_parts(head, body)).await
        }
        (Err(problem), Some(route))
            if let Some(binding) = api.bindings.iter().find(|binding| route.as_str().starts_with(binding.prefix)) =>
        {
            head.extensions.insert(Refused(problem.status, problem.detail));
            (binding.refused)(&api, Request::from_parts(head, body)).await
        }
        (Err(problem), Some(route)) if problem.status == 403 && lacks_method(&api, &route, &head.method) => {
            unrouted::wrong_method(State(api.clone()), head.method, route).await.into_response()
        }
        (Err(problem), Some(route)) if problem.status == 401 && route.as_str().ends_with("/session") => {
            challenge(with_database(&api, &head, problem).into_response(), BEARER)
        }
        (Err(problem), _) => challenge(problem.into_response(), BEARER),
    }
}

/// Gives the request its caller, and says whether that is known by a cookie. Without a route there is no `need`.
async fn admit(
    api: &Arc<Context>,
    head: &mut Parts,
    need: Option<Need>,
    page: Result<PageOrigin, String>,
) -> Result<bool> {
    let page = page.map_err(Denied)?;
    if need == Some(Need::Nothing) {
        return Ok(false);
    }
    let (token, session) =
        (credentials::token(&head.headers), credentials::session(&head.headers).filter(|_| page != PageOrigin::Any));
    let credential = token.as_deref().map(Credential::Token).or(session.map(Credential::Session));
    let transport = head.extensions.get::<Transport>().ok_or(Unidentified::Missing)?;
    let caller = api.auth.identify(credential, transport.peer).await;
    if caller.as_ref().map_or_else(|cause| matches!(cause, Unidentified::Proxied), |caller| caller.name().is_none()) {
        api.auth.sites().check_host(&head.headers).map_err(Denied)?;
    }
    let caller = caller?;
    let by_cookie = caller.name().is_some() && token.is_none();
    if let Some(Need::Role(right, subject)) = need {
        caller.may(right)?;
        if caller.names.is_limited() {
            Box::pin(check_subject(&Api { context: api.clone(), caller: caller.clone() }, subject, head)).await?;
        }
    }
    head.extensions.insert(caller);
    Ok(by_cookie)
}

async fn check_subject(api: &Api, subject: Subject, head: &mut Parts) -> Result<()> {
    let parameters = RawPathParams::from_request_parts(head, &()).await;
    let parameters = parameters.map_err(|_| Problem::bad_request("expected a path of percent-encoded UTF-8"))?;
    let name = parameters.iter().next().map_or("", |(_, value)| value);
    let caller = &api.caller;
    match subject {
        Subject::All => caller.may_use_all()?,
        Subject::Filtered => {}
        Subject::Process => api.check_process(Some(name)).await?,
        Subject::Instance => api.runtime.instances.check_instances(&caller.names, &[input::instance_id(name)?]).await?,
        Subject::Queue => caller.may_reach(&broker::named::<Destination>(name)?)?,
        Subject::Topic => caller.may_reach(&broker::topic(name)?)?,
        Subject::Library => caller.may_use(Kind::Library, name)?,
        Subject::Schedule => {
            caller.may_use(Kind::Schedule, name)?;
            match api.runtime.schedules.schedule(name).await {
                Ok(schedule) if !schedule.is_among(&caller.names) => {
                    Err(Denied(format!("the target of the schedule {name:?} is beyond this token's patterns")))?;
                }
                Err(error) if error.kind != ErrorKind::NotFound => Err(error)?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// Tells someone who wants to sign in where a token is made. Folders and hosts are no business of other machines.
fn with_database(api: &Context, head: &Parts, problem: Problem) -> Problem {
    let (option, value) = api.auth.database();
    let is_local = head.extensions.get().is_some_and(|it: &Transport| !it.peer.is_remote && !it.peer.is_proxied);
    let database = Some(DatabaseOption { option, value: is_local.then(|| value.clone()) });
    problem.with(Particulars { database, ..Particulars::default() })
}

fn lacks_method(api: &Context, route: &MatchedPath, method: &Method) -> bool {
    let item = api.document.paths.paths.get(&openapi::template(route.as_str()));
    method != Method::HEAD && item.is_some_and(|item| !openapi::methods(item).contains(&method.as_str()))
}

/// Tells a client that got a 401 how to try again.
pub fn challenge(mut response: Response, scheme: &'static str) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
    }
    response
}

/// A reply may be HTML that a sender wrote. Opened by someone who is signed in, it must not act with their cookie.
fn confine(mut response: Response, by_cookie: bool) -> Response {
    if by_cookie && !response.headers().contains_key(header::CONTENT_SECURITY_POLICY) {
        response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    }
    response
}

impl From<Unidentified> for Problem {
    fn from(cause: Unidentified) -> Self {
        match cause {
            Unidentified::Unchecked(error) => error.into(),
            // A 401 would make the client send its token.
            Unidentified::Plaintext => Self::new(StatusCode::FORBIDDEN, cause.to_string()),
            other => Self::new(StatusCode::UNAUTHORIZED, other.to_string()),
        }
    }
}

impl From<Denied> for Problem {
    fn from(Denied(cause): Denied) -> Self {
        Self::new(StatusCode::FORBIDDEN, cause)
    }
}
