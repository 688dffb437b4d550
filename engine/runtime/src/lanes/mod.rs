//! What feeds turns: callers' requests (`requests`), and stored work as it falls due (`sources`, `agenda`).
//!
//! A lane never waits to fill a turn. It takes what is ready, so a lone input is quick and batches grow with load.

mod agenda;
mod alone;
mod requests;
mod sources;

pub use agenda::Agenda;
pub use requests::{RequestLane, serve_requests};
pub use sources::{Source, serve_sources};

/// Inputs in one turn. Most bring one or two keys, so this keeps within the limit on locks.
const MAX_INPUTS: usize = 128;
