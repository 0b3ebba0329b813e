//! What may be spent and what may leave the site: the caps, their one ledger, alerts and redaction.

#[cfg(feature = "cli")]
mod account;
mod alert;
pub(crate) mod budget;
pub(crate) mod ledger;
pub(crate) mod off_site;
pub(crate) mod spending;

#[cfg(feature = "cli")]
pub use account::Account;
pub use alert::Alert;
