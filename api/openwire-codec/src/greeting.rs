//! `WireFormatInfo`, the first frame in each direction. Each side says what it prefers, and both take the lesser.

use std::time::Duration;

use baton_model::jms::Entry;
use bytes::{BufMut, Bytes, BytesMut};

use crate::{Error, Result, Version, entries, frame::framed, wire::Reader};

const TYPE_NUMBER: u8 = 1;
const MAGIC: &[u8] = b"ActiveMQ";
const MAX_SILENCE: &str = "MaxInactivityDuration";
/// ActiveMQ's own default.
const DEFAULT_SILENCE: Duration = Duration::from_secs(30);
const DECLINED: [&str; 4] = ["TightEncodingEnabled", "CacheEnabled", "StackTraceEnabled", "SizePrefixDisabled"];

/// What both sides have agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub version: Version,
    /// After this long without a frame, either side takes the other for dead.
    pub max_silence: Option<Duration>,
}

impl Greeting {
    /// What Baton prefers.
    pub const OWN: Self = Self { version: Version::NEWEST, max_silence: Some(DEFAULT_SILENCE) };

    /// Reads the peer's greeting, which is a payload without its length.
    pub fn agree(payload: &Bytes) -> Result<Self> {
        let (version, options) = Self::read(payload)?;
        let millis = options.iter().find_map(|(name, value)| match value {
            Entry::Long(millis) if name == MAX_SILENCE => u64::try_from(*millis).ok(),
            _ => None,
        });
        let max_silence = millis.filter(|millis| *millis > 0).map(Duration::from_millis);
        Ok(Self { version, max_silence: max_silence.min(Self::OWN.max_silence) })
    }

    /// All that the peer says of itself in it.
    pub fn options(payload: &Bytes) -> Result<Vec<(String, Entry)>> {
        Self::read(payload).map(|(_, options)| options)
    }

    fn read(payload: &Bytes) -> Result<(Version, Vec<(String, Entry)>)> {
        let mut reader = Reader::new(payload, Version::NEWEST);
        if reader.read() != Ok(TYPE_NUMBER) || reader.take(MAGIC.len()) != Ok(MAGIC) {
            return Err(Error::malformed("OpenWire's WireFormatInfo as the first frame", "something else"));
        }
        let version = Version(reader.read()?).min(Version::NEWEST);
        if version < Version::OLDEST {
            let expected = format!("version {} of OpenWire or a later one", Version::OLDEST.0);
            return Err(Error::malformed(expected, format_args!("{}; use a newer client", version.0)));
        }
        let options = reader.read::<Option<Bytes>>()?.map(|bytes| entries::read_map(&bytes)).transpose()?;
        Ok((version, options.unwrap_or_default()))
    }

    /// Appends it as a frame.
    pub fn encode(&self, out: &mut BytesMut) {
        let millis = |duration: Duration| Entry::Long(duration.as_millis() as i64);
        let options = [
            ("TcpNoDelayEnabled", Entry::Boolean(true)),
            (MAX_SILENCE, millis(self.max_silence.unwrap_or_default())),
            // The misspelling is the protocol's.
            ("MaxInactivityDurationInitalDelay", millis(self.beat().unwrap_or(DEFAULT_SILENCE / 3))),
            ("MaxFrameSize", Entry::Long(i64::MAX)),
            ("ProviderName", Entry::String("Baton".into())),
            ("ProviderVersion", Entry::String(env!("CARGO_PKG_VERSION").into())),
        ];
        let options = Vec::from_iter(options.into_iter().chain(DECLINED.map(|name| (name, Entry::Boolean(false)))));
        framed(self.version, out, |writer| {
            writer.write(&TYPE_NUMBER);
            writer.out.put_slice(MAGIC);
            writer.write(&self.version.0);
            writer.required(&entries::write_map(&options));
        });
    }

    /// How long a side may be silent before it sends a keep-alive.
    pub fn beat(&self) -> Option<Duration> {
        self.max_silence.map(|silence| silence / 3)
    }
}
