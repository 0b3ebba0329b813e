//! Hands what the library logs to Python's logger `rightshape`.

use std::fmt::Debug;

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

struct Forward;

impl<S: Subscriber> Layer<S> for Forward {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let method = if *event.metadata().level() == Level::INFO { "info" } else { "warning" };
        Python::try_attach(|python| {
            let logger = python.import("logging")?.call_method1("getLogger", ("rightshape",))?;
            logger.call_method1(method, (message,)).map(drop)
        });
    }
}

pub fn start() {
    let ours = Targets::new().with_target("rightshape", Level::INFO);
    // Only the first call sets it.
    let _ = tracing_subscriber::registry().with(Forward.with_filter(ours)).try_init();
}
