//! What unmatched messages are looked up by: the likenesses of their keys and ids.
//!
//! A search works these out for the messages that lack them, so that no turn pays for it and no message is read twice.
//! The index only narrows a search down. A message that is not in it yet is read like one that it names.

use std::{collections::BTreeSet, time::Duration};

use baton_core::{Address, Envelope, Result, Signal, key::likeness};
use baton_decide::{Catalog, RoutedMessage};
use baton_model::Message;
use baton_store::{self as store, locks::DeploymentLock};
use tokio::time::Instant;

use super::Instances;
use crate::node::{Purpose, compute};

/// How long one search goes on indexing.
const PATIENCE: Duration = Duration::from_secs(2);
/// A shorter key is one slip away from too many others, and a longer one is not typed.
const TYPED_LENGTHS: std::ops::RangeInclusive<usize> = 3..=40;

pub fn of_ids(message: &Message) -> impl Iterator<Item = String> + use<> {
    let correlation = message.fields.correlation_id.as_deref().map(likeness);
    correlation.into_iter().chain([likeness(&message.id.to_string())])
}

fn of(catalog: &Catalog, address: Option<Address>, envelope: Envelope) -> Vec<String> {
    let mut terms = BTreeSet::from_iter(of_ids(&envelope.message));
    if let Some(address) = address {
        // A message whose keys cannot be computed is found by its ids.
        let keys = compute(|| {
            let incoming = RoutedMessage::new(address, envelope);
            let claims = incoming.routing(catalog).routes.iter().flat_map(|route| &route.claims);
            Ok(Vec::from_iter(claims.flat_map(|claim| &claim.key.key.0).map(|part| likeness(part))))
        });
        terms.extend(keys.unwrap_or_default());
    }
    Vec::from_iter(terms)
}

/// The likenesses of all that one slip could make of the value: a character left out, added, changed, or swapped with
/// the next. Its own is among them.
pub fn with_typos(value: &str) -> BTreeSet<String> {
    let right = Vec::from_iter(likeness(value).chars());
    let mut all = vec![right.clone()];
    if TYPED_LENGTHS.contains(&right.len()) {
        let alphabet = BTreeSet::from_iter(('0'..='9').chain('a'..='z').chain(right.iter().copied()));
        for at in 0..=right.len() {
            let (before, after) = right.split_at(at);
            let rests = [Some(after), after.get(1..)].into_iter().flatten();
            all.extend(rests.flat_map(|rest| alphabet.iter().map(move |other| [before, &[*other], rest].concat())));
            all.extend(after.get(1..).map(|rest| [before, rest].concat()));
            if let [one, next, rest @ ..] = after {
                all.push([before, &[*next, *one], rest].concat());
            }
        }
    }
    all.into_iter().map(|characters| likeness(&String::from_iter(characters))).collect()
}

/// Indexes the dead letters, or else the held messages, that are new.
pub async fn catch_up(instances: &Instances, dead: bool) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE
        && store::terms::any_missing(&mut *instances.database.connection().await?, dead).await?
    {
        // With the deployment lock, the keys are those of the versions that are active at the commit.
        let mut work = instances.database.begin(Purpose::Query, DeploymentLock::Shared).await?;
        let (catalog, mut indexed) = (work.view.catalog.clone(), Vec::new());
        if dead {
            for one in store::terms::lock_dead_letters(&mut work.db).await? {
                // Consumers pass over it meanwhile.
                work.outbox.signals.insert(Signal::Queue(one.queue.clone()));
                indexed.push((Some(one.queue), one.seq, of(&catalog, one.envelope.origin.clone(), one.envelope)));
            }
        } else {
            let held = store::terms::lock_held(&mut work.db).await?.into_iter();
            indexed.extend(held.map(|(seq, row)| (None, seq, of(&catalog, Some(row.address), row.envelope))));
        }
        if indexed.is_empty() {
            break;
        }
        store::terms::save(&mut work.db, dead, &indexed).await?;
        work.commit().await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_is_one_slip() {
        let typos = with_typos("4711");
        assert!(["4711", "4171", "47111", "471", "4712", "x4711"].iter().all(|typo| typos.contains(*typo)));
        assert!(["1147", "47", "471111", "4822"].iter().all(|other| !typos.contains(*other)));
        assert_eq!(with_typos("17").len(), 1);
    }
}
