//! The request of an `invoke` that goes over HTTP: its address, its method, its body and its `<pages>`.

use baton_model::{
    Call, Fault, HttpRequest, Reach, Target,
    connector::EndpointName,
    endpoint, excerpt,
    paging::{NEXT_VARIABLES, Paging},
    process::{Env, Expr, Recipient},
};
use baton_xml::Node as Element;
use jaq_json::Val;

use super::{
    Compiler,
    body::{Headers, percent_encoded},
    expression::ExpressionText,
    multipart::not_blank,
    send::Envelope,
    syntax::all,
    template::{Escape, Template, evaluate, number},
};

pub const CHILDREN: [&str; 3] = ["part", "parts", "pages"];
const DEFAULT_PAGES: u32 = 1000;
const MOST_KEYS: usize = 16;
const MOST_PAGES: u64 = 100_000;
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

fn url(text: &str) -> Result<String, String> {
    let text = text.trim();
    if baton_model::soap::is_http(text) {
        return Ok(text.to_owned());
    }
    Err(format!("expected a URL that starts with http:// or https://, found `{}`", excerpt(&text)))
}

/// A value stays one segment or parameter. No encoding hides `..` from a server, so that is refused. So is a blank
/// value in the path, which would turn the address of one thing into that of all.
fn url_part(url: &mut String, value: &Val) -> Result<(), String> {
    let part = percent_encoded(value);
    let is_in_path = !url.contains(['?', '#']);
    if is_in_path && matches!(part.as_str(), "." | "..") {
        return Err(format!("the value `{part}` would change the URL's path"));
    }
    if is_in_path && (url.is_empty() || url.ends_with('/')) && part.split("%20").all(str::is_empty) {
        return Err("a value is empty, which would change the URL's path".to_owned());
    }
    url.push_str(&part);
    Ok(())
}

/// For a request that changes something. To many servers `?id=` is no condition at all.
fn strict_url_part(url: &mut String, value: &Val) -> Result<(), String> {
    if url.contains('?') && url.ends_with(['?', '&', '=']) && percent_encoded(value).split("%20").all(str::is_empty) {
        return Err("a value in the query is empty, so the request might change more than was meant; \
                    to send it so, make the whole attribute one expression"
            .to_owned());
    }
    url_part(url, value)
}

/// A path that is one expression is no more taken for the base URL if it is empty than if it is null.
fn not_empty(path: &Template<String>, text: String) -> Result<String, Fault> {
    if text.is_empty() && path.is_one_expression() { Err(path.failure("it is empty")) } else { Ok(text) }
}

/// The host is known if the path begins before the first expression.
fn host_of(url: &Template<String>) -> Recipient {
    let start = url.source().split('{').next().unwrap_or_default();
    match start.split_once("://") {
        Some((_, rest)) if rest.contains(['/', '?']) => Recipient::Url(start.trim().to_owned()),
        _ => url.recipient(Recipient::Url),
    }
}

/// Values are percent-encoded, so they cannot change which part of the URL they are in. The parser that makes the call
/// takes `%00` in every part but the scheme, host and port, so it tells whether an expression stands in one of those.
fn reach_of(url: &Template<String>) -> Reach {
    if url.fixed().is_some() || ::url::Url::parse(&url.filled_with("%00")).is_ok() {
        Reach::Written
    } else {
        Reach::Computed
    }
}

fn escape(changes: bool) -> Option<Escape> {
    changes.then_some(strict_url_part as Escape)
}

/// Gives a request's `url` and `reach`. It is told whether the request changes something.
pub type Address = Box<dyn Fn(&dyn Env, bool) -> Result<(String, Reach), Fault> + Send + Sync>;

fn method(text: &str) -> Result<&'static str, String> {
    let known = METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(text.trim()));
    known.ok_or_else(|| format!("expected one of {}, found `{}`", METHODS.join(", "), excerpt(&text)))
}

fn field(text: &str) -> Result<String, String> {
    if text.split('.').count() > MOST_KEYS || text.split('.').any(|key| key.trim().is_empty()) {
        return Err(format!("expected a name such as `cursor` or `variables.after`, found `{}`", excerpt(&text)));
    }
    Ok(text.to_owned())
}

