//! Turning podsmith on and off among running workloads, `podsmith sync`, and upgrading.

mod bed;
mod guide;
mod leaving;
mod new_pods;
mod storage;
mod sync;
mod upgrade;
