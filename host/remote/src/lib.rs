//! Models on OpenAI-compatible servers, as a policy or as a plugin's model.

mod complaint;
mod config;
mod conversation;
mod endpoint;
mod gate;
mod grammar;
mod key;
mod models;
mod reply;
mod request;
mod server;

pub use config::ServerConfig;
pub use server::Server;
