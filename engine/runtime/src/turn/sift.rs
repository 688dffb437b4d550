//! Reading parked messages for selectors, in a turn that has no room for those that they do not choose.

use std::collections::{BTreeMap, BTreeSet};

use baton_core::{PageRequest, Result, Seq};
use baton_decide::{Facts, Needs, TURN_BYTES};
use baton_model::{Message, selector::Selector};
use baton_store::{self as store, Connection};

use crate::node::compute;

/// The most messages that are in memory at once, to be looked at.
const AT_ONCE: usize = 1024;

/// Sifts those of the pages that may and must be, and gives the others.
pub async fn sift_pages(db: &mut Connection, facts: &mut Facts, needs: &Needs) -> Result<Vec<PageRequest>> {
    let (mut others, is_full) = (BTreeSet::new(), !needs.sieves.is_empty() && facts.size() >= facts.room());
    for request in &needs.pages {
        match needs.sieves.get(request).filter(|_| is_full) {
            Some(selectors) => sift(db, facts, *request, selectors).await?,
            None => _ = others.insert(*request),
        }
    }
    facts.page_reads += usize::from(others.is_empty() && !needs.pages.is_empty());
    Ok(Vec::from_iter(others))
}

/// It looks for twice as many messages each time that the turn has had to decide again.
async fn sift(db: &mut Connection, facts: &mut Facts, mut request: PageRequest, selectors: &[Selector]) -> Result<()> {
    let selectors = BTreeMap::from_iter(selectors.iter().map(|selector| (selector.text(), selector)));
    let is_chosen = |message: &Message| selectors.values().any(|selector| selector.matches(message));
    let mut wanted = 1_usize << facts.page_reads.min(16);
    while wanted > 0 && request.after < Seq::MAX {
        let page = store::parked::pages(db, &[request], AT_ONCE).await?.concat();
        let mut room = TURN_BYTES as i64;
        let fits = |(_, size): &&(Seq, i64)| {
            let has_room = room > 0;
            room -= size;
            has_room
        };
        let seqs = Vec::from_iter(page.iter().take_while(fits).map(|(seq, _)| *seq));
        request.after = seqs.last().copied().unwrap_or(Seq::MAX);
        let mut rows = store::parked::read(db, &seqs).await?;
        compute(|| {
            rows.retain(|(seq, row)| !facts.parked.contains_key(seq) && is_chosen(&row.envelope.message));
            Ok(())
        })?;
        wanted = wanted.saturating_sub(rows.len());
        rows.into_iter().for_each(|(seq, row)| facts.add_parked(seq, row));
    }
    let sifted = facts.sifted_through.entry((request.key, request.subset)).or_default();
    for text in selectors.into_keys() {
        let through = sifted.entry(text.to_owned()).or_default();
        *through = request.after.max(*through);
    }
    Ok(())
}
