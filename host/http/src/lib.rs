//! What the servers share: who may call, and how connections begin and end.

mod guard;
mod listener;
mod refusal;

pub use guard::Access;
pub use listener::{Drain, Listener};
pub use refusal::Refusal;
