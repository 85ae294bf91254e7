//! Who gets in: credentials, OAuth, origins, and one identity's things in another's hands.

mod carriers;
mod context;
mod credentials;
mod crossing;
mod foreign;
mod hidden;
mod identities;
mod isolation;
mod network;
mod oauth;
mod run;
mod sessions;

pub use hidden::plan as plan_hidden_tools;
pub use network::invalid_certificate;
pub use run::run;
