//! WS-Security's UsernameToken and Timestamp. Whoever has a clock and the passwords checks and makes them with these.
//!
//! A credential is read from an envelope or put into one at the edge, so none is ever in a message. No error repeats one.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_xml::{BuildError, Builder, Document, Node, escape_text, trim};
use memchr::memmem;
use sha1::{Digest, Sha1};

use super::{
    envelope::Envelope,
    mime::{self, Package},
};
pub use crate::soap_context::{Additions, Security};
use crate::{Span, Timestamp, Value, excerpt};

pub const WSSE: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";
const WSU: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";
const PROFILE: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0";
const BASE64: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-soap-message-security-1.0#Base64Binary";
/// How long a timestamp or a digest is good for, and how far two clocks may differ.
pub const LIFE: Span = Span::from_secs(300);

/// The name of a fault in [`WSSE`], and its reason.
pub type Refusal = (&'static str, String);

#[derive(Clone)]
pub struct UsernameToken {
    pub user: String,
    pub password: Password,
}

#[derive(Clone)]
pub enum Password {
    Text(String),
    Digest { digest: Vec<u8>, nonce: Vec<u8>, created: String },
}

/// The `Security` headers of a message.
#[derive(Clone, Default)]
pub struct Shown {
    pub token: Option<UsernameToken>,
    /// When it was created, and when it expires.
    timestamp: Option<[Option<Timestamp>; 2]>,
}

pub fn digest(nonce: &[u8], created: &str, password: &str) -> [u8; 20] {
    Sha1::new().chain_update(nonce).chain_update(created).chain_update(password).finalize().into()
}

pub(super) fn is_header(header: &Node) -> bool {
    header.is(WSSE, "Security")
}

/// Also in the drafts that came before the standard.
pub(super) fn is_header_of_any_version(header: &Node) -> bool {
    header.local_name() == "Security" && header.namespace().contains("secext")
}

impl Envelope {
    /// With each `Password` of its `Security` headers emptied.
    pub(super) fn without_passwords(self) -> Result<Self, BuildError> {
        let inside = self.headers.iter().filter(|it| is_header_of_any_version(it)).flat_map(Node::descendants);
        let is_password = |it: &Node| it.is_element() && it.local_name() == "Password";
        let passwords = Vec::from_iter(inside.filter(is_password));
        let Some(first) = passwords.first() else { return Ok(self) };
        // An edit moves only what comes after it.
        let empty = |document: Document, password: &Node| document.edited(&password.replace_text("")?);
        let document = passwords.iter().rev().try_fold(first.document(), empty)?;
        let Some(Self { headers, body, .. }) = Self::read(&document) else { return Ok(self) };
        Ok(Self { headers, body, ..self })
    }
}

fn time(text: &str) -> Result<Timestamp, Refusal> {
    Timestamp::parse(trim(text)).map_err(|cause| ("InvalidSecurity", format!("in the Security header: {cause}")))
}

fn check_times([created, expires]: [Option<Timestamp>; 2], now: Timestamp) -> Result<(), Refusal> {
    let expires = expires.or(created.map(|created| created.plus(LIFE)));
    let cause = match (created.filter(|it| *it > now.plus(LIFE)), expires.filter(|it| *it < now)) {
        (Some(created), _) => format!("the message says that it was created at {created}"),
        (_, Some(expires)) => format!("the message expired at {expires}"),
        _ => return Ok(()),
    };
    Err(("MessageExpired", format!("{cause}, and it is {now}; check the clocks")))
}

impl UsernameToken {
    fn read(token: &Node) -> Result<Self, Refusal> {
        let invalid = |what: &str| ("InvalidSecurityToken", format!("expected {what} in the UsernameToken"));
        let user = token.member("Username").ok_or_else(|| invalid("a Username"))?.text();
        let password = token.member("Password").ok_or_else(|| invalid("a Password"))?;
        let binary = |element: &Node| mime::from_base64(element.text().as_bytes()).filter(|it| !it.is_empty());
        let password = match password
            .token("Type")
            .map_or("PasswordText", |it| it.rsplit(['#', ':']).next().unwrap_or(it))
        {
            "PasswordText" => Password::Text(password.text()),
            "PasswordDigest" => Password::Digest {
                digest: binary(&password).ok_or_else(|| invalid("a digest in base64"))?,
                nonce: token.member("Nonce").as_ref().and_then(binary).ok_or_else(|| invalid("a Nonce"))?,
                created: token.element(WSU, "Created").ok_or_else(|| invalid("the time when it was Created"))?.text(),
            },
            _ => return Err(invalid("a PasswordText or a PasswordDigest")),
        };
        Ok(Self { user: trim(&user).to_owned(), password })
    }

    /// A digest is good only while it is new.
    pub fn check_age(&self, now: Timestamp) -> Result<(), Refusal> {
        let Password::Digest { created, .. } = &self.password else { return Ok(()) };
        check_times([Some(time(created)?), None], now)
    }

    fn to_xml(&self) -> String {
        let password = match &self.password {
            Password::Text(text) => {
                format!("<wsse:Password Type=\"{PROFILE}#PasswordText\">{}</wsse:Password>", escape_text(text))
            }
            Password::Digest { digest, nonce, created } => format!(
                "<wsse:Password Type=\"{PROFILE}#PasswordDigest\">{}</wsse:Password>\
                 <wsse:Nonce EncodingType=\"{BASE64}\">{}</wsse:Nonce><wsu:Created>{created}</wsu:Created>",
                BASE64_STANDARD.encode(digest),
                BASE64_STANDARD.encode(nonce)
            ),
        };
        let user = escape_text(&self.user);
        format!("<wsse:UsernameToken><wsse:Username>{user}</wsse:Username>{password}</wsse:UsernameToken>")
    }
}

impl Shown {
    /// A signature or encryption is refused, since to pass over it would be to pretend that it has been checked.
    pub(super) fn read<'h>(headers: impl Iterator<Item = &'h Node>) -> Result<Self, Refusal> {
        let mut shown = Self::default();
        for entry in headers.flat_map(Node::elements) {
            if entry.is(WSSE, "UsernameToken") && shown.token.is_none() {
                shown.token = Some(UsernameToken::read(&entry)?);
            } else if entry.is(WSU, "Timestamp") && shown.timestamp.is_none() {
                let [created, expires] = ["Created", "Expires"].map(|it| entry.member(it).map(|it| time(&it.text())));
                shown.timestamp = Some([created.transpose()?, expires.transpose()?]);
            } else {
                let found = excerpt(&entry.name());
                let cause = format!("expected at most a UsernameToken and a Timestamp in Security, found `{found}`");
                return Err(("UnsupportedSecurityToken", cause));
            }
        }
        Ok(shown)
    }

    pub fn has_timestamp(&self) -> bool {
        self.timestamp.is_some()
    }

    pub fn check_timestamp(&self, now: Timestamp) -> Result<(), Refusal> {
        self.timestamp.map_or(Ok(()), |times| check_times(times, now))
    }
}

