//! The options of a server, and its life from binding to draining.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use roundpen_http::{Access, Drain, Listener};

use crate::{CliError, runtime, signals};

/// In the environment, since other users can read a command line.
const TOKEN: &str = "ROUNDPEN_TOKEN";

#[derive(Args)]
pub struct Listen {
    /// Let in anyone who can reach the address. Otherwise any but loopback needs ROUNDPEN_TOKEN.
    #[arg(long)]
    no_token: bool,
}

impl Listen {
    pub fn bind(&self, address: &str) -> Result<Listener> {
        let token = std::env::var_os(TOKEN).map(|it| it.to_string_lossy().trim().to_owned());
        let access = match token.filter(|token| !token.is_empty()) {
            Some(token) => {
                ensure!(!self.no_token, "{TOKEN} is set; unset it, or remove --no-token");
                ensure!(
                    token.bytes().all(|byte| byte.is_ascii_graphic()),
                    "{TOKEN} cannot be sent in a header; use only ASCII, without spaces"
                );
                Access::Token(token)
            }
            None if self.no_token => Access::Anyone,
            None => Access::Local,
        };
        Listener::bind(address, access)
    }
}

/// Serves until SIGTERM or Ctrl-C, and then for at most `grace`.
pub fn serve(
    listener: Listener,
    routes: axum::Router,
    drain: Drain,
    grace: Duration,
) -> Result<(), CliError> {
    let stopping = drain.clone();
    let stop = move || {
        stopping.begin();
        tracing::info!("answering the open requests; press Ctrl-C again to stop at once");
    };
    signals::on_stop(stop).map_err(CliError::Work)?;
    crate::print(format!("http://{}", listener.address))?;
    tracing::info!("listening on http://{}", listener.address);
    let runtime = runtime()?;
    let served = runtime.block_on(listener.serve(routes, drain, grace));
    runtime.shutdown_background();
    served.map_err(CliError::Work)
}
