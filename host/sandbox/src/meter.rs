//! Counts what wasmtime does not: memory over all memories, and work that the host does for a guest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use roundpen_core::config::Size;
use wasmtime::ResourceLimiter;

use crate::Limit;
use crate::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::failure::HostShortage;

/// What a nanosecond of sleep costs: about what a core burns in that time.
pub(crate) const FUEL_PER_NANOSECOND: u64 = 10;
/// Without a price, a loop of host calls would meet the wall clock before its fuel ran out.
pub(crate) const FUEL_PER_HOST_CALL: u64 = 5_000;
/// For bytes that the host makes or reads for a guest.
pub(crate) const FUEL_PER_BYTE: u64 = 20;

/// Fuel charged by the host, on top of what the guest's instructions burn.
#[derive(Clone, Default)]
pub(crate) struct Charges(Arc<AtomicU64>);

impl Charges {
    pub fn add(&self, fuel: u64) {
        // Only one guest ever adds, so these two steps do not race.
        self.0.store(self.total().saturating_add(fuel), Ordering::Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Adds up all memories and tables of an instance, and stops it when they pass the limit.
pub(crate) struct MemoryMeter {
    limit: Size,
    used: usize,
}

impl MemoryMeter {
    pub fn new(limit: Size) -> Self {
        Self { limit, used: 0 }
    }

    // A trap, where a plain refusal would look like any other crash of the guest.
    fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit.0 { Err(Limit::Memory(self.limit).into()) } else { Ok(true) }
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        let cause = format!("{error:#}");
        // Otherwise the guest passed a maximum that it declared itself, and gets -1.
        if cause.contains("(os error ") { Err(HostShortage(cause).into()) } else { Ok(()) }
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current).saturating_mul(size_of::<u64>()))?;
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
