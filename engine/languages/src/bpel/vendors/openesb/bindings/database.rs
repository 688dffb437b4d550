//! The database binding, on an endpoint that is named after its JNDI name.

use std::sync::Arc;

use super::Bound;
use crate::bpel::compile::adapter::{Adapter, Payload, Properties, Rows, Statement, Transport, names};

pub fn adapter(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    let at = &bound.origin;
    let location = bound.address.as_ref().and_then(|address| address.node.token("jndiName"));
    let endpoint = names::endpoint(location.or_else(|| properties.refuse(at, "its port has no `jndiName`; add one"))?);
    bound.input.iter().for_each(|input| properties.add_attributes(input));
    properties.cosmetic("Transaction");
    let (text, order) = (properties.required("sql", at)?, properties.text("paramOrder").unwrap_or_default());
    let mut rows = properties.or_refuse(at, Rows::of(&bound.request, bound.schemas))?;
    if !bound.is_inbound {
        properties.cosmetic(
            "PKName TableName MarkColumnName MarkColumnValue MoveRowToTableName PollMilliSeconds PollingPostProcessing",
        );
        properties.only(
            "operationType",
            &["insert", "update", "delete", "find", "select"],
            "write the call as `sql` in the compact language",
        );
        properties.only("numberOfRecords", &["-1", "0"], "put a `limit` in the statement");
        let order = Vec::from_iter(order.split(',').filter(|name| !name.trim().is_empty()));
        let statement = properties.or_refuse(at, Statement { text: &text, order: &order }.bind(&mut rows))?;
        let output = match &bound.response {
            Some(it) => Some(Payload::of_rows(Arc::clone(it), properties.or_refuse(at, Rows::of(it, bound.schemas))?)),
            None => None,
        };
        let input = Payload::of_rows(Arc::clone(&bound.request), rows);
        return Some(Adapter { output, ..Adapter::new(at.clone(), Transport::Sql { endpoint, statement }, input) });
    }
    if properties.text("PollingPostProcessing").is_none_or(|way| way != "MarkColumn") {
        let instead = "give the table a column for that, and set PollingPostProcessing=\"MarkColumn\"";
        return properties.refuse(at, format!("Baton marks the rows that it has read, and removes none; {instead}"));
    }
    let lower = text.to_ascii_lowercase();
    if lower.split_whitespace().any(|word| ["where", "join", "group", "union"].contains(&word)) {
        return properties.refuse(at, "Baton polls a whole table or view; put the statement in a view");
    }
    properties.cosmetic("operationType MoveRowToTableName");
    properties.differs("numberOfRecords", "each row is a message of its own");
    let mut attributes = vec![("endpoint", endpoint)];
    for (attribute, name) in [("table", "TableName"), ("marker", "MarkColumnName"), ("read", "MarkColumnValue")] {
        attributes.push((attribute, properties.required(name, at)?));
    }
    attributes.extend(properties.text("PKName").map(|key| ("primaryKey", key)));
    attributes.extend(properties.number::<u64>("PollMilliSeconds").map(|it| ("poll", format!("{}ms", it.max(1)))));
    Some(Adapter::new(at.clone(), Transport::Source(attributes), Payload::of_rows(Arc::clone(&bound.request), rows)))
}
