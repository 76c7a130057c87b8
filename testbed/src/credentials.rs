//! Keys, tokens and kubeconfigs, made anew for each control plane. ECDSA, because RSA keys take long to generate.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::KeyPair;
use serde_json::json;

use crate::process::Scratch;

pub(crate) struct Credentials {
    /// The API server's self-signed certificate, as PEM.
    pub certificate: String,
    pub admin: User,
    pub podsmith: User,
}

#[derive(Clone)]
pub(crate) struct User {
    pub token: String,
    pub kubeconfig: PathBuf,
}

impl Credentials {
    /// The kube-apiserver flags for the files that `write` makes, relative to their folder.
    pub const FLAGS: [&str; 5] = [
        "--tls-cert-file=serving.crt",
        "--tls-private-key-file=serving.key",
        "--service-account-key-file=service-account.pub",
        "--service-account-signing-key-file=service-account.key",
        "--token-auth-file=tokens.csv",
    ];

    pub fn write(folder: &Scratch, server: &str, podsmith_groups: &[String]) -> Self {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("make a certificate");
        let certificate = serving.cert.pem();
        folder.write("serving.crt", &certificate);
        folder.write("serving.key", serving.signing_key.serialize_pem());

        let signing = KeyPair::generate().expect("make a key");
        folder.write("service-account.key", signing.serialize_pem());
        folder.write("service-account.pub", signing.public_key_pem());

        let user = |name: &str| {
            let token = random_token();
            let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(&certificate)});
            let kubeconfig = json!({
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "testbed", "cluster": cluster}],
                "users": [{"name": name, "user": {"token": token}}],
                "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": name}}],
                "current-context": "testbed",
            });
            User { token, kubeconfig: folder.write(&format!("{name}.kubeconfig"), format!("{kubeconfig:#}")) }
        };
        let (admin, podsmith) = (user("admin"), user("podsmith"));
        let groups = match podsmith_groups {
            [] => String::new(),
            groups => format!(",\"{}\"", groups.join(",")),
        };
        let tokens = format!("{},admin,1,system:masters\n{},podsmith,2{groups}\n", admin.token, podsmith.token);
        folder.write("tokens.csv", tokens);
        Self { certificate, admin, podsmith }
    }
}

fn random_token() -> String {
    let mut bytes = [0; 24];
    rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes).expect("random bytes");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
