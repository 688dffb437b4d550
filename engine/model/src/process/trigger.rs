//! The sources that Baton itself drives. Each feeds a channel of its own, so routing treats it like any other.

use std::sync::Arc;

use baton_xml::Position;

use crate::{Span, file::FilePath, records::Layout, schedule::Plan};

#[derive(Debug)]
pub struct Schedule {
    /// As the API knows it, which is the same in every version.
    pub name: Arc<str>,
    /// The channel of its ticks. It is not among the process's operations, so nobody else can call it.
    pub operation: Arc<str>,
    pub plan: Plan,
}

#[derive(Debug)]
pub struct Directory {
    pub path: FilePath,
    /// The queue that its records pass through.
    pub queue: Arc<str>,
    pub reading: Reading,
    pub position: Position,
}

#[derive(Debug, PartialEq)]
pub struct Reading {
    /// Of the files' names.
    pub pattern: String,
    /// How long a file must stay unchanged before it is read.
    pub settle: Span,
    /// How many records may be read and not yet dealt with.
    pub max_ahead: Option<u64>,
    pub layout: Layout,
}
