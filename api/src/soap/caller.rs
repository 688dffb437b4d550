//! Who may call a service: the caller that the guard has found, or the one of a UsernameToken where a service asks for it.

use axum::http::{Method, request::Parts};
use baton_model::{
    Outgoing,
    soap::{Answer, Request, security::WSSE},
};
use baton_runtime::{
    access::{Caller, Kind, Right},
    clock,
};

use super::endpoint::Endpoint;
use crate::{
    auth::{SoapCaller, Unidentified},
    http::{
        Context,
        access::Refused,
        problem::{self, Problem, Result},
    },
    listener::Transport,
};

/// Before the body is read. `None` if the envelope has to say who calls.
pub fn authorize(head: &Parts, endpoint: Option<&Endpoint>) -> Result<Option<Caller>> {
    let refused = head.extensions.get::<Refused>();
    let asks_envelope = head.method == Method::POST && endpoint.is_some_and(Endpoint::asks_for_username_token);
    match refused {
        None | Some(Refused(401, _)) if asks_envelope => return Ok(None),
        Some(Refused(status, detail)) => return Err(Problem::new(problem::status(*status), detail)),
        None => {}
    }
    let caller: &Caller = head.extensions.get().ok_or(Unidentified::Missing)?;
    if head.method == Method::POST {
        caller.may(Right::Send)?;
    }
    endpoint.map(|endpoint| caller.may_use(Kind::Process, &endpoint.version.process.name)).transpose()?;
    Ok(Some(caller.clone()))
}

/// Checks a request's WS-Security, and puts its sender on the message. The inner error is the fault to send back.
pub async fn sign(
    api: &Context,
    (head, endpoint): (&Parts, &Endpoint),
    request: &Request,
    message: &mut Outgoing,
) -> Result<Result<(), Answer>> {
    let refuse = |(name, reason): (&str, String)| Ok(Err(request.context.named_refusal((WSSE, name), &reason)));
    let (shown, now, process) = (&request.security, clock::now(), &endpoint.version.process.name);
    if let Err(refusal) = shown.check_timestamp(now).and(shown.token.iter().try_for_each(|it| it.check_age(now))) {
        return refuse(refusal);
    }
    let caller = match authorize(head, Some(endpoint))? {
        Some(caller) => Some(SoapCaller::Token(caller)),
        None => {
            let peer = head.extensions.get::<Transport>().ok_or(Unidentified::Missing)?.peer;
            match &shown.token {
                Some(token) => api.auth.identify_soap(token, process, peer).await?,
                None => None,
            }
        }
    };
    match caller {
        Some(SoapCaller::Token(caller)) => {
            caller.may(Right::Send)?;
            caller.may_use(Kind::Process, process)?;
            api.runtime.access.authorize_send(&caller, None, message)?;
        }
        Some(SoapCaller::User(name)) => message.fields.sender = Some(format!("soap:{name}")),
        None => {
            let reason = "the user or the password is wrong for this service, or the digest has been used before";
            return refuse(("FailedAuthentication", reason.to_owned()));
        }
    }
    Ok(Ok(()))
}
