use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::*;
use crate::issue::Authority;

const DAY: Duration = Duration::from_hours(24);

/// The certificate, the key and the CA.
type PemFiles = [String; 3];

fn files_issued_at(time: SystemTime) -> PemFiles {
    let ca = Authority::generate(time, 9 * DAY).unwrap();
    let leaf = ca.issue(&["localhost".into()].into(), time, DAY).unwrap();
    [to_pem([&leaf.cert]), String::from_utf8(leaf.key_pem).unwrap(), to_pem([&ca.cert])]
}

fn new_files() -> PemFiles {
    files_issued_at(SystemTime::now())
}

/// Updates the folder as a kubelet does: the files are written elsewhere, and one link is swapped.
fn mount(folder: &TempDir, files: &PemFiles) {
    let version = TempDir::new_in(folder).unwrap().keep();
    for (name, content) in ["tls.crt", "tls.key", "ca.crt"].iter().zip(files) {
        fs::write(version.join(name), content).unwrap();
    }
    std::os::unix::fs::symlink(version, folder.path().join("new")).unwrap();
    fs::rename(folder.path().join("new"), folder.path().join("data")).unwrap();
}

fn open(files: &PemFiles) -> (TempDir, Result<FileReloader, Error>) {
    let folder = TempDir::new().unwrap();
    mount(&folder, files);
    let [cert, key, ca] = ["tls.crt", "tls.key", "ca.crt"].map(|name| folder.path().join("data").join(name));
    (folder, FileReloader::open(cert, key, Some(ca), ServingCert::empty()))
}

fn ca_params(subject: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["localhost".to_string()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

#[tokio::test]
async fn a_symlink_swap_is_reloaded_and_mismatched_files_are_ignored() {
    let ([cert, key, ca], new) = (new_files(), new_files());
    let (folder, reloader) = open(&[cert, key.clone(), ca.clone()]);
    let reloader = reloader.unwrap();
    let (serving, bundle) = (reloader.serving.clone(), reloader.bundle());
    tokio::spawn(reloader.run());

    mount(&folder, &[new[0].clone(), key, new[2].clone()]);
    tokio::time::sleep(POLL_INTERVAL * 2).await;
    assert!(serving.is_signed_by(ca.as_bytes()));
    assert_eq!(*bundle.borrow(), Some(ca));

    mount(&folder, &new);
    let followed = async {
        while !serving.is_signed_by(new[2].as_bytes()) {
            tokio::time::sleep(POLL_INTERVAL / 10).await;
        }
    };
    tokio::time::timeout(60 * POLL_INTERVAL, followed).await.unwrap();
}

#[test]
fn a_new_ca_is_published_before_it_is_served_and_the_old_one_stays_trusted() {
    let (old, new) = (new_files(), new_files());
    let (folder, reloader) = open(&old);
    let mut reloader = reloader.unwrap();
    mount(&folder, &new);
    let (start, both) = (SystemTime::now() + NEW_CA_DELAY, format!("{}{}", new[2], old[2]));
    for (after, served, bundle) in
        [(Duration::ZERO, &old, &both), (NEW_CA_DELAY, &new, &both), (OLD_CA_RETENTION, &new, &new[2])]
    {
        reloader.update(reloader.paths.load(start + after).unwrap(), start + after);
        assert!(reloader.serving.is_signed_by(served[2].as_bytes()), "{after:?}");
        assert_eq!(reloader.bundle().borrow().as_ref(), Some(bundle), "{after:?}");
    }
}

#[test]
fn an_invalid_file_is_named_in_the_error() {
    let ([cert, key, ca], other) = (new_files(), new_files());
    let expired = files_issued_at(SystemTime::now() - 2 * DAY);
    for (files, expected) in [
        (["", &key, &ca], "tls.crt: found no certificate"),
        ([&cert[..200], &key, &ca], "tls.crt: a PEM block is cut short"),
        ([&cert, &key[..100], &ca], "tls.key: found no whole"),
        ([&cert, &other[1], &ca], "tls.key: the key does not belong"),
        ([&cert, &key, &other[2]], "ca.crt: no valid CA"),
        ([&expired[0], &expired[1], &expired[2]], "tls.crt: the certificate is valid only"),
    ] {
        let error = open(&files.map(String::from)).1.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn every_key_format_is_read() {
    for (algorithm, label) in [
        (&rcgen::PKCS_RSA_SHA256, "RSA PRIVATE KEY"),
        (&rcgen::PKCS_ECDSA_P256_SHA256, "EC PRIVATE KEY"),
        (&rcgen::PKCS_ECDSA_P384_SHA384, "EC PRIVATE KEY"),
    ] {
        let key = KeyPair::generate_for(algorithm).unwrap();
        // A self-signed CA certificate, as `openssl req -x509` makes.
        let cert = ca_params("self").self_signed(&key).unwrap().pem();
        // PKCS#8 wraps the older formats.
        let (_, pkcs8) = x509_parser::der_parser::parse_der(key.serialized_der()).unwrap();
        let inner = BASE64_STANDARD.encode(pkcs8.as_sequence().unwrap()[2].as_slice().unwrap());
        for key in [key.serialize_pem(), format!("\u{feff}-----BEGIN {label}-----\r\n{inner}\r\n-----END {label}-----")]
        {
            let reloader = open(&[cert.clone(), key, cert.clone()]).1.unwrap();
            assert!(reloader.serving.is_signed_by(cert.as_bytes()), "{algorithm:?}");
        }
    }
}

#[test]
fn a_chain_is_served_whole_and_needs_no_ca_file() {
    let [root_key, middle_key, key] = [(); 3].map(|()| KeyPair::generate().unwrap());
    let root = CertifiedIssuer::self_signed(ca_params("root"), root_key).unwrap();
    let middle = CertifiedIssuer::signed_by(ca_params("middle"), middle_key, &root).unwrap();
    let leaf = CertificateParams::new(["localhost".to_string()]).unwrap().signed_by(&key, &middle).unwrap();
    let (_folder, reloader) = open(&[leaf.pem() + &middle.pem(), key.serialize_pem(), root.pem()]);
    let Paths { cert, key, .. } = reloader.unwrap().paths;
    let reloader = FileReloader::open(cert, key, None, ServingCert::empty()).unwrap();
    assert!(reloader.serving.is_signed_by(root.pem().as_bytes()));
    assert_eq!(*reloader.bundle().borrow(), None);
}
