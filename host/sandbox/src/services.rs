//! The `llm` and `http` imports. A run file cannot grant a model or a service, so each call is refused.

use crate::bindings::types::{Fault, Message};
use crate::bindings::{http, llm};
use crate::imports::PluginState;
use crate::meter::FUEL_PER_NANOSECOND;

type Answer<T> = wasmtime::Result<Result<T, Fault>>;

fn not_granted<T>(kind: &str, name: &str) -> Answer<T> {
    Ok(Err(Fault::Settings(format!(
        "no {kind} `{name}` is granted; this version of roundpen grants no {kind}s"
    ))))
}

impl llm::Host for PluginState {
    fn start(&mut self, request: llm::Request) -> Answer<u32> {
        not_granted("model", &request.model)
    }

    fn wait(&mut self, call: u32) -> Answer<Message> {
        wasmtime::bail!("it waited for call {call}, which it has not started")
    }
}

impl http::Host for PluginState {
    fn send(&mut self, request: http::Request) -> Answer<http::Response> {
        not_granted("service", &request.service)
    }

    /// With no service to wait for, it is a sleep like any other.
    fn pause(&mut self, ms: u32) -> wasmtime::Result<()> {
        self.fuel.charge(u64::from(ms) * 1_000_000 * FUEL_PER_NANOSECOND);
        Ok(())
    }
}
