//! A connection's open transactions. They live in memory until they commit, so their size is bounded.

use std::collections::{BTreeSet, HashMap};

use baton_model::{Destination, Outgoing};
use baton_runtime::{
    ErrorKind,
    broker::{QueueName, Verdict},
    memory::Share,
};

use super::{
    error::{Error, Result},
    unsettled::{Delivery, Reference, SubscriptionId},
};

const MAX_OPEN: usize = 1000;
/// Of all of a connection's open transactions together.
const MAX_BYTES: usize = 64 << 20;
const MAX_MESSAGES: usize = 10_000;
/// What is beyond this comes out of the memory budget, so that others' large transactions never fail a small one.
const OWN_BYTES: usize = 1 << 20;

pub struct Transactions {
    open: HashMap<String, Transaction>,
    /// Of them all together.
    bytes: usize,
    messages: usize,
    share: Share,
}

#[derive(Default)]
pub struct Transaction {
    pub sends: Vec<(Destination, Outgoing)>,
    pub settlements: Vec<(Delivery, Verdict)>,
    /// Why it cannot commit.
    pub failure: Option<String>,
    bytes: usize,
    /// How many it has sent and settled. Those of a discarded queue still count, since `settled` keeps their names.
    messages: usize,
    /// Every name of the deliveries that it settles.
    settled: BTreeSet<Reference>,
}

impl Transactions {
    pub fn new(share: Share) -> Self {
        Self { open: HashMap::new(), bytes: 0, messages: 0, share }
    }

    pub fn begin(&mut self, name: &str) -> Result<()> {
        if self.open.contains_key(name) {
            return Err(Error::expected("a transaction that is not open already", name));
        }
        if self.open.len() >= MAX_OPEN {
            return Err(Error::Invalid(format!("expected at most {MAX_OPEN} open transactions; commit or abort some")));
        }
        self.open.insert(name.to_owned(), Transaction::default());
        Ok(())
    }

    /// Each of the `sends` takes about `weight` bytes.
    pub fn send(&mut self, name: &str, sends: Vec<(Destination, Outgoing)>, weight: usize) -> Result<()> {
        let transaction = self.open(name)?;
        let (bytes, messages) = (weight * sends.len(), sends.len());
        if transaction.failure.is_none() {
            transaction.sends.extend(sends);
            return self.grow(name, bytes, messages);
        }
        Ok(())
    }

    /// It then keeps nothing more that it is to send.
    pub fn doom(&mut self, name: &str, cause: String) {
        if let Some(transaction) = self.open.get_mut(name) {
            transaction.failure.get_or_insert(cause);
        }
    }

    /// The deliveries give up their credit, so that a transaction can be larger than the prefetch.
    pub fn settle(&mut self, name: &str, named: Reference, deliveries: Vec<Delivery>, verdict: Verdict) -> Result<()> {
        let transaction = self.open(name)?;
        // Committing would send the results of a message that is delivered again.
        if deliveries.is_empty() && !transaction.settled.contains(&named) {
            return Err(Error::Invalid(
                "expected a transaction to settle a delivery that is still open, found one that an acknowledgement, \
                 an abort or the end of its subscription has ended"
                    .into(),
            ));
        }
        let count = deliveries.len();
        for delivery in deliveries {
            transaction.settled.extend([Reference::Tag(delivery.tag), Reference::Message(delivery.message)]);
            transaction.settlements.push((Delivery { credit: None, ..delivery }, verdict));
        }
        self.grow(name, 0, count)
    }

    /// Gives what it had gathered, to be committed or not.
    pub fn end(&mut self, name: &str) -> Result<Transaction> {
        let transaction = self.open.remove(name).ok_or_else(|| not_open(name))?;
        self.share.resize(self.share.bytes().saturating_sub(transaction.bytes));
        (self.bytes, self.messages) = (self.bytes - transaction.bytes, self.messages - transaction.messages);
        Ok(transaction)
    }

    /// What they take of the memory budget.
    pub fn counted(&self) -> usize {
        self.share.bytes()
    }

    /// The subscription of each delivery that they have settled.
    pub fn sources(&self) -> impl Iterator<Item = SubscriptionId> {
        self.open.values().flat_map(|open| &open.settlements).map(|(delivery, _)| delivery.tag.subscription)
    }

    /// For a queue that has been discarded with its messages.
    pub fn forget(&mut self, queue: &QueueName) {
        for transaction in self.open.values_mut() {
            transaction.settlements.retain(|(delivery, _)| delivery.queue != *queue);
        }
    }

    pub fn open(&mut self, name: &str) -> Result<&mut Transaction> {
        self.open.get_mut(name).ok_or_else(|| not_open(name))
    }

    fn grow(&mut self, name: &str, bytes: usize, messages: usize) -> Result<()> {
        let transaction = self.open(name)?;
        (transaction.bytes, transaction.messages) = (transaction.bytes + bytes, transaction.messages + messages);
        (self.bytes, self.messages) = (self.bytes + bytes, self.messages + messages);
        self.check_size().inspect_err(|error| self.doom(name, error.to_string()))
    }

    fn check_size(&mut self) -> Result<()> {
        let Self { bytes, messages, .. } = *self;
        if bytes <= MAX_BYTES && messages <= MAX_MESSAGES {
            if self.share.try_grow(bytes.saturating_sub(OWN_BYTES + self.share.bytes())) {
                return Ok(());
            }
            let cause = "open transactions take all the memory that they may (--memory-budget); try again shortly";
            return Err(ErrorKind::Unavailable.because(cause).into());
        }
        let limit = format!("{MAX_MESSAGES} messages and {} MiB", MAX_BYTES >> 20);
        Err(Error::Invalid(format!("expected at most {limit} in open transactions, found more; commit more often")))
    }
}

fn not_open(name: &str) -> Error {
    Error::expected("a transaction that has begun", name)
}
