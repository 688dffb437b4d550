//! What each route needs of its caller. One that is not listed here needs an admin who is not limited.

use axum::http::Method;
use baton_runtime::access::Right::{self, Administer, Operate, Send, View};
use utoipa::openapi::{
    OpenApi, Response,
    path::Operation,
    security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};

use self::{
    Need::{Nothing, Role, Token},
    Subject::{All, Filtered, Instance, Library, Process, Queue, Schedule, Topic},
};
use super::credentials::COOKIE;
use crate::http::{PREFIX, openapi::operations};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// It tells nothing and does nothing, or its handler has a check of its own.
    Nothing,
    /// Of any role.
    Token,
    Role(Right, Subject),
}

/// What a limited token's patterns are held against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// The whole server, so no limited token may.
    All,
    /// The handler keeps to the caller's names, or deals in none.
    Filtered,
    // The rest are named by the first parameter of the path.
    Process,
    Instance,
    Queue,
    Topic,
    Schedule,
    Library,
}

/// `route` is written as the router has it.
pub fn need(method: &Method, route: &str) -> Need {
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let listed = match route.strip_prefix(PREFIX) {
        Some(route) => versioned(method, route),
        None => unversioned(method, route),
    };
    listed.unwrap_or(Role(Administer, All))
}

fn unversioned(method: &str, route: &str) -> Option<Need> {
    Some(match (method, route) {
        ("GET", "/" | "/health/live" | "/health/ready" | "/openapi.json") => Nothing,
        ("POST", "/webhooks/{name}") => Nothing,
        // Which process a SOAP path means is known only once its service has been found.
        ("GET", "/soap/{process}/{partnerLink}") => Token,
        ("POST", "/soap/{process}/{partnerLink}") => Role(Send, Filtered),
        ("GET", "/metrics") => Role(View, All),
        _ => return None,
    })
}

fn versioned(method: &str, route: &str) -> Option<Need> {
    let route = route.strip_prefix('/')?;
    let (collection, rest) = route.split_once("/{").unwrap_or((route, ""));
    let item = rest.split_once('}').map(|(_, rest)| rest);
    Some(match (collection, item) {
        (_, None) => whole(method, collection)?,
        ("processes", Some(rest)) => Role(of_process(method, rest)?, Process),
        ("instances", Some(rest)) => Role(of_instance(method, rest)?, Instance),
        ("libraries", Some(rest)) => Role(of_library(method, rest)?, Library),
        ("queues", Some(rest)) => Role(of_queue(method, rest)?, Queue),
        (_, Some(rest)) => match (method, collection, rest) {
            ("GET", "replies", "") | ("POST", "temp-queues", "/messages") => Role(Send, Filtered),
            ("POST", "topics", "/messages" | "/batch" | "/request") => Role(Send, Topic),
            ("GET", "topics", "/consumers" | "/recent") | ("GET", "statistics/topics", "") => Role(View, Topic),
            ("GET", "subscriptions" | "statistics/queues", "") => Role(View, Queue),
            ("PUT" | "DELETE", "subscriptions", "") => Role(Send, Queue),
            ("GET", "schedules", "") => Role(View, Schedule),
            ("PUT" | "PATCH" | "DELETE", "schedules", "") => Role(Operate, Schedule),
            ("POST", "schedules", "/pause" | "/resume" | "/run") => Role(Operate, Schedule),
            ("GET", "settings", "") => Role(View, All),
            ("PUT" | "DELETE", "settings", "") => Role(Operate, All),
            ("POST", "unmatched", "/deliver") => Role(Operate, Filtered),
            ("GET", "jobs" | "unmatched", "") | ("GET", "jobs", "/instances") => Role(View, Filtered),
            ("POST", "jobs", "/cancel") | ("DELETE", "unmatched", "") => Role(Operate, Filtered),
            _ => return None,
        },
    })
}

