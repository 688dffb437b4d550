//! A bridge's `address`, which also says how the peer is spoken to: `HOST:PORT` is STOMP, and ActiveMQ's URLs are OpenWire.
//!
//! No error quotes the text, which may be a URL with a password.

use rustls::pki_types::ServerName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Stomp,
    Tcp,
    Ssl,
}

pub struct Address {
    /// As `HOST:PORT`.
    pub text: String,
    /// The name that a certificate must have.
    pub host: ServerName<'static>,
}

/// A `failover:` URL stands for the URLs in it.
pub fn parse(texts: &[String]) -> Result<(Scheme, Vec<Address>), String> {
    if texts.iter().any(|text| text.contains('?')) {
        return Err("expected an `address` without options after `?`; a bridge reconnects by itself, \
            and `heart-beat`, `window`, `login` and `passcode` are keys of their own"
            .into());
    }
    let urls = texts.iter().map(|text| text.trim()).flat_map(|text| match text.strip_prefix("failover:") {
        Some(urls) => Vec::from_iter(urls.trim_start_matches(['/', '(']).trim_end_matches(')').split(',')),
        None => vec![text],
    });
    let (schemes, addresses): (Vec<_>, _) = urls.map(|url| one(url.trim())).collect::<Result<_, _>>()?;
    match schemes[..] {
        [] => Err("expected at least one `address`, found none".into()),
        [first, ..] if schemes.iter().all(|scheme| *scheme == first) => Ok((first, addresses)),
        _ => Err("expected each `address` to be of one kind: `HOST:PORT`, `tcp://` or `ssl://`".into()),
    }
}

fn one(url: &str) -> Result<(Scheme, Address), String> {
    let (scheme, text) = match url.split_once("://") {
        Some(("tcp" | "nio", rest)) => (Scheme::Tcp, rest.trim_end_matches('/')),
        Some(("ssl" | "nio+ssl", rest)) => (Scheme::Ssl, rest.trim_end_matches('/')),
        _ => (Scheme::Stomp, url),
    };
    let host = text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok_and(|port| port > 0));
    let host = host.and_then(|(host, _)| ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok());
    host.map(|host| (scheme, Address { text: text.to_owned(), host })).ok_or_else(|| {
        "expected an `address` such as \"tcp://mq.example.com:61616\" for OpenWire, or \"mq.example.com:61613\" for \
         STOMP; `tls`, `login` and `passcode` are keys of their own"
            .into()
    })
}
