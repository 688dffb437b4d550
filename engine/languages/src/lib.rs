//! The compilers of the two languages, compact and WS-BPEL.
//!
//! Both give a [`Process`](baton_model::Process), with every expression as a function of the instance's variables. So
//! whatever runs processes needs nothing from here.

mod bpel;
mod compact;
mod deployment;
mod json_schema;
pub mod library;
mod overlay;
mod query;
mod untyped;

pub use bpel::vendors::PLAN;
pub use compact::connector;
pub use deployment::{compile, recheck, recompile};

/// Of the compact language, and in WS-BPEL of Baton's own faults.
const NAMESPACE: &str = "urn:baton:process";
