//! A turn's decision: facts in, changes out. It has no I/O, clock or randomness of its own.
//!
//! An [`input`] is prepared as a [`task`], which names the [`facts`] that it needs. The [`decision`] gives [`changes`] to
//! write, or asks for more facts. The runtime does that over PostgreSQL, and the [`sandbox`] over tables in memory.

pub mod answer;
pub mod backlogs;
pub mod catalog;
pub mod changes;
pub mod decision;
pub mod depth;
pub mod facts;
pub mod input;
pub mod instance;
pub mod listener;
pub mod memory;
pub mod notes;
pub mod observations;
pub mod order;
pub mod outbox;
pub mod patterns;
pub mod requests;
pub mod route;
pub mod sandbox;
pub mod survey;
pub mod task;
pub mod version;
pub mod view;
