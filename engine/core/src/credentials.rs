//! What a node proves itself with to other systems. None of it is ever stored or logged.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::{Deserialize, Deserializer, de};

use crate::Result;

/// A password or key. The configuration says only where it is: `{ env = "NAME" }` or `{ file = "/path" }`.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum SecretLocation {
            Env(String),
            File(PathBuf),
        }

        // The original error would repeat a secret that was written in place.
        let place = SecretLocation::deserialize(deserializer).map_err(|_| {
            de::Error::custom(r#"expected the place of a secret, { env = "NAME" } or { file = "/path" }"#)
        })?;
        let (found, place) = match place {
            SecretLocation::Env(name) => {
                // The standard error would repeat a value that is not UTF-8.
                let found = env::var_os(&name).ok_or("it is not set");
                let found = found.and_then(|value| value.into_string().map_err(|_| "it is not UTF-8"));
                (found.map_err(str::to_owned), format!("the variable {name}"))
            }
            SecretLocation::File(path) => {
                (fs::read_to_string(&path).map_err(|error| error.to_string()), format!("the file {}", path.display()))
            }
        };
        let found = found.map_err(|cause| de::Error::custom(format!("cannot read a secret from {place}: {cause}")))?;
        match found.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            "" => Err(de::Error::custom(format!("expected a secret in {place}, but it is empty"))),
            secret => Ok(Self(secret.into())),
        }
    }
}

/// Whom an outgoing connection trusts, and the certificate that it shows. All are PEM files.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientTls {
    /// In place of the machine's.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl ClientTls {
    /// Relative paths start from `folder`.
    pub fn load(&self, folder: &Path) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(tls_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
        let builder = match &self.roots {
            Some(path) => builder.with_root_certificates(read_roots(&folder.join(path))?),
            None => builder.with_platform_verifier().map_err(|error| format!("no root certificates: {error}"))?,
        };
        match (&self.certificate, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(key)) => builder
                .with_client_auth_cert(read_certificates(&folder.join(certificate))?, read_key(&folder.join(key))?)
                .map_err(|error| format!("cannot use {} with {}: {error}", certificate.display(), key.display())),
            _ => Err("expected both `certificate` and `key`, but found only one".into()),
        }
    }
}

pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but the other provider is a long C build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// reqwest has no provider of its own, and takes the one that is installed.
pub fn install_tls_provider() {
    Arc::unwrap_or_clone(tls_provider()).install_default().ok();
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => {
            Err(format!("expected PEM certificates in {}, but found none", path.display()))
        }
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read certificates from {}: {error}", path.display())),
    }
}

pub fn read_roots(path: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path)? {
        roots.add(certificate).map_err(|error| format!("cannot trust a certificate of {}: {error}", path.display()))?;
    }
    Ok(roots)
}

pub fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_file(path)
        .map_err(|error| format!("cannot read an unencrypted PEM key from {}: {error}", path.display()))
}
