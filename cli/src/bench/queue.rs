//! The queue workload: each producer sends its next message when the last is confirmed, and one consumer takes them.
//!
//! A message counts once its acknowledgement is confirmed. Every one must arrive once, whole, and in its producer's
//! order, and the server's counters must agree.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use baton_stomp_codec::{Command, Frame};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::report::{DIGITS, Latencies};
use super::stomp::Client;
use super::{Options, Window, audit, run_name};

const BODY_BYTES: usize = 1024;

/// What a message says of itself. Its body is this, over and over.
struct Stamp {
    producer: usize,
    number: u64,
    /// In microseconds since the run began.
    sent: u64,
}

impl Stamp {
    fn body(&self) -> Vec<u8> {
        let text = format!("{} {} {} ", self.producer, self.number, self.sent);
        let mut body = text.repeat(BODY_BYTES.div_ceil(text.len())).into_bytes();
        body.truncate(BODY_BYTES);
        body
    }

    /// `None` unless the body is whole.
    fn of(body: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(body).ok()?.split(' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let stamp = Self { producer: number()?.try_into().ok()?, number: number()?, sent: number()? };
        (stamp.body() == body).then_some(stamp)
    }
}

/// Also says how many messages were checked.
pub async fn measure(options: &Options) -> anyhow::Result<(Latencies, usize)> {
    let token = options.bearer.token_for_plain(&options.stomp)?;
    let queue = format!("bench-{}", run_name()?);
    let destination = format!("/queue/{queue}");
    let mut client = Client::connect(&options.stomp, token.as_deref()).await?;
    let subscribe = Frame::new(Command::Subscribe).with_header("id", "0").with_header("destination", &destination);
    client.send(&subscribe.with_header("ack", "client-individual").with_header("receipt", "subscribed"));
    client.expect(Command::Receipt).await?;
    let mut connections = Vec::new();
    for _ in 0..options.clients {
        connections.push(Client::connect(&options.stomp, token.as_deref()).await?);
    }

    let (began, window) = (Instant::now(), Window::after_warmup(options));
    let mut consumer = Consumer::new(client, connections.len(), began, window)?;
    let mut producers = JoinSet::new();
    for (producer, client) in connections.into_iter().enumerate() {
        producers.spawn(produce(client, destination.clone(), producer, began, window));
    }
    let (total, known_total) = watch::channel(None);
    let produced = async {
        let mut sum = 0;
        while let Some(sent) = producers.join_next().await {
            sum += sent??;
        }
        total.send_replace(Some(sum));
        anyhow::Ok(sum)
    };
    let (sent, ()) = tokio::try_join!(produced, consumer.consume(known_total))?;
    audit::confirm_queue(&options.url, &queue, sent).await?;
    Ok((consumer.latencies, sent.try_into()?))
}

/// Says how many messages it sent.
async fn produce(
    mut client: Client,
    to: String,
    producer: usize,
    began: Instant,
    window: Window,
) -> anyhow::Result<u64> {
    let mut frame = Frame::new(Command::Send).with_header("destination", to);
    frame = frame.with_header("persistent", "true").with_header("receipt", "sent");
    let mut number = 0;
    while Instant::now() < window.closes {
        frame.body = Stamp { producer, number, sent: began.elapsed().as_micros().try_into()? }.body().into();
        client.send(&frame);
        client.expect(Command::Receipt).await?;
        number += 1;
    }
    Ok(number)
}

struct Consumer {
    client: Client,
    began: Instant,
    window: Window,
    /// The number of each producer's next message.
    expected: Vec<u64>,
    /// When each message was sent whose acknowledgement has yet to be confirmed.
    unconfirmed: VecDeque<Instant>,
    confirmed: u64,
    latencies: Latencies,
}

impl Consumer {
    fn new(client: Client, producers: usize, began: Instant, window: Window) -> anyhow::Result<Self> {
        let (expected, unconfirmed) = (vec![0; producers], VecDeque::new());
        Ok(Self { client, began, window, expected, unconfirmed, confirmed: 0, latencies: Latencies::new(DIGITS)? })
    }

    async fn consume(&mut self, mut total: watch::Receiver<Option<u64>>) -> anyhow::Result<()> {
        while total.borrow_and_update().is_none_or(|total| self.confirmed < total) {
            tokio::select! {
                read = self.client.read() => read?,
                Ok(()) = total.changed() => {}
            }
            while let Some(frame) = self.client.buffered()? {
                match frame.command {
                    Command::Receipt => self.confirm()?,
                    _ => self.acknowledge(&frame)?,
                }
            }
            self.client.flush().await?;
        }
        Ok(())
    }

    fn acknowledge(&mut self, message: &Frame) -> anyhow::Result<()> {
        let Stamp { producer, number, sent } = Stamp::of(&message.body).context("a message's body was changed")?;
        let expected = self.expected.get_mut(producer).context("a message came that no producer sent")?;
        ensure!(number == *expected, "expected message {expected} of producer {producer}, found its message {number}");
        *expected += 1;
        self.unconfirmed.push_back(self.began + Duration::from_micros(sent));
        let id = message.header("ack").context("a message has no ack header")?;
        self.client.send(&Frame::new(Command::Ack).with_header("id", id).with_header("receipt", "acknowledged"));
        Ok(())
    }

    fn confirm(&mut self) -> anyhow::Result<()> {
        let sent = self.unconfirmed.pop_front().context("a receipt came that nothing asked for")?;
        self.confirmed += 1;
        self.window.record(&mut self.latencies, sent, Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_was_cut_or_changed_has_no_stamp() {
        let mut body = Stamp { producer: 3, number: 14, sent: 15 }.body();
        assert_eq!((body.len(), Stamp::of(&body).unwrap().number), (BODY_BYTES, 14));
        assert!(Stamp::of(&body[..1000]).is_none());
        body[900] = b'x';
        assert!(Stamp::of(&body).is_none());
    }
}
