//! Accepts connections, limits their number, and shuts them down gracefully.

use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

use crate::guard::{Access, guard};

/// Further ones wait in the kernel. A WebSocket no longer counts once it is open.
const MAX_CONNECTIONS: usize = 8192;
const BACKLOG: i32 = 4096;
const OPEN_FILES_LIMIT: u64 = 65_536;
/// Closes a connection that sends no request, or whose peer reads nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 64 << 10;

/// Graceful shutdown: tells the handlers to stop, and the server when they have.
#[derive(Clone, Default)]
pub struct Drain(watch::Sender<bool>);

impl Drain {
    /// No more connections are accepted after this.
    pub fn begin(&self) {
        self.0.send_replace(true);
    }

    /// Becomes true at [`Self::begin`]. The server waits for as long as it is held.
    pub fn hold(&self) -> watch::Receiver<bool> {
        self.0.subscribe()
    }
}

/// A socket that is bound, and not yet served.
pub struct Listener {
    socket: std::net::TcpListener,
    access: Access,
    /// With the port that the system chose for 0.
    pub address: SocketAddr,
}

impl Listener {
    /// Any address but loopback needs more than [`Access::Local`].
    pub fn bind(address: &str, access: Access) -> Result<Self> {
        let found =
            address.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        let found = found.with_context(|| {
            format!("`{address}` is no address to listen on; write it as HOST:PORT, such as 127.0.0.1:9000")
        })?;
        ensure!(
            found.ip().to_canonical().is_loopback() || !matches!(access, Access::Local),
            "others can reach {address}; set ROUNDPEN_TOKEN to a secret that they must give, \
             or pass --no-token to let in anyone"
        );
        let socket = listen(found)
            .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        match rlimit::increase_nofile_limit(OPEN_FILES_LIMIT) {
            Ok(files @ ..4096) => tracing::warn!(
                "only {files} files and connections can be open at once; raise `ulimit -n` for more"
            ),
            Ok(_) => {}
            Err(error) => tracing::debug!("the limit on open files stays: {error}"),
        }
        Ok(Self { address: socket.local_addr()?, socket, access })
    }

    /// Serves until `drain` begins, and then gives open connections at most `grace` to finish.
    pub async fn serve(self, routes: Router, drain: Drain, grace: Duration) -> Result<()> {
        let routes = routes.layer(axum::middleware::from_fn_with_state(self.access.into(), guard));
        let (socket, mut stopping) = (TcpListener::from_std(self.socket)?, drain.hold());
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let accept = async {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                match socket.accept().await {
                    Ok((stream, _)) => {
                        let serving = serve_connection(stream, routes.clone(), drain.hold());
                        tokio::spawn(async move { (serving.await, permit) });
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                }
            }
        };
        tokio::select! { () = accept => {}, _ = stopping.wait_for(|&it| it) => {} }
        drop((socket, stopping));
        if tokio::time::timeout(grace, drain.0.closed()).await.is_err() {
            tracing::warn!("{} connections were cut off", drain.0.receiver_count());
        }
        Ok(())
    }
}

fn listen(address: SocketAddr) -> std::io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

fn set_tcp_options(stream: &TcpStream) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    SockRef::from(stream).set_tcp_user_timeout(Some(IDLE_TIMEOUT))?;
    SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(IDLE_TIMEOUT))
}

/// A request's handler is dropped as soon as its client has gone.
async fn serve_connection(stream: TcpStream, routes: Router, mut stopping: watch::Receiver<bool>) {
    if let Err(error) = set_tcp_options(&stream) {
        tracing::debug!("a connection keeps its defaults: {error}");
    }
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
            .with_upgrades()
    );
    let ended = tokio::select! {
        biased;
        ended = &mut connection => ended,
        () = async { drop(stopping.wait_for(|&it| it).await) } => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!("a connection ended: {error}");
    }
}
