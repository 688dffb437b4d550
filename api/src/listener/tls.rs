//! The server's certificate, and whom it takes clients' certificates from.
//!
//! The files are read again every second. New connections get the last set of them that fitted together.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use baton_runtime::{
    credentials::{read_certificates, read_key, read_roots, tls_provider},
    telemetry::Health,
};
use rustls::{ServerConfig, server::WebPkiClientVerifier};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

const PERIOD: Duration = Duration::from_secs(1);

/// All are PEM.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If given, every client must show a certificate from one of these.
    pub client_roots: Option<PathBuf>,
}

impl TlsFiles {
    fn load(&self) -> Result<Arc<ServerConfig>, String> {
        let builder = ServerConfig::builder_with_provider(tls_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
        let builder = match &self.client_roots {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let verifier = WebPkiClientVerifier::builder_with_provider(read_roots(path)?.into(), tls_provider());
                let unusable = |error| format!("cannot verify clients with {}: {error}", path.display());
                builder.with_client_cert_verifier(verifier.build().map_err(unusable)?)
            }
        };
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let config = builder.with_single_cert(read_certificates(&self.certificate)?, read_key(&self.key)?);
        config.map(Arc::new).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                format!("expected the key of the first certificate of {certificate} in {key}, but found another")
            }
            _ => format!("cannot use the certificate {certificate} with the key {key}: {error}"),
        })
    }

    /// Times of change would miss a link that is pointed at an older file.
    fn contents(&self) -> Vec<Option<Vec<u8>>> {
        [&self.certificate, &self.key].into_iter().chain(&self.client_roots).map(|path| fs::read(path).ok()).collect()
    }
}

pub struct Tls {
    current: watch::Receiver<Arc<ServerConfig>>,
    /// It is set once the runtime has started.
    pub(super) health: Arc<OnceLock<Health>>,
}

impl Tls {
    /// Reads the files, and follows them from a thread of its own until it is dropped.
    pub fn follow(files: TlsFiles) -> Result<Self, String> {
        let mut seen = files.contents();
        let (current, receiver) = watch::channel(files.load()?);
        let health = Arc::new(OnceLock::<Health>::new());
        let (reporter, mut trouble) = (health.clone(), None::<String>);
        let follow = move || {
            while !current.is_closed() {
                if let Some(health) = reporter.get() {
                    trouble.as_ref().map_or_else(|| health.recovered(), |cause| health.failed(cause));
                }
                std::thread::sleep(PERIOD);
                let contents = files.contents();
                if contents == seen {
                    continue;
                }
                seen = contents;
                trouble = match files.load() {
                    Ok(config) => {
                        current.send_replace(config);
                        tracing::info!("The TLS files have changed, and new connections use them");
                        None
                    }
                    Err(cause) => Some(format!("Keeping the TLS files as they were: {cause}")),
                };
            }
        };
        std::thread::Builder::new().spawn(follow).map_err(|error| format!("cannot follow the TLS files: {error}"))?;
        Ok(Self { current: receiver, health })
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.borrow().clone().into()
    }
}
