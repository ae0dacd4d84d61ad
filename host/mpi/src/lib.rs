//! Joins the processes of one run. Without the feature `mpi`, a run has only one.

#[cfg(feature = "mpi")]
mod world;

use anyhow::Result;
use roundpen_core::Ranks;

#[cfg(feature = "mpi")]
use world::join_as_one_of;

/// Joins the job, if a launcher has started this process as one of several.
pub fn join() -> Result<Option<Box<dyn Ranks>>> {
    let size = |name| std::env::var(name).ok()?.parse::<usize>().ok();
    let launched =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().find_map(size);
    launched.filter(|&count| count > 1).map(join_as_one_of).transpose()
}

/// Ends a job that was joined. It waits for all ranks, so it is left out where one was lost.
pub fn finish() {
    #[cfg(feature = "mpi")]
    world::roundpen_mpi_finish();
}

#[cfg(not(feature = "mpi"))]
fn join_as_one_of(count: usize) -> Result<Box<dyn Ranks>> {
    anyhow::bail!(
        "this is one of {count} processes, but this build has no MPI; build with `--features mpi`, or start one process"
    )
}
