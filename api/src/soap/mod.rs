//! SOAP over HTTP: finds the service, and carries bytes between it and the runtime.
//!
//! A POST is answered in SOAP whatever goes wrong, since that is all its sender can read.

use std::{ops::ControlFlow, sync::Arc};

use axum::{
    extract::{FromRequestParts, Request},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use baton_model::{
    Outgoing, Value,
    soap::{Answer, Service, SoapVersion},
};
use baton_runtime::{
    Catalog, OperationRequest, Version,
    access::{Caller, Kind, Right},
};
use percent_encoding::percent_decode_str;

use crate::{
    auth::Unidentified,
    http::{
        Api, Binding, Context, Routes,
        access::{Refused, challenge},
        input::{IdempotencyKey, Path, Payload, Query, Wait},
        offload_if_large,
        operations::{name_instance, reply_path, shared_headers},
        problem::{self, Problem, Result, excerpt, unknown},
    },
    listener::Transport,
};

pub const BINDING: Binding =
    Binding { prefix: "/soap/", routes, refuse, fallback: |api, request| Box::pin(serve_at_address(api, request)) };

/// Longer than for REST, since a SOAP client cannot come back for the reply.
const DEFAULT_WAIT_SECONDS: i64 = 60;

fn routes() -> Routes {
    routes!["soap": call_service, get_wsdl]
}

/// One service of one version of a process.
struct Endpoint {
    version: Arc<Version>,
    index: usize,
    /// The services of other processes at the same path, which may take other operations. The newest is first.
    others: Vec<Endpoint>,
}

impl Endpoint {
    fn find(version: &Arc<Version>, wanted: impl Fn(&Service) -> bool) -> Option<Self> {
        version.process.services.iter().position(wanted).map(|index| Self {
            version: version.clone(),
            index,
            others: Vec::new(),
        })
    }

    fn service(&self) -> &Service {
        &self.version.process.services[self.index]
    }

    /// Of those at its path, the ones that a caller may use. Itself if there is none, so that it is refused.
    fn open_to(mut self, caller: Option<&Caller>) -> Self {
        let is_open =
            |it: &Self| caller.is_some_and(|who| who.may_use(Kind::Process, &it.version.process.name).is_ok());
        self.others.retain(is_open);
        if is_open(&self) || self.others.is_empty() {
            return self;
        }
        let first = self.others.remove(0);
        Self { others: self.others, ..first }
    }

    /// Of those at its path, the one that takes a request. The action decides between several.
    fn taking(mut self, bytes: &[u8], headers: &HeaderMap) -> Self {
        let (content_type, action) = (text(headers, "content-type"), text(headers, "soapaction"));
        let named = action.or_else(|| content_type?.split_once("action=")?.1.split(';').next());
        let named = named.map(|action| action.trim().trim_matches('"')).filter(|action| !action.is_empty());
        let lacks_action = |it: &Self| it.service().operations.iter().all(|(_, wire)| Some(&*wire.action) != named);
        let mut all = std::mem::take(&mut self.others);
        if all.is_empty() {
            return self;
        }
        all.insert(0, self);
        all.sort_by_key(lacks_action);
        let takes = |it: &Self| it.service().decode(bytes, content_type, action).is_ok();
        let chosen = offload_if_large(bytes.len() * all.len(), || all.iter().position(takes));
        all.swap_remove(chosen.unwrap_or(0))
    }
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

async fn named(api: &Api, (process, link): &(String, String), path: &str) -> Result<Endpoint> {
    let find = |catalog: &Catalog| {
        if !catalog.is_resuming(process) {
            catalog.check_running(process)?;
        }
        let versions = catalog.versions(process)?;
        let found = versions.iter().find_map(|version| Endpoint::find(version, |it| *it.partner_link == **link));
        found.ok_or_else(|| {
            let services = versions.iter().take(1).flat_map(|newest| &newest.process.services);
            let known = Vec::from_iter(services.map(|service| &*service.partner_link));
            let cause = unknown("partner link or port type", link, &known);
            Problem::not_found(format!("the process {process:?} has no such SOAP service: {cause}"))
        })
    };
    if let Ok(endpoint) = find(&api.runtime.deployments.recent_catalog()) {
        return Ok(endpoint);
    }
    let catalog = api.runtime.deployments.catalog().await?;
    let found = find(&catalog).or_else(|problem| with_address(&catalog, path).ok_or(problem));
    if found.is_err() {
        // The problem may name what else there is.
        api.check_process(Some(process)).await?;
    }
    found
}

async fn serve_at_address(api: &Context, request: Request) -> ControlFlow<Response, Request> {
    match at_address(api, request.uri().path()).await {
        Ok(Some(endpoint)) => ControlFlow::Break(serve(api, Ok(endpoint), request).await),
        Ok(None) => ControlFlow::Continue(request),
        Err(problem) => ControlFlow::Break(problem.into_response()),
    }
}

/// The service whose WSDL gives it this path.
async fn at_address(api: &Context, path: &str) -> Result<Option<Endpoint>> {
    match with_address(&api.runtime.deployments.recent_catalog(), path) {
        None => Ok(with_address(&*api.runtime.deployments.catalog().await?, path)),
        found => Ok(found),
    }
}

/// Of several processes with one address, the one deployed last comes first.
fn with_address(catalog: &Catalog, path: &str) -> Option<Endpoint> {
    fn plain(path: &str) -> impl Iterator<Item = u8> {
        percent_decode_str(path.trim_end_matches('/'))
    }
    let is_there = |service: &Service| service.paths.iter().any(|address| plain(address).eq(plain(path)));
    let endpoints = catalog.processes().filter_map(|version| Endpoint::find(version, is_there));
    let mut others = Vec::from_iter(endpoints);
    others.sort_by_key(|endpoint| endpoint.version.deployed_at);
    let newest = others.pop()?;
    others.reverse();
    Some(Endpoint { others, ..newest })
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

fn authorize(head: &Parts, endpoint: Option<&Endpoint>) -> Result<Caller> {
    if let Some(Refused(status, detail)) = head.extensions.get() {
        return Err(Problem::new(problem::status(*status), detail));
    }
    let caller: &Caller = head.extensions.get().ok_or(Unidentified::Missing)?;
    if head.method == Method::POST {
        caller.may(Right::Send)?;
    }
    endpoint.map(|endpoint| caller.may_use(Kind::Process, &endpoint.version.process.name)).transpose()?;
    Ok(caller.clone())
}

async fn serve(api: &Context, endpoint: Result<Endpoint>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let endpoint = endpoint.map(|endpoint| endpoint.open_to(head.extensions.get()));
    let caller = match authorize(&head, endpoint.as_ref().ok()) {
        Ok(caller) => caller,
        Err(problem) => return refuse(&head, problem),
    };
    let request = Request::from_parts(head, body);
    match *request.method() {
        Method::GET | Method::HEAD => endpoint.and_then(|endpoint| describe(&endpoint, &request)).into_response(),
        Method::POST => {
            let mut soap = SoapVersion::of_content_type(text(request.headers(), "content-type"));
            let answered = call(api, &caller, endpoint, request, &mut soap).await;
            answered.unwrap_or_else(|problem| respond(soap.refusal(problem.status, &problem.detail)))
        }
        ref other => {
            let detail = format!("expected GET or POST, found {}", excerpt(other.as_str()));
            ([(header::ALLOW, "GET,HEAD,POST")], Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)).into_response()
        }
    }
}

/// Sets `soap` to the version of the envelope, once that is read.
async fn call(
    api: &Context,
    caller: &Caller,
    endpoint: Result<Endpoint>,
    request: Request,
    soap: &mut SoapVersion,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    // Other parameters are let pass, as a client may keep the query of the address that it had before.
    let wait = Query::parse(head.uri.query())?.take::<Wait>()?.or_seconds(DEFAULT_WAIT_SECONDS);
    let IdempotencyKey(idempotency_key) = IdempotencyKey::from_request_parts(&mut head, &()).await?;
    let Payload { headers, bytes, share } =
        Payload::read(Request::from_parts(head, body), api.options.max_body_bytes, api.runtime.budget()).await?;
    let endpoint = endpoint?.taking(&bytes, &headers);
    let (content_type, action) = (text(&headers, "content-type"), text(&headers, "soapaction"));
    let mut decoded = match offload_if_large(bytes.len(), || endpoint.service().decode(&bytes, content_type, action)) {
        Ok(decoded) => decoded,
        Err(fault) => return Ok(respond(fault)),
    };
    drop(bytes);
    *soap = decoded.version;
    let mut message = Outgoing::new(std::mem::replace(&mut decoded.body, Value::null()));
    message.fields.http = shared_headers(&headers);
    api.runtime.access.authorize_send(caller, None, &mut message)?;
    let (process, operation) = (endpoint.version.process.name.to_string(), decoded.operation.to_string());
    let request = OperationRequest { process, operation, message, by_get: false, idempotency_key };
    let accepted = api.runtime.instances.call(request, share, wait.to_std()).await?;
    let answer = match &accepted.response {
        Some(reply) => {
            offload_if_large(reply.body.as_ref().map_or(0, |body| body.stored().1.len()), || decoded.encode(reply))
        }
        None if accepted.request_reply => {
            let path = reply_path(accepted.message);
            soap.refusal(504, &format!("the request is stored, but had no reply within {wait}; it will be at {path}"))
        }
        None => decoded.accepted(),
    };
    Ok(name_instance(respond(answer), accepted.instance))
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
    let content_type = [(header::CONTENT_TYPE, HeaderValue::from_static(answer.content_type))];
    problem::advise_retry((problem::status(answer.status), content_type, answer.body).into_response())
}
