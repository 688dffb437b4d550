//! Access over HTTP. `guard` stands before every route and holds it to its entry in `needs`.
//!
//! The guard checks the name in a route's path. A handler that takes other names, or lists some, checks those itself.

mod credentials;
mod guard;
mod needs;
mod session;
mod tokens;

use super::Routes;

pub use guard::{Refused, challenge, guard};
pub use needs::declare;

pub fn routes() -> Routes {
    [session::routes(), tokens::routes()].concat()
}
