//! The `s3-identity` profile, in pods shaped as EKS' webhook leaves them. The test runs fakes of STS and of the Pod
//! Identity agent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::jobs::job;
use crate::pods::{IMAGE, TestPod, pod, restricted};
use crate::profiles::demo_namespace;
use crate::servers::Server;
use crate::support::{self, NODE};

const ROLE: &str = "arn:aws:iam::111122223333:role/reports";
const EXPIRY: &str = "2099-01-01T00:00:00Z";

/// A fake STS. It answers one AssumeRoleWithWebIdentity call, and sends the request's body to the receiver.
fn token_service() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((NODE.host_ip(), 0)).expect("a port");
    let (url, (sender, receiver)) = (format!("http://{}", listener.local_addr().expect("an address")), mpsc::channel());
    thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().expect("a call").0);
        let headers = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
        let mut form = String::new();
        stream.by_ref().take(length.expect("a length")).read_to_string(&mut form).expect("a form");
        let body = format!(
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
             <AccessKeyId>ada</AccessKeyId><SecretAccessKey>right</SecretAccessKey><SessionToken>s</SessionToken>\
             <Expiration>{EXPIRY}</Expiration></Credentials></AssumeRoleWithWebIdentityResult>\
             </AssumeRoleWithWebIdentityResponse>"
        );
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).expect("answer");
        sender.send(form)
    });
    (url, receiver)
}

/// A container that writes to a volume of its own, with these variables and this projected token.
fn add_writer(pod: &mut Value, name: &str, server: &Server, token_volume: &str, env: &[(&str, &str)]) {
    let attributes = json!({"profile": "s3-identity", "bucket": "reports", "endpoint": server.url()});
    let volume = json!({"name": name, "csi": {"driver": "fuse.podsmith.dev", "volumeAttributes": attributes}});
    // Unlike a shell's `>`, dd fails if close() reports that the upload failed.
    let script = format!("echo {name} | dd of=/{name}/{name}");
    let mut container = crate::pods::pod(std::slice::from_ref(&volume), &script)["spec"]["containers"][0].take();
    container["name"] = json!(name);
    container["env"] = env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    container["volumeMounts"].as_array_mut().expect("a list").push(json!({"name": token_volume, "mountPath": "/aws"}));
    let token = json!({"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "token"}});
    let token = json!({"name": token_volume, "projected": {"sources": [token]}});
    pod["spec"]["volumes"].as_array_mut().expect("a list").extend([volume, token]);
    pod["spec"]["containers"].as_array_mut().expect("a list").push(container);
}

#[test]
#[ignore = "needs an rclone that can serve S3, which `make test-node` takes from conda-forge"]
fn irsa_and_pod_identity_write_to_s3_with_no_keys() {
    let _lock = support::lock_shared();
    let server = Server::rclone("s3", &["--auth-key=ada,right"]);
    let (sts, forms) = token_service();
    let mut pod = pod(&[], "");
    pod["spec"]["containers"] = json!([]);
    let irsa = [
        ("AWS_ROLE_ARN", ROLE),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "/aws/token"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL_STS", &sts),
    ];
    add_writer(&mut pod, "irsa", &server, "aws-iam-token", &irsa);
    let agent = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:8080/credentials"),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "/aws/token"),
    ];
    add_writer(&mut pod, "agent", &server, "eks-pod-identity-token", &agent);
    // Over plain HTTP, the AWS SDK accepts only loopback and the real agent's address, so the fake agent runs in the
    // pod.
    let keys = json!({"AccessKeyId": "ada", "SecretAccessKey": "right", "Token": "s", "Expiration": EXPIRY});
    let serve = format!("echo '{keys}' >/tmp/credentials; httpd -p 127.0.0.1:8080 -h /tmp; {}", crate::pods::IDLE);
    pod["spec"]["initContainers"] =
        json!([{"name": "keys", "image": IMAGE, "restartPolicy": "Always", "command": ["sh", "-c", serve]}]);
    demo_namespace().create(&job("identity", &restricted(pod)));

    TestPod::of_job(&demo_namespace(), "identity").wait_for_phase("Succeeded");
    assert_eq!([server.read_file("irsa"), server.read_file("agent")], ["irsa\n", "agent\n"]);
    let form = forms.recv().expect("a call");
    let token = form.split('&').find_map(|field| field.strip_prefix("WebIdentityToken=")).expect("a token");
    let spec = json!({"token": token, "audiences": ["sts.amazonaws.com"]});
    let review = NODE.create(&json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec}));
    assert_eq!(review["status"]["user"]["username"], "system:serviceaccount:demo:default");
}
