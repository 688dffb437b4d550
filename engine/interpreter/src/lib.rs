//! Runs one process instance, with no I/O, clock or randomness.
