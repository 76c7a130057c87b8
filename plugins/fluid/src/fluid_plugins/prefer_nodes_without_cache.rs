//! PreferNodesWithoutCache: keeps pods that use no dataset off the nodes that cache one.

use std::ops::ControlFlow;

use serde_json::json;

use crate::affinity::{Affinity, preference};
use crate::lookup::DatasetPvc;

/// Always stops the list, even if it changes nothing, as Fluid's plugin does.
pub fn apply(datasets: &[DatasetPvc<'_>], affinity: &mut Affinity<'_>) -> ControlFlow<()> {
    if datasets.is_empty() {
        affinity.prefer(vec![preference(100, json!({"key": "fluid.io/dataset-num", "operator": "DoesNotExist"}))]);
    }
    ControlFlow::Break(())
}
