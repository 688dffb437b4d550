//! Who may do what: tokens, their roles, and the names that they are limited to.

mod caller;
mod names;
mod token;

pub use caller::{Caller, Denied};
pub use names::{Kind, Names};
pub use token::{Hash, PREFIX, Right, Role, Token, check_name, new_secret};
