//! Many machines: a work queue on NATS JetStream.
//!
//! Each job and each record has a subject of its own, and is published on the condition that the subject is empty.
//! So any step may be repeated after a crash or a lost reply, and a document still gets one record.

mod broker;
mod fleet;
mod job;
mod room;
mod submit;
mod terms;
mod tries;
mod worker;

pub(crate) use broker::{Address, Broker};
pub(crate) use fleet::Fleet;
pub(crate) use submit::Submission;
pub(crate) use worker::Worker;
