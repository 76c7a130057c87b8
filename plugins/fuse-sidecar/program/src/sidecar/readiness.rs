//! How the startup probe learns that the volume is mounted: the supervisor locks a file. A lock ends with its process,
//! so a restarted container never finds the last one's.

use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{poll_interval, tmp_path};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Readiness(File);

impl Readiness {
    pub fn open() -> Result<Self> {
        let path = tmp_path("ready");
        File::create(&path).map(Self).with_context(|| format!("cannot create {}", path.display()))
    }

    pub fn set(&self) -> Result<()> {
        self.0.lock().context("cannot report that the volume is mounted")
    }

    fn is_set(&self) -> Result<bool> {
        match self.0.try_lock_shared() {
            Ok(()) => Ok(self.0.unlock().map(|()| false)?),
            Err(std::fs::TryLockError::WouldBlock) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }
}

/// The startup probe. It blocks until the volume is mounted, so that the pod does not wait for the next probe period.
pub fn probe() -> Result<()> {
    let (readiness, since) = (Readiness::open()?, Instant::now());
    while !readiness.is_set()? {
        ensure!(since.elapsed() < PROBE_TIMEOUT, "the FUSE daemon has not mounted yet; see this container's log");
        thread::sleep(poll_interval(since));
    }
    Ok(())
}
