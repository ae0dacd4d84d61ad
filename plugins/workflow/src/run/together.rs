//! Interleaves the branches of a parallel block. The host runs their calls side by side, and the
//! fixed order here keeps an episode repeatable.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use roundpen_sdk::Result;

/// Lets every other branch take a turn. It stands between starting a call and waiting for it.
pub async fn give_way() {
    let mut has_waited = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await
}

/// Gives the branches turns in order until all are done, or one faults.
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
