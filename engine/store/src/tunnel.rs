//! TLS to PostgreSQL that trusts only the authorities of `sslrootcert`, as libpq does.
//!
//! The driver always trusts the machine's authorities too, and takes no socket from outside. So this makes the TLS
//! connection itself, and the driver reaches it through a Unix socket that serves one connection, from this process.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use baton_core::{
    Result,
    credentials::{read_certificates, read_key, read_roots, tls_provider},
};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use sqlx::{Error, error::BoxDynError};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, split},
    net::{TcpStream, UnixListener, UnixStream},
    time::timeout,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// The protocol's SSLRequest: its length, and its code.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// The driver connects at once, unless the attempt has been given up.
const PATIENCE: Duration = Duration::from_secs(30);

/// Reads the files afresh, so that renewed ones count.
pub fn config(roots: &Path, checks_name: bool, identity: Option<&(PathBuf, PathBuf)>) -> Result<ClientConfig, Error> {
    let provider = tls_provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots: read_roots(roots).map_err(failed)?, checks_name, algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(failed)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let (chain, key) = (read_certificates(certificate).map_err(failed)?, read_key(key).map_err(failed)?);
    builder.with_client_auth_cert(chain, key).map_err(failed)
}

fn failed(cause: impl Into<BoxDynError>) -> Error {
    Error::Tls(cause.into())
}

/// Gives the folder of the socket to which the driver is to connect, without TLS and with the same port.
pub async fn open(name: &str, address: SocketAddr, config: ClientConfig) -> Result<PathBuf, Error> {
    let name = ServerName::try_from(name.to_owned()).map_err(failed)?;
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.write_all(&ASK_FOR_TLS).await?;
    if socket.read_u8().await? != b'S' {
        return Err(failed("server does not support TLS"));
    }
    let server = TlsConnector::from(Arc::new(config)).connect(name, socket).await.map_err(failed)?;

    // Linux has sockets that need no file, so the file system may be read-only there.
    let holder = if cfg!(target_os = "linux") { None } else { Some(tempfile::tempdir()?) };
    let nameless = || PathBuf::from(format!("\0baton-{}", uuid::Uuid::new_v4()));
    let folder = holder.as_ref().map_or_else(nameless, |holder| holder.path().to_owned());
    let listener = UnixListener::bind(folder.join(format!(".s.PGSQL.{}", address.port())))?;
    tokio::spawn(async move {
        let driver = timeout(PATIENCE, accept_own(listener)).await;
        drop(holder);
        if let Ok(Ok(driver)) = driver
            && let Err(error) = relay(driver, server).await
            && error.kind() == io::ErrorKind::InvalidData
        {
            // The driver sees only that the connection has ended.
            tracing::warn!("TLS to PostgreSQL failed: {error}");
        }
    });
    Ok(folder)
}

/// Another program must not get a connection that has shown Baton's certificate.
async fn accept_own(listener: UnixListener) -> io::Result<UnixStream> {
    loop {
        let (stream, _) = listener.accept().await?;
        if stream.peer_cred()?.pid().map(i64::from) == Some(i64::from(std::process::id())) {
            return Ok(stream);
        }
    }
}

/// Ends with either side, since a silent server would never close its own.
async fn relay(mut driver: UnixStream, server: TlsStream<TcpStream>) -> io::Result<u64> {
    let ((mut requests, mut to_driver), (mut answers, mut to_server)) = (driver.split(), split(server));
    tokio::select! {
        biased;
        ended = copy(&mut answers, &mut to_driver) => ended,
        ended = copy(&mut requests, &mut to_server) => ended,
    }
}

#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let certificate = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, intermediates, now, self.algorithms.all)?;
        if self.checks_name {
            verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
