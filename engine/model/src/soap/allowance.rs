//! A bound on what a message's references expand to, so that a small message cannot become a huge one.

use baton_xml::Node;

use crate::value::BodyError;

const FREE_BYTES: usize = 4 << 20;
const FACTOR: usize = 4;

pub(super) struct Allowance(usize);

impl Allowance {
    /// For a message of this size.
    pub fn new(bytes: usize) -> Self {
        Self(FREE_BYTES + FACTOR * bytes)
    }

    /// For the copies of a message's headers, each of which repeats the namespaces that are declared around it.
    pub fn for_headers(headers: &[Node]) -> Self {
        Self::new(headers.first().map_or(0, |header| header.document().weight()))
    }

    /// The element as XML that stands alone.
    pub fn write(&mut self, element: &Node) -> Result<String, BodyError> {
        let xml = element.to_xml();
        self.spend(xml.len()).map(|()| xml)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), BodyError> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            let free = FREE_BYTES >> 20;
            BodyError(format!(
                "the message's references or headers expand to more than {free} MiB plus {FACTOR} times its size"
            ))
        })?;
        Ok(())
    }
}
