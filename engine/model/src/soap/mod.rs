//! SOAP 1.1 and 1.2 over HTTP, literal or encoded, with attachments, WS-Addressing and WS-Security, as pure functions.
//!
//! A route finds a [`Service`] in `Process::services`, has it decode the request, hands
//! the [`Request`] to the engine, and sends the [`Answer`] that the service encodes.

mod actions;
mod addressing;
mod allowance;
mod attachments;
mod binaries;
mod client;
mod context;
pub mod description;
mod encoding;
mod envelope;
mod fault;
mod json;
mod mapped;
mod mime;
pub mod plain;
mod reply;
pub mod security;
mod service;
pub mod shape;
mod types;
pub mod wire;

pub use envelope::{Answer, envelope_like, is_fault, payload};
pub use mapped::Mapped;
pub use service::{Request, Service};
pub use types::Types;

pub use crate::{
    soap_context::{Addressee, Addressing, AddressingVersion, Context, Reference},
    wsdl::SoapVersion,
};

/// Each service is at this path, followed by `{process}/{partnerLink}`. In the compact language the port type's name
/// stands for the partner link.
pub const ROUTE: &str = "/soap/";

/// What follows the scheme of an http or https URL.
fn after_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let is_known = ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    (is_known && rest.starts_with(|c| !"/?#".contains(c))).then_some(rest)
}

pub fn is_http(url: &str) -> bool {
    after_scheme(url).is_some()
}

/// The path of an http or https URL, unless that is the root.
pub fn path_of(url: &str) -> Option<&str> {
    let rest = after_scheme(url)?.split(['?', '#']).next()?;
    Some(&rest[rest.find('/')?..]).filter(|path| *path != "/")
}
