//! The start of a connection: the protocol headers, SASL if the client wants it, and the client's open.

use std::time::Duration;

use baton_amqp_codec::{
    Condition,
    frame::{AMQP_HEADER, HEADER_BYTES, MAX_FRAME_BYTES, MIN_FRAME_BYTES, Open, Performative, SASL_HEADER},
    reply,
};
use baton_runtime::access::Credential;
use bytes::BytesMut;
use tokio::time::timeout_at;

use super::{
    reader::read_frame,
    refusal::{Refusal, Result},
};
use crate::{
    auth::{Auth, Unidentified},
    wire::{Beat, Input, Outbound},
};

const PLAIN: &str = "PLAIN";
const ANONYMOUS: &str = "ANONYMOUS";
const SHORTEST_BEAT: Duration = Duration::from_millis(50);

pub struct Handshake {
    pub input: Input,
    pub outbound: Outbound,
    /// The password that the client has given.
    pub token: Option<String>,
    /// Both sides have come to AMQP's own frames, so the client can be told a cause.
    has_greeted: bool,
}

impl Handshake {
    pub fn new(input: Input, outbound: Outbound) -> Self {
        Self { input, outbound, token: None, has_greeted: false }
    }

    pub async fn accept(&mut self, auth: &Auth) -> Result<Open> {
        let (deadline, allowed) = (self.input.transport.handshake_deadline, self.input.transport.timeouts.handshake);
        let late = || format!("expected open within {allowed:?} (--handshake-timeout), found no whole frame");
        timeout_at(deadline, self.negotiate(auth)).await.map_err(|_| Condition::LimitExceeded.because(late()))?
    }

    /// Up to the protocol header of AMQP itself. Without `auth` it asks for no password.
    pub async fn greet(&mut self, auth: Option<&Auth>) -> Result<()> {
        let mut header = self.input.take(HEADER_BYTES).await?;
        let has_sasl = header == SASL_HEADER[..];
        if has_sasl {
            self.authenticate(auth).await?;
            header = self.input.take(HEADER_BYTES).await?;
        }
        self.has_greeted = header == AMQP_HEADER[..];
        let spoken = if self.has_greeted || has_sasl { AMQP_HEADER } else { SASL_HEADER };
        self.write(|out| out.extend_from_slice(spoken)).await?;
        if !self.has_greeted {
            return Err(Condition::Framing
                .expected("the header of AMQP 1.0", &header.escape_ascii().to_string())
                .into());
        }
        Ok(())
    }

    async fn negotiate(&mut self, auth: &Auth) -> Result<Open> {
        self.greet(Some(auth)).await?;
        match self.read().await? {
            Performative::Open(open) if open.max_frame_size as usize >= MIN_FRAME_BYTES => Ok(open),
            Performative::Open(open) => {
                let expected = format!("a max-frame-size of at least {MIN_FRAME_BYTES}");
                Err(Condition::InvalidField.expected(expected, &open.max_frame_size.to_string()).into())
            }
            _ => Err(Condition::NotAllowed.because("expected open as the first frame").into()),
        }
    }

    /// SASL cannot name a cause. So it fails only for a wrong password, and any other refusal waits for the open.
    async fn authenticate(&mut self, auth: Option<&Auth>) -> Result<()> {
        let offered: &[&str] = if auth.is_some() { &[PLAIN, ANONYMOUS] } else { &[ANONYMOUS] };
        let offer = |out: &mut BytesMut| {
            out.extend_from_slice(SASL_HEADER);
            reply::sasl_mechanisms(out, offered);
        };
        self.write(offer).await?;
        let Performative::SaslInit { mechanism, response } = self.read().await? else {
            return Err(Condition::NotAllowed.because("expected sasl-init as the first frame").into());
        };
        let is_accepted = match auth.filter(|_| mechanism == PLAIN) {
            Some(auth) => self.check_password(auth, response).await?,
            None => mechanism == ANONYMOUS,
        };
        self.write(|out| reply::sasl_outcome(out, is_accepted)).await?;
        if is_accepted { Ok(()) } else { Err(Condition::Unauthorized.because("the login has failed").into()) }
    }

    async fn check_password(&mut self, auth: &Auth, mut response: Option<Vec<u8>>) -> Result<bool> {
        if response.is_none() {
            self.write(reply::sasl_challenge).await?;
            if let Performative::SaslResponse(given) = self.read().await? {
                response = Some(given);
            }
        }
        let password = response.as_deref().and_then(|given| given.splitn(3, |byte| *byte == 0).nth(2));
        let Some(password) = password.map(String::from_utf8_lossy) else { return Ok(false) };
        self.token = Some(password.trim().to_owned()).filter(|token| !token.is_empty());
        let identified = auth.identify(self.token.as_deref().map(Credential::Token), self.input.transport.peer).await;
        Ok(!matches!(identified, Err(Unidentified::Missing | Unidentified::WrongToken)))
    }

    async fn read(&mut self) -> Result<Performative> {
        loop {
            let gone = || Condition::Framing.because("expected a frame, found the end of the connection");
            match read_frame(&mut self.input).await?.ok_or_else(gone)?.body {
                Performative::Empty => {}
                frame => return Ok(frame),
            }
        }
    }

    async fn write(&mut self, encode: impl FnOnce(&mut BytesMut)) -> Result<()> {
        let mut out = BytesMut::new();
        encode(&mut out);
        Ok(self.outbound.write(out.freeze().into(), &[]).await?)
    }

    /// A connection must be opened before it can be closed with a cause.
    pub async fn refuse(mut self, refusal: Refusal) {
        tracing::debug!(cause = refusal.error.description, "Refusing an AMQP connection");
        if self.has_greeted {
            let open_and_close = |out: &mut BytesMut| {
                reply::open(out, 0, true);
                reply::close(out, Some(&refusal.error));
            };
            self.write(open_and_close).await.ok();
        }
        self.outbound.close().await.ok();
        self.input.discard_the_rest().await;
    }
}

/// Baton is silent for half of what the client allows, so that a late beat is still in time.
pub fn beat(open: &Open) -> Option<Beat> {
    let after = (Duration::from_millis(open.idle_timeout.into()) / 2).max(SHORTEST_BEAT);
    (open.idle_timeout > 0).then_some(Beat { after, bytes: reply::EMPTY_FRAME })
}

pub fn frame_bytes(open: &Open) -> usize {
    MAX_FRAME_BYTES.min(open.max_frame_size as usize)
}
