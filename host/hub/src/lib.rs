//! Fetches models and data sets from the Hugging Face hub into its usual cache.

mod api;
mod cache;
mod data_set;
mod model;
mod repository;
mod settings;

pub use data_set::DataSet;
pub use model::Snapshot;
pub use repository::is_hub_name;
pub use settings::access_advice;
