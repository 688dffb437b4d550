//! Adds to the OpenAPI document what routes share: path parameters, and the usual answers.

use axum::http::Method;
use utoipa::{
    OpenApi as _,
    openapi::{
        Content, Header, Object, ObjectBuilder, OpenApi, PathItem, Paths, Ref, RefOr, Required, Response, Type,
        path::{Operation, ParameterBuilder, ParameterIn, ParameterStyle},
        schema::AdditionalProperties,
    },
};

use super::{
    PREFIX,
    problem::{self, Problem},
};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Baton", description = "A business process engine and message broker."),
    components(schemas(Problem))
)]
struct Head;

/// What a route answers 404 for, by how its path begins, unless it says so itself.
const SUBJECTS: [(&str, &str); 9] = [
    ("/instances/{id}", "instance"),
    ("/jobs/{id}", "job"),
    ("/libraries/{name}", "library"),
    ("/processes/{name}/versions/{version}", "process or version"),
    ("/processes/{name}", "process"),
    ("/schedules/{name}", "schedule"),
    ("/settings/{name}", "setting"),
    ("/subscriptions/{name}", "subscription"),
    ("/tokens/{name}", "token"),
];

/// `declare_access` adds who may call each route.
pub fn complete(routes: OpenApi, declare_access: fn(&mut OpenApi)) -> OpenApi {
    let mut document = Head::openapi().merge_from(routes);
    declare_access(&mut document);
    for (path, method, operation) in operations(&mut document.paths) {
        add_parameters(&template(path), operation);
        add_responses(path, &method, operation);
    }
    let paths = std::mem::take(&mut document.paths.paths);
    document.paths.paths = paths.into_iter().map(|(path, item)| (template(&path), item)).collect();
    document
}

/// Each with its path and method.
pub fn operations(paths: &mut Paths) -> impl Iterator<Item = (&str, Method, &mut Operation)> {
    paths.paths.iter_mut().flat_map(|(path, PathItem { get, post, put, patch, delete, .. })| {
        let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let all = methods.into_iter().zip([get, post, put, patch, delete]);
        all.filter_map(|(method, operation)| Some((path.as_str(), method, operation.as_mut()?)))
    })
}

/// A route's path as OpenAPI writes it, which has no mark for a parameter that takes the rest of the path.
pub fn template(route: &str) -> String {
    route.replace("{*", "{")
}

pub fn methods(item: &PathItem) -> Vec<&'static str> {
    let PathItem { get, post, put, patch, delete, .. } = item;
    let all = [("GET", get), ("POST", post), ("PUT", put), ("PATCH", patch), ("DELETE", delete)];
    all.into_iter().filter(|(_, operation)| operation.is_some()).map(|(method, _)| method).collect()
}

pub fn takes_key(operation: &Operation) -> bool {
    takes(operation, "Idempotency-Key")
}

pub fn takes_query(operation: &Operation) -> bool {
    let mut parameters = operation.parameters.iter().flatten();
    parameters.any(|one| matches!(one, RefOr::T(one) if one.parameter_in == ParameterIn::Query))
}

fn takes(operation: &Operation, name: &str) -> bool {
    operation.parameters.iter().flatten().any(|one| matches!(one, RefOr::T(one) if one.name == name))
}

fn add_parameters(path: &str, operation: &mut Operation) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.map(|name| {
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path);
        parameter.required(Required::True).schema(Some(Object::with_type(Type::String))).build().into()
    });
    let mut parameters = Vec::from_iter(in_path.chain(operation.parameters.clone().unwrap_or_default()));
    if takes(operation, "correlationId") {
        let values = ObjectBuilder::new().additional_properties(Some(AdditionalProperties::FreeForm(true)));
        let properties = ParameterBuilder::new().name("properties").parameter_in(ParameterIn::Query);
        let properties = properties.description(Some("Any number of parameters named `property.NAME`."));
        let properties = properties.required(Required::False).style(Some(ParameterStyle::Form)).explode(Some(true));
        parameters.push(properties.schema(Some(values)).build().into());
    }
    operation.parameters = Some(parameters).filter(|parameters| !parameters.is_empty());
}

fn add_responses(path: &str, method: &Method, operation: &mut Operation) {
    let subject = SUBJECTS.iter().find(|(start, _)| path.trim_start_matches(PREFIX).starts_with(start));
    let subject = subject.map(|(_, subject)| *subject).or(takes(operation, "process").then_some("process"));
    let missing = format!("There is no such {}.", subject.unwrap_or_default());
    let (versioned, has_body) = (path.starts_with(PREFIX), operation.request_body.is_some());
    let shared = [
        ("400", "The path, query or body is malformed.", true),
        // PUT makes what is not there.
        ("404", &missing, subject.is_some() && method != Method::PUT),
        ("408", "The body stopped coming.", has_body),
        ("409", "The first request with this `Idempotency-Key` took effect, and has no answer.", takes_key(operation)),
        ("412", "It is not as `If-Match` or `If-None-Match` expects.", takes(operation, "If-Match")),
        ("413", "The body is over the limit.", has_body),
        ("415", "The body is compressed.", has_body),
        ("422", "A name or value is not allowed, or the `Idempotency-Key` is another request's.", takes_key(operation)),
        ("422", "A name or value is not allowed.", path.contains("{name}")),
        ("500", "Baton failed.", true),
        ("503", "PostgreSQL cannot be reached, too many requests are waiting, or the server is starting.", true),
    ];
    let is_paged = takes(operation, "cursor");
    let responses = &mut operation.responses.responses;
    if let Some(RefOr::T(page)) = responses.get_mut("200").filter(|_| is_paged)
        && page.description.is_empty()
    {
        page.description = "A page.".to_owned();
    }
    for (status, description, _) in shared.into_iter().filter(|(.., applies)| versioned && *applies) {
        responses.entry(status.to_owned()).or_insert_with(|| Response::new(description).into());
    }
    for (status, response) in responses.iter_mut().filter(|(status, _)| status.starts_with(['4', '5'])) {
        let RefOr::T(response) = response else { continue };
        if response.content.is_empty() {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(problem::MEDIA_TYPE.to_owned(), content.into());
        }
        if status == "429" || status == "503" {
            response.headers.insert("Retry-After".to_owned(), Header::new(Object::with_type(Type::Integer)).into());
        }
    }
}
