//! Interleaves the branches of a parallel block. The host runs their calls concurrently, and the
//! fixed polling order keeps an episode deterministic.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use roundpen_sdk::Result;

/// Yields to the other branches. Call it between starting a model call and waiting for it.
pub async fn yield_now() {
    let mut has_waited = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await
}

/// Polls the branches round-robin until all are done, or one faults.
pub fn run_all<T>(
    branches: impl Iterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut branches: Vec<_> = branches.map(|branch| (Box::pin(branch), None)).collect();
    let mut context = Context::from_waker(Waker::noop());
    while branches.iter().any(|(_, result)| result.is_none()) {
        for (branch, result) in branches.iter_mut().filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(done) = branch.as_mut().poll(&mut context) {
                *result = Some(done?);
            }
        }
    }
    Ok(branches.into_iter().filter_map(|(_, result)| result).collect())
}
