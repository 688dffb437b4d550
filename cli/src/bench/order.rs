//! What the orders and quotes of all workloads have in common.

/// Pads each message to the size of a small real one.
pub const NOTE: &str = match str::from_utf8(&[b'x'; 200]) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};

/// Of `quantity` items at 15 and two at 4, with shipping.
pub fn total(quantity: u64) -> u64 {
    let net = 15 * quantity + 8;
    if net >= 100 { net } else { net + 5 }
}
