//! WS-Addressing: the headers that name a message, relate it to another, and say where its answers go.

use baton_xml::{Builder, Node, QName, escape_text, trim};

use super::allowance::Allowance;
use crate::{
    MessageId,
    soap_context::{Addressing, AddressingVersion, Reference},
    wsdl::ns::ADDRESSING,
};

const HEADERS: [&str; 7] = ["To", "Action", "MessageID", "ReplyTo", "FaultTo", "From", "RelatesTo"];
/// Of a message's id and of an address, which instances keep.
const LONGEST_URI: usize = 2048;

impl AddressingVersion {
    pub fn of_namespace(namespace: &str) -> Option<Self> {
        [Self::V10, Self::V200408, Self::V200403, Self::V200303].into_iter().find(|it| it.namespace() == namespace)
    }

    pub(super) fn namespace(self) -> &'static str {
        ADDRESSING[self as usize]
    }

    /// The action of a fault that no WSDL declares.
    pub(super) fn fault_action(self) -> String {
        format!("{}/{}fault", self.namespace(), if self == Self::V10 { "soap/" } else { "" })
    }

    /// The address that stands for the connection on which a request came.
    pub(super) fn anonymous(self) -> String {
        format!("{}/{}anonymous", self.namespace(), if self == Self::V10 { "" } else { "role/" })
    }

    fn element(self, name: &str, content: &str) -> String {
        format!("<wsa:{name} xmlns:wsa=\"{}\">{content}</wsa:{name}>", self.namespace())
    }

    pub(super) fn to(self, url: &str) -> String {
        self.element("To", &escape_text(url))
    }
}

impl Reference {
    pub fn anonymous(version: AddressingVersion) -> Self {
        Self { address: version.anonymous(), ..Self::default() }
    }

    fn read(element: &Node, version: AddressingVersion) -> Result<Self, String> {
        let address = element.member("Address").map(|address| uri(&address)).transpose()?.unwrap_or_default();
        let holders = ["ReferenceProperties", "ReferenceParameters"].into_iter().filter_map(|it| element.member(it));
        let mut allowance = Allowance::for_headers(std::slice::from_ref(element));
        let parameters = holders.flat_map(|holder| holder.elements()).map(|parameter| {
            let mut builder = Builder::new();
            builder.start_prefixed(parameter.prefix(), parameter.name());
            if version == AddressingVersion::V10 {
                builder.attribute_prefixed("wsa", &QName::new(version.namespace(), "IsReferenceParameter"), "true");
            }
            builder.copy_content(&parameter);
            let document = builder.finish().map_err(|error| error.to_string())?;
            allowance.write(&document.root_element()).map_err(|error| error.0)
        });
        Ok(Self { address, parameters: parameters.collect::<Result<_, _>>()?, peer: None })
    }

    fn is_special(&self, name: &str) -> bool {
        let mut rests = ADDRESSING.iter().filter_map(|namespace| self.address.strip_prefix(namespace));
        rests.any(|rest| rest.rsplit('/').next() == Some(name))
    }

    /// Answers go back on the request's connection. Some clients leave the address empty for that.
    pub fn is_anonymous(&self) -> bool {
        self.address.is_empty() || self.is_special("anonymous")
    }

    /// Nobody wants the answers.
    pub fn is_none(&self) -> bool {
        self.is_special("none")
    }

    /// Answers are messages of their own.
    pub fn is_elsewhere(&self) -> bool {
        !self.is_anonymous() && !self.is_none()
    }
}

pub(super) fn is_header(header: &Node) -> bool {
    ADDRESSING.contains(&header.namespace()) && HEADERS.contains(&header.local_name())
}

fn uri(element: &Node) -> Result<String, String> {
    let text = trim(&element.text()).to_owned();
    match text.len() {
        ..=LONGEST_URI => Ok(text),
        found => Err(format!("expected at most {LONGEST_URI} bytes in {}, found {found}", element.local_name())),
    }
}

impl Addressing {
    /// For a request whose reply comes on its connection. Before 1.0 that has to be said.
    pub fn of_request(version: AddressingVersion, id: MessageId) -> Self {
        let reply_to = Some(Reference::anonymous(version));
        Self { version, message_id: Some(format!("urn:uuid:{}", id.0)), reply_to, ..Self::default() }
    }

    /// `None` without such headers. Some senders repeat them in an older version, and the first version counts.
    pub(super) fn read(headers: &[Node]) -> Result<Option<Self>, String> {
        let first = headers.iter().find(|header| is_header(header));
        let Some(version) = first.and_then(|it| AddressingVersion::of_namespace(it.namespace())) else {
            return Ok(None);
        };
        let only = |name: &'static str| {
            let is_reply = |it: &&Node| {
                it.token("RelationshipType").is_none_or(|kind| kind.ends_with("eply") || kind.ends_with("Response"))
            };
            let mut found = headers.iter().filter(|it| it.is(version.namespace(), name)).filter(is_reply);
            match (found.next(), found.next()) {
                (Some(one), Some(two)) if one.text() != two.text() => {
                    Err(format!("expected one {name} header, found several"))
                }
                (found, _) => Ok(found),
            }
        };
        let id = |name| Ok::<_, String>(only(name)?.map(uri).transpose()?.filter(|id| !id.is_empty()));
        let reference = |name| only(name)?.map(|element| Reference::read(element, version)).transpose();
        Ok(Some(Self {
            version,
            message_id: id("MessageID")?,
            relates_to: id("RelatesTo")?,
            reply_to: reference("ReplyTo")?,
            fault_to: reference("FaultTo")?,
        }))
    }

    /// Where a reply or a fault goes. `None` is the request's connection.
    pub fn destination(&self, is_fault: bool) -> Option<&Reference> {
        self.fault_to.as_ref().filter(|_| is_fault).or(self.reply_to.as_ref())
    }

    /// The headers as XML, less those that the message `has` as parts of its own.
    pub(super) fn write(&self, action: &str, has: impl Fn(&QName) -> bool) -> String {
        let text = |text: &str| escape_text(text).into_owned();
        let reference = |it: &Reference| format!("<wsa:Address>{}</wsa:Address>", escape_text(&it.address));
        let contents = [
            ("Action", Some(text(action))),
            ("MessageID", self.message_id.as_deref().map(text)),
            ("RelatesTo", self.relates_to.as_deref().map(text)),
            ("ReplyTo", self.reply_to.as_ref().map(reference)),
        ];
        let wanted = contents.into_iter().filter(|(name, _)| !has(&QName::new(self.version.namespace(), *name)));
        wanted.filter_map(|(name, content)| Some(self.version.element(name, &content?))).collect()
    }
}
