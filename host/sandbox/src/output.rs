//! What an instance prints and logs, within its limit.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use roundpen_core::Locked;
use roundpen_core::config::Size;
use roundpen_core::text::excerpt;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::Limit;

/// How much of an instance's output is logged. The rest is only counted.
const LOGGED_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 2000;

#[derive(Clone)]
pub(crate) struct Output(Arc<Mutex<OutputState>>);

pub(crate) enum OutputSink {
    /// The log, under this name.
    Log(Arc<str>),
    Keep,
    /// The host's standard output and standard error, with how many bytes each has got. A program that
    /// is started again does not print those twice.
    Inherit(Arc<Mutex<[usize; 2]>>),
    Drop,
}

struct OutputState {
    destination: OutputSink,
    limit: Size,
    used: usize,
    /// Bytes so far on standard output and standard error.
    printed: [usize; 2],
    /// Text on standard output and standard error that is kept, or awaits its line's end.
    unfinished: [Vec<u8>; 2],
    /// The end of standard error, or the last logged error: as a rule, why it then trapped.
    last_error: Vec<u8>,
    write_error: Option<io::Error>,
}

impl Output {
    pub fn new(destination: OutputSink, limit: Size) -> Self {
        let state = OutputState {
            destination,
            limit,
            used: 0,
            printed: [0; 2],
            unfinished: Default::default(),
            last_error: Vec::new(),
            write_error: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Counts bytes that the host keeps.
    pub fn count(&self, bytes: usize) -> Result<(), Limit> {
        self.0.locked().count(bytes)
    }

    pub fn reset_limits(&self) {
        self.0.locked().used = 0;
    }

    pub fn log(&self, level: &str, text: &str) -> Result<(), Limit> {
        let mut state = self.0.locked();
        if level == "error" {
            state.last_error = text.bytes().take(LINE_BYTES).collect();
        }
        state.emit(level, text);
        state.count(text.len() + 1)
    }

    pub fn take_last_error(&self) -> String {
        let words = std::mem::take(&mut self.0.locked().last_error);
        excerpt(String::from_utf8_lossy(&words).trim(), LINE_BYTES)
    }

    /// Standard output and standard error.
    pub fn take_kept(&self) -> [Vec<u8>; 2] {
        std::mem::take(&mut self.0.locked().unfinished)
    }

    pub fn take_write_error(&self) -> Option<io::Error> {
        self.0.locked().write_error.take()
    }

    pub fn stream(&self, is_error: bool) -> Stream {
        Stream { output: self.clone(), is_error }
    }
}

impl OutputState {
    fn count(&mut self, bytes: usize) -> Result<(), Limit> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit.0 { Err(Limit::Output(self.limit)) } else { Ok(()) }
    }

    fn emit(&self, level: &str, text: &str) {
        let (OutputSink::Log(plugin), 0..=LOGGED_BYTES) = (&self.destination, self.used) else {
            return;
        };
        let text = excerpt(text, LINE_BYTES).replace('\n', " ");
        match level {
            // An error is as a rule a panic, which the episode's own error repeats.
            "error" => tracing::info!("[{plugin}] {text}"),
            "warn" => tracing::warn!("[{plugin}] {text}"),
            "debug" => tracing::debug!("[{plugin}] {text}"),
            _ => tracing::info!("[{plugin}] {text}"),
        }
    }

    fn print(&mut self, is_error: bool, bytes: &[u8]) -> StreamResult<()> {
        let allowed = &bytes[..bytes.len().min(self.limit.0.saturating_sub(self.used))];
        match &self.destination {
            OutputSink::Log(_) => self.log_lines(is_error, bytes),
            OutputSink::Keep => self.unfinished[usize::from(is_error)].extend(allowed),
            OutputSink::Inherit(shown) => {
                let printed = &mut self.printed[usize::from(is_error)];
                let shown = &mut shown.locked()[usize::from(is_error)];
                let new = allowed.get(*shown - *printed..).unwrap_or_default();
                *printed += allowed.len();
                *shown += new.len();
                let stream: &mut dyn Write =
                    if is_error { &mut io::stderr() } else { &mut io::stdout() };
                if let Err(error) = stream.write_all(new).and_then(|()| stream.flush()) {
                    // A reader such as `head` has had enough.
                    self.write_error =
                        Some(error).filter(|it| it.kind() != io::ErrorKind::BrokenPipe);
                    return Err(StreamError::Closed);
                }
            }
            OutputSink::Drop => {}
        }
        self.count(bytes.len()).map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn log_lines(&mut self, is_error: bool, bytes: &[u8]) {
        if is_error {
            self.last_error.extend(bytes);
            self.last_error.drain(..self.last_error.len().saturating_sub(LINE_BYTES));
        }
        let logged = &bytes[..bytes.len().min(LOGGED_BYTES.saturating_sub(self.used))];
        for piece in logged.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished[usize::from(is_error)].extend(piece);
            if piece.ends_with(b"\n") {
                self.finish_line(usize::from(is_error));
            }
        }
    }

    fn finish_line(&mut self, stream: usize) {
        let line = std::mem::take(&mut self.unfinished[stream]);
        if !line.trim_ascii().is_empty() {
            self.emit("info", String::from_utf8_lossy(&line).trim_end());
        }
    }
}

impl Drop for OutputState {
    fn drop(&mut self) {
        self.finish_line(0);
        self.finish_line(1);
    }
}

/// Standard output or standard error of a guest.
#[derive(Clone)]
pub(crate) struct Stream {
    output: Output,
    is_error: bool,
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    // Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.output.0.locked().print(self.is_error, &bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}
