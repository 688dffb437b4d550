//! The processes that workloads deploy, and the exchange that takes one instance from start to end.

use anyhow::ensure;
use serde::Deserialize;
use serde_json::Value;

use super::http::Connection;

const JSON: &str = "application/json";
/// Pads each message to the size of a small real one.
const NOTE: &str = match str::from_utf8(&[b'x'; 200]) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};

#[derive(Clone, Copy)]
pub enum Process {
    Straight,
    Correlate,
}

impl Process {
    pub fn name(self) -> &'static str {
        match self {
            Self::Straight => "quote",
            Self::Correlate => "order",
        }
    }

    pub fn definition(self) -> &'static str {
        match self {
            Self::Straight => include_str!("../../../process-defs/quote.xml"),
            Self::Correlate => include_str!("../../../process-defs/order.xml"),
        }
    }

    /// Runs one instance to its end, checks every answer, and returns the instance's id.
    pub async fn complete_one(self, connection: &mut Connection, client: &str, round: u64) -> anyhow::Result<String> {
        let key = format!("{client}-{round}");
        match self {
            Self::Straight => quote(connection, &key, round % 10 + 1).await,
            Self::Correlate => order(connection, &key).await,
        }
    }

    /// Whether a completed instance's variables show that it took the path being measured.
    pub fn ended_well(self, variables: &Value) -> bool {
        match self {
            Self::Straight => variables["total"].is_number(),
            Self::Correlate => variables["outcome"] == "paid",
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
    let net = 15 * quantity + 8;
    let total = if net >= 100 { net } else { net + 5 };

    let answer = connection.post("/api/v1/processes/quote/operations/quote", JSON, cart).await?;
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

    let answer = connection.post("/api/v1/processes/order/operations/place", JSON, message.clone()).await?;
    let Accepted { outcome, instance_id } = answer.json()?;
    ensure!(outcome == "started" && !instance_id.is_null(), answer.unexpected("a started instance"));

    let answer = connection.post("/api/v1/processes/order/operations/pay", JSON, message).await?;
    let paid: Accepted = answer.json()?;
    let right = paid.outcome == "delivered" && paid.instance_id == instance_id;
    ensure!(right, answer.unexpected(&format!("a delivery to the instance {instance_id}")));
    Ok(match instance_id {
        Value::String(id) => id,
        number => number.to_string(),
    })
}
