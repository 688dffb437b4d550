//! What one frame sends and settles, until it has taken effect.
//!
//! Others wait for the memory that a heavy body takes. So whenever its step has to wait for a client, the body is set
//! aside and its share is given back. A connection has at most one such body in memory.

use baton_model::Value;
use baton_runtime::{
    ErrorKind, Result, Runtime,
    broker::{Post, Recipients},
    memory::{Departure, Share},
};
use bytes::Bytes;
use tokio::{sync::OwnedSemaphorePermit, task::block_in_place};

use super::unsettled::Delivery;

/// A body that is in memory only while it has a share of what large messages may take.
pub struct HeavyBody {
    pub bytes: Departure,
    pub weight: usize,
}

impl HeavyBody {
    pub(super) async fn admit(self, runtime: &Runtime) -> Result<(Bytes, Share)> {
        let share = runtime.budget().large.take(self.weight).await;
        let unreadable = |error| ErrorKind::Internal.because(format!("a temporary file cannot be read back: {error}"));
        Ok((self.bytes.into_bytes().map_err(unreadable)?, share))
    }
}

#[derive(Default)]
pub struct Step {
    pub(super) post: Post,
    /// What its subscriptions get back once it is committed.
    pub(super) credit: Vec<OwnedSemaphorePermit>,
    pub(super) bodies: Bodies,
    /// What its transaction has settled, in case the commit is refused.
    pub(super) received: Vec<Delivery>,
    /// If its queue is full, only the later steps of this lane wait with it.
    pub(super) lane: Option<u64>,
}

/// How the bodies of a step's sends are counted.
#[derive(Default)]
pub(super) enum Bodies {
    /// Among the frames that have been read ahead.
    #[default]
    Light,
    /// As they were while their transaction was open.
    Committing { _share: Share },
    /// All the sends have the same one.
    Heavy(Share),
    /// The sends are without it.
    Aside(Box<Aside>),
}

pub(super) struct Aside {
    body: HeavyBody,
    content_type: Option<String>,
    recipients: Recipients,
}

impl From<Post> for Step {
    fn from(post: Post) -> Self {
        Self { post, ..Self::default() }
    }
}

impl Step {
    /// Makes one step of this and another that only settles.
    pub fn join(&mut self, mut other: Self) {
        self.post.settlements.append(&mut other.post.settlements);
        self.credit.append(&mut other.credit);
    }

    /// Says why it rejects what it settles.
    pub fn because(mut self, cause: &str) -> Self {
        let cause = Some(cause.into());
        self.post.settlements.iter_mut().for_each(|settlement| settlement.cause.clone_from(&cause));
        self
    }

    /// For sends whose one body is much larger than their frame was, with its share of what large messages may take.
    pub fn with_heavy_body(self, share: Share) -> Self {
        Self { bodies: Bodies::Heavy(share), ..self }
    }

    pub(super) fn is_commit(&self) -> bool {
        matches!(self.bodies, Bodies::Committing { .. })
    }

    pub(super) fn is_aside(&self) -> bool {
        matches!(self.bodies, Bodies::Aside(_))
    }

    /// Does nothing unless it has a heavy body in memory.
    pub(super) fn set_aside(&mut self, runtime: &Runtime) {
        let (Bodies::Heavy(share), Some((_, first))) = (&self.bodies, self.post.sends.first()) else { return };
        let (recipients, (content_type, bytes)) =
            block_in_place(|| (runtime.broker.recipients(&self.post), first.body.stored()));
        let body = HeavyBody { bytes: runtime.budget().departure(bytes.clone()), weight: share.bytes() };
        let aside = Aside { body, content_type: content_type.map(String::from), recipients };
        self.set_body(&Value::null());
        self.bodies = Bodies::Aside(Box::new(aside));
    }

    /// Fails as [`ErrorKind::Full`] if its queues still have no room. Any other failure is the end of the step.
    pub(super) async fn bring_back(&mut self, runtime: &Runtime) -> Result<()> {
        let Bodies::Aside(aside) = &self.bodies else { return Ok(()) };
        // Whatever else is wrong, committing will find it.
        if let Some(full) =
            runtime.broker.check_room(&aside.recipients).await.err().filter(|it| it.kind == ErrorKind::Full)
        {
            return Err(full);
        }
        if let Bodies::Aside(aside) = std::mem::take(&mut self.bodies) {
            let (bytes, share) = aside.body.admit(runtime).await?;
            self.set_body(&Value::from_stored(aside.content_type.as_deref(), bytes));
            self.bodies = Bodies::Heavy(share);
        }
        Ok(())
    }

    fn set_body(&mut self, body: &Value) {
        self.post.sends.iter_mut().for_each(|(_, message)| message.body = body.clone());
    }
}