/// A `Security` header, or nothing. A request's must be understood.
pub fn header(token: Option<&UsernameToken>, now: Option<Timestamp>, is_mandatory: bool) -> String {
    let timestamp = now.map(|now| {
        let expires = now.plus(LIFE);
        format!("<wsu:Timestamp><wsu:Created>{now}</wsu:Created><wsu:Expires>{expires}</wsu:Expires></wsu:Timestamp>")
    });
    let mandatory = if is_mandatory { " soap:mustUnderstand=\"1\"" } else { "" };
    match String::from_iter(timestamp.into_iter().chain(token.map(UsernameToken::to_xml))).as_str() {
        "" => String::new(),
        entries => {
            format!("<wsse:Security xmlns:wsse=\"{WSSE}\" xmlns:wsu=\"{WSU}\"{mandatory}>{entries}</wsse:Security>")
        }
    }
}

impl Additions {
    /// The body with a `Security` header and its `To`. `None` if it is no envelope, or there is nothing to add.
    pub fn apply(self, body: &Value, security: &str, url: &str) -> Option<Value> {
        let header = self.to.map(|version| version.to(url)).unwrap_or_default() + security;
        Envelope::add_header(body, Some(&header).filter(|header| !header.is_empty())?)
    }
}

/// A partner's answer without its `Security` header, if it has one, and what is wrong with that header.
pub fn take_from_answer(body: &Value, now: Timestamp) -> Option<(Value, Result<(), Refusal>)> {
    memmem::find(body.stored().1, WSSE.as_bytes())?;
    let envelope = Envelope::of(body).ok()??;
    let root = envelope.headers.iter().find(|header| is_header(header))?.parent()?.parent()?;
    let checked = |header: &Node| match Shown::read([header].into_iter()) {
        Ok(shown) => shown.check_timestamp(now),
        Err(refusal) if envelope.is_mandatory(header) => Err(refusal),
        Err(_) => Ok(()),
    };
    let verdict = envelope.headers.iter().filter(|it| is_header(it) && envelope.is_for_baton(it)).try_for_each(checked);
    let mut builder = Builder::new();
    builder.reopen(&root).start_element(envelope.headers[0].parent()?.name());
    envelope.headers.iter().filter(|header| !is_header(header)).for_each(|header| _ = builder.copy(header));
    builder.end_element();
    envelope.body.iter().for_each(|body| _ = builder.copy(body));
    let (document, Envelope { version, attachments, .. }) = (builder.finish().ok()?, envelope);
    let rest = match attachments.is_empty() {
        true => Value::from_xml(document),
        false => Package { version, is_mtom: false, attachments }.around(document.to_xml(), ""),
    };
    Some((rest, verdict))
}
