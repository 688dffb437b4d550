//! SOAP over HTTP: finds the service, and carries bytes between it and the runtime.
//!
//! A POST is answered in SOAP whatever goes wrong, since that is all its sender can read.

mod caller;
mod endpoint;
mod plain;

use std::{ops::ControlFlow, time::Duration};

use axum::{
    extract::{FromRequestParts, Request},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use baton_model::{
    Outgoing, Value,
    soap::{self, Answer, Service, SoapVersion, security},
};
use baton_runtime::{OperationRequest, clock};

use self::{
    caller::authorize,
    endpoint::{Endpoint, at_path, named},
};
use crate::{
    http::{
        Api, Binding, Context, Routes,
        access::challenge,
        input::{IdempotencyKey, Path, Payload, Query, Wait},
        offload_if_large,
        operations::{name_instance, reply_path, shared_headers},
        output,
        problem::{self, Problem, Result, excerpt},
    },
    listener::Transport,
};

pub const BINDING: Binding = Binding {
    prefix: "/soap/",
    routes,
    refused: |api, request| Box::pin(serve_refused(api, request)),
    fallback: |api, request| Box::pin(serve_at_address(api, request)),
};

/// Longer than for REST, since a SOAP client cannot come back for the reply.
const DEFAULT_WAIT_SECONDS: i64 = 60;

fn routes() -> Routes {
    routes!["soap": call_service, get_wsdl]
}

/// Call a process in SOAP 1.1 or 1.2
///
/// For a compact process, `partnerLink` is the name of the port type.
/// The service is also at the path of its WSDL's `soap:address`. It waits 60 seconds for a reply, or `wait`.
#[utoipa::path(post, path = "/soap/{process}/{partnerLink}", params(Wait, IdempotencyKey),
    request_body(description = "An envelope.", content((String = "text/xml"), (String = "application/soap+xml"))),
    responses(
        (status = 200, description = "The reply.", content((String = "text/xml"), (String = "application/soap+xml"))),
        (status = 202, description = "The operation is one-way, and the message is stored."),
        (status = "default", description = "A SOAP fault.",
            content((String = "text/xml"), (String = "application/soap+xml"))),
    ))]
async fn call_service(api: Api, Path(names): Path<(String, String)>, request: Request) -> Response {
    serve(&api, named(&api, &names, request.uri().path()).await, request).await
}

/// Get a service's WSDL
#[utoipa::path(get, path = "/soap/{process}/{partnerLink}",
    params(("wsdl" = String, Query, description = "Empty for the WSDL itself, or a file that it imports.")),
    responses(
        (status = 200, description = "The document.", body = String, content_type = "text/xml"),
        (status = 400, description = "The query has no `wsdl`."),
        (status = 404, description = "There is no such service or file."),
    ))]
async fn get_wsdl(api: Api, Path(names): Path<(String, String)>, request: Request) -> Response {
    serve(&api, named(&api, &names, request.uri().path()).await, request).await
}

async fn serve_at_address(api: &Context, request: Request) -> ControlFlow<Response, Request> {
    let found = at_path(api, request.uri().path()).await;
    if let Some(endpoint) = plain::find(&api.runtime.deployments.recent_catalog(), &request) {
        return ControlFlow::Break(plain::call(api, endpoint, request).await.into_response());
    }
    match found {
        Ok(Some(endpoints)) => ControlFlow::Break(serve(api, Ok(endpoints), request).await),
        Ok(None) => ControlFlow::Continue(request),
        Err(problem) => ControlFlow::Break(problem.into_response()),
    }
}

/// Unless the service asks for a UsernameToken, the answer is the guard's refusal, whether or not there is such a service.
async fn serve_refused(api: &Context, request: Request) -> Response {
    let endpoints = at_path(api, request.uri().path()).await.ok().flatten();
    serve(api, endpoints.ok_or_else(|| Problem::not_found("there is no such SOAP service")), request).await
}

/// Many SOAP clients send their password only once they have been asked for it.
fn refuse(head: &Parts, problem: Problem) -> Response {
    let soap = SoapVersion::of_content_type(text(&head.headers, "content-type"));
    let response = match head.method {
        Method::POST => respond(soap.refusal(problem.status, &problem.detail)),
        _ => problem.into_response(),
    };
    challenge(response, "Basic realm=\"Baton\", charset=\"UTF-8\"")
}

/// Of several `endpoints` at one path, only those count that the caller may use.
async fn serve(api: &Context, mut endpoints: Result<Vec<Endpoint>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if let Ok(all) = &mut endpoints
        && all.len() > 1
        && all.iter().any(|endpoint| authorize(&head, Some(endpoint)).is_ok())
    {
        all.retain(|endpoint| authorize(&head, Some(endpoint)).is_ok());
    }
    if let Err(problem) = authorize(&head, endpoints.as_ref().ok().and_then(|all| all.first())) {
        return refuse(&head, problem);
    }
    let request = Request::from_parts(head, body);
    match *request.method() {
        Method::GET | Method::HEAD => endpoints.and_then(|all| describe(&all[0], &request)).into_response(),
        Method::POST => {
            let mut context = soap::Context::of(SoapVersion::of_content_type(text(request.headers(), "content-type")));
            let answered = call(api, endpoints, request, &mut context).await;
            answered.unwrap_or_else(|problem| respond(context.refusal(problem.status, &problem.detail)))
        }
        ref other => {
            let detail = format!("expected GET or POST, found {}", excerpt(other.as_str()));
            ([(header::ALLOW, "GET,HEAD,POST")], Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)).into_response()
        }
    }
}

