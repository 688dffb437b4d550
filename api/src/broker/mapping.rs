//! What a protocol provides to be served: the meaning of its frames.

use std::ops::ControlFlow;

use tokio::time::Instant;

use super::{connection::Connection, error::Error, step::Step};

pub trait Mapping {
    type Frame;
    /// What a frame is confirmed by, if its client has asked for that.
    type Receipt;
    /// An error as the client is told of it.
    type Refusal: From<Error>;

    /// When a commit is refused, the client keeps what the transaction has received, and delivers it again by itself.
    const KEEPS_ROLLED_BACK: bool = false;

    fn receipt(frame: &Self::Frame) -> Option<Self::Receipt>;

    /// Whether a client that has gone without this receipt is sure to repeat the frame, or to report it as failed.
    fn is_awaited(_: &Self::Receipt) -> bool {
        false
    }

    /// Whether the frame is for [`Self::act`], and not for [`Self::step`].
    fn is_barrier(frame: &Self::Frame) -> bool;

    /// The client's session, if the protocol has several on one connection.
    fn lane(&self, _: &Self::Frame) -> Option<u64> {
        None
    }

    async fn step(&mut self, connection: &mut Connection, frame: &Self::Frame) -> Result<Step, Self::Refusal>;

    /// Confirms the frame itself, unless it is the client's last.
    async fn act(&mut self, connection: &mut Connection, frame: &Self::Frame)
    -> Result<ControlFlow<()>, Self::Refusal>;

    async fn confirm(&mut self, receipts: &mut (dyn Iterator<Item = &Self::Receipt> + Send));

    /// Writes something that the client ignores, if that needs no wait.
    fn probe(&self);

    /// Adds which frame the refusal is about.
    fn blame(refusal: Self::Refusal, receipt: Option<Self::Receipt>) -> Self::Refusal;

    /// Tells the client that one frame is refused, if the connection can go on without it. Otherwise it gives the refusal back.
    async fn refuse(&mut self, refusal: Self::Refusal) -> Result<(), Self::Refusal> {
        Err(refusal)
    }

    /// When [`Self::check`] is due, if it is.
    fn next_check(&self) -> Option<Instant> {
        None
    }

    /// Does what no frame asks for. It is called between frames.
    async fn check(&mut self, _: &mut Connection) -> Result<(), Self::Refusal> {
        Ok(())
    }
}