impl Compiler<'_> {
    pub(super) fn http_call(
        &mut self,
        element: &Element,
        target: &Element,
        envelope: Envelope,
        headers: Headers,
    ) -> Option<Expr<Call>> {
        let (method, address) = (self.template(element, "method", method), self.address(element, target));
        let (form, pages, address) = (self.multipart(element), self.pages(element), address?);
        Some(Expr::new(target.value(), move |env| {
            let mut message = envelope.message(env)?;
            if let Some(form) = &form {
                message.body = form.eval(env)?;
            }
            let body = (envelope.body.is_present() || form.is_some()).then(|| message.body.clone());
            let method = evaluate(&method, env)?.unwrap_or(if body.is_some() { "POST" } else { "GET" });
            let (url, reach) = address(env, !matches!(method, "GET" | "HEAD" | "OPTIONS"))?;
            let headers = headers.values(env)?;
            let body = envelope.body.under(&headers, body)?;
            let pages = pages.as_ref().map(|pages| pages.eval(env).map(Box::new)).transpose()?;
            let request =
                HttpRequest { method: method.into(), url, reach, headers, body, once: false, pages, soap: None };
            Ok(Call { target: Target::Http(request), message })
        }))
    }

    fn pages(&mut self, element: &Element) -> Option<Expr<Paging>> {
        let pages = self.child(element, "pages")?;
        self.shape(&pages, &["items", "next", "parameter", "field", "limit"], &[]);
        let limit = self.defaulted(&pages, "limit", |text| number(text, 1, MOST_PAGES), DEFAULT_PAGES);
        let namespaces = pages.namespaces().into_iter().filter(|(prefix, _)| !prefix.is_empty());
        let paging = Paging {
            items: pages.attribute("items").unwrap_or(".").to_owned(),
            next: pages.attribute("next").map(String::from),
            parameter: self.literal(&pages, "parameter", not_blank),
            field: self.literal(&pages, "field", field),
            limit: DEFAULT_PAGES,
            namespaces: namespaces.map(|(prefix, uri)| (prefix.to_owned(), uri.to_owned())).collect(),
        };
        if paging.next.is_none() {
            self.only_with(&pages, &["parameter", "field"], "`next`");
        } else if paging.parameter.is_some() || all(element, "body").next().is_none() {
            self.only_with(&pages, &["field"], "a <body>, and without `parameter`");
        }
        for (name, variables) in [("items", &[][..]), ("next", &NEXT_VARIABLES)] {
            let Some(source) = pages.attribute_node(name).map(|it| ExpressionText::of_attribute(&it)) else { continue };
            if let Err(error) = paging.program(&source.text, variables) {
                self.syntax_error(&source, error);
            }
        }
        Some(Expr::new("", move |env| Ok(Paging { limit: limit.eval(env)?, ..paging.clone() })))
    }

    pub(super) fn address(&mut self, element: &Element, target: &Element) -> Option<Address> {
        if target.local_name() == "url" {
            let url = self.url(target)?;
            self.builder.recipient(host_of(&url));
            let reach = reach_of(&url);
            return Some(Box::new(move |env, changes| Ok((url.value_with(env, escape(changes))?, reach.clone()))));
        }
        let path =
            element.attribute_node("path").and_then(|path| self.escaped_template(&path, url_part, endpoint::path));
        let name = self.endpoint(element, EndpointName::HTTP)?;
        Some(Box::new(move |env, changes| {
            // A null is not taken for no path: the request would go to the base URL, which may mean something else.
            let path = path
                .as_ref()
                .map(|path| path.value_with(env, escape(changes)).and_then(|text| not_empty(path, text)))
                .transpose()?;
            Ok((path.unwrap_or_default(), Reach::Endpoint(name.eval(env)?.name)))
        }))
    }

    fn url(&mut self, attribute: &Element) -> Option<Template<String>> {
        let template = self.escaped_template(attribute, url_part, url)?;
        if template.fixed().is_none() && !template.is_one_expression() && !attribute.value().contains("://") {
            let message = "a value in a `url` is percent-encoded, so it cannot hold the scheme and host; \
                           make the whole URL one expression, such as {$base + \"/orders\"}";
            self.error(attribute, "invalidValue", message);
        }
        Some(template)
    }
}
