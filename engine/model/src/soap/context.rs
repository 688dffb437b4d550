//! How the headers of a request shape the answers to it.

use super::{
    Answer, SoapVersion,
    fault::{Code, Outgoing},
};
use crate::{
    FaultName, MessageId,
    soap_context::{Addressing, Context, Reference},
};

impl Context {
    pub fn of(version: SoapVersion) -> Self {
        Self { version, ..Self::default() }
    }

    /// Where a reply or a fault goes, unless that is the request's connection.
    pub fn diversion(&self, is_fault: bool) -> Option<&Reference> {
        self.addressing.as_ref()?.destination(is_fault).filter(|reference| !reference.is_anonymous())
    }

    /// The URLs to which answers go.
    pub fn reply_urls(&self) -> impl Iterator<Item = &str> {
        let diversions = [false, true].into_iter().filter_map(|is_fault| self.diversion(is_fault));
        diversions.filter(|reference| reference.is_elsewhere()).map(|reference| reference.address.as_str())
    }

    /// The headers of an answer. Without an `action` it is a fault that no WSDL declares. With an `id` it is a message
    /// of its own, which gets its `To` as it is sent.
    pub(super) fn header(&self, is_fault: bool, action: Option<&str>, id: Option<MessageId>) -> String {
        let Some(request) = &self.addressing else { return String::new() };
        let (version, message_id) = (request.version, id.map(|id| format!("urn:uuid:{}", id.0)));
        let own = Addressing { version, message_id, relates_to: request.message_id.clone(), ..Addressing::default() };
        let to = if id.is_some() { String::new() } else { version.to(&version.anonymous()) };
        let destination = request.destination(is_fault).filter(|it| id.is_some() || it.is_anonymous());
        let parameters = destination.map(|reference| reference.parameters.concat()).unwrap_or_default();
        own.write(action.unwrap_or(&version.fault_action()), |_| false) + &to + &parameters
    }

    /// The fault for a request that the engine refuses with this HTTP status. It goes back on the connection.
    pub fn refusal(&self, status: u16, reason: &str) -> Answer {
        self.version.refusal_under(&self.header(true, None, None), status, reason)
    }

    /// The same for one that blames the sender, with the code that a standard gives it.
    pub fn named_refusal(&self, (namespace, name): (&str, &str), reason: &str) -> Answer {
        let (name, header) = (FaultName::new(namespace, name), self.header(true, None, None));
        Outgoing { name: Some(&name), header: &header, ..Outgoing::new(Code::Sender, reason) }.answer(self.version)
    }
}
