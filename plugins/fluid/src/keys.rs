//! Fluid's labels and annotations on a pod, and the one label that is podsmith's.

use podsmith_api::{Key, Pod, Reach};

/// Marks the script ConfigMaps that podsmith made.
pub const SCRIPT: Key = label("podsmith.dev/fluid-script");

pub const SERVERLESS: Key = label("serverless.fluid.io/inject");
pub const OBSOLETE_SERVERLESS: Key = label("fuse.sidecar.fluid.io/inject");
pub const SERVERFUL: Key = label("fuse.serverful.fluid.io/inject");
pub const ENABLE_INJECTION: Key = label("fluid.io/enable-injection");
pub const DONE: Key = label("done.sidecar.fluid.io/inject");
pub const MANAGED_BY: Key = label("fluid.io/managed-by");
pub const SKIP_PRECHECK: Key = annotation("sidecar.fluid.io/skip-precheck");
pub const DATASETS_IN_USE: Key = annotation("fluid.io/datasets-in-use");

pub const UNPRIVILEGED: Key = label("unprivileged.sidecar.fluid.io/inject");
pub const CACHE_DIR: Key = label("cachedir.sidecar.fluid.io/inject");
pub const SIDECAR_POST_START: Key = label("fuse.sidecar.poststart.fluid.io/inject");
pub const APP_POST_START: Key = label("app.poststart.fluid.io/inject");
pub const PLATFORM: Key = annotation("serverless.fluid.io/platform");
pub const HOST_PATH_MODE: Key = annotation("default.fuse-sidecar.fluid.io/host-mount-path-mode");
pub const SCRAPE: Key = annotation("prometheus.fuse.fluid.io/scrape");

pub const PREFETCH: Key = annotation("file-prefetcher.fluid.io/inject");
pub const PREFETCH_DONE: Key = annotation("file-prefetcher.fluid.io/inject-done");
pub const PREFETCH_IMAGE: Key = annotation("file-prefetcher.fluid.io/image");
pub const PREFETCH_ASYNC: Key = annotation("file-prefetcher.fluid.io/async-prefetch");
pub const PREFETCH_TIMEOUT: Key = annotation("file-prefetcher.fluid.io/prefetch-timeout-seconds");
pub const PREFETCH_ENV: Key = annotation("file-prefetcher.fluid.io/extra-envs");
pub const PREFETCH_FILES: Key = annotation("file-prefetcher.fluid.io/file-list");

/// Whether a label or an annotation is exactly `true`.
pub fn is_true(pod: Pod<'_>, key: &Key) -> bool {
    pod.get(key) == Some("true")
}

const fn label(name: &'static str) -> Key {
    Key::label(name, Reach::Mark)
}

const fn annotation(name: &'static str) -> Key {
    Key::annotation(name, Reach::Mark)
}
