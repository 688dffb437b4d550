//! The frames that a client sends, with the fields that Baton acts on.

use baton_model::jms::MAX_DEPTH;
use bytes::Bytes;

use crate::{
    decode::{self, Value},
    error::{Condition, Result, malformed},
    fields::Fields,
    state::{State, cause_of_rejection},
    terminus::Terminus,
};

/// The length of a protocol header, and of the fixed part of a frame's header.
pub const HEADER_BYTES: usize = 8;
pub const AMQP_HEADER: &[u8; HEADER_BYTES] = b"AMQP\0\x01\0\0";
pub const SASL_HEADER: &[u8; HEADER_BYTES] = b"AMQP\x03\x01\0\0";
/// In either direction. A longer message takes several frames.
pub const MAX_FRAME_BYTES: usize = 64 << 10;
/// Every peer must take frames of this size.
pub const MIN_FRAME_BYTES: usize = 512;

#[derive(Debug)]
pub struct Frame {
    pub channel: u16,
    pub body: Performative,
}

#[derive(Debug)]
pub enum Performative {
    /// It only shows that the client is still there.
    Empty,
    SaslInit {
        mechanism: String,
        response: Option<Vec<u8>>,
    },
    SaslResponse(Vec<u8>),
    Open(Open),
    Begin(Begin),
    Attach(Box<Attach>),
    Flow(Flow),
    Transfer(Transfer),
    Disposition(Disposition),
    Detach {
        handle: u32,
        closed: bool,
    },
    End,
    Close,
}

