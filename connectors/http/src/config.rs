//! An `[endpoints.NAME]` table of the configuration, and the checks that make an [`Endpoint`] of it.
//!
//! No error repeats a value, as any may be a secret.

use std::{collections::BTreeMap, fmt, num::NonZeroUsize, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_core::{
    call::route_of,
    credentials::{ClientTls, Secret},
    signature::SigningKey,
};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::{clients::Clients, endpoint::Endpoint, secrets::Secrets};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table with the endpoint's `url`")]
pub struct EndpointConfig {
    url: String,
    basic: Option<Basic>,
    bearer: Option<Secret>,
    #[serde(default)]
    headers: BTreeMap<String, HeaderText>,
    tls: Option<ClientTls>,
    max_calls: Option<NonZeroUsize>,
    signing_key: Option<Secret>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `user` and `password`")]
struct Basic {
    user: HeaderText,
    password: Secret,
}

/// Written in place, or else a secret.
enum HeaderText {
    Plain(String),
    Secret(Secret),
}

impl HeaderText {
    fn secret(&self) -> Option<&str> {
        matches!(self, Self::Secret(_)).then(|| self.expose())
    }

    fn expose(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Secret(secret) => secret.expose(),
        }
    }
}

impl<'de> Deserialize<'de> for HeaderText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = HeaderText;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(r#"text in quotes, { env = "NAME" } or { file = "/path" }"#)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<HeaderText, E> {
                Ok(HeaderText::Plain(text.to_owned()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<HeaderText, A::Error> {
                Secret::deserialize(de::value::MapAccessDeserializer::new(map)).map(HeaderText::Secret)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl EndpointConfig {
    pub fn load(&self, name: &str, folder: &Path) -> Result<Endpoint, String> {
        let base = self.base()?;
        if self.tls.is_some() && base.scheme() != "https" {
            return Err("`tls` needs a `url` that starts with https://".into());
        }
        let name = baton_model::endpoint::name(name)?;
        Ok(Endpoint {
            routes: [format!("{name}/"), route_of(&base)],
            clients: Clients::new(self.tls.as_ref().map(|tls| tls.load(folder)).transpose()?),
            headers: self.headers()?,
            secrets: self.secrets(),
            user: Secrets::new(self.basic.iter().filter_map(|basic| basic.user.secret())),
            signing_key: self.signing_key.as_ref().map(SigningKey::new).transpose()?,
            max_calls: self.max_calls.map(NonZeroUsize::get),
            base,
        })
    }

    fn base(&self) -> Result<Url, String> {
        let expected = "expected a `url` that starts with http:// or https://";
        let url = Url::parse(&self.url).map_err(|error| format!("{expected}: {error}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            Err("expected a `url` without a user or password; give those as `basic`".into())
        } else if url.query().is_some() || url.fragment().is_some() {
            Err("expected a `url` without `?` or `#`; a query belongs in the `path` of the invoke".into())
        } else {
            Ok(url)
        }
    }

    fn basic_token(&self) -> Option<String> {
        let Basic { user, password } = self.basic.as_ref()?;
        Some(STANDARD.encode(format!("{}:{}", user.expose(), password.expose())))
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        if self.basic.as_ref().is_some_and(|basic| basic.user.expose().contains(':')) {
            return Err("expected a `user` without `:`, which basic authentication cannot carry".into());
        }
        let basic = self.basic_token().map(|token| ("authorization", format!("Basic {token}")));
        let bearer = self.bearer.as_ref().map(|token| ("authorization", format!("Bearer {}", token.expose())));
        let listed = self.headers.iter().map(|(name, text)| (name.as_str(), text.expose().to_owned()));
        let mut headers = HeaderMap::new();
        for (name, text) in basic.into_iter().chain(bearer).chain(listed) {
            let name = HeaderName::try_from(name)
                .map_err(|_| "expected the name of a header to have only letters, digits and `-`".to_owned())?;
            if matches!(name.as_str(), "content-length" | "transfer-encoding") {
                return Err(format!("Baton sets the header {name} from the body; remove it"));
            }
            let mut value = HeaderValue::from_bytes(text.as_bytes())
                .map_err(|_| format!("the value of the header {name} has a line break or a control character"))?;
            value.set_sensitive(true);
            if headers.try_insert(&name, value).map_err(|error| error.to_string())?.is_some() {
                return Err(format!("the header {name} is set twice; keep one of `basic`, `bearer` and `headers`"));
            }
        }
        Ok(headers)
    }

    /// All that is sent and secret, less the user's name.
    fn secrets(&self) -> Secrets {
        // A partner may quote the token of `Token abc` without its scheme.
        let texts = self.headers.values().filter_map(HeaderText::secret);
        let texts = texts.flat_map(|text| [text, text.rsplit(' ').next().unwrap_or(text)]);
        let others = self.bearer.iter().chain(self.basic.as_ref().map(|basic| &basic.password)).map(Secret::expose);
        let token = self.basic_token();
        Secrets::new(texts.chain(others).chain(token.as_deref()))
    }
}
