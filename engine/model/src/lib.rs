//! What Baton runs and what it passes around: process definitions, values and messages.
//!
//! Every language compiles to one [`Process`]. Nothing here reads a clock, and the only I/O is to read the system's
//! time zones.

pub mod addressable;
pub mod archive;
pub mod bundle;
pub mod call;
pub mod connector;
pub mod credential;
pub mod deployment;
pub mod destination;
pub mod diagnostic;
pub mod difference;
pub mod endpoint;
mod entry;
pub mod fault;
pub mod hl7;
pub mod ids;
pub mod jms;
pub mod jq;
pub mod json;
pub mod library;
pub mod location;
pub mod message;
pub mod paging;
pub mod process;
pub mod sample;
pub mod schedule;
pub mod selector;
pub mod setting;
pub mod soap;
mod soap_context;
pub mod soap_paths;
pub mod starters;
pub mod time;
pub mod topic;
pub mod value;
pub mod wildcard;
pub mod wsdl;
pub mod xml_catalog;

pub use baton_xml::{effort, excerpt, nesting, xpath::MemoScope};
pub use call::{Call, HttpRequest, Reach, Response, Target};
pub use destination::{Channel, Destination};
pub use fault::{Fault, FaultData, FaultName, StandardFault};
pub use ids::{CallId, InstanceId, MessageId};
pub use message::{CallMark, Fields, Message, Outgoing, Property, ReturnAddress};
pub use process::Process;
pub use time::{Span, Timestamp};
pub use value::Value;
