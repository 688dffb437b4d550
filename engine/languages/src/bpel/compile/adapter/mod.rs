//! An operation that a vendor's files bind to a folder, a queue or a database. A dialect reads those files into an
//! [`Adapter`], and the rest is the same for all vendors.

mod field;
pub mod names;
mod native;
mod payload;
mod properties;
mod rows;

use std::sync::Arc;

use baton_model::{
    Call, Channel, Destination, Span, Value,
    connector::ConnectorCall,
    process::{Builder, Formula, Invoke},
};
use baton_xml::{Node, SourceNode};
pub use field::Field;
pub use payload::{Format, Payload};
pub use properties::Properties;
pub use rows::{Rows, Statement};

/// Those of an element of the compact language.
pub type Attributes = Vec<(&'static str, String)>;

/// The call that a connector makes of the values of `$body` and `$path`.
pub type Connected = Formula<[Value; 2], Call>;

/// Compiles an element of the compact language for a process in WS-BPEL. An error has the connector's own messages.
pub trait Connectors {
    /// Adds the source of a `receive` to the process.
    fn source(&self, element: &Node, process: &mut Builder) -> Result<Channel, String>;

    /// Adds to the process what a call needs. The `call` of the `Invoke` is not to be used.
    fn call(&self, element: &Node, process: &mut Builder) -> Result<(Invoke, ConnectorCall, Connected), String>;
}

pub struct Adapter {
    pub origin: SourceNode,
    pub transport: Transport,
    pub input: Payload,
    pub output: Option<Payload>,
    /// The properties under which the vendor's processes know the fields of a message, in both directions.
    pub aliases: Vec<(&'static str, Field)>,
    /// The file to which the reply to a file is written.
    pub reply: Option<Arc<Self>>,
}

pub enum Transport {
    /// A `receive` from a folder or a table.
    Source(Attributes),
    Messaging(Messaging),
    Write(Write),
    Sql {
        endpoint: String,
        statement: String,
    },
}

pub struct Messaging {
    pub destination: Destination,
    pub selector: Option<String>,
    pub priority: Option<u8>,
    pub ttl: Option<Span>,
    pub timeout: Option<Span>,
}

pub struct Write {
    pub endpoint: Option<String>,
    pub folder: String,
    pub name: names::FileName,
    pub mode: &'static str,
    /// What follows each message in the file.
    pub end: String,
    /// The properties of a message that override the folder and the name.
    pub overrides: [&'static str; 2],
}

impl Adapter {
    pub fn new(origin: SourceNode, transport: Transport, input: Payload) -> Self {
        Self { origin, transport, input, output: None, aliases: Vec::new(), reply: None }
    }
}

impl Messaging {
    pub fn new(destination: Destination) -> Self {
        Self { destination, selector: None, priority: None, ttl: None, timeout: None }
    }
}
