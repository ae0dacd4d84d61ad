//! What the servers share: who may call, and how connections begin and end.

mod error;
mod guard;
mod listener;

pub use error::HttpError;
pub use guard::Access;
pub use listener::{Drain, Listener};