#[derive(Debug)]
pub struct Open {
    pub container_id: String,
    pub max_frame_size: u32,
    /// In milliseconds, or 0 for none.
    pub idle_timeout: u32,
    pub desired_capabilities: Vec<String>,
    pub product: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Begin {
    pub next_outgoing_id: u32,
    pub incoming_window: u32,
}

#[derive(Debug)]
pub struct Attach {
    pub name: String,
    pub handle: u32,
    /// The client's role.
    pub is_receiver: bool,
    /// 0 if the sender leaves all its deliveries unsettled, 1 if it settles all, and 2 if it may do either.
    pub sender_settles: u8,
    /// 0 if the receiver settles first, and 1 if it waits for the sender.
    pub receiver_settles: u8,
    pub source: Option<Terminus>,
    pub target: Option<Terminus>,
    pub initial_delivery_count: u32,
    /// The largest message that the client takes on the link.
    pub max_message_bytes: Option<u64>,
    pub desired_capabilities: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Flow {
    /// `None` until the client has seen the session begin.
    pub next_incoming_id: Option<u32>,
    pub incoming_window: u32,
    pub handle: Option<u32>,
    pub delivery_count: Option<u32>,
    pub link_credit: Option<u32>,
    pub drain: bool,
    pub echo: bool,
}

#[derive(Debug)]
pub struct Transfer {
    pub handle: u32,
    /// Only a delivery's first frame must have it.
    pub delivery_id: Option<u32>,
    pub message_format: u32,
    pub settled: bool,
    pub more: bool,
    pub state: State,
    pub aborted: bool,
    pub payload: Bytes,
}

#[derive(Debug)]
pub struct Disposition {
    /// The client's role.
    pub is_receiver: bool,
    pub first: u32,
    pub last: u32,
    pub settled: bool,
    pub state: State,
    /// Why the client has rejected the messages, if it says.
    pub cause: Option<String>,
}

/// The length of the frame that begins with these bytes, of which there are at least four.
pub fn length(start: &[u8]) -> Result<usize> {
    match start.first_chunk().map_or(0, |size| u32::from_be_bytes(*size) as usize) {
        length @ HEADER_BYTES..=MAX_FRAME_BYTES => Ok(length),
        length => Err(Condition::Framing
            .because(format!("expected a frame of {HEADER_BYTES} to {MAX_FRAME_BYTES} bytes, found one of {length}"))),
    }
}

impl Frame {
    /// Takes all the bytes of one frame.
    pub fn decode(bytes: &Bytes) -> Result<Self> {
        let framing = |cause| Condition::Framing.because(cause);
        let Some(&[_, _, _, _, offset, kind, high, low]) = bytes.first_chunk() else {
            return Err(framing("expected the header of a frame"));
        };
        let body = bytes.get(usize::from(offset) * 4..).filter(|_| offset >= 2);
        let mut body = body.ok_or_else(|| framing("expected a data offset between a frame's header and its end"))?;
        let channel = u16::from_be_bytes([high, low]);
        if body.is_empty() {
            return Ok(Self { channel, body: Performative::Empty });
        }
        let Value::Described(Some(code), list) = decode::read(&mut body)?.value else {
            return Err(malformed("expected a performative as the body of a frame"));
        };
        let fields = Fields::of(list)?;
        fields.0.iter().try_for_each(|field| field.value.check(MAX_DEPTH))?;
        let body = match (kind, code) {
            (0, 0x10) => Performative::Open(open(&fields)?),
            (0, 0x11) => Performative::Begin(Begin {
                next_outgoing_id: fields.required(1, "next-outgoing-id", Value::integer)?,
                incoming_window: fields.required(2, "incoming-window", Value::integer)?,
            }),
            (0, 0x12) => Performative::Attach(Box::new(attach(&fields)?)),
            (0, 0x13) => Performative::Flow(flow(&fields)?),
            (0, 0x14) => Performative::Transfer(transfer(&fields, bytes.slice_ref(body))?),
            (0, 0x15) => Performative::Disposition(disposition(&fields)?),
            (0, 0x16) => Performative::Detach {
                handle: fields.required(0, "handle", Value::integer)?,
                closed: fields.flag(1, "closed")?,
            },
            (0, 0x17) => Performative::End,
            (0, 0x18) => Performative::Close,
            (1, 0x41) => Performative::SaslInit {
                mechanism: fields.required(0, "mechanism", Value::text)?.to_owned(),
                response: fields.get(1, "initial-response", Value::binary)?.map(Vec::from),
            },
            (1, 0x43) => Performative::SaslResponse(fields.required(0, "response", Value::binary)?.to_vec()),
            _ => return Err(malformed(format!("expected a performative, found {code:#x} in a frame of type {kind}"))),
        };
        Ok(Self { channel, body })
    }
}

fn open(fields: &Fields) -> Result<Open> {
    let properties = fields.get(9, "properties", Value::map)?.unwrap_or_default();
    Ok(Open {
        container_id: fields.required(0, "container-id", Value::text)?.to_owned(),
        max_frame_size: fields.get(2, "max-frame-size", Value::integer)?.unwrap_or(u32::MAX),
        idle_timeout: fields.get(4, "idle-time-out", Value::integer)?.unwrap_or(0),
        desired_capabilities: fields.symbols(8, "desired-capabilities")?,
        product: properties.get("product").and_then(Value::text).map(String::from),
    })
}

fn attach(fields: &Fields) -> Result<Attach> {
    let mode = |most: u8| move |value: Value| value.integer().filter(|mode| *mode <= most);
    Ok(Attach {
        name: fields.required(0, "name", Value::text)?.to_owned(),
        handle: fields.required(1, "handle", Value::integer)?,
        is_receiver: fields.required(2, "role", Value::boolean)?,
        sender_settles: fields.get(3, "snd-settle-mode", mode(2))?.unwrap_or(2),
        receiver_settles: fields.get(4, "rcv-settle-mode", mode(1))?.unwrap_or(0),
        source: Terminus::read(fields.0[5])?,
        target: Terminus::read(fields.0[6])?,
        initial_delivery_count: fields.get(9, "initial-delivery-count", Value::integer)?.unwrap_or(0),
        max_message_bytes: fields.get(10, "max-message-size", Value::integer)?.filter(|bytes| *bytes > 0),
        desired_capabilities: fields.symbols(12, "desired-capabilities")?,
    })
}

fn flow(fields: &Fields) -> Result<Flow> {
    Ok(Flow {
        next_incoming_id: fields.get(0, "next-incoming-id", Value::integer)?,
        incoming_window: fields.required(1, "incoming-window", Value::integer)?,
        handle: fields.get(4, "handle", Value::integer)?,
        delivery_count: fields.get(5, "delivery-count", Value::integer)?,
        link_credit: fields.get(6, "link-credit", Value::integer)?,
        drain: fields.flag(8, "drain")?,
        echo: fields.flag(9, "echo")?,
    })
}

fn transfer(fields: &Fields, payload: Bytes) -> Result<Transfer> {
    Ok(Transfer {
        handle: fields.required(0, "handle", Value::integer)?,
        delivery_id: fields.get(1, "delivery-id", Value::integer)?,
        message_format: fields.get(3, "message-format", Value::integer)?.unwrap_or(0),
        settled: fields.flag(4, "settled")?,
        more: fields.flag(5, "more")?,
        state: State::read(fields.0[7].value)?,
        aborted: fields.flag(9, "aborted")?,
        payload,
    })
}

fn disposition(fields: &Fields) -> Result<Disposition> {
    let (is_receiver, first) =
        (fields.required(0, "role", Value::boolean)?, fields.required(1, "first", Value::integer)?);
    Ok(Disposition {
        is_receiver,
        first,
        last: fields.get(2, "last", Value::integer)?.unwrap_or(first),
        settled: fields.flag(3, "settled")?,
        // A sender may repeat whatever state it was given, such as `declared`.
        state: if is_receiver { State::read(fields.0[4].value)? } else { State::default() },
        cause: cause_of_rejection(fields.0[4].value).map(String::from),
    })
}
