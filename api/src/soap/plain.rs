//! WSDL's HTTP binding: operations that are called without an envelope, and whose errors are those of the REST route.

use axum::{
    extract::{FromRequestParts, Request},
    response::Response,
};
use baton_model::{
    Outgoing, Value,
    soap::plain::{PlainOperation, PlainRequest},
};
use baton_runtime::{Catalog, OperationRequest, access::Right};

use super::{DEFAULT_WAIT_SECONDS, caller::authorize, endpoint::Endpoint};
use crate::{
    auth::Unidentified,
    http::{
        Context,
        input::{IdempotencyKey, Payload},
        offload_if_large,
        operations::{answer, shared_headers},
        problem::{Problem, Result},
    },
};

fn operation<'e>(endpoint: &'e Endpoint, method: &str, path: &str) -> Option<&'e PlainOperation> {
    endpoint.service().plain.iter().find(|operation| (operation.takes)(method, path))
}

/// The service that takes the request. Of several, the one deployed last.
pub fn find(catalog: &Catalog, request: &Request) -> Option<Endpoint> {
    let (method, path) = (request.method().as_str(), request.uri().path());
    let services = catalog.processes().flat_map(|version| Endpoint::all(version, |service| !service.plain.is_empty()));
    services.filter(|it| operation(it, method, path).is_some()).max_by_key(|endpoint| endpoint.version.deployed_at)
}

pub async fn call(api: &Context, endpoint: Endpoint, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let caller = authorize(&head, Some(&endpoint))?.ok_or(Unidentified::Missing)?;
    caller.may(Right::Send)?;
    let IdempotencyKey(idempotency_key) = IdempotencyKey::from_request_parts(&mut head, &()).await?;
    let (method, uri) = (head.method.clone(), head.uri.clone());
    let operation = operation(&endpoint, method.as_str(), uri.path());
    let operation = operation.ok_or_else(|| Problem::not_found("there is no such operation"))?;
    let Payload { headers, bytes, share } =
        Payload::read(Request::from_parts(head, body), api.options.max_body_bytes, api.runtime.budget()).await?;

    let (size, http) = (bytes.len(), shared_headers(&headers));
    let body = Value::from_body(super::text(&headers, "content-type").unwrap_or("text/xml"), bytes);
    let (path, query) = (uri.path(), uri.query().unwrap_or_default());
    let plain = PlainRequest { path, query, headers: http.clone().into_iter().collect(), body };
    let body = offload_if_large(size, || (operation.read)(&plain)).map_err(|error| Problem::bad_request(error.0))?;
    let mut message = Outgoing::new(body);
    message.fields.http = http;
    api.runtime.access.authorize_send(&caller, None, &mut message)?;

    let (process, name) = (endpoint.version.process.name.to_string(), operation.name.to_string());
    let request = OperationRequest { process, operation: name, message, by_get: false, idempotency_key };
    let wait = std::time::Duration::from_secs(DEFAULT_WAIT_SECONDS.unsigned_abs());
    let mut accepted = api.runtime.instances.call(request, share, wait).await?;
    accepted.response = accepted.response.map(&operation.write);
    Ok(answer(accepted))
}
