//! The MutatingWebhookConfiguration: derived from the enabled plugins, and kept up to date in the cluster.

mod address;
mod conditions;
mod controller;
mod merge;
mod partition;
mod required;
mod webhooks;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use podsmith_api::Resource;
use podsmith_api::resources::MUTATING_WEBHOOK_CONFIGURATION;

pub use address::Address;
pub(crate) use controller::RegistrationController;
pub use controller::published_bundle;
pub(crate) use required::follow_required_names;
pub use required::{RequiredNames, required_names};
pub use webhooks::{Webhook, desired, scope, webhooks};
pub(crate) use webhooks::{k8s_selector, rule};

/// The registration, as it is stored.
pub type Registration = MutatingWebhookConfiguration;
/// The registration's kind.
pub const REGISTRATION: Resource = MUTATING_WEBHOOK_CONFIGURATION;
/// The name of the registration, and by default of the Service.
pub const NAME: &str = podsmith_control::REGISTRATION_NAME;
