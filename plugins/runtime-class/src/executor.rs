//! An executor, whether the config or SpinKube defines it.

use podsmith_api::LabelSelector;

use crate::containers::ContainerSettings;
use crate::split::Split;

/// The RuntimeClasses and container settings that pods get.
#[derive(Debug, Default)]
pub(crate) struct Executor {
    pub name: String,
    /// Empty for an executor that runs Spin in an ordinary container.
    pub classes: Split,
    pub container_settings: ContainerSettings,
    /// The namespaces whose pods get this executor without a label.
    pub namespaces: Option<LabelSelector>,
    pub enforce: bool,
    /// The other classes that a pod may name under `enforce`.
    pub allow: Vec<String>,
}
