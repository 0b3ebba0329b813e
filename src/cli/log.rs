//! Writes what the library logs to standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
#[group(id = "logs")]
pub(super) struct Args {
    /// How log lines are written
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = "RIGHTSHAPE_LOG_FORMAT")]
    log_format: Format,
    /// The least that is logged: error, warn, info or off
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", env = "RIGHTSHAPE_LOG_LEVEL")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn start(&self) {
        // Other crates may log headers and bodies.
        let ours = Targets::new().with_target("rightshape", self.log_level);
        let lines =
            fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.without_time().with_level(false).boxed(),
            Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // A program that calls the command may have a subscriber of its own.
        let _ = tracing_subscriber::registry().with(lines.with_filter(ours)).try_init();
    }
}
