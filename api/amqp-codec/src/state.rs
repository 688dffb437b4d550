//! What becomes of a delivery, and the messages by which a client controls its transactions.

use std::fmt;

use crate::{
    decode::{self, Value},
    encode::Encoder,
    error::{Condition, Error, Result, malformed},
    fields::Fields,
};

/// What a consumer says of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Rejected,
    Released,
    Modified { failed: bool, undeliverable: bool },
}

/// Baton counts them from 1, so 0 stands for any that it has not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TransactionId(pub u64);

impl TransactionId {
    fn read(value: Value) -> Option<Self> {
        value.binary().map(|bytes| Self(bytes.try_into().map_or(0, u64::from_be_bytes)))
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The state of a delivery. The default has no outcome yet, and is in no transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub outcome: Option<Outcome>,
    pub transaction: Option<TransactionId>,
}

impl State {
    pub(crate) fn read(value: Value) -> Result<Self> {
        let Value::Described(Some(0x34), list) = value else {
            return Ok(Self { outcome: Outcome::read(value)?, transaction: None });
        };
        let fields = Fields::of(list)?;
        let transaction = Some(fields.required(0, "txn-id", TransactionId::read)?);
        Ok(Self { outcome: Outcome::read(fields.0[1].value)?, transaction })
    }
}

impl Outcome {
    pub(crate) fn read(value: Value) -> Result<Option<Self>> {
        Ok(Some(match value {
            Value::Null | Value::Described(Some(0x23), _) => return Ok(None),
            Value::Described(Some(0x24), _) => Self::Accepted,
            Value::Described(Some(0x25), _) => Self::Rejected,
            Value::Described(Some(0x26), _) => Self::Released,
            Value::Described(Some(0x27), list) => {
                let fields = Fields::of(list)?;
                let (failed, undeliverable) =
                    (fields.flag(0, "delivery-failed")?, fields.flag(1, "undeliverable-here")?);
                Self::Modified { failed, undeliverable }
            }
            _ => return Err(malformed("expected accepted, rejected, released or modified as an outcome")),
        }))
    }
}

/// The description of the error in a `rejected`, or else its condition.
pub(crate) fn cause_of_rejection(state: Value<'_>) -> Option<&str> {
    let Value::Described(Some(0x25), rejected) = state else { return None };
    let Value::Described(_, error) = Fields::of(rejected).ok()?.0[0].value else { return None };
    let [condition, description, ..] = Fields::of(error).ok()?.0;
    description.value.text().filter(|text| !text.is_empty()).or(condition.value.text())
}

/// A message to the coordinator of transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Declare,
    Discharge { transaction: TransactionId, commits: bool },
}

impl Control {
    pub fn read(mut payload: &[u8]) -> Result<Self> {
        while !payload.is_empty() {
            let Value::Described(Some(0x77), body) = decode::read(&mut payload)?.value else { continue };
            match decode::value(body)? {
                Value::Described(Some(0x31), list) if matches!(Fields::of(list)?.0[0].value, Value::Null) => {
                    return Ok(Self::Declare);
                }
                Value::Described(Some(0x31), _) => {
                    let cause = "distributed transactions are not supported; declare a local one, without a global-id";
                    return Err(Condition::NotImplemented.because(cause));
                }
                Value::Described(Some(0x32), list) => {
                    let fields = Fields::of(list)?;
                    let transaction = fields.required(0, "txn-id", TransactionId::read)?;
                    return Ok(Self::Discharge { transaction, commits: !fields.flag(1, "fail")? });
                }
                _ => break,
            }
        }
        Err(malformed("expected declare or discharge as the body of a message to the coordinator"))
    }
}

impl Encoder<'_> {
    pub fn outcome(&mut self, outcome: Outcome) -> &mut Self {
        match outcome {
            Outcome::Accepted => self.described(0x24).fixed(0x45, &[]),
            Outcome::Rejected => self.described(0x25).fixed(0x45, &[]),
            Outcome::Released => self.described(0x26).fixed(0x45, &[]),
            Outcome::Modified { failed, undeliverable } => {
                self.described(0x27).list(|list| _ = list.boolean(failed).boolean(undeliverable))
            }
        }
    }

    pub fn transaction(&mut self, id: TransactionId) -> &mut Self {
        self.binary(&id.0.to_be_bytes())
    }

    pub fn error(&mut self, error: &Error) -> &mut Self {
        self.described(0x1D).list(|list| {
            list.symbol(error.condition.symbol()).string(&error.description);
            if error.condition == Condition::ContainerInUse {
                list.map(|info| _ = info.symbol("invalid-field").symbol("container-id"));
            }
        })
    }
}
