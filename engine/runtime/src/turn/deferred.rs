//! The inputs that a turn puts aside because their process cannot run. They keep their order and their times, and are
//! out of the way of other processes' work until they are released.

use std::{collections::BTreeSet, sync::Arc};

use super::Input;
use crate::{Result, store, work::Work};

#[derive(Default)]
pub struct Deferred {
    /// All for which the turn has kept something, if only by leaving a message where it is.
    pub processes: BTreeSet<Arc<str>>,
    /// Mail and wake-ups, each by its place among the turn's inputs, with its process.
    pub inputs: Vec<(usize, Arc<str>)>,
}

impl Deferred {
    pub async fn write(&self, work: &mut Work<'_>, inputs: &[Input]) -> Result<()> {
        let (mut letters, mut wakes) = (Vec::new(), Vec::new());
        for (index, process) in &self.inputs {
            match &inputs[*index] {
                Input::Mail { seq, arrived_at, mail } => letters.push((*seq, *arrived_at, mail, &**process)),
                other => wakes.extend(other.instance()),
            }
        }
        store::mail::put_back(&mut work.db, &letters).await?;
        store::waiting::defer_wakes(&mut work.db, &wakes).await?;
        store::waiting::mark(&mut work.db, &Vec::from_iter(self.processes.iter().map(|name| &**name))).await
    }
}
