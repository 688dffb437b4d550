//! The HTTP client of `baton bench` and `baton demo`: one keep-alive connection, without TLS, redirects or retries.
//!
//! It is hyper's bare connection, and not the `reqwest` of the other commands. The load generator often shares its cores
//! with the server, so a request must not cost a parsed URL and a pool's lock, and each client must keep one connection.

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::TcpStream;

use crate::bearer::Bearer;

const LARGEST_ANSWER: usize = 16 << 20;
const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Clone)]
pub struct Server {
    address: String,
    token: Option<String>,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected http://HOST:PORT, without TLS, credentials or a path";
        let url: Uri = url.parse().map_err(|_| EXPECTED)?;
        match (url.scheme_str(), url.authority(), url.path()) {
            (Some("http"), Some(authority), "/") if authority.port().is_some() || authority == authority.host() => {
                let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(80));
                if authority.as_str().contains('@') { Err(EXPECTED) } else { Ok(Self { address, token: None }) }
            }
            _ => Err(EXPECTED),
        }
    }

    pub fn with_token(self, bearer: &Bearer) -> anyhow::Result<Self> {
        Ok(Self { token: bearer.token_for_plain(&self.address)?, ..self })
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let connecting =
            async { anyhow::Ok(tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await??) };
        let stream = connecting.await.with_context(|| {
            format!("cannot connect to {} (start `baton serve` first, or pass its --url)", self.address)
        })?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        // The driver's errors also fail the request that they hit.
        tokio::spawn(driver);
        let authorization = self.token.as_ref().map(|token| format!("Bearer {token}").parse()).transpose();
        let authorization = authorization.context("expected --token as `baton token create` printed it")?;
        Ok(Connection { sender, host: self.address.parse()?, authorization })
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://{}", self.address)
    }
}

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
    authorization: Option<HeaderValue>,
}

impl Connection {
    pub async fn get(&mut self, path: &str) -> anyhow::Result<Answer> {
        self.send(Request::new(Full::default()), path.parse()?).await?.successful()
    }

    pub async fn post(
        &mut self,
        path: &'static str,
        content_type: &'static str,
        body: impl Into<Bytes>,
    ) -> anyhow::Result<Answer> {
        self.try_post(path, content_type, body).await?.successful()
    }

    /// Gives the answer whatever its status.
    pub async fn try_post(
        &mut self,
        path: &'static str,
        content_type: &'static str,
        body: impl Into<Bytes>,
    ) -> anyhow::Result<Answer> {
        let mut request = Request::new(Full::new(body.into()));
        *request.method_mut() = Method::POST;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        self.send(request, Uri::from_static(path)).await
    }

    async fn send(&mut self, mut request: Request<Full<Bytes>>, path: Uri) -> anyhow::Result<Answer> {
        *request.uri_mut() = path.clone();
        request.headers_mut().insert(HOST, self.host.clone());
        request.headers_mut().extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        let exchange = async {
            self.sender.ready().await?;
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok((head, body.to_bytes()))
        };
        let (head, body) = exchange.await.with_context(|| format!("no answer from {path}"))?;
        ensure!(
            head.status != StatusCode::UNAUTHORIZED,
            "the server needs a valid token; pass --token, or set BATON_TOKEN"
        );
        Ok(Answer { path, status: head.status, headers: head.headers, body })
    }
}

pub struct Answer {
    path: Uri,
    pub status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    fn successful(self) -> anyhow::Result<Self> {
        ensure!(self.status.is_success(), self.unexpected("success"));
        Ok(self)
    }

    pub fn header(&self, name: &'static str) -> anyhow::Result<&str> {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.with_context(|| self.unexpected(&format!("the header {name}")))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap_or_default()
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> anyhow::Result<T> {
        serde_json::from_slice(&self.body).with_context(|| self.unexpected("another body"))
    }

    /// The message for an answer that is not the one `expected`.
    pub fn unexpected(&self, expected: &str) -> String {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(1000)]);
        format!("expected {expected} from {}, found {}: {start}", self.path, self.status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_plain_http_host_and_port() {
        assert_eq!(Server::parse("http://localhost").unwrap().address, "localhost:80");
        assert_eq!(Server::parse("http://[::1]:81/").unwrap().address, "[::1]:81");
        for bad in ["localhost:80", "https://localhost", "http://localhost/api", "http://a@b:1", "http://b:99999"] {
            assert!(Server::parse(bad).is_err(), "{bad}");
        }
    }
}
