//! The task that shows a subscription the messages of a queue, without taking them.

use std::{collections::VecDeque, time::Duration};

use baton_runtime::{
    Envelope, Result,
    broker::{MessageFilter, Portion},
};
use tokio::time::timeout;

use super::{
    delivery::{DeliveryTask, LARGEST_BATCH, Sink},
    unsettled::Tag,
};

/// How often a browser that has seen all the messages looks for later ones.
const PERIOD: Duration = Duration::from_millis(500);

impl<S: Sink> DeliveryTask<S> {
    /// One that `follows` the queue goes on with the messages that come later.
    pub async fn browse(&self, filter: MessageFilter, follows: bool) -> Result<()> {
        let (mut tag, mut after) = (Tag { subscription: self.subscription, number: 0 }, None);
        loop {
            let allowance = self.flow.now();
            if follows && allowance.left() == 0 {
                let Some(()) = self.rest(allowance).await else { return Ok(()) };
                continue;
            }
            let Some(Some(room)) = self.unless_stopped(self.sink.room()).await else { return Ok(()) };
            let page = self.runtime.broker.browse(&self.queue, &filter, Portion::new(after, LARGEST_BATCH).small());
            let Some((page, share)) = self.unless_stopped(page).await.transpose()? else { return Ok(()) };
            after = page.next.or(page.items.last().map(|last| last.seq)).or(after);
            let is_empty = page.items.is_empty();
            let shown = page.items.into_iter().filter(|one| one.leased || one.hidden_until.is_none());
            let mut shown = VecDeque::from_iter(shown.map(|mut queued| {
                queued.envelope.message.delivery_count += u32::from(!queued.leased);
                queued.envelope
            }));
            let not_taken = shown.iter().position(|one| !self.sink.takes(one));
            shown.truncate(not_taken.unwrap_or(shown.len()));
            self.show(room, &mut shown, &mut tag);
            drop(share);
            while !shown.is_empty() {
                let allowance = self.flow.now();
                let room = match allowance.left() {
                    0 => self.rest(allowance).await.map(|()| None),
                    _ => self.unless_stopped(self.sink.room()).await.flatten().map(Some),
                };
                let Some(room) = room else { return Ok(()) };
                room.into_iter().for_each(|room| self.show(room, &mut shown, &mut tag));
            }
            if not_taken.is_some() {
                self.stop_at_message().await;
                return Ok(());
            }
            match page.next {
                Some(_) => {}
                None if !follows => {
                    self.unless_stopped(self.sink.end_browsing()).await;
                    return Ok(());
                }
                None if !is_empty => {}
                None if allowance.drains => _ = self.rest(allowance).await,
                None => _ = self.unless_stopped(timeout(PERIOD, self.flow.until_narrowed(allowance))).await,
            }
        }
    }

    fn show(&self, room: S::Room, shown: &mut VecDeque<Envelope>, tag: &mut Tag) {
        if !shown.is_empty() && self.flow.now().left() > 0 {
            let mut messages = std::iter::from_fn(|| {
                let next = shown.pop_front_if(|_| self.flow.take())?;
                tag.number += 1;
                Some((next, *tag))
            });
            self.sink.write(room, &mut messages, None);
        }
    }
}
