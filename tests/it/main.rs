//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod cascade;
mod content;
#[cfg(feature = "documents")]
mod documents;
mod learning;
#[cfg(feature = "local")]
mod local;
#[cfg(all(feature = "cli", unix))]
mod manual;
mod mask;
#[cfg(feature = "cli")]
mod orders;
#[cfg(all(feature = "cli", unix))]
mod queue;
#[cfg(feature = "remote")]
mod readers;
#[cfg(feature = "remote")]
mod remote;
#[cfg(all(feature = "cli", unix))]
mod review;
#[cfg(all(feature = "cli", unix))]
mod schedules;
#[cfg(all(feature = "cli", unix))]
mod serve;
#[cfg(all(feature = "documents", feature = "remote"))]
mod tables;
