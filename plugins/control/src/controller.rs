//! The trait that a plugin's controller implements.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use podsmith_api::{Cluster, Workload};

use crate::{ApiError, Change, Context, SyncPlan};

/// Makes the cluster match what its objects ask for.
///
/// It runs on the leader, while its plugin enforces. It starts afresh when the config changes, and may be cancelled
/// at any `await`, so it keeps nothing that it cannot read again. One that only reports needs only `inspect`.
#[async_trait]
pub trait Controller: Send + Sync + 'static {
    /// The keys to reconcile after a change to any watched object. At the start and every five minutes, it is also
    /// called for each cached object, as a change with no `old`.
    ///
    /// This must not block, so a cache miss is not fetched: use lists and [`Cluster::peek`].
    fn map_event(&self, _change: &Change, _cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        Vec::new()
    }

    /// Reconciles one key. It never runs twice at once for a key, nor in a namespace where podsmith does not act. After
    /// an error it is retried with backoff.
    async fn reconcile(&self, _key: &ReconcileKey, _context: &Context) -> Result<Action, Error> {
        Ok(Action::AwaitChange)
    }

    /// What `podsmith status` should say of the objects that this controller looks after. It writes nothing.
    async fn inspect(&self, _context: &Context) -> Result<Vec<Finding>, Error> {
        Ok(Vec::new())
    }

    /// For a controller that updates the running pods of this workload itself: what it would do to them if
    /// [`request_sync`](Self::request_sync) were called. It writes nothing. With `None`, `podsmith sync` evicts the
    /// pods that the plugin's mutation would still change.
    async fn plan_sync(&self, _workload: &Arc<Workload>, _context: &Context) -> Result<Option<SyncPlan>, Error> {
        Ok(None)
    }

    /// Has the leader carry out the workload's [plan](Self::plan_sync).
    async fn request_sync(&self, _workload: &Workload, _context: &Context) -> Result<(), Error> {
        Ok(())
    }

    /// Why removing podsmith now would harm running pods, and the fix. `podsmith uninstall` then needs `--force`.
    /// It is called for a disabled plugin too.
    async fn uninstall_blocker(&self, _context: &Context) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// For `podsmith uninstall`: removes what this controller created and no running pod needs. Returns a line to print
    /// for each object that it removes or leaves behind. With `dry_run`, it writes nothing.
    ///
    /// It is called for a disabled plugin too, so it has to read live. The core itself removes the gates, finalizers
    /// and status keys that the plugin declares.
    async fn release(&self, _context: &Context, _dry_run: bool) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }
}

/// One line of `podsmith status`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    /// Worth knowing.
    Note(String),
    /// Needs attention, so the command exits with 1.
    Problem(String),
}

/// A unit of a controller's work.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ReconcileKey {
    /// The kind of thing to reconcile. The controller chooses the values.
    pub kind: &'static str,
    /// Its namespace. A key with an empty one is always reconciled, whatever `namespaceSelector` says.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ReconcileKey {
    /// From its three parts.
    pub fn new(kind: &'static str, namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ReconcileKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// When to reconcile a key again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// When [`Controller::map_event`] next returns it.
    AwaitChange,
    /// After this long, or sooner if [`Controller::map_event`] returns it.
    Requeue(Duration),
}

/// Why a reconciliation did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A call failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// A read or a preview failed.
    #[error(transparent)]
    Read(#[from] podsmith_api::Error),
}
