//! Tasks on another runtime that are cancelled when nobody waits for them.

use axum::http::StatusCode;
use roundpen_http::HttpError;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Starts `work` at once. Dropping the future stops it.
pub(crate) fn spawn_on<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    runtime: &Handle,
    work: F,
) -> impl Future<Output = Result<T, HttpError>> + use<T, F> {
    let task = runtime.spawn(work);
    let guard = AbortOnDrop(task.abort_handle());
    async move {
        let _guard = guard;
        task.await.map_err(|error| {
            HttpError(StatusCode::INTERNAL_SERVER_ERROR, format!("the host failed: {error}"))
        })
    }
}
