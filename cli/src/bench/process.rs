//! The processes that workloads deploy, and the exchange that takes one instance from start to end.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::ensure;
use serde::Deserialize;
use serde_json::Value;

use super::{
    order::{NOTE, total},
    soap,
};
use crate::plain_http::Connection;

/// Before the name that each process has in its file.
pub const PREFIX: &str = "baton-bench-";
const JSON: &str = "application/json";

#[derive(Clone, Copy)]
pub enum Process {
    Straight,
    Correlate,
    SoapStraight,
    SoapCorrelate,
}

impl Process {
    pub fn name(self) -> &'static str {
        match self {
            Self::Straight => "baton-bench-quote",
            Self::Correlate => "baton-bench-order",
            Self::SoapStraight => "baton-bench-SoapQuote",
            Self::SoapCorrelate => "baton-bench-SoapOrder",
        }
    }

    /// Each with its name.
    pub fn files(self) -> &'static [(&'static str, &'static str)] {
        const WSDL: (&str, &str) = ("shop.wsdl", include_str!("bpel/shop.wsdl"));
        match self {
            Self::Straight => &[("quote.xml", include_str!("../../../process-defs/quote.xml"))],
            Self::Correlate => &[("order.xml", include_str!("../../../process-defs/order.xml"))],
            Self::SoapStraight => &[("quote.bpel", include_str!("bpel/quote.bpel")), WSDL],
            Self::SoapCorrelate => &[("order.bpel", include_str!("bpel/order.bpel")), WSDL],
        }
    }

    /// Runs one instance to its end, checks every answer, and returns the instance's id.
    pub async fn complete_one(self, connection: &mut Connection, client: &str, round: u64) -> anyhow::Result<String> {
        // Real keys fall all over an index, which costs more than adding to its end.
        let scatter = BuildHasherDefault::<DefaultHasher>::default().hash_one((client, round));
        let key = format!("{:08x}-{client}-{round}", scatter as u32);
        match self {
            Self::Straight => quote(connection, &key, round % 10 + 1).await,
            Self::Correlate => order(connection, &key).await,
            Self::SoapStraight => soap::quote(connection, &key, round % 10 + 1).await,
            Self::SoapCorrelate => soap::order(connection, &key).await,
        }
    }

    /// Whether a completed instance's variables show that it took the path being measured.
    pub fn ended_well(self, variables: &Value) -> bool {
        match self {
            Self::Straight => variables["total"].is_number(),
            Self::SoapStraight => !variables["total"].is_null(),
            Self::Correlate | Self::SoapCorrelate => variables["outcome"] == "paid",
        }
    }
}

#[derive(Deserialize)]
struct Quote<'a> {
    customer: &'a str,
    total: f64,
}

async fn quote(connection: &mut Connection, customer: &str, quantity: u64) -> anyhow::Result<String> {
    let items = format!(r#"[{{"price":15,"quantity":{quantity}}},{{"price":4,"quantity":2}}]"#);
    let cart = format!(r#"{{"customer":"{customer}","items":{items},"note":"{NOTE}"}}"#);
    let total = total(quantity);

    let answer = connection.post("/api/v1/processes/baton-bench-quote/operations/quote", JSON, cart).await?;
    let quote: Quote = answer.json()?;
    let right = quote.customer == customer && quote.total == total as f64;
    ensure!(right, answer.unexpected(&format!("the total {total} for {customer}")));
    Ok(answer.header("baton-instance-id")?.to_owned())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accepted<'a> {
    outcome: &'a str,
    #[serde(default)]
    instance_id: Value,
}

async fn order(connection: &mut Connection, key: &str) -> anyhow::Result<String> {
    let message = bytes::Bytes::from(format!(r#"{{"orderId":"{key}","note":"{NOTE}"}}"#));

    let answer = connection.post("/api/v1/processes/baton-bench-order/operations/place", JSON, message.clone()).await?;
    let Accepted { outcome, instance_id } = answer.json()?;
    ensure!(outcome == "started" && !instance_id.is_null(), answer.unexpected("a started instance"));

    let answer = connection.post("/api/v1/processes/baton-bench-order/operations/pay", JSON, message).await?;
    let paid: Accepted = answer.json()?;
    let right = paid.outcome == "delivered" && paid.instance_id == instance_id;
    ensure!(right, answer.unexpected(&format!("a delivery to the instance {instance_id}")));
    Ok(match instance_id {
        Value::String(id) => id,
        number => number.to_string(),
    })
}