/// Sets `context` to that of the envelope, once that is read.
async fn call(
    api: &Context,
    endpoints: Result<Vec<Endpoint>>,
    request: Request,
    context: &mut soap::Context,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    // Other parameters are let pass, as a client may keep the query of the address that it had before.
    let wait = Query::parse(head.uri.query())?.take::<Wait>()?.or_seconds(DEFAULT_WAIT_SECONDS);
    let IdempotencyKey(idempotency_key) = IdempotencyKey::from_request_parts(&mut head, &()).await?;
    let request = Request::from_parts(head.clone(), body);
    let Payload { headers, bytes, share } =
        Payload::read(request, api.options.max_body_bytes, api.runtime.budget()).await?;
    let (endpoints, content_type, action) = (endpoints?, text(&headers, "content-type"), text(&headers, "soapaction"));
    let services = Vec::from_iter(endpoints.iter().map(Endpoint::service));
    let (endpoint, mut decoded) =
        match offload_if_large(bytes.len(), || Service::decode_among(&services, &bytes, content_type, action)) {
            Ok((index, decoded)) => (&endpoints[index], decoded),
            Err(fault) => return Ok(respond(fault)),
        };
    drop(bytes);
    context.clone_from(&decoded.context);
    let mut message = Outgoing::new(std::mem::replace(&mut decoded.body, Value::null()));
    message.fields.http = shared_headers(&headers);
    message.fields.soap =
        (context.addressing.is_some() || !context.others.is_empty()).then(|| Box::new(context.clone()));
    if let Err(fault) = caller::sign(api, (&head, endpoint), &decoded, &mut message).await? {
        return Ok(respond(fault));
    }
    let (process, operation) = (endpoint.version.process.name.to_string(), decoded.operation.to_string());
    for url in context.reply_urls().filter(|_| decoded.has_reply()) {
        let refuse = |cause| Problem::bad_request(format!("no answer can go to the ReplyTo or FaultTo: {cause}"));
        api.auth.check_reply_url(url, &process).map_err(refuse)?;
    }
    let is_diverted = [false, true].into_iter().all(|is_fault| context.diversion(is_fault).is_some());
    let request = OperationRequest { process, operation, message, by_get: false, idempotency_key };
    let accepted =
        api.runtime.instances.call(request, share, if is_diverted { Duration::ZERO } else { wait.to_std() }).await?;
    let answer = match &accepted.response {
        Some(reply) => {
            offload_if_large(reply.body.as_ref().map_or(0, |body| body.stored().1.len()), || decoded.encode(reply))
        }
        None if accepted.request_reply && context.diversion(false).is_none() => {
            let path = reply_path(accepted.message);
            context
                .refusal(504, &format!("the request is stored, but had no reply within {wait}; it will be at {path}"))
        }
        None => decoded.accepted(),
    };
    let timestamp = security::header(None, context.has_timestamp.then(clock::now), false);
    let mut response = respond_with(answer, &timestamp);
    // The envelope decides its own content type.
    let headers = accepted.response.iter().flat_map(|reply| &reply.headers);
    for (name, value) in headers.filter(|(name, _)| !name.eq_ignore_ascii_case("content-type")) {
        output::add_header(response.headers_mut(), name, value, accepted.instance);
    }
    Ok(name_instance(response, accepted.instance))
}

fn describe(endpoint: &Endpoint, request: &Request) -> Result<Response> {
    let mut query = Query::parse(request.uri().query())?.into_rest().into_iter();
    let Some((_, file)) = query.find(|(name, _)| name.eq_ignore_ascii_case("wsdl")) else {
        return Err(Problem::bad_request("expected a POST, or ?wsdl for the service's description, found a plain GET"));
    };
    let first = |name| text(request.headers(), name).and_then(|list| list.split(',').next()).map(str::trim);
    let scheme = first("x-forwarded-proto").filter(|scheme| *scheme == "https");
    let scheme = scheme.or(request.extensions().get().map(Transport::scheme)).unwrap_or("http");
    let host = first("x-forwarded-host").or(first("host")).unwrap_or("localhost");
    let document = endpoint.service().describe(&format!("{scheme}://{host}{}", request.uri().path()), Some(&file));
    document.map(respond).ok_or_else(|| {
        Problem::not_found(format!("expected a file that the service's WSDL imports, found {:?}", excerpt(&file)))
    })
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

fn respond(answer: Answer) -> Response {
    respond_with(answer, "")
}

/// `security` is a header of WS-Security, or nothing.
fn respond_with(answer: Answer, security: &str) -> Response {
    let (status, body) = (problem::status(answer.status), answer.into_body(""));
    let body = security::Additions::default().apply(&body, security, "").unwrap_or(body);
    let (content_type, bytes) = body.body();
    let content_type = HeaderValue::from_str(content_type).ok().map(|value| [(header::CONTENT_TYPE, value)]);
    problem::advise_retry((status, content_type, bytes).into_response())
}
