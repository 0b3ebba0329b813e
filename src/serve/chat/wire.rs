//! An answer in the words of one API, whole or as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::answer::Answer;
use crate::serve::error::Result;

pub(super) trait Wire: Send + 'static {
    fn whole(self, answer: &Answer) -> Value;

    /// The events for more of a plain chat's text.
    fn piece(&mut self, text: &str) -> Vec<Event>;

    /// The events for what is left of the answer, or for why there is none.
    fn ending(self, outcome: Result<Answer>) -> Vec<Event>;
}

/// Sends `first` and the other `pieces` as they come, then what is left of the answer. The stream owns `work`, so a
/// hang-up cancels it.
pub(super) fn stream(
    mut wire: impl Wire,
    first: &str,
    pieces: UnboundedReceiver<String>,
    work: BoxFuture<'static, Result<Answer>>,
) -> Response {
    let opening = if first.is_empty() { Vec::new() } else { wire.piece(first) };
    let rest = stream::unfold(Some((wire, pieces, work)), |state| async move {
        let (mut wire, mut pieces, mut work) = state?;
        tokio::select! {
            biased;
            Some(piece) = pieces.recv() => Some((wire.piece(&piece), Some((wire, pieces, work)))),
            outcome = &mut work => Some((wire.ending(outcome), None)),
        }
    });
    Sse::new(stream::iter(opening).chain(rest.flat_map(stream::iter)).map(Ok::<_, Infallible>)).into_response()
}
