//! A second Ctrl-C, after which nothing waits for a process to leave by itself.

use std::sync::LazyLock;

use tokio_util::sync::CancellationToken;

static FORCED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

pub fn force_shutdown() {
    FORCED.cancel();
}

pub async fn unless_forced_to_stop<T>(work: impl Future<Output = T>) -> Option<T> {
    FORCED.run_until_cancelled(work).await
}
