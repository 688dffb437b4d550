//! `baton send` and `baton receive`.

use std::{
    fs,
    io::{self, IsTerminal, Read, Write},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{Method, Url};
use serde_json::json;

use super::{
    api::{Api, Json, refusal},
    show,
};
use crate::{exit::Exit, table::escape_controls};

/// How many messages are leased at a time, and so may be printed twice if the command is killed.
const BATCH: u64 = 100;

#[derive(clap::Args)]
pub struct Sending {
    /// PROCESS/OPERATION, /queue/NAME, /topic/NAME, or the replyTo of a message
    to: String,

    /// The body: itself, @FILE, or - for standard input
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,

    /// Without it, the content decides between JSON, XML, text and bytes
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,

    /// The message's correlationId
    #[arg(long, value_name = "TEXT")]
    correlation_id: Option<String>,

    /// Where a reply is to go
    #[arg(long, value_name = "DESTINATION")]
    reply_to: Option<String>,

    /// The message's type
    #[arg(long = "type", value_name = "TEXT")]
    kind: Option<String>,

    /// 0 to 9; higher goes first
    #[arg(long, value_name = "N")]
    priority: Option<String>,

    /// The message's group
    #[arg(long, value_name = "TEXT")]
    group: Option<String>,

    /// How long until it expires
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,

    /// How long until it can be delivered
    #[arg(long, value_name = "DURATION")]
    delay: Option<String>,

    /// A property; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    property: Vec<(String, String)>,

    /// Sending again with the same key does nothing more
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,

    /// How long to wait for a reply; on a queue or topic, this makes the message a request [default: 30s]
    #[arg(long, value_name = "DURATION")]
    wait: Option<String>,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

impl Sending {
    fn url(&self, api: &Api) -> Result<Url> {
        let action = if self.wait.is_some() { "request" } else { "messages" };
        let path = match self.to.strip_prefix('/').unwrap_or(&self.to).split_once('/') {
            Some((process, operation)) if !self.to.starts_with('/') => {
                vec!["processes", process, "operations", operation]
            }
            Some(("queue", name)) => vec!["queues", name, action],
            Some(("topic", name)) => vec!["topics", name, action],
            Some(("temp-queue", name)) => vec!["temp-queues", name, "messages"],
            _ => Err(Exit::Usage
                .because(format!("expected PROCESS/OPERATION, /queue/NAME or /topic/NAME, found {:?}", self.to)))?,
        };
        let fields = [
            ("correlationId", &self.correlation_id),
            ("replyTo", &self.reply_to),
            ("type", &self.kind),
            ("priority", &self.priority),
            ("group", &self.group),
            ("ttl", &self.ttl),
            ("delay", &self.delay),
            ("wait", &self.wait),
        ];
        let mut url = api.url(&path, &fields.map(|(name, value)| (name, value.clone())));
        for (name, value) in &self.property {
            url.query_pairs_mut().append_pair(&format!("property.{name}"), value);
        }
        Ok(url)
    }

    fn body(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.body.as_deref().unwrap_or_default() {
            "-" => drop(io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?),
            text => match text.strip_prefix('@') {
                Some(file) => bytes = fs::read(file).with_context(|| format!("cannot read {file}"))?,
                None => bytes = text.into(),
            },
        }
        Ok(bytes)
    }
}

pub async fn send(api: &Api, sending: Sending) -> Result<()> {
    let mut request = api.request(Method::POST, sending.url(api)?).body(sending.body()?);
    for (name, value) in [("content-type", &sending.content_type), ("idempotency-key", &sending.idempotency_key)] {
        request = value.iter().fold(request, |request, value| request.header(name, value));
    }
    let response = api.exchange(request).await?;
    let header = |name: &str| Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned());
    let (status, fault, later) = (response.status(), header("baton-fault"), header("location"));
    let is_problem = header("content-type").is_some_and(|kind| kind.starts_with("application/problem+json"));
    let body = response.bytes().await?;
    let text = String::from_utf8_lossy(&body).into_owned();
    if is_problem {
        return Err(refusal(status.as_u16(), &text));
    }
    match Json::parse(text).ok().filter(|receipt| status.as_u16() == 202 && receipt.at("messageId").is_some()) {
        Some(receipt) => {
            show(api, &receipt, describe_receipt)?;
            let late =
                later.map(|path| Exit::NothingCame.because(format!("no reply has come yet; it will be at {path}")));
            late.map_or(Ok(()), Err)
        }
        None => {
            print_body(&body)?;
            let fault = fault.map(|name| format!(" and the fault {name}")).unwrap_or_default();
            ensure!(status.is_success(), "the reply has the status {}{fault}", status.as_u16());
            Ok(())
        }
    }
}

fn describe_receipt(receipt: &Json) -> String {
    let (message, instance) = (receipt.text("messageId"), receipt.text("instanceId"));
    match receipt.text("outcome").as_str() {
        "started" => format!("Started the instance {instance}\n"),
        "delivered" => format!("Delivered to the instance {instance}\n"),
        "held" => format!("Holding the message {message} until an instance can take it\n"),
        _ if receipt.at("unrouted").is_some() => {
            "No subscription or process wanted the message, so it is not stored\n".into()
        }
        _ => format!("Sent the message {message}\n"),
    }
}

/// A pipe gets the bytes as they are, and text ends with a line end.
fn print_body(body: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match str::from_utf8(body) {
        Ok(text) if out.is_terminal() => {
            text.lines().try_for_each(|line| writeln!(out, "{}", escape_controls(line)))?
        }
        Ok(text) if !text.is_empty() && !text.ends_with('\n') => writeln!(out, "{text}")?,
        Err(_) if out.is_terminal() => writeln!(out, "{}", STANDARD.encode(body))?,
        _ => out.write_all(body)?,
    }
    Ok(out.flush()?)
}

#[derive(clap::Args)]
pub struct Receiving {
    /// The queue, or a durable subscription
    queue: String,

    /// Most messages to take
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    max: u64,

    /// How long to wait for the first
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    wait: String,

    /// Keep taking messages until stopped
    #[arg(long, conflicts_with_all = ["max", "wait"])]
    follow: bool,

    /// Take only messages that match this JMS selector
    #[arg(long, value_name = "CONDITION")]
    selector: Option<String>,
}

/// A message is acknowledged only once it has been printed.
pub async fn receive(api: &Api, receiving: Receiving) -> Result<()> {
    let queue = receiving.queue.strip_prefix("/queue/").unwrap_or(&receiving.queue);
    let (wanted, mut taken) = (if receiving.follow { u64::MAX } else { receiving.max }, 0);
    while taken < wanted {
        let wait = if receiving.follow {
            "30s".to_owned()
        } else if taken == 0 {
            receiving.wait.clone()
        } else {
            "0s".into()
        };
        let max = (wanted - taken).min(BATCH).to_string();
        let query = [("max", Some(max)), ("wait", Some(wait)), ("selector", receiving.selector.clone())];
        let request = api.request(Method::POST, api.url(&["queues", queue, "receive"], &query));
        let messages = api.json(request).await?.items("items");
        if messages.is_empty() && !receiving.follow {
            break;
        }
        let mut receipts = Vec::new();
        let printed = messages
            .iter()
            .try_for_each(|message| print_message(api, message).map(|()| receipts.push(message.text("receipt"))));
        if !receipts.is_empty() {
            api.send(Method::POST, api.url(&["queues", queue, "ack"], &[]), json!({"receipts": receipts})).await?;
        }
        printed?;
        taken += messages.len() as u64;
    }
    if taken == 0 { Err(Exit::NothingCame.because(format!("no message came on {queue:?}"))) } else { Ok(()) }
}

fn print_message(api: &Api, message: &Json) -> Result<()> {
    match message.at("bodyBase64") {
        // JSON has line ends only as space between its parts, so each message stays on one line.
        _ if api.wants_json => print_body(message.raw().replace(['\r', '\n'], " ").as_bytes()),
        Some(bytes) => print_body(&STANDARD.decode(bytes.text(""))?),
        None => print_body(message.at("body").map_or("null".to_owned(), |body| body.text("")).as_bytes()),
    }
}
