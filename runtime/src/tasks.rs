//! Background tasks. Each is meant to run for ever, so the process exits if one ends.

use std::collections::HashMap;

use anyhow::anyhow;
use tokio::task::{Id, JoinSet};

/// A replica's background tasks.
#[derive(Default)]
pub struct Tasks {
    running: JoinSet<anyhow::Result<()>>,
    names: HashMap<Id, &'static str>,
}

impl Tasks {
    /// Starts a task. Its name appears in the error when it ends.
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = anyhow::Result<()>> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// Waits for a task to end, and says which and why.
    pub async fn first_exit(&mut self) -> anyhow::Error {
        let (id, cause) = match self.running.join_next_with_id().await {
            Some(Ok((id, Ok(())))) => (id, anyhow!("it returned")),
            Some(Ok((id, Err(error)))) => (id, error),
            Some(Err(panic)) => (panic.id(), panic.into()),
            None => std::future::pending().await,
        };
        cause.context(format!("{} ended", self.names.get(&id).unwrap_or(&"a task")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_exit_is_reported_with_the_task_and_the_cause() {
        let mut tasks = Tasks::default();
        tasks.spawn("waiting", std::future::pending());
        tasks.spawn("the election", async { panic!("out of ballots") });
        let exit = format!("{:#}", tasks.first_exit().await);
        assert!(exit.starts_with("the election ended: ") && exit.contains("out of ballots"), "{exit}");
    }
}
