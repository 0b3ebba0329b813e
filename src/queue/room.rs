//! Keeps jobs from filling the broker's store, where no record could be written any more.

use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};

const LARGEST_STORE: i64 = 1 << 40;
const SMALLEST_STORE: i64 = 1 << 14;
/// Large jobs may take as much again in the object store. The rest is for records.
const SHARE_OF_JOBS: i64 = 4;

/// Gives a stream of jobs that has no limit on its size a share of the store, past which it refuses new ones.
///
/// The broker does not tell the size of its store, but it refuses a limit that is above it.
pub(super) async fn limit(context: &Context, jobs: &Stream) {
    let info = jobs.cached_info();
    if info.config.max_bytes > 0 {
        return;
    }
    let limited = |max_bytes| Config { max_bytes, discard: DiscardPolicy::New, ..info.config.clone() };
    // A limit below what the stream holds would drop jobs.
    let least = SMALLEST_STORE.max(SHARE_OF_JOBS * info.state.bytes as i64);
    let mut store = LARGEST_STORE;
    while store >= least && context.update_stream(limited(store)).await.is_err() {
        store /= 2;
    }
    if store >= least {
        let _ = context.update_stream(limited(store / SHARE_OF_JOBS)).await;
    }
}
