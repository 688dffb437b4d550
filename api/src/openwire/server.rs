//! Where connections come in.

use baton_openwire_codec::{Frame, Greeting, Version};
use baton_runtime::Runtime;
use bytes::BytesMut;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    handshake::{self, Context},
    refusal::{Class, Receipt, Refusal},
};
use crate::{
    auth::Auth,
    listener::{Accepted, Protocol, Rejection, Stream},
};

/// Of a greeting and of a login, from a client that is turned away.
const MAX_REJECTED_BYTES: u32 = 4 << 10;

pub struct Server(Context);

impl Server {
    pub fn new(runtime: Runtime, auth: Auth, max_body_bytes: usize) -> Self {
        Self(Context { runtime, auth, max_body_bytes })
    }
}

impl Protocol for Server {
    fn serve(&self, connection: Accepted) -> BoxFuture<'_, ()> {
        Box::pin(handshake::serve(&self.0, connection))
    }

    /// The cause is the answer to the login, since only that reaches the client's program.
    fn reject(&self, connection: Accepted, rejection: Rejection) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async move {
            let (mut stream, mut out) = (connection.stream, BytesMut::new());
            Greeting::OWN.encode(&mut out);
            stream.write_all_buf(&mut out).await.ok()?;
            stream.flush().await.ok()?;
            read_payload(&mut stream).await?;
            let id = i32::from_be_bytes(*read_payload(&mut stream).await?.get(1..)?.first_chunk()?);
            let refusal = Refusal {
                receipt: Some(Receipt { id, wants_response: true, is_send: false }),
                ..Class::Resources.because(rejection.explain("use an ssl:// URL"))
            };
            Frame::new(refusal.response()?).encode(Version::NEWEST, &mut out);
            stream.write_all(&out).await.ok()?;
            stream.shutdown().await.ok().map(|()| stream)
        })
    }
}

async fn read_payload(stream: &mut Stream) -> Option<Vec<u8>> {
    let length = stream.read_u32().await.ok().filter(|length| *length <= MAX_REJECTED_BYTES)?;
    let mut payload = vec![0; length as usize];
    stream.read_exact(&mut payload).await.ok().map(|_| payload)
}
