//! The example processes as `baton bench` and `baton demo` deploy them: under names of their own, so that they neither
//! replace a user's process nor touch a user's queue.

/// What comes just before each name of a process or queue in an example.
const BEFORE_NAMES: [&str; 3] = ["<process name=\"", " queue=\"", "\"/queue/"];

/// The example with `prefix` before the name of its process, and of every queue that it uses.
pub fn prefixed(source: &str, prefix: &str) -> String {
    BEFORE_NAMES.iter().fold(source.to_owned(), |text, before| text.replace(before, &format!("{before}{prefix}")))
}
