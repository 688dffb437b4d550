//! The limit on the bytes that one read of many messages brings. Such a read always has at least one.

macro_rules! batch_bytes {
    () => {
        8388608
    };
}

pub const BATCH_BYTES: i64 = batch_bytes!();

/// A query for `$rows` in the order of `$order`, which stops once their `$size` comes to [`BATCH_BYTES`].
macro_rules! within_batch {
    ($size:literal, $order:literal, $rows:expr) => {
        concat!(
            "with found as materialized (",
            $rows,
            ")
             select * from (select *, sum(",
            $size,
            ") over (order by ",
            $order,
            ") - ",
            $size,
            " as bytes_before
                            from found) sized
             where bytes_before < ",
            $crate::batch::batch_bytes!(),
            " order by ",
            $order
        )
    };
}

pub(crate) use batch_bytes;
pub(crate) use within_batch;
