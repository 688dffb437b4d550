//! A message that an operator gives to an instance, whatever keys it has.
//!
//! Everything else about it must fit: its channel, the selector and the schema. It stays as it was sent, and initiates
//! the sets that it would have initiated anyway.

use std::collections::BTreeMap;

use baton_model::{
    Message, Process,
    process::{Correlation, InboundId, Initiate, Key},
};

use crate::{
    Delivery, Rejection, SetKey,
    agenda::Op,
    correlation,
    frame::FrameId,
    inbound,
    machine::{Done, Machine},
    tree::Tree,
};

/// With `keys`, only a wait that has them all is considered.
pub(crate) fn deliver(m: &mut Machine, delivery: Delivery, keys: &[SetKey]) -> Result<(), Rejection> {
    let (tree, process) = (&m.state.tree, m.process);
    // The oldest wait for each combination of keys.
    let (mut takers, mut misfit) = (BTreeMap::new(), None);
    for (id, frame) in tree.iter().filter(|(_, frame)| !frame.halted) {
        for wait in frame.waits.iter().filter(|wait| process[wait.inbound].channels.contains(&delivery.channel)) {
            let its_keys = correlation::keys(tree, process, id, wait.inbound);
            if !keys.iter().all(|key| its_keys.iter().any(|its| its.set == key.set && its.key.matches(&key.key))) {
                continue;
            }
            if !wait.selects(process, &delivery.message) {
                misfit = Some(format!("it does not meet the selector {}", wait.selector(process).unwrap_or_default()));
            } else if let Err(cause) = check(tree, process, id, wait.inbound, &delivery.message) {
                misfit = Some(cause);
            } else {
                let taker = (wait.serial, id, wait.inbound);
                let oldest = takers.entry(its_keys).or_insert(taker);
                *oldest = taker.min(*oldest);
            }
        }
    }
    if takers.len() > 1 {
        let show = |keys: &Vec<SetKey>| {
            Vec::from_iter(keys.iter().map(|one| format!("{} = {}", one.set, one.key))).join(" and ")
        };
        return Err(Rejection::SeveralWaits(takers.keys().take(5).map(show).collect()));
    }
    let Some((_, id, inbound)) = takers.into_values().next() else {
        return Err(misfit.map_or(Rejection::NotAwaited(delivery.channel), Rejection::Misfit));
    };
    inbound::record(m, id, inbound, &delivery);
    inbound::hand_over(m, id, inbound, delivery.message, Op::Initiate);
    Ok(())
}

/// Says why the wait could not go on with the message.
fn check(tree: &Tree, process: &Process, id: FrameId, inbound: InboundId, message: &Message) -> Result<(), String> {
    if let Some(schema) = &process[inbound].schema {
        schema
            .check(&message.body)
            .map_err(|cause| format!("its body is not valid against {}: {cause}", schema.file))?;
    }
    let has_key = |used: Correlation| -> Result<Key, String> {
        let set = &process[used.set].name;
        used.key.of(message).map_err(|fault| format!("it has no key to initiate the set {set}: {}", fault.message))
    };
    initiated(tree, process, id, inbound).into_iter().try_for_each(|used| has_key(used).map(drop))
}

/// All the inbound's correlations but those that only compare the message's key with the instance's.
fn initiated(tree: &Tree, process: &Process, id: FrameId, inbound: InboundId) -> Vec<Correlation> {
    let initiates =
        |used: &&Correlation| used.initiate == Initiate::Yes || correlation::key(tree, process, id, used.set).is_none();
    process[inbound].correlations.iter().filter(initiates).cloned().collect()
}

pub(crate) fn initiate(m: &mut Machine, id: FrameId, inbound: InboundId, message: &Message) -> Done {
    let correlations = initiated(&m.state.tree, m.process, id, inbound);
    correlation::apply(m, id, &correlations, message)?;
    m.push(id, Op::Bind(inbound, Box::new(message.clone())));
    Ok(())
}
