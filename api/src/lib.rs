//! The HTTP API of Baton.
