//! The two ends of a link: its source, and its target or the coordinator of transactions.

use bytes::Bytes;

use crate::{
    address::Kind,
    decode::{self, Item, Value},
    encode::Encoder,
    error::{Result, malformed},
    fields::Fields,
    state::Outcome,
};

const NO_LOCAL: u64 = 0x468C_0000_0003;
const SELECTOR: u64 = 0x468C_0000_0004;
const OUTCOMES: [&str; 4] = ["amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"];
/// Those that Baton acts on. It confirms no others.
const CAPABILITIES: [&str; 6] = ["queue", "topic", "temporary-queue", "temporary-topic", "shared", "global"];
const OF_COORDINATOR: [&str; 3] = ["amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"];

#[derive(Clone, Debug, Default)]
pub struct Terminus {
    pub is_coordinator: bool,
    pub address: Option<String>,
    /// It outlives its link.
    pub is_durable: bool,
    /// The client asks for a temporary node.
    pub is_dynamic: bool,
    /// Its distribution mode is `copy`, so a queue keeps the messages.
    pub copies: bool,
    /// Each with the key that the client has given it.
    pub filters: Vec<(String, Filter)>,
    /// For deliveries that end without an outcome.
    pub default_outcome: Option<Outcome>,
    pub capabilities: Vec<String>,
    /// As it came. The client's own end of a link is repeated to it.
    pub encoded: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    Selector(String),
    NoLocal,
    Unknown,
}

impl Filter {
    fn read(value: Value) -> Result<Option<Self>> {
        Ok(Some(match value {
            Value::Null => return Ok(None),
            Value::Described(Some(NO_LOCAL), _) => Self::NoLocal,
            Value::Described(Some(SELECTOR), text) => {
                let text = decode::value(text)?.text().ok_or_else(|| malformed("expected a string as a selector"))?;
                Self::Selector(text.to_owned())
            }
            _ => Self::Unknown,
        }))
    }
}

impl Terminus {
    pub(crate) fn read(item: Item) -> Result<Option<Self>> {
        let (code, fields) = match item.value {
            Value::Null => return Ok(None),
            Value::Described(Some(code @ (0x28 | 0x29 | 0x30)), list) => (code, Fields::of(list)?),
            _ => return Err(malformed("expected a source, a target or a coordinator at the end of a link")),
        };
        let mut terminus = Self { encoded: Bytes::copy_from_slice(item.encoded), ..Self::default() };
        if code == 0x30 {
            return Ok(Some(Self { is_coordinator: true, ..terminus }));
        }
        terminus.address = fields.get(0, "address", Value::text)?.filter(|text| !text.is_empty()).map(String::from);
        terminus.is_durable = fields.get(1, "durable", Value::integer::<u32>)?.is_some_and(|level| level > 0)
            || fields.get(2, "expiry-policy", Value::text)? == Some("never");
        terminus.is_dynamic = fields.flag(4, "dynamic")?;
        terminus.capabilities = fields.symbols(if code == 0x28 { 10 } else { 6 }, "capabilities")?;
        if code == 0x28 {
            terminus.copies = fields.get(6, "distribution-mode", Value::text)? == Some("copy");
            for pair in fields.get(7, "filter", Value::map)?.unwrap_or_default().pairs() {
                let (key, filter) = pair?;
                let key = key.value.text().ok_or_else(|| malformed("expected a symbol as the key of a filter"))?;
                terminus.filters.extend(Filter::read(filter.value)?.map(|filter| (key.to_owned(), filter)));
            }
            terminus.default_outcome = Outcome::read(fields.0[8].value)?;
        }
        Ok(Some(terminus))
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|one| one == capability)
    }

    /// What its capabilities say that it is.
    pub fn kind(&self) -> Option<Kind> {
        Kind::ALL.into_iter().rfind(|kind| self.has(kind.capability()))
    }

    fn write_node(&self, list: &mut Encoder) {
        list.optional(self.address.as_deref(), Encoder::string).uint(if self.is_durable { 2 } else { 0 });
        list.symbol(if self.is_durable { "never" } else { "link-detach" }).null().boolean(self.is_dynamic).null();
    }

    fn write_capabilities(&self, list: &mut Encoder) {
        list.symbols(&Vec::from_iter(CAPABILITIES.into_iter().filter(|one| self.has(one))));
    }

    fn write_filters(&self, map: &mut Encoder) {
        for (key, filter) in &self.filters {
            match filter {
                Filter::Selector(text) => map.symbol(key).described_by(SELECTOR).string(text),
                Filter::NoLocal => map.symbol(key).described_by(NO_LOCAL).list(|_| {}),
                Filter::Unknown => continue,
            };
        }
    }
}

impl Encoder<'_> {
    pub fn source(&mut self, source: &Terminus) -> &mut Self {
        self.described(0x28).list(|list| {
            source.write_node(list);
            list.optional(source.copies.then_some("copy"), Encoder::symbol);
            list.optional(source.filters.first(), |list, _| list.map(|map| source.write_filters(map)));
            list.optional(source.default_outcome, Encoder::outcome).symbols(&OUTCOMES);
            source.write_capabilities(list);
        })
    }

    pub fn target(&mut self, target: &Terminus) -> &mut Self {
        if target.is_coordinator {
            return self.described(0x30).list(|list| _ = list.symbols(&OF_COORDINATOR));
        }
        self.described(0x29).list(|list| {
            target.write_node(list);
            target.write_capabilities(list);
        })
    }
}
