//! The difference between two runs of bytes, whatever they mean. Finding it takes linear time.
//!
//! A patch is a row of pieces. Each has three little-endian numbers of 32 bits, and then its new bytes: how many those
//! are, and the start and length of the old bytes that follow them. An empty patch changes nothing.

use bytes::{Buf, BufMut, Bytes};
use memchr::memmem;

/// How many equal bytes show that two texts are in step again. Fewer would too often match in the wrong record.
const ANCHOR: usize = 96;

pub fn between(old: &[u8], new: &[u8]) -> Bytes {
    if old == new {
        return Bytes::new();
    }
    let mut patch = Vec::new();
    let mut piece = |added: &[u8], start: usize, length: usize| {
        [added.len(), start, length].into_iter().for_each(|number| patch.put_u32_le(number as u32));
        patch.extend_from_slice(added);
    };
    let prefix = common_prefix(old, new);
    piece(&[], 0, prefix);
    let suffix = common_suffix(&old[prefix..], &new[prefix..]);
    let (old, new) = (&old[..old.len() - suffix], &new[..new.len() - suffix]);
    let (mut in_old, mut in_new) = (prefix, prefix);
    while let Some((removed, added)) = next_match(&old[in_old..], &new[in_new..]) {
        let length = common_prefix(&old[in_old + removed..], &new[in_new + added..]);
        piece(&new[in_new..in_new + added], in_old + removed, length);
        (in_old, in_new) = (in_old + removed + length, in_new + added + length);
    }
    piece(&new[in_new..], old.len(), suffix);
    patch.into()
}

/// `None` if the patch is not one for these bytes.
pub fn apply(old: &Bytes, mut patch: &[u8]) -> Option<Bytes> {
    if patch.is_empty() {
        return Some(old.clone());
    }
    let mut new = Vec::with_capacity(old.len() + patch.len());
    while !patch.is_empty() {
        let mut number = || patch.try_get_u32_le().ok().map(|number| number as usize);
        let (added, start, length) = (number()?, number()?, number()?);
        new.extend_from_slice(patch.split_off(..added)?);
        new.extend_from_slice(old.get(start..start + length)?);
    }
    Some(new.into())
}

/// Where in each the two begin to agree again. It looks ever further ahead, so it costs about what it passes over.
fn next_match(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    let last = new.len().checked_sub(ANCHOR)?;
    let mut reach = 16;
    loop {
        let (at, window) = (last.min(reach), &old[..old.len().min(4 * reach + ANCHOR)]);
        if let Some(found) = memmem::find(window, &new[at..at + ANCHOR]) {
            let earlier = common_suffix(&old[..found], &new[..at]);
            return Some((found - earlier, at - earlier));
        }
        if at == last && window.len() == old.len() {
            return None;
        }
        reach += reach / 2;
    }
}

fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let blocks = left.chunks_exact(64).zip(right.chunks_exact(64)).take_while(|(a, b)| a == b).count() * 64;
    blocks + left[blocks..].iter().zip(&right[blocks..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(left: &[u8], right: &[u8]) -> usize {
    let blocks = left.rchunks_exact(64).zip(right.rchunks_exact(64)).take_while(|(a, b)| a == b).count() * 64;
    let (left, right) = (&left[..left.len() - blocks], &right[..right.len() - blocks]);
    blocks + left.iter().rev().zip(right.iter().rev()).take_while(|(a, b)| a == b).count()
}
