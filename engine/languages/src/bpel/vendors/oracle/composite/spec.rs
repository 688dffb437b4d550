//! One operation of an adapter, wherever it is configured.

use std::sync::Arc;

use baton_model::{bundle::Bundle, soap::shape::MessageShape, wsdl::Schemas};
use baton_xml::SourceNode;

use crate::bpel::compile::adapter::{Payload, Properties, names};

/// An activation spec, which brings messages in, or an interaction spec.
pub struct Spec<'a> {
    pub origin: SourceNode,
    /// Without its package.
    pub class: String,
    /// That of its connection factory.
    pub location: String,
    pub request: Arc<MessageShape>,
    pub response: Option<Arc<MessageShape>>,
    pub schemas: &'a Schemas,
    pub bundle: &'a Bundle,
    /// Those that it has read.
    pub files: Vec<Arc<str>>,
}

impl Spec<'_> {
    pub fn endpoint(&self) -> String {
        names::endpoint(&self.location)
    }

    pub fn payload(&self, message: &Arc<MessageShape>, properties: &mut Properties) -> Option<Payload> {
        properties.cosmetic("OpaqueSchema");
        properties.or_refuse(&self.origin, Payload::new(Arc::clone(message), None, self.schemas))
    }
}