/// Routes without a parameter.
fn whole(method: &str, path: &str) -> Option<Need> {
    Some(match (method, path) {
        ("POST" | "DELETE", "session") => Nothing,
        ("GET", "session") => Token,
        ("GET", "processes" | "instances" | "queues" | "topics" | "subscriptions" | "schedules" | "jobs")
        | ("GET", "overview" | "incidents" | "unmatched" | "connectivity" | "statistics/instances")
        | ("GET", "events" | "nodes" | "libraries" | "schedules/preview" | "jobs/preview") => Role(View, Filtered),
        ("GET", "temp-queues" | "retention" | "settings" | "bridges" | "endpoints") => Role(View, All),
        ("POST", "jobs") => Role(Operate, Filtered),
        _ => return None,
    })
}

fn of_process(method: &str, rest: &str) -> Option<Right> {
    Some(match (method, rest) {
        ("GET", "" | "/messages" | "/activities" | "/retirements" | "/versions" | "/versions/{version}") => View,
        ("GET", "/versions/{version}/files/{*path}" | "/versions/{version}/sample") => View,
        ("GET" | "POST", "/operations/{*operation}") => Send,
        ("POST", "/versions/{version}/retire" | "/versions/{version}/reinstate") => Administer,
        _ => return None,
    })
}

fn of_library(method: &str, rest: &str) -> Option<Right> {
    Some(match (method, rest) {
        ("GET", "" | "/users" | "/versions" | "/versions/{version}" | "/versions/{version}/files/{*path}") => View,
        ("DELETE", "") => Administer,
        _ => return None,
    })
}

fn of_instance(method: &str, rest: &str) -> Option<Right> {
    Some(match (method, rest) {
        ("GET", "" | "/history" | "/inbox" | "/scenario" | "/variables/{variable}") => View,
        ("POST", "/retry" | "/skip" | "/suspend" | "/resume" | "/terminate" | "/fire-timer" | "/migrate") => Operate,
        ("PATCH", "/variables") => Operate,
        _ => return None,
    })
}

fn of_queue(method: &str, rest: &str) -> Option<Right> {
    Some(match (method, rest) {
        ("GET", "" | "/messages" | "/count" | "/journal" | "/journal/count" | "/consumers") => View,
        ("POST", "/messages" | "/batch" | "/request" | "/receive" | "/ack" | "/nack") => Send,
        ("PUT", "") | ("DELETE", "/messages" | "/messages/{id}") => Operate,
        ("POST", "/move" | "/resubmit" | "/journal/replay") => Operate,
        _ => return None,
    })
}

/// Writes the needs into the document. OpenAPI lets a requirement list roles; any one of these is enough.
pub fn declare(document: &mut OpenApi) {
    let schemes = [
        ("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))),
        ("basic", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic))),
        ("session", SecurityScheme::ApiKey(ApiKey::Cookie(ApiKeyValue::new(COOKIE)))),
    ];
    let names = schemes.each_ref().map(|(name, _)| *name);
    document.components.get_or_insert_default().add_security_schemes_from_iter(schemes);
    for (path, method, operation) in operations(&mut document.paths) {
        describe(operation, need(&method, path), &names);
    }
}

fn describe(operation: &mut Operation, need: Need, schemes: &[&str]) {
    let roles = match need {
        Nothing => return operation.security = Some(Vec::new()),
        Token => Vec::new(),
        Role(right, _) => right.roles(),
    };
    operation.security = Some(schemes.iter().map(|scheme| SecurityRequirement::new(*scheme, roles.clone())).collect());
    let responses = &mut operation.responses.responses;
    // A SOAP service's default response covers both, as faults.
    if !responses.contains_key("default") {
        let refusals = [
            ("401", "The token is missing, unknown or revoked."),
            ("403", "The token's role or patterns do not allow it, or the `Origin` or `Host` is foreign."),
        ];
        for (status, description) in refusals {
            responses.entry(status.to_owned()).or_insert_with(|| Response::new(description).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_that_is_not_listed_needs_an_unlimited_admin() {
        for route in ["/new", "/api/v1", "/api/v1x", "/api/v1/new", "/api/v1/queues/{name}/new", "/api/v1/new/{name}"] {
            assert_eq!(need(&Method::GET, route), Role(Administer, All), "{route}");
        }
        assert_eq!(need(&Method::DELETE, "/api/v1/instances/{id}"), Role(Administer, All));
    }
}
