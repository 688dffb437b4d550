//! The caller that the guard has let through, and what of a list it may see.

use std::{ops::Deref, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use baton_runtime::{
    Page,
    access::{Caller, Kind},
};

use super::{
    Context,
    problem::{Problem, Result},
};
use crate::auth::Unidentified;

/// How many items a limited token's list reads at a time.
const SCAN: usize = 1000;

/// What a handler works with: the server, and the caller that the guard has let through.
pub(crate) struct Api {
    pub(super) context: Arc<Context>,
    pub caller: Caller,
}

impl FromRequestParts<Arc<Context>> for Api {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Arc<Context>) -> Result<Self> {
        Ok(Self { context: context.clone(), caller: parts.extensions.get().cloned().ok_or(Unidentified::Missing)? })
    }
}

impl Deref for Api {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Api {
    /// For a limited token, the process must be its own, and exist.
    pub async fn check_process(&self, process: Option<&str>) -> Result<()> {
        let Some(name) = process.filter(|_| self.caller.names.is_limited()) else { return Ok(()) };
        self.caller.may_use(Kind::Process, name)?;
        Ok(self.runtime.deployments.check_deployed(name).await?)
    }
}

/// A page of the items that the caller may see. Its cursor is that of one of them, since a cursor may be a name.
pub async fn visible<Item, Cursor, Read: Future<Output = baton_runtime::Result<Page<Item, Cursor>>>>(
    caller: &Caller,
    (mut after, limit): (Option<Cursor>, usize),
    read: impl Fn(Option<Cursor>, usize) -> Read,
    cursor_if_shown: impl Fn(&Item) -> Option<Cursor>,
) -> Result<Page<Item, Cursor>> {
    if !caller.names.is_limited() {
        return Ok(read(after, limit).await?);
    }
    let mut items = Vec::new();
    loop {
        let page = read(after, SCAN).await?;
        items.extend(page.items.into_iter().filter(|item| cursor_if_shown(item).is_some()));
        after = page.next;
        if after.is_none() || items.len() > limit {
            let Page { items, next } = Page::cut(items, limit, &cursor_if_shown);
            return Ok(Page { items, next: next.flatten() });
        }
    }
}
