//! The request to stop, for the commands that run until they get one.

use std::io;

use crate::model::Cancel;

/// Ends at the first SIGTERM or Ctrl-C. A second one ends the process at once. Call it inside a runtime.
#[cfg(unix)]
pub(super) fn stop_request() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        let _ = stop.send(());
        tracing::info!("stopping once the work in flight is done; a second signal stops at once");
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        std::process::exit(130);
    });
    Ok(async { drop(stopped.await) })
}

#[cfg(not(unix))]
pub(super) fn stop_request() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// [`stop_request`] as a flag, which works for as long as the runtime lives.
pub(super) fn stop_flag(runtime: &tokio::runtime::Runtime) -> io::Result<Cancel> {
    let _entered = runtime.enter();
    let (request, flag) = (stop_request()?, Cancel::default());
    let raised = flag.clone();
    runtime.spawn(async move {
        request.await;
        raised.cancel();
    });
    Ok(flag)
}

/// The runtime of such a command. Its blocking threads run the cascade, which recurses as deep as a schema nests.
pub(super) fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).thread_stack_size(16 << 20).enable_all().build()
}
