//! What stored messages and calls carry for SOAP, as plain data. The module `soap` reads and writes it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{MessageId, wsdl::SoapVersion};

/// What a request's envelope says besides its message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub version: SoapVersion,
    /// It came as MTOM, and so does its reply.
    pub is_mtom: bool,
    /// It had a timestamp of WS-Security, and so has its reply.
    pub has_timestamp: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addressing: Option<Addressing>,
    /// The XML of each header that is no part of the message, except those of WS-Addressing and WS-Security.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
}

/// A caller who wants a reply or a fault sent to an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addressee {
    /// The id of the request.
    pub request: MessageId,
    pub process: Arc<str>,
    pub operation: Arc<str>,
    pub context: Context,
}

/// The headers of one message, except `To` and `Action`, which its way and its operation decide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Addressing {
    pub version: AddressingVersion,
    pub message_id: Option<String>,
    pub relates_to: Option<String>,
    pub reply_to: Option<Reference>,
    pub fault_to: Option<Reference>,
}

/// In the order of [`ADDRESSING`](crate::wsdl::ns::ADDRESSING).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressingVersion {
    #[default]
    V10,
    V200408,
    V200403,
    V200303,
}

/// An endpoint reference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub address: String,
    /// The XML of each header that a message to it must have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<String>,
    /// A process and its partner link. Only a call within Baton has it, so no envelope can name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<(Arc<str>, String)>,
}

/// What a message must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Security {
    pub username_token: bool,
    pub timestamp: bool,
}

/// What is added to a call's envelope as it is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Additions {
    pub security: Security,
    /// A `To` in this version. Only the sending node knows an endpoint's URL.
    pub to: Option<AddressingVersion>,
}
