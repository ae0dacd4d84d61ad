//! WASI with nothing real behind it: no files, network or variables, and clocks and randomness
//! that follow from the episode's seed.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rand::{Rng, TryRng};
use roundpen_core::seed;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxBuilder};

use crate::meter::{Charges, FUEL_PER_BYTE, FUEL_PER_NANOSECOND};
use crate::output::Output;
use crate::state::State;

/// 2025-01-01 in seconds. A guest's day starts within the year after it.
const EPOCH: u64 = 1_735_689_600;
const YEAR: u64 = 365 * 24 * 3600;
/// A reading moves the clock on by this many nanoseconds, so that a busy wait ends.
const TICK: u64 = 1_000;

pub(crate) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // The stock clock really sleeps, and a policy that made its grader sleep would be left out of
    // training instead of getting the floor.
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub(crate) fn context(seed: u64, clock: &Clock, output: &Output) -> WasiCtx {
    let random = |purpose| {
        ChargedRandom(seed::generator(seed::derive(seed, purpose, &[])), clock.charges.clone())
    };
    WasiCtxBuilder::new()
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .stdout(output.stream(false))
        .stderr(output.stream(true))
        .wall_clock(Calendar {
            start: Duration::from_secs(EPOCH + seed % YEAR),
            clock: clock.clone(),
        })
        .secure_random(random("secure"))
        .insecure_random(random("insecure"))
        .insecure_random_seed(seed.into())
        .max_random_size(1 << 20)
        .build()
}

/// Virtual time in nanoseconds. A sleep moves it on at once, and costs fuel.
#[derive(Clone)]
pub(crate) struct Clock {
    now: Arc<AtomicU64>,
    charges: Charges,
}

impl Clock {
    pub fn new(charges: Charges) -> Self {
        Self { now: Arc::default(), charges }
    }

    fn read(&self) -> u64 {
        let now = self.now.load(Ordering::Relaxed).saturating_add(TICK);
        self.now.store(now, Ordering::Relaxed);
        now
    }
}

struct Alarm {
    clock: Clock,
    at: u64,
}

#[async_trait::async_trait]
impl Pollable for Alarm {
    async fn ready(&mut self) {
        let before = self.clock.now.fetch_max(self.at, Ordering::Relaxed);
        self.clock.charges.add(self.at.saturating_sub(before).saturating_mul(FUEL_PER_NANOSECOND));
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.clock.read())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(TICK)
    }

    fn subscribe_instant(&mut self, at: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let alarm = self.table.push(Alarm { clock: self.clock.clone(), at })?;
        subscribe(&mut self.table, alarm)
    }

    fn subscribe_duration(&mut self, duration: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_instant(self.clock.read().saturating_add(duration))
    }
}

struct Calendar {
    start: Duration,
    clock: Clock,
}

impl HostWallClock for Calendar {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK)
    }

    fn now(&self) -> Duration {
        self.start + Duration::from_nanos(self.clock.read())
    }
}

struct ChargedRandom(seed::Generator, Charges);

impl TryRng for ChargedRandom {
    type Error = Infallible;

    // WASI draws one of these for each byte that a guest asks for.
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.1.add(4 * FUEL_PER_BYTE);
        Ok(self.0.next_u32())
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.1.add(8 * FUEL_PER_BYTE);
        Ok(self.0.next_u64())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.1.add(bytes.len() as u64 * FUEL_PER_BYTE);
        self.0.fill_bytes(bytes);
        Ok(())
    }
}
