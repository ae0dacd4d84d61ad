//! The `http` import. A run file cannot grant a service, so each call is refused.

use crate::bindings::http;
use crate::bindings::types::Fault;
use crate::imports::PluginState;
use crate::meter::FUEL_PER_NANOSECOND;

type Answer<T> = wasmtime::Result<Result<T, Fault>>;

impl http::Host for PluginState {
    fn send(&mut self, request: http::Request) -> Answer<http::Response> {
        let name = request.service;
        Ok(Err(Fault::Settings(format!("no service `{name}` is granted; this version of roundpen grants no services"))))
    }

    /// With no service to wait for, it is a sleep like any other.
    fn pause(&mut self, ms: u32) -> wasmtime::Result<()> {
        self.fuel.charge(u64::from(ms) * 1_000_000 * FUEL_PER_NANOSECOND);
        Ok(())
    }
}
