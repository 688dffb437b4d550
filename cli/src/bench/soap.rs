//! The exchanges with the standard WS-BPEL processes in `bpel/`, which do what the compact ones do.

use anyhow::ensure;

use super::order::{NOTE, total};
use crate::plain_http::{Answer, Connection};

const INSTANCE: &str = "baton-instance-id";

async fn call(connection: &mut Connection, path: &'static str, element: &str, content: &str) -> anyhow::Result<Answer> {
    let body =
        format!(r#"<s:Body><{element} xmlns="urn:baton:shop">{content}<note>{NOTE}</note></{element}></s:Body>"#);
    let envelope = format!(r#"<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">{body}</s:Envelope>"#);
    connection.post(path, "text/xml", envelope).await
}

pub async fn quote(connection: &mut Connection, customer: &str, quantity: u64) -> anyhow::Result<String> {
    let item = |price, quantity| format!("<item><price>{price}</price><quantity>{quantity}</quantity></item>");
    let cart = format!("<customer>{customer}</customer>{}{}", item(15, quantity), item(4, 2));
    let answer = call(connection, "/soap/baton-bench-SoapQuote/client", "cart", &cart).await?;
    let total = total(quantity);
    let right = [format!(">{customer}<"), format!(">{total}<")].iter().all(|text| answer.text().contains(text));
    ensure!(right, answer.unexpected(&format!("the total {total} for {customer}")));
    Ok(answer.header(INSTANCE)?.to_owned())
}

pub async fn order(connection: &mut Connection, key: &str) -> anyhow::Result<String> {
    let content = format!("<orderId>{key}</orderId>");
    let placed = call(connection, "/soap/baton-bench-SoapOrder/client", "order", &content).await?;
    let instance = placed.header(INSTANCE)?;
    let paid = call(connection, "/soap/baton-bench-SoapOrder/client", "payment", &content).await?;
    ensure!(paid.header(INSTANCE)? == instance, paid.unexpected(&format!("a delivery to the instance {instance}")));
    Ok(instance.to_owned())
}
