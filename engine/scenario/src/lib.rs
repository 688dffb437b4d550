//! Scenarios: tests of processes that run on the runtime's sandbox, in virtual time.
//!
//! `read` turns a file into a `script`. `play` acts it out, with `partners` in place of the outside world, and `expect`
//! checks it. `explore` plays it in other orders, and `export` writes one from an instance's history.

mod compare;
mod content;
mod element;
mod expect;
mod explore;
mod export;
mod partners;
mod path;
mod play;
mod read;
mod script;

pub use explore::{Exploration, Race, explore};
pub use export::export;
pub use path::Reached;
pub use play::{FailedStep, Stage, Verdict, run};
pub use read::read;
pub use script::{Scenario, Suite};
