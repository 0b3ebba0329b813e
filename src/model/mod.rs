//! What a tier is: one trait for local and remote models, and the catalog that names them.

mod catalog;
mod kept;
mod none;
pub(crate) mod server;
#[cfg(all(feature = "local", feature = "remote"))]
pub(crate) mod tier;

pub use catalog::{Catalog, CatalogError, ModelEntry, Provider, RemoteEntry, SchemaMode};
pub use kept::KeptAnswers;
pub use none::NoModel;
pub use rightshape_engine::model::{
    Asked, Cancel, Completion, Finish, LocalEntry, Message, Model, ModelError, Prices, Request, Role, TokenScore, Usage,
};
pub(crate) use rightshape_engine::model::{Bill, Meter, Recall};
