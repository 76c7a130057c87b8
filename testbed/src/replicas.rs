//! Several podsmiths behind one address.

use std::ops::Deref;
use std::path::Path;

use crate::control_plane::ControlPlane;
use crate::podsmith::{Options, Podsmith};
use crate::proxy::Proxy;
use crate::wait::eventually;

/// Replicas that are all registered at one [`Proxy`]. It derefs to the slice of them.
///
/// The API server keeps its connection, so one replica gets every request until [`Replicas::route_to`] or
/// [`Replicas::rotate`] moves it.
pub struct Replicas {
    replicas: Vec<Podsmith>,
    proxy: Proxy,
}

impl Replicas {
    /// Starts `count` replicas at the same moment, and waits for each as [`Podsmith::start`] does.
    pub fn start(binary: impl AsRef<Path>, control_plane: &ControlPlane, count: usize, options: Options) -> Self {
        let proxy = Proxy::start(&[]);
        let options = options.register_url(format!("https://127.0.0.1:{}", proxy.port()));
        let replicas = Podsmith::start_together(binary.as_ref(), control_plane, &options, count, |replicas| {
            proxy.set_backends(&ports(replicas));
        });
        Self { replicas, proxy }
    }

    /// Sends all requests to one replica from now on, and waits until the API server has called it.
    pub fn route_to(&self, index: usize) {
        self.reconnect(&[self[index].port()], &self[index]);
    }

    /// Makes the API server reconnect, to the next running replica in turn, and waits until it has.
    pub fn rotate(&self) {
        let running = self.iter().find(|replica| replica.is_running()).expect("a running replica");
        self.reconnect(&ports(self), running);
    }

    /// Waits until a running replica leads, and returns it.
    #[track_caller]
    pub fn leader(&self) -> &Podsmith {
        eventually("a replica leads", || self.iter().find(|it| it.is_running() && it.metric("podsmith_leader") == 1.0))
    }

    /// The proxy in front of them.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    fn reconnect(&self, backends: &[u16], running: &Podsmith) {
        self.proxy.set_backends(backends);
        self.proxy.cut();
        running.wait_until_called();
    }
}

impl Deref for Replicas {
    type Target = [Podsmith];

    fn deref(&self) -> &[Podsmith] {
        &self.replicas
    }
}

fn ports(replicas: &[Podsmith]) -> Vec<u16> {
    replicas.iter().map(Podsmith::port).collect()
}
