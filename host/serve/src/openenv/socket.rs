//! A WebSocket session: one reply for each message.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use roundpen_core::config::Size;
use roundpen_core::text::excerpt;
use roundpen_rollout::Env;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, Sleep};

use super::seeds;
use super::session::ClientSession;
use crate::Shared;
use crate::body::parse;
use crate::outbox::CHUNK;

const MAX_MESSAGE: Size = Size(4 << 20);
const MAX_QUEUED: usize = 64;
/// The library's default would take a quarter of a gigabyte for all sessions.
const BUFFER_BYTES: usize = 4 << 10;
/// Once the server is stopping, an open episode may go on with pauses of up to this.
const IDLE_WHILE_DRAINING: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Frame {
    r#type: Option<String>,
    data: Option<Box<RawValue>>,
}

/// An OpenEnv error code, and the message.
type ProtocolError = (&'static str, String);

pub(super) async fn open(
    State(service): Shared,
    Extension(env): Extension<Arc<Env>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let (permit, stopping) = (service.sessions.clone().try_acquire_owned(), service.drain.hold());
    let upgrade = upgrade
        .read_buffer_size(BUFFER_BYTES)
        .max_frame_size(MAX_MESSAGE.0)
        .max_message_size(MAX_MESSAGE.0);
    upgrade.on_upgrade(async move |socket| {
        let Ok(permit) = permit else {
            let most = service.limits.sessions;
            let why = format!(
                "all {most} sessions are taken; close one, or raise the server's --max-sessions"
            );
            let mut last = error(("CAPACITY_REACHED", why));
            last["data"]["active_sessions"] = most.into();
            last["data"]["max_sessions"] = most.into();
            return close(socket, Some(last)).await;
        };
        service.workers.clone().spawn(async move {
            let mut connection = Connection::new(socket, stopping.clone());
            let last = connection.serve(ClientSession::new(service, env)).await;
            drop(permit);
            close(connection.socket, last.map(|why| error(("SESSION_ERROR", why)))).await;
            drop(stopping);
        });
    })
}

/// Waits for the client to close, so that a send of its own cannot fail before it has read why.
async fn close(mut socket: WebSocket, last: Option<Value>) {
    let closing = async {
        if let Some(last) = last {
            socket.send(last.to_string().into()).await?;
            drop(tokio::time::timeout(CLOSE_TIMEOUT / 2, socket.recv()).await);
        }
        let frame = CloseFrame { code: close_code::NORMAL, reason: "".into() };
        drop(socket.send(Message::Close(Some(frame))).await);
        while socket.recv().await.transpose()?.is_some() {}
        Ok::<_, axum::Error>(())
    };
    drop(tokio::time::timeout(CLOSE_TIMEOUT, closing).await);
}

fn error((code, message): ProtocolError) -> Value {
    json!({"type": "error", "data": {"message": excerpt(&message, 2000), "code": code}})
}

struct Connection {
    socket: WebSocket,
    /// Messages that arrived while an earlier one was being answered.
    queued: VecDeque<Bytes>,
    // Reused across messages, since creating them takes a lock.
    stopped: Fuse<BoxFuture<'static, ()>>,
    idle: Pin<Box<Sleep>>,
}

/// Why a session ends, unless its client has ended it.
type CloseReason = Option<String>;

impl Connection {
    fn new(socket: WebSocket, mut stopping: watch::Receiver<bool>) -> Self {
        let stopped = async move { drop(stopping.wait_for(|&it| it).await) }.boxed().fuse();
        Self {
            socket,
            queued: VecDeque::new(),
            stopped,
            idle: Box::pin(tokio::time::sleep(Duration::ZERO)),
        }
    }

    async fn serve(&mut self, mut session: ClientSession) -> CloseReason {
        loop {
            if let Err(end) = self.exchange(&mut session).await {
                return end;
            }
        }
    }

    async fn exchange(&mut self, session: &mut ClientSession) -> Result<(), CloseReason> {
        let message = match self.queued.pop_front() {
            Some(message) => message,
            None => self.wait(session).await?,
        };
        let service = session.service.clone();
        let mut responding = pin!(answer(session, &message));
        // Keep reading meanwhile, to answer pings and to notice a disconnect.
        let answer = loop {
            let has_room = self.queued.len() < MAX_QUEUED
                && self.queued.iter().map(Bytes::len).sum::<usize>() < MAX_MESSAGE.0;
            tokio::select! {
                biased;
                answer = &mut responding => break answer,
                next = receive(&mut self.socket), if has_room => self.queued.push_back(next?),
            }
        };
        let text = answer.unwrap_or_else(|failure| Some(error(failure).to_string())).ok_or(None)?;
        let full = || Some("too many answers wait for their clients; connect again".into());
        let admit = || service.outbox.admit(text.len(), Bytes::new()).ok_or_else(full);
        let mut slot = (text.len() > CHUNK).then(admit).transpose()?;
        let evicted = async { (&mut slot.as_mut()?.evicted).await.err() };
        // A client that reads nothing is as idle as one that sends nothing.
        tokio::select! {
            biased;
            sent = tokio::time::timeout(service.limits.idle.0, self.socket.send(text.into())) => {
                sent.ok().and_then(Result::ok).ok_or(None)
            }
            Some(_) = evicted => Err(None),
        }
    }

    async fn wait(&mut self, session: &mut ClientSession) -> Result<Bytes, CloseReason> {
        let (idle, is_playing) = (session.service.limits.idle, session.is_playing());
        self.idle.as_mut().reset(Instant::now() + idle.0);
        let drained = async {
            if !self.stopped.is_terminated() {
                (&mut self.stopped).await;
            }
            if is_playing {
                tokio::time::sleep(IDLE_WHILE_DRAINING).await;
            }
        };
        tokio::select! {
            biased;
            () = drained => Err(Some("the server is stopping".into())),
            message = receive(&mut self.socket) => message,
            () = &mut self.idle => {
                Err(Some(format!("no message came for {idle}; connect again, or raise the server's --max-idle")))
            }
        }
    }
}

async fn receive(socket: &mut WebSocket) -> Result<Bytes, CloseReason> {
    loop {
        match socket.recv().await {
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            None | Some(Ok(Message::Close(_))) => return Err(None),
            Some(Ok(message)) => return Ok(message.into_data()),
            Some(Err(error)) => {
                return Err(Some(format!("{error}; a message may have up to {MAX_MESSAGE}")));
            }
        }
    }
}

/// Returns `None` for `close`.
async fn answer(
    session: &mut ClientSession,
    message: &[u8],
) -> Result<Option<String>, ProtocolError> {
    let frame: Frame = parse(message).map_err(|why| ("INVALID_JSON", why))?;
    let data = frame.data.as_ref().map_or("{}", |data| data.get()).as_bytes();
    let invalid = |why| ("VALIDATION_ERROR", why);
    let result = match frame.r#type.as_deref().unwrap_or_default() {
        "reset" => session.reset(parse(data).map_err(invalid)?, seeds::random()).await,
        "step" => session.step(parse(data).map_err(invalid)?).await,
        "state" => return Ok(Some(json!({"type": "state", "data": session.state}).to_string())),
        "close" => return Ok(None),
        other => {
            return Err((
                "UNKNOWN_TYPE",
                format!("`type` is {other:?}; send reset, step, state or close"),
            ));
        }
    };
    let data = result.and_then(|result| Ok(serde_json::to_string(&result)?));
    let data = data.map_err(|error| ("EXECUTION_ERROR", format!("{error:#}")))?;
    Ok(Some(format!(r#"{{"type":"observation","data":{data}}}"#)))
}
