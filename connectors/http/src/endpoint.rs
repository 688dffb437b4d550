//! Named endpoints: where a partner is and how this node proves itself to it.
//!
//! A stored call has only an endpoint's name. The URL and the credentials are added as the request is made, so they
//! never pass through an instance or the database. Nodes tell each other which calls they can make by *routes*: a call
//! belongs to an endpoint if its route starts with one of the endpoint's.

use std::sync::Arc;

use baton_connector::Secrets;
use baton_core::{
    call::route_of,
    clock,
    signature::{ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER},
};
use percent_encoding::percent_decode_str;
use reqwest::{
    RequestBuilder,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use url::Url;

use crate::{clients::Clients, oauth2::Tokens, soap::WsSecurity};

pub struct Endpoint {
    pub common: Arc<baton_connector::Endpoint>,
    /// By name, and by base URL.
    pub routes: [String; 2],
    /// See [`place_of`].
    pub place: String,
    pub clients: Clients,
    pub tokens: Option<Arc<Tokens>>,
    pub headers: HeaderMap,
    /// Of basic authentication, if it is a secret.
    pub user: Secrets,
    pub signing_key: Option<SigningKey>,
    pub ws_security: Option<WsSecurity>,
    /// What `baton endpoints test` may `GET`.
    pub test_path: Option<String>,
}

impl Endpoint {
    /// The definition has refused what leads out of the base URL. This asks the parser that has the last word.
    pub fn url_of(&self, path: &str) -> Result<Url, String> {
        let base = if path.starts_with('/') {
            self.common.url.as_str().trim_end_matches('/')
        } else {
            self.common.url.as_str()
        };
        let url = Url::parse(&format!("{base}{path}")).ok().filter(|url| route_of(url).starts_with(&self.routes[1]));
        url.ok_or_else(|| "the path leads out of the endpoint's URL".to_owned())
    }

    /// Adds the credentials and the signature, in the place of any headers of those names. `id` is the same on every
    /// attempt, and the time is that of this one, since receivers refuse old signatures.
    pub fn prove(&self, request: RequestBuilder, id: &str, body: &[u8]) -> RequestBuilder {
        let mut headers = self.headers.clone();
        if let Some(key) = &self.signing_key {
            let now = clock::since_1970().as_secs().to_string();
            let signature = key.sign(id, &now, body);
            for (name, text) in [(ID_HEADER, id), (TIMESTAMP_HEADER, &now), (SIGNATURE_HEADER, &signature)] {
                let value = HeaderValue::from_str(text).expect("ids, digits and base64 are printable ASCII");
                headers.insert(HeaderName::from_static(name), value);
            }
        }
        request.headers(headers)
    }

    pub fn has_credentials(&self) -> bool {
        !self.headers.is_empty() || self.tokens.is_some() || self.ws_security.is_some()
    }

    /// To hide in an answer. A good one keeps the user's name, which is likely to be a part of the partner's data.
    pub fn secrets(&self, is_good: bool) -> impl Iterator<Item = &Secrets> {
        [&self.common.secrets].into_iter().chain((!is_good).then_some(&self.user))
    }
}

/// The host, port and path of a URL as the most lenient server would read them. It ends in `/`, as a route does.
pub fn place_of(url: &Url) -> String {
    let path = percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']).filter_map(|segment| segment.split(';').next()) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(format!("{segment}/")),
        }
    }
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    format!("{}:{port}/{}", host.trim_end_matches('.'), segments.concat())
}
