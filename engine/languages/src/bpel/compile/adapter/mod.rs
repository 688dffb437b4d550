//! An operation that a vendor's files bind to a folder, a queue or a database. A dialect reads those files into an
//! [`Adapter`], and the rest is the same for all vendors.

mod field;
pub mod names;
mod native;
mod payload;
mod properties;
mod rows;

use baton_model::{Destination, Span};
use baton_xml::SourceNode;
pub use field::Field;
pub use payload::{Format, Payload};
pub use properties::Properties;
pub use rows::{Rows, Statement};

/// Those of an element of the compact language.
pub type Attributes = Vec<(&'static str, String)>;

pub struct Adapter {
    pub origin: SourceNode,
    pub transport: Transport,
    pub input: Payload,
    pub output: Option<Payload>,
    /// The properties under which the vendor's processes know the fields of a message, in both directions.
    pub aliases: Vec<(&'static str, Field)>,
    /// What they put before the name of a message's own property.
    pub prefix: Option<&'static str>,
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
        Self { origin, transport, input, output: None, aliases: Vec::new(), prefix: None }
    }
}

impl Messaging {
    pub fn new(destination: Destination) -> Self {
        Self { destination, selector: None, priority: None, ttl: None, timeout: None }
    }
}
