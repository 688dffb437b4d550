//! An HTTP endpoint's own keys in the configuration, and the checks that make an [`Endpoint`] of them.
//!
//! No error repeats a value, as any may be a secret.

use std::{collections::BTreeMap, sync::Arc};

use baton_connector::{PlainOrSecret, Secrets};
use baton_core::{call::route_of, credentials::Secret, signature::SigningKey};
use baton_model::{credential, endpoint};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use url::Url;

use crate::{
    clients::Clients,
    endpoint::{Endpoint, place_of},
    oauth2::{OAuth2Config, Tokens},
    proxy::{ProxyConfig, Proxying, basic_token},
    soap::WsSecurity,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EndpointConfig {
    bearer: Option<Secret>,
    #[serde(default)]
    headers: BTreeMap<String, PlainOrSecret>,
    signing_key: Option<Secret>,
    oauth2: Option<OAuth2Config>,
    proxy: Option<ProxyConfig>,
    test_path: Option<String>,
    ws_security: Option<WsSecurity>,
}

/// For a URL that gets credentials, which `key` names.
fn check_is_private(
    common: &baton_connector::Endpoint,
    proxying: &Proxying,
    url: &Url,
    key: &str,
) -> Result<(), String> {
    let proxy = proxying.proxy().filter(|_| proxying.takes(url, true)).map(|proxy| &proxy.url);
    if url.scheme() == "https" || [url].into_iter().chain(proxy).all(|url| common.allows_plaintext_to(url)) {
        return Ok(());
    }
    Err(format!("its credentials would travel without TLS; use https:// in `{key}`, or add `allow-plaintext = true`"))
}

impl EndpointConfig {
    /// `shared` is the way of an endpoint that has no `proxy`.
    pub fn load(mut self, mut common: baton_connector::Endpoint, shared: &Proxying) -> Result<Endpoint, String> {
        if common.tls.is_some() && common.url.scheme() != "https" {
            return Err("`tls` needs a `url` that starts with https://".into());
        }
        let proxying = self.proxy.take().map_or_else(|| Ok(shared.clone()), |proxy| proxy.load(Proxying::Own))?;
        let basic = common.basic.as_ref().map(basic_token).transpose()?;
        if basic.is_some() || self.has_credentials() {
            check_is_private(&common, &proxying, &common.url, "url")?;
        }
        let oauth2 = Vec::from_iter(self.oauth2.iter().flat_map(OAuth2Config::secrets));
        common.secrets.add(self.secrets().chain(basic.iter().chain(&oauth2).map(String::as_str)));
        let test_path = self.test_path.as_deref().map(endpoint::path).transpose();
        Ok(Endpoint {
            routes: [common.route(), route_of(&common.url)],
            place: place_of(&common.url),
            tokens: self.tokens(&common, &proxying).map_err(|cause| format!("in `oauth2`: {cause}"))?.map(Arc::new),
            clients: Clients::new(common.tls.is_some().then(|| common.tls_config()).transpose()?, proxying),
            headers: self.headers(basic.as_deref())?,
            user: Secrets::new(common.basic.iter().filter_map(|basic| basic.user.secret())),
            signing_key: self.signing_key.as_ref().map(SigningKey::new).transpose()?,
            test_path: test_path.map_err(|_| "expected a `test-path` under the `url`, such as \"/me\"")?,
            ws_security: self.ws_security,
            common: Arc::new(common),
        })
    }

    /// A signing key is none, as it never travels.
    fn has_credentials(&self) -> bool {
        let is_credential = |(name, text): (&String, &PlainOrSecret)| {
            text.secret().is_some() || credential::is_header(name, text.expose())
        };
        self.bearer.is_some()
            || self.ws_security.is_some()
            || self.oauth2.is_some()
            || self.headers.iter().any(is_credential)
    }

    fn tokens(&self, common: &baton_connector::Endpoint, proxying: &Proxying) -> Result<Option<Tokens>, String> {
        let Some(oauth2) = &self.oauth2 else { return Ok(None) };
        check_is_private(common, proxying, &oauth2.url()?, "token-url")?;
        let tls = oauth2.tls.as_ref().or(common.tls.as_ref()).map(|tls| tls.load(&common.folder)).transpose()?;
        oauth2.load(Clients::new(tls, proxying.clone())).map(Some)
    }

    fn headers(&self, basic: Option<&str>) -> Result<HeaderMap, String> {
        let basic = basic.map(|token| ("authorization", format!("Basic {token}")));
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
            let is_repeated = headers.try_insert(&name, value).map_err(|error| error.to_string())?.is_some();
            if is_repeated || (name == AUTHORIZATION && self.oauth2.is_some()) {
                let keys = "`basic`, `bearer`, `oauth2` and `headers`";
                return Err(format!("the header {name} is set twice; keep one of {keys}"));
            }
        }
        Ok(headers)
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        // A partner may quote the token of `Token abc` without its scheme.
        let texts = self.headers.values().filter_map(PlainOrSecret::secret);
        let texts = texts.flat_map(|text| [text, text.rsplit(' ').next().unwrap_or(text)]);
        texts.chain(self.bearer.iter().chain(self.ws_security.iter().map(|it| &it.password)).map(Secret::expose))
    }
}
