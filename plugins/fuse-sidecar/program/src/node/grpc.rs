//! The gRPC services that the kubelet calls: plugin registration, CSI Identity and CSI Node.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use podsmith_fuse_layout::{DRIVER, Role};
use prost::Message;
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;

use super::authority;
use super::csi::{
    GetPluginInfoResponse, NodeGetInfoResponse, NodePublishVolumeRequest, NodeUnpublishVolumeRequest, PluginInfo,
    RegistrationStatus,
};
use super::target::TargetPath;
use super::volumes::Volumes;
use crate::log::log;

/// The kubelet shows this in a FailedMount event.
const MISSED_WEBHOOK: &str = "this pod was created without podsmith's webhook, so it has no FUSE sidecar; check that \
                              `podsmith status` is ok and that fuse-sidecar enforces in this namespace, then replace \
                              the pod";

pub struct Service {
    pub node_name: String,
    pub volumes: Arc<Volumes>,
    /// Reports the kubelet's reason when it rejects the plugin's registration.
    pub registration_errors: UnboundedSender<String>,
}

impl Service {
    pub async fn serve(self: Arc<Self>, stream: UnixStream) {
        let route = hyper::service::service_fn(move |request| {
            let service = self.clone();
            async move { Ok::<_, Infallible>(service.route(request).await) }
        });
        let (from_kubelet, to_kubelet) = stream.into_split();
        let (relayed, to_server) = tokio::io::duplex(16 << 10);
        tokio::spawn(async move {
            if let Err(error) = authority::relay(from_kubelet, to_server).await {
                log!("cannot read the kubelet's call: {error}");
            }
        });
        let connection = TokioIo::new(tokio::io::join(relayed, to_kubelet));
        // The kubelet opens a connection for each call, and reports a broken one itself.
        let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(connection, route).await;
    }

    async fn route(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        match request.uri().path() {
            "/pluginregistration.Registration/GetInfo" => {
                let (kind, supported_versions) = ("CSIPlugin".into(), vec!["1.0.0".into()]);
                unary(request, move |()| Ok(PluginInfo { r#type: kind, name: DRIVER.into(), supported_versions })).await
            }
            "/pluginregistration.Registration/NotifyRegistrationStatus" => {
                unary(request, move |status| self.record_registration(status)).await
            }
            "/csi.v1.Identity/GetPluginInfo" => {
                let vendor_version = env!("CARGO_PKG_VERSION").into();
                unary(request, move |()| Ok(GetPluginInfoResponse { name: DRIVER.into(), vendor_version })).await
            }
            // An empty response means ready, and no optional capability.
            "/csi.v1.Identity/Probe"
            | "/csi.v1.Identity/GetPluginCapabilities"
            | "/csi.v1.Node/NodeGetCapabilities" => unary(request, Ok::<(), _>).await,
            "/csi.v1.Node/NodeGetInfo" => {
                unary(request, move |()| Ok(NodeGetInfoResponse { node_id: self.node_name.clone() })).await
            }
            "/csi.v1.Node/NodePublishVolume" => unary(request, move |request| self.publish(&request)).await,
            "/csi.v1.Node/NodeUnpublishVolume" => unary(request, move |request| self.unpublish(&request)).await,
            other => Status::unimplemented(other).into_http(),
        }
    }

    fn record_registration(&self, status: RegistrationStatus) -> Result<(), Status> {
        if status.plugin_registered {
            log!("the kubelet has registered {DRIVER}");
            return Ok(());
        }
        self.registration_errors.send(status.error).map_err(|_| Status::unavailable("the plugin is stopping"))
    }

    fn publish(&self, request: &NodePublishVolumeRequest) -> Result<(), Status> {
        let target = self.target(&request.target_path)?;
        let role = Role::from_attributes(|key| request.volume_context.get(key).map(String::as_str));
        let role = role.ok_or_else(|| Status::failed_precondition(MISSED_WEBHOOK))?;
        // With `csi.readOnly`, the kubelet mounts the volume read-only into every container, whatever the container
        // asks for.
        if !request.readonly && !matches!(role, Role::View { .. }) {
            return Err(Status::invalid_argument(
                "this volume belongs to a FUSE sidecar, and needs csi.readOnly: true",
            ));
        }
        self.volumes.publish(&target, role, request.readonly).map_err(|error| internal_error(&target, &error))
    }

    fn unpublish(&self, request: &NodeUnpublishVolumeRequest) -> Result<(), Status> {
        let target = self.target(&request.target_path)?;
        self.volumes.unpublish(&target).map_err(|error| internal_error(&target, &error))
    }

    fn target(&self, path: &str) -> Result<TargetPath, Status> {
        TargetPath::new(self.volumes.pods_dir(), path.as_ref())
            .map_err(|error| Status::invalid_argument(error.to_string()))
    }
}

fn internal_error(target: &TargetPath, error: &anyhow::Error) -> Status {
    log!("{target}: {error:#}");
    Status::internal(format!("{error:#}"))
}

/// Runs `handle` off the runtime's thread, since mounting blocks.
async fn unary<In, Out>(
    request: Request<Incoming>,
    handle: impl FnOnce(In) -> Result<Out, Status> + Clone + Send + 'static,
) -> Response<Body>
where
    In: Message + Default + 'static,
    Out: Message + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<In>| {
        let handle = handle.clone();
        async move {
            let handled = tokio::task::spawn_blocking(|| handle(request.into_inner())).await;
            handled.map_err(|error| Status::internal(error.to_string()))?.map(tonic::Response::new)
        }
    });
    Grpc::new(ProstCodec::default()).unary(service, request).await
}
