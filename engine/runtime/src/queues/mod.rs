//! What a unit of work can do to the messages in queues, for turns and for consumers alike.

mod deliver;
mod rate;
mod settle;
mod sweep;
mod withdraw;

pub(crate) use deliver::{Left, Offer, deliver, deliver_first, deliver_new, ended_elsewhere, is_plain_queue};
pub(crate) use rate::Allowance;
pub(crate) use settle::{settle, settlement_of};
pub(crate) use sweep::sweep;
pub(crate) use withdraw::withdraw;
