//! Storing a large value that has changed a little as patches to what is stored already.
//!
//! The *layers* of a value are an earlier value, stored whole, and then patches, each at most half as long as the one
//! before. So there are few of them, and a byte that changes is written again only a logarithmic number of times.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::{BYTES, Value, patch};

/// A longer patch becomes a layer.
const LOOSE_BYTES: usize = 256;

#[derive(Clone)]
pub struct Layers {
    /// Each is stored on its own.
    pub stored: Arc<[Value]>,
    /// A short patch on top of them, to be kept beside their digests.
    pub patch: Bytes,
}

/// A value as it was when it was stored as layers, with what stands for those in a state. Whoever keeps it for the next
/// turn spares that the parsing.
pub type Layered = (Bytes, Value);

/// What a value knows of storage.
pub(super) struct Kept {
    /// Its own layers, or those of a value that it has replaced.
    stored: Arc<[Value]>,
    own: OnceLock<Layers>,
}

impl Kept {
    fn of(layers: Layers) -> Box<Self> {
        Box::new(Self { stored: layers.stored.clone(), own: layers.into() })
    }
}

impl Layers {
    fn whole(value: Value) -> Self {
        Self { stored: [value].into(), patch: Bytes::new() }
    }
}

impl Value {
    /// `None` if the layers do not fit each other.
    pub fn from_layers(content_type: Option<&str>, layers: Layers) -> Option<Self> {
        let value = Self::from_stored(content_type, patch::apply(&flatten(&layers.stored)?, &layers.patch)?);
        _ = value.0.kept.set(Kept::of(layers));
        Some(value)
    }

    /// Says that it is stored whole, under this digest.
    pub fn note_stored(&self, digest: [u8; 32]) {
        _ = self.0.digest.set(digest);
        self.0.kept.get_or_init(|| Kept::of(Layers::whole(self.bare())));
    }

    /// Says that it takes the place of `old`, which it may resemble. One that others hold is stored as they store it.
    pub fn note_predecessor(&self, old: &Self) {
        if let Some(kept) = old.0.kept.get()
            && !self.is_shared()
        {
            let stored = kept.own.get().map_or(&kept.stored, |own| &own.stored).clone();
            _ = self.0.kept.set(Box::new(Kept { stored, own: OnceLock::new() }));
        }
    }

    /// How to store it.
    pub fn layers(&self) -> Layers {
        let Some(Kept { stored, own }) = self.0.kept.get().map(Box::as_ref) else { return Layers::whole(self.clone()) };
        let whole = || Layers::whole(self.bare());
        own.get_or_init(|| on_top_of(stored.to_vec(), self.stored().1).unwrap_or_else(whole)).clone()
    }

    /// The same content, without what has been parsed from it or is remembered about it.
    pub fn bare(&self) -> Self {
        let (content_type, bytes) = self.stored();
        let bare = Self::from_stored(content_type, bytes.clone());
        self.0.digest.get().into_iter().for_each(|digest| _ = bare.0.digest.set(*digest));
        bare
    }
}

fn flatten(layers: &[Value]) -> Option<Bytes> {
    let (base, patches) = layers.split_first()?;
    patches.iter().try_fold(base.stored().1.clone(), |bytes, layer| patch::apply(&bytes, layer.stored().1))
}

/// `None` if too little of the layers would be of use.
fn on_top_of(mut layers: Vec<Value>, bytes: &Bytes) -> Option<Layers> {
    let length = |layer: &Value| layer.stored().1.len();
    if length(layers.first()?) > 2 * bytes.len() {
        return None;
    }
    loop {
        let patch = patch::between(&flatten(&layers)?, bytes);
        if patch.len() <= LOOSE_BYTES {
            return Some(Layers { stored: layers.into(), patch });
        }
        if 2 * patch.len() > bytes.len() {
            return None;
        }
        if layers.len() == 1 || 2 * patch.len() <= length(layers.last()?) {
            layers.push(Value::from_body(BYTES, patch));
            return Some(Layers { stored: layers.into(), patch: Bytes::new() });
        }
        layers.pop();
    }
}
