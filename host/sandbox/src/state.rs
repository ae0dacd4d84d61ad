//! What the host keeps for one instance.

use std::sync::Arc;

use roundpen_core::Measure;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::{log, types};
use crate::failure::MAX_HANDLES;
use crate::files::Folders;
use crate::meter::{Charges, MemoryMeter};
use crate::output::Output;
use crate::wasi::Clock;
use crate::{Limits, convert, wasi};

/// What a kept metric costs the host beyond its text.
const METRIC_OVERHEAD: usize = 128;

pub(crate) struct State {
    wasi: WasiCtx,
    pub table: ResourceTable,
    pub clock: Clock,
    pub charges: Charges,
    pub memory: MemoryMeter,
    pub output: Output,
    pub folders: Arc<Folders>,
    pub limits: Limits,
    pub metrics: Vec<(String, Measure)>,
}

impl State {
    pub fn new(name: Arc<str>, limits: Limits, folders: Arc<Folders>, seed: u64) -> Self {
        let charges = Charges::default();
        let clock = Clock::new(charges.clone());
        let output = Output::new(name, limits.output);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            wasi: wasi::context(seed, &clock, &output),
            table,
            clock,
            charges,
            memory: MemoryMeter::new(limits.memory),
            output,
            folders,
            limits,
            metrics: Vec::new(),
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl types::Host for State {}

impl log::Host for State {
    fn write(&mut self, level: String, text: String) -> wasmtime::Result<()> {
        self.output.count(level.len())?;
        Ok(self.output.log(&level, &text)?)
    }

    fn metric(&mut self, name: String, value: types::Measure) -> wasmtime::Result<()> {
        let text = match &value {
            types::Measure::Distinct(text) | types::Measure::Row(text) => text.len(),
            _ => 0,
        };
        self.output.count(name.len() + text + METRIC_OVERHEAD)?;
        self.metrics.push((name, convert::measure(value)?));
        Ok(())
    }
}
