//! Follows an answer from page to page, and collects the items into one array.
//!
//! The process gets the whole list or a fault, never a part. The partner chooses each next address, so that must stay
//! where the first request was allowed to go.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use baton_connector::Outcome;
use baton_core::clock::now;
use baton_model::{
    HttpRequest, Response, Span, Value,
    call::shown_url,
    credential::HIDDEN,
    endpoint, excerpt,
    paging::{Next, PageReader, Paging},
    value::JSON,
};
use tokio::time::{sleep, timeout};
use url::{Url, form_urlencoded};

use crate::{exchange::Exchange, link};

/// For one page whose answer has a `Retry-After`.
const MOST_WAITS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The answer has the status and headers of the last page. `check` says whether the call may go to a URL.
pub async fn collect(
    exchange: &Exchange<'_>,
    paging: &Paging,
    first: &Url,
    check: impl Fn(&Url) -> Result<(), String>,
) -> Result<Response, Outcome> {
    let (call, room) = (&exchange.call.request, &exchange.call.answer);
    let mut request = exchange.written.clone();
    let mut reader = PageReader::new(paging, request.body.as_ref()).map_err(|error| Outcome::Refused(error.message))?;
    let lost = |error: std::io::Error| Outcome::Interrupted(error.to_string());
    // A URL may be long, so only its hash is kept.
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let mut is_new = |url: &Url, request: &HttpRequest| {
        seen.insert(hasher.hash_one((url.as_str(), request.body.as_ref().map(Value::digest))))
    };
    is_new(first, &request);
    let (mut list, mut url, mut key) = (room.arrival(0), first.clone(), call.idempotency_key.to_string());
    list.push(b"[").await.map_err(lost)?;
    for number in 1..=paging.limit {
        let unreadable = |cause: String| Outcome::Unreadable(format!("on page {number}, {cause}"));
        let waits = if number > 1 { MOST_WAITS } else { 0 };
        let mut answer = fetch(&Exchange { written: &request, ..*exchange }, &url, &key, waits).await?;
        match answer.status {
            200..300 => {}
            // A handler would take a later page's 404 for that of the list.
            status @ ..500 if number > 1 && !answer.asks_to_come_back() => {
                return Err(unreadable(format!("the status was {status}")));
            }
            _ => return Ok(answer),
        }
        let page = reader.read(answer.body.take().as_ref(), &answer.headers, now()).map_err(unreadable)?;
        room.await_more();
        if list.length() + page.items.len() >= exchange.max_bytes {
            return Err(unreadable(format!("the list outgrew the limit of {} bytes (--max-body)", exchange.max_bytes)));
        }
        list.push(&page.items).await.map_err(lost)?;
        let mut links = answer.headers.iter().filter(|(name, _)| name == "link" && paging.next.is_none());
        let linked = || links.find_map(|(_, header)| link::next(header)).map(|url| Next::Text(url.to_owned()));
        match (page.next.or_else(linked), &paging.parameter) {
            (None, _) => {
                list.push(b"]").await.map_err(lost)?;
                let body = Value::from_body(JSON, room.admit(list).await.map_err(lost)?);
                return Ok(Response { body: Some(body), ..answer });
            }
            (Some(Next::Body(body)), _) => request.body = Some(body),
            (Some(Next::Text(value)), Some(name)) => url = with_parameter(first, name, &value),
            (Some(Next::Text(next)), None) => {
                url = follow(&url, &next).and_then(|url| check(&url).map(|()| url)).map_err(|cause| {
                    unreadable(format!("the next page is at `{}`, and {cause}", excerpt(&shown_url(&next))))
                })?;
            }
        }
        if !is_new(&url, &request) {
            return Err(unreadable("the next page is one that was read before".to_owned()));
        }
        // With one key for all, a partner would take each page's request for a repeat of the first.
        key = format!("{}-{}", call.idempotency_key, number + 1);
        if number < paging.limit {
            exchange.pace().await?;
        }
    }
    let limit = paging.limit;
    Err(Outcome::Unreadable(format!("it has more than {limit} pages; raise `limit` of <pages>, or ask for less")))
}

/// Waits out a partner's own limit so many times. To begin again would only meet that limit again, at the same page.
async fn fetch(exchange: &Exchange<'_>, url: &Url, key: &str, mut waits: u32) -> Result<Response, Outcome> {
    let (room, patience) = (&exchange.call.answer, exchange.call.request.timeout.map_or(Duration::MAX, Span::to_std));
    loop {
        let mut fetching = Box::pin(exchange.fetch(url, key));
        let answer = match timeout(patience, &mut fetching).await {
            Ok(answer) => answer,
            // It came in time, and waits for memory.
            Err(_) if room.arrived_at().is_some() => fetching.await,
            Err(_) => Err(Outcome::TimedOut),
        }?;
        let asked = answer.retry_after(now()).map(Span::to_std).filter(|_| answer.asks_to_come_back() && waits > 0);
        let Some(pause) = asked.filter(|pause| *pause <= LONGEST_WAIT) else { return Ok(answer) };
        drop(answer);
        room.await_more();
        sleep(pause).await;
        exchange.pace().await?;
        waits -= 1;
    }
}

/// Keeps the spelling of the parameters that stay, which a partner may have signed.
fn retain_parameters(url: &mut Url, keeps: impl Fn(&str, &str) -> bool) {
    let is_kept = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(name, value)| keeps(&name, &value));
    let query = url.query().map(|query| Vec::from_iter(query.split('&').filter(is_kept)).join("&"));
    url.set_query(query.as_deref().filter(|query| !query.is_empty()));
}

fn with_parameter(first: &Url, name: &str, value: &str) -> Url {
    let mut url = first.clone();
    retain_parameters(&mut url, |other, _| other != name);
    url.query_pairs_mut().append_pair(name, value);
    url
}

fn follow(current: &Url, next: &str) -> Result<Url, String> {
    let mut url = current.join(next).map_err(|error| format!("that is no URL: {error}"))?;
    if url.scheme() != current.scheme() || url.origin() != current.origin() {
        return Err("a call does not leave the scheme, host and port of its first page".to_owned());
    }
    endpoint::path(url.path()).map_err(|_| "its path could lead anywhere".to_owned())?;
    // An http or https URL takes any of these.
    url.set_username(current.username()).and(url.set_password(current.password())).ok();
    url.set_fragment(None);
    // The partner has put a credential in the link, which the request carries in a header anyway.
    retain_parameters(&mut url, |_, value| !value.contains(HIDDEN));
    Ok(url)
}
