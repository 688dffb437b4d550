//! Process definitions, values and messages.
