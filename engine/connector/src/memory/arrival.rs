//! A body while it comes in from a client or a partner.
//!
//! How long that takes is up to the sender, so it holds nothing that others wait for. A large body for which memory has
//! no room goes to a temporary file without a name, and takes its share only when it is whole. If no such file can be
//! had, the body waits for room in memory, and its sender with it.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    sync::Once,
};

use tokio::{sync::Semaphore, task::block_in_place};

use super::{
    departure::{Departure, temporary_file},
    pool::{Pool, Share},
};

/// Up to this length a body is no more than its connection's buffers, and is counted only when it is whole.
pub const SMALL_BYTES: usize = 64 << 10;
/// A large body is in memory this many times while it is stored: as it came, encoded, and in the driver's buffers.
const COPIES: usize = 5;

/// Each write that is under way takes a thread, and the allocator keeps megabytes for every thread.
static WRITERS: Semaphore = Semaphore::const_new(2);

/// About what the nodes of a parsed JSON text, XML document or form take, by the marks that begin them.
const NODE_BYTES: [u8; 256] = {
    let mut sizes = [0; 256];
    sizes[b',' as usize] = 24;
    sizes[b'"' as usize] = 24;
    sizes[b':' as usize] = 48;
    sizes[b'[' as usize] = 64;
    sizes[b'{' as usize] = 192;
    sizes[b'<' as usize] = 64;
    sizes[b'=' as usize] = 64;
    sizes
};

/// About what a body takes in memory once it is parsed, together with its bytes.
pub fn parsed_size(body: &[u8]) -> usize {
    body.len() + body.iter().map(|byte| usize::from(NODE_BYTES[usize::from(*byte)])).sum::<usize>()
}

pub struct Arrival {
    memory: Pool,
    files: Pool,
    expected: usize,
    length: usize,
    parsed_size: usize,
    place: Place,
    /// Of the pool for its place.
    room: Option<Share>,
}

enum Place {
    Memory(Vec<u8>),
    File(File),
}

impl Arrival {
    pub(super) fn new(memory: Pool, files: Pool, expected: usize) -> Self {
        Self { memory, files, expected, length: 0, parsed_size: 0, place: Place::Memory(Vec::new()), room: None }
    }

    /// Of what has come so far.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn is_large(&self) -> bool {
        self.length > SMALL_BYTES
    }

    /// About what it takes in memory at most, until its turn has committed.
    pub fn weight(&self) -> usize {
        self.parsed_size + if self.is_large() { (COPIES - 1) * self.length } else { 0 }
    }

    /// It fails only if its file cannot be read back. It is not safe to cancel.
    pub async fn push(&mut self, chunk: &[u8]) -> io::Result<()> {
        match &mut self.place {
            Place::Memory(bytes) if self.length + chunk.len() <= SMALL_BYTES => bytes.extend_from_slice(chunk),
            _ => Box::pin(self.push_large(chunk)).await?,
        }
        self.length += chunk.len();
        self.parsed_size += parsed_size(chunk);
        Ok(())
    }

    async fn push_large(&mut self, chunk: &[u8]) -> io::Result<()> {
        let length = self.length + chunk.len();
        let capacity = if length <= self.expected { self.expected } else { length.next_power_of_two() };
        if let Place::Memory(bytes) = &mut self.place {
            let room = self.room.get_or_insert_with(|| self.memory.empty_share());
            // Whoever has the whole pool is alone in it.
            if room.bytes() >= self.memory.size() {
                room.resize(room.bytes().max(capacity));
            }
            if room.try_grow(capacity.saturating_sub(room.bytes())) {
                bytes.reserve_exact(capacity - bytes.len());
                bytes.extend_from_slice(chunk);
                return Ok(());
            }
        }
        let writer = WRITERS.acquire().await;
        if block_in_place(|| self.write(chunk)).unwrap_or_else(warn_of_files) {
            return Ok(());
        }
        drop(writer);
        // It has to give up its room, or those who wait could wait for each other. The next is enough for all of it.
        self.room = None;
        let wanted = if length <= self.expected { self.expected } else { capacity.max(self.memory.size()) };
        self.room = Some(self.memory.take(wanted).await);
        let mut bytes = self.take_bytes()?;
        bytes.extend_from_slice(chunk);
        self.place = Place::Memory(bytes);
        Ok(())
    }

    /// Adds the chunk to its file, which it makes if need be. False if the files are at their limit.
    fn write(&mut self, chunk: &[u8]) -> io::Result<bool> {
        if let Place::Memory(bytes) = &self.place {
            let Some(room) = self.files.try_take(bytes.len()) else { return Ok(false) };
            let mut file = temporary_file()?;
            file.write_all(bytes)?;
            (self.place, self.room) = (Place::File(file), Some(room));
        }
        let (Place::File(file), Some(room)) = (&mut self.place, &mut self.room) else { return Ok(false) };
        if room.try_grow(chunk.len()) { file.write_all(chunk).map(|()| true) } else { Ok(false) }
    }

    fn take_bytes(&mut self) -> io::Result<Vec<u8>> {
        match &mut self.place {
            Place::Memory(bytes) => Ok(std::mem::take(bytes)),
            Place::File(file) => block_in_place(|| {
                let mut bytes = vec![0; self.length];
                let read = file.read_exact_at(&mut bytes, 0).map(|()| bytes);
                read.map_err(|error| io::Error::other(format!("a temporary file cannot be read back: {error}")))
            }),
        }
    }

    /// For whoever has taken a share for it.
    pub fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        self.take_bytes()
    }

    /// Leaves it where it is, for as long as it has to wait.
    pub fn set_aside(self) -> Departure {
        let room = self.room.unwrap_or_else(|| self.memory.empty_share());
        match self.place {
            Place::Memory(bytes) => Departure::in_memory(bytes.into(), room),
            Place::File(file) => Departure::in_file(file, self.length, room),
        }
    }

    /// Waits until the pool has room for its weight.
    pub async fn admit(self, pool: &Pool) -> io::Result<(Vec<u8>, Share)> {
        let share = pool.take(self.weight()).await;
        Ok((self.into_bytes()?, share))
    }
}

/// Says that nothing was written.
fn warn_of_files(error: io::Error) -> bool {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            "Cannot write a temporary file ({error}), so large bodies wait for each other, and a slow sender can hold \
             up the rest; set TMPDIR to a folder with room"
        );
    });
    false
}
