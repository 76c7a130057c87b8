//! The commands take the kubeconfigs that kubectl takes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use podsmith_testbed::manifest::merged;
use podsmith_testbed::{Authority, Output, Scratch, free_port, k8s_bin, yaml};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::bed::{PODSMITH, SHARED};

fn admin() -> Value {
    yaml(&fs::read_to_string(SHARED.0.kubeconfig()).expect("a kubeconfig"))
}

/// Runs a command that reads the cluster, and returns the kubeconfig as it is afterwards.
#[track_caller]
fn assert_works(folder: &Scratch, kubeconfig: &Value, env: &[(&str, String)]) -> Value {
    let file = folder.write("kubeconfig", kubeconfig.to_string());
    let mut command = Command::new(PODSMITH);
    command.env_clear().env("PATH", k8s_bin()).env("HOME", folder.path()).env("KUBECONFIG", &file);
    assert!(Output::of(command.envs(env.iter().cloned()).arg("rbac"), "").success().contains("kind: ClusterRole"));
    yaml(&fs::read_to_string(file).expect("a kubeconfig"))
}

/// Serves each connection to a new loopback port on a thread of its own.
fn serve(handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("an address").port();
    thread::spawn(move || {
        for (client, handle) in listener.incoming().flatten().zip(std::iter::repeat(handle)) {
            thread::spawn(move || handle(client));
        }
    });
    port
}

/// Reads an HTTP request, and returns its body.
fn read_request(client: &mut impl Read) -> io::Result<String> {
    let (mut reader, mut length, mut body) = (BufReader::new(client), 0, String::new());
    for line in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        length = line.strip_prefix("Content-Length: ").and_then(|it| it.parse().ok()).unwrap_or(length);
    }
    reader.take(length).read_to_string(&mut body).map(|_| body)
}

fn tunnel_to_api_server(client: &TcpStream) -> io::Result<()> {
    let server = TcpStream::connect(SHARED.0.server_url().trim_start_matches("https://"))?;
    let forward =
        |mut from: &TcpStream, mut to: &TcpStream| io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write));
    thread::scope(|scope| {
        scope.spawn(|| forward(client, &server));
        forward(&server, client)
    })
}

#[test]
fn a_credential_plugin_beside_the_kubeconfig_is_run() {
    let (folder, mut kubeconfig) = (Scratch::create(), admin());
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": kubeconfig["users"][0]["user"]});
    let plugin = folder.write("login", "#!/bin/sh\necho \"$CREDENTIAL\"\n");
    fs::set_permissions(plugin, fs::Permissions::from_mode(0o755)).unwrap();
    let env = json!([{"name": "CREDENTIAL", "value": credential.to_string()}]);
    kubeconfig["users"][0]["user"] =
        json!({"exec": {"apiVersion": version, "command": "./login", "env": env, "interactiveMode": "IfAvailable"}});
    assert_works(&folder, &kubeconfig, &[]);
}

#[test]
fn an_http_or_socks_proxy_is_used() {
    let http = serve(|mut client| {
        read_request(&mut client)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        tunnel_to_api_server(&client)
    });
    let socks = serve(|mut client| {
        client.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut [0; 10])?;
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
        tunnel_to_api_server(&client)
    });
    for proxy in [format!("http://127.0.0.1:{http}"), format!("socks5://127.0.0.1:{socks}")] {
        let mut kubeconfig = admin();
        // Nothing listens at this address, so only the proxy leads to the API server.
        let patch = format!("{{server: 'https://127.0.0.1:{}', proxy-url: '{proxy}'}}", free_port());
        kubeconfig["clusters"][0]["cluster"] = merged(kubeconfig["clusters"][0]["cluster"].take(), &patch);
        assert_works(&Scratch::create(), &kubeconfig, &[]);
    }
}

#[test]
fn the_environments_proxy_is_not_used_for_loopback() {
    assert_works(&Scratch::create(), &admin(), &[("HTTPS_PROXY", format!("http://127.0.0.1:{}", free_port()))]);
}

/// The issuer has a private CA and rotates its refresh tokens, and the client has no secret.
#[test]
fn an_expired_oidc_token_is_renewed_and_saved() {
    // A service account's token is a JWT that the API server accepts.
    let api = SHARED.0.namespace("oidc");
    let account = format!("--serviceaccount={}:default", api.name());
    api.kubectl(&["create", "clusterrolebinding", api.name(), "--clusterrole=cluster-admin", &account], "").success();
    let token = api.kubectl(&["create", "token", "default"], "").success().trim().to_owned();

    let authority = Authority::new("issuer");
    let issued = authority.issue("127.0.0.1");
    let chain = vec![CertificateDer::from_pem_slice(issued.certificate.as_bytes()).unwrap()];
    let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls =
        Arc::new(tls.with_single_cert(chain, PrivateKeyDer::from_pem_slice(issued.key.as_bytes()).unwrap()).unwrap());
    let port = serve(move |client| {
        let endpoint = format!("https://{}/token", client.local_addr()?);
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).map_err(io::Error::other)?, client);
        let body = match read_request(&mut stream)?.contains("refresh_token=first") {
            true => json!({"access_token": "unused", "id_token": token, "refresh_token": "second"}).to_string(),
            false => json!({"token_endpoint": endpoint}).to_string(),
        };
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
        write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
        stream.flush()
    });

    let mut kubeconfig = admin();
    kubeconfig["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": {
        "idp-issuer-url": format!("https://127.0.0.1:{port}"),
        "idp-certificate-authority-data": BASE64_STANDARD.encode(authority.certificate()),
        "client-id": "kubectl",
        "id-token": format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#)),
        "refresh-token": "first",
    }}});
    let saved = assert_works(&Scratch::create(), &kubeconfig, &[]);
    assert_eq!(saved["users"][0]["user"]["auth-provider"]["config"]["refresh-token"], "second");
    assert_works(&Scratch::create(), &saved, &[("PATH", String::new())]);
}
