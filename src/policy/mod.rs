//! What may be spent and what may leave the site: the caps, their one ledger, alerts and redaction.

mod alert;
pub(crate) mod budget;
pub(crate) mod ledger;
pub(crate) mod off_site;
pub(crate) mod spending;

pub use alert::Alert;
