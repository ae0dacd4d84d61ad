//! The ranks of `MPI_COMM_WORLD`.

use std::ffi::c_int;

use anyhow::{Result, ensure};
use roundpen_core::Ranks;

/// MPI counts in 32 bits, so anything longer goes in pieces of this many items.
const PIECE: usize = 1 << 24;

unsafe extern "C" {
    safe fn roundpen_mpi_start(own: &mut c_int, local: &mut c_int, count: &mut c_int) -> c_int;
    pub(crate) safe fn roundpen_mpi_finish();
    fn roundpen_mpi_send(to: c_int, bytes: *const u8, count: c_int);
    safe fn roundpen_mpi_probe(from: c_int) -> c_int;
    fn roundpen_mpi_receive(from: c_int, bytes: *mut u8, count: c_int);
    fn roundpen_mpi_sum(own: c_int, values: *mut f32, count: c_int);
    fn roundpen_mpi_spread(values: *mut f32, count: c_int);
}

#[derive(Default)]
struct World {
    own: c_int,
    local: c_int,
    count: c_int,
}

pub(crate) fn join_as_one_of(count: usize) -> Result<Box<dyn Ranks>> {
    let mut world = World::default();
    ensure!(
        roundpen_mpi_start(&mut world.own, &mut world.local, &mut world.count) != 0,
        "this MPI may be called from one thread only; use one with MPI_THREAD_SERIALIZED"
    );
    ensure!(
        world.world_size() == count,
        "{count} processes were started, but MPI joins {}; use the `mpirun` of the MPI that roundpen was built with, or give `srun` the right `--mpi`",
        world.count
    );
    Ok(Box::new(world))
}

impl Ranks for World {
    fn rank(&self) -> usize {
        self.own as usize
    }

    fn local_rank(&self) -> usize {
        self.local as usize
    }

    fn world_size(&self) -> usize {
        self.count as usize
    }

    /// A piece that is not full ends the message.
    fn send(&self, to: usize, bytes: &[u8]) {
        for start in (0..=bytes.len()).step_by(PIECE) {
            let piece = &bytes[start..bytes.len().min(start + PIECE)];
            // SAFETY: the count is that of the slice.
            unsafe { roundpen_mpi_send(to as c_int, piece.as_ptr(), piece.len() as c_int) };
        }
    }

    fn receive(&self, from: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let (count, start) = (roundpen_mpi_probe(from as c_int), bytes.len());
            match usize::try_from(count) {
                Ok(length) => {
                    bytes.resize(start + length, 0);
                    // SAFETY: room for `count` bytes has just been made.
                    unsafe {
                        roundpen_mpi_receive(from as c_int, bytes[start..].as_mut_ptr(), count)
                    };
                    if length < PIECE {
                        return Some(bytes);
                    }
                }
                Err(_) if start == 0 => return None,
                Err(_) => std::thread::yield_now(),
            }
        }
    }

    fn reduce(&self, values: &mut [f32]) {
        for piece in values.chunks_mut(PIECE) {
            // SAFETY: the count is that of the slice.
            unsafe { roundpen_mpi_sum(self.own, piece.as_mut_ptr(), piece.len() as c_int) };
        }
    }

    fn broadcast(&self, values: &mut [f32]) {
        for piece in values.chunks_mut(PIECE) {
            // SAFETY: the count is that of the slice.
            unsafe { roundpen_mpi_spread(piece.as_mut_ptr(), piece.len() as c_int) };
        }
    }
}
