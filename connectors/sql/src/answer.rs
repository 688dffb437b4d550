//! Gathers the result of a call as a JSON array, within the limit and the memory budget.

use std::io::Write;

use baton_connector::{AnswerRoom, async_trait, memory::Arrival};
use baton_model::{Value, json, value::JSON};
use jaq_json::{Num, Val};

use crate::{
    failure::Failure,
    session::{Done, Output},
    statement::Kind,
    values::Row,
};

const CHUNK: usize = 32 << 10;

pub struct Answer<'c> {
    room: &'c AnswerRoom,
    arrival: Arrival,
    /// What is yet to be added to the arrival.
    text: Vec<u8>,
    limit: usize,
    kind: Kind,
    is_empty: bool,
}

fn no_room(error: std::io::Error) -> Failure {
    Failure::Unreadable(format!("the result cannot be kept: {error}"))
}

impl<'c> Answer<'c> {
    pub fn new(room: &'c AnswerRoom, limit: usize, kind: Kind) -> Self {
        Self { room, arrival: room.arrival(0), text: vec![b'['], limit, kind, is_empty: true }
    }

    async fn add(&mut self, item: &Val) -> Result<(), Failure> {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        write!(self.text, "{comma}{item}")?;
        if self.arrival.length() + self.text.len() >= self.limit {
            return Err(Failure::too_large(self.limit));
        } else if self.text.len() >= CHUNK {
            self.arrival.push(&std::mem::take(&mut self.text)).await.map_err(no_room)?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Value, Failure> {
        self.text.push(b']');
        admit(self.room, self.arrival, &self.text).await
    }
}

/// Adds the `rest` of a result, and waits for room in memory.
pub async fn admit(room: &AnswerRoom, mut arrival: Arrival, rest: &[u8]) -> Result<Value, Failure> {
    arrival.push(rest).await.map_err(no_room)?;
    let bytes = room.admit(arrival).await.map_err(no_room)?;
    Value::received(Some(JSON), bytes.into()).map_err(|error| Failure::Unreadable(format!("in the result, {error}")))
}

#[async_trait]
impl Output for Answer<'_> {
    fn limit(&self) -> usize {
        self.limit
    }

    async fn row(&mut self, row: Row) -> Result<(), Failure> {
        match row.flaw {
            Some(cause) => Err(Failure::Unreadable(cause)),
            None => self.add(&row.values).await,
        }
    }

    async fn done(&mut self, done: Done) -> Result<(), Failure> {
        if done.columns.is_some() || self.kind == Kind::Procedure {
            return Ok(());
        }
        let numbers = [("rowCount", Some(done.count)), ("insertId", done.insert_id)].into_iter();
        self.add(&json::object(numbers.filter_map(|(name, n)| Some((name, Val::Num(Num::from_integral(n?))))))).await
    }
}
