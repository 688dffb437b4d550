//! Runs one search on one connection, page by page. Its answer is all the entries, or else a failure.

use baton_connector::{Call, Endpoint, Outcome, memory::Arrival};
use baton_model::{Response, Value, connector::Decline, json, value::JSON};
use ldap3::{
    Ldap, LdapError, LdapResult, SearchOptions,
    asn1::parse_tag,
    controls::{Control, ControlType, PagedResults},
};

use crate::{
    entry,
    failure::{describe, explain},
    search::{Scope, Search},
};

const SIZE_LIMIT_EXCEEDED: u32 = 4;
const REFERRAL: u32 = 10;
const BUSY: u32 = 51;
const UNAVAILABLE: u32 = 52;

pub struct Searching<'a> {
    pub call: &'a Call,
    pub endpoint: &'a Endpoint,
    pub search: &'a Search,
    pub base: &'a str,
    pub page_size: u16,
    pub max_bytes: usize,
}

pub enum Failure {
    /// The connection is of no further use, and another may do better.
    Lost(String),
    /// With whether the server has ended the search, so that the connection can be used again.
    Failed(Outcome, bool),
}

impl From<LdapError> for Failure {
    fn from(error: LdapError) -> Self {
        Self::Lost(explain(error))
    }
}

fn declined(code: u32, message: String, referrals: &[String]) -> Outcome {
    let listed = ("referrals", referrals.iter().map(json::string).collect());
    let body = (!referrals.is_empty()).then(|| Value::from_json(json::object([listed])));
    Outcome::Declined(Box::new(Decline { code: code.to_string(), message, body }))
}

pub fn unreadable(cause: impl ToString) -> Failure {
    Failure::Failed(Outcome::Unreadable(cause.to_string()), false)
}

/// The server's token for the next page, which is empty after the last. `None` if it is malformed.
fn cookie(result: &LdapResult) -> Option<Vec<u8>> {
    let paging = result.ctrls.iter().find(|Control(kind, _)| matches!(kind, Some(ControlType::PagedResults)));
    let Some(Control(_, control)) = paging else { return Some(Vec::new()) };
    parse_tag(control.val.as_ref()?).ok()?.1.expect_constructed()?.pop()?.expect_primitive()
}

impl Searching<'_> {
    pub async fn run(&self, ldap: &mut Ldap) -> Result<Outcome, Failure> {
        let (mut answer, mut count, mut token) = (self.call.answer.arrival(0), 0, Vec::new());
        answer.push(b"[").await.map_err(unreadable)?;
        loop {
            let result = self.page(ldap, token, &mut answer, &mut count).await?;
            if result.rc != 0 {
                return Err(Failure::Failed(self.failure(&result, count), !matches!(result.rc, BUSY | UNAVAILABLE)));
            }
            token = cookie(&result).ok_or_else(|| unreadable("its control for paging is malformed"))?;
            if token.is_empty() {
                break;
            }
            self.pace().await?;
        }
        answer.push(b"]").await.map_err(unreadable)?;
        let bytes = self.call.answer.admit(answer).await.map_err(unreadable)?;
        Ok(Outcome::Answered(Response::new(200, Some(Value::from_body(JSON, bytes)))))
    }

    /// Waits until a further request may be made.
    pub async fn pace(&self) -> Result<(), Failure> {
        self.call.pace.next_request(Some(self.endpoint)).await.map_err(|outcome| Failure::Failed(outcome, false))
    }

    pub fn check_size(&self, bytes: usize) -> Result<(), Failure> {
        match bytes > self.max_bytes {
            true => Err(unreadable(format!("its entries are more than the limit of {} bytes", self.max_bytes))),
            false => Ok(()),
        }
    }

    async fn page(
        &self,
        ldap: &mut Ldap,
        cookie: Vec<u8>,
        answer: &mut Arrival,
        count: &mut u32,
    ) -> Result<LdapResult, Failure> {
        let search = self.search;
        let scope = match search.scope {
            Scope::Base => ldap3::Scope::Base,
            Scope::One => ldap3::Scope::OneLevel,
            Scope::Sub => ldap3::Scope::Subtree,
        };
        if self.page_size > 0 {
            ldap.with_controls(PagedResults { size: self.page_size.into(), cookie });
        }
        ldap.with_search_options(SearchOptions::new().sizelimit(search.limit as i32 + 1));
        let mut stream = ldap.streaming_search(self.base, scope, &search.filter, &search.attributes).await?;
        while let Some(found) = stream.next().await? {
            if found.is_ref() && !search.ignores_referrals {
                let urls = entry::texts(found.0);
                let way_out = "search there too, or say referrals=\"ignore\"";
                let message = format!("more entries may be at {}; {way_out}", urls.join(" or "));
                return Err(Failure::Failed(declined(REFERRAL, message, &urls), false));
            } else if found.is_ref() || found.is_intermediate() {
                continue;
            }
            *count += 1;
            if *count > search.limit {
                let message =
                    format!("it has more than {} such entries; narrow the search or raise `limit`", search.limit);
                return Err(Failure::Failed(declined(SIZE_LIMIT_EXCEEDED, message, &[]), false));
            }
            let (dn, mut attributes) = entry::parts(found.0).ok_or_else(|| unreadable("an entry is malformed"))?;
            self.complete(ldap, &dn, &mut attributes).await?;
            let json = entry::json(dn, attributes, search).map_err(unreadable)?;
            self.check_size(answer.length() + json.len() + 2)?;
            answer.push(if *count > 1 { b"," } else { b"" }).await.map_err(unreadable)?;
            answer.push(&json).await.map_err(unreadable)?;
        }
        Ok(stream.finish().await)
    }

    fn failure(&self, result: &LdapResult, count: u32) -> Outcome {
        let message = match result.rc {
            BUSY | UNAVAILABLE => return Outcome::Unreachable(describe(result)),
            SIZE_LIMIT_EXCEEDED => format!("it has more such entries than the {count} that it gives to this user"),
            REFERRAL => format!("{} is at {}, and Baton follows no referral", self.base, result.refs.join(" or ")),
            _ => format!("{}, in a search of {}", describe(result), self.base),
        };
        declined(result.rc, message, &result.refs)
    }
}
