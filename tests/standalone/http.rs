//! Requests that are not a review get a 4xx that names the cause.

use podsmith_testbed::Protocol;
use podsmith_testbed::manifest::{creation, merged, pod};
use reqwest::blocking::{Body, Response};
use serde_json::json;

use crate::support::{ON_GPU, SERVER};

const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];

#[track_caller]
fn assert_rejected(response: Response, status: u16, cause: &str) {
    let (found, text) = (response.status().as_u16(), response.text().expect("a body"));
    assert!(found == status && text.contains(cause), "wanted {status} with {cause:?}, and got {found}: {text}");
}

#[test]
fn a_body_that_is_not_a_review() {
    let review = |patch: &str| merged(creation("demo", &pod("p", "")), patch).to_string();
    let deep =
        review("request: {object: {spec: DEEP}}").replace("\"DEEP\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let wide = review("request: {object: {spec: [WIDE]}}").replace("\"WIDE\"", &["{\"a\":0}"; 130_000].join(","));
    let dense =
        review("request: {object: {spec: [DENSE]}}").replace("\"DENSE\"", &[r#"{"a":{"a":0}}"#; 31_000].join(","));
    let rows = [
        (Vec::new(), "not valid JSON"),
        (b"{\"request\": ".to_vec(), "not valid JSON"),
        (b"{\"a\": \"\xff\"}".to_vec(), "not UTF-8"),
        (b"7".to_vec(), "not an AdmissionReview"),
        (review("request: null").into(), "request is missing"),
        (review("apiVersion: v1").into(), "apiVersion is not admission.k8s.io/v1"),
        (review("request: {uid: null}").into(), "request.uid is missing"),
        (review("request: {kind: null}").into(), "request.kind is missing"),
        (review("request: {object: null}").into(), "request.object is missing"),
        (review("request: {object: 7}").into(), "expected a Kubernetes object"),
        (review("request: {uid: 7}").into(), "expected a string as request.uid"),
        (review("request: {dryRun: 'true'}").into(), "expected true or false as request.dryRun"),
        (review("request: {object: {spec: BROKEN}}").replace("\"BROKEN\"", "{\"a\": [1,]}").into(), "not valid JSON"),
        (deep.into(), "nested too deeply"),
        (wide.into(), "too many values; the limit is 120000"),
        (dense.into(), "too many maps; the limit is 60000"),
    ];
    for protocol in PROTOCOLS {
        for (body, cause) in &rows {
            assert_rejected(SERVER.post(protocol, "/mutate", body.clone()), 400, cause);
        }
    }
}

#[test]
fn a_wrong_content_type_method_or_path() {
    let (url, review) = (format!("{}/mutate", SERVER.url()), creation("demo", &pod("p", "")).to_string());
    for protocol in PROTOCOLS {
        let client = SERVER.client(protocol);
        let post = |content_type| client.post(&url).header("content-type", content_type).body(review.clone()).send();
        assert_rejected(post("text/yaml").unwrap(), 415, "application/json");
        assert_eq!(post("Application/JSON; charset=utf-8").unwrap().status(), 200);
        assert_rejected(client.get(&url).send().unwrap(), 405, "use POST");
        let head = client.head(&url).send().unwrap();
        assert_eq!((head.status().as_u16(), head.headers()["allow"].as_bytes()), (405, &b"POST"[..]));
        assert_eq!(head.text().unwrap(), "");
        assert_rejected(SERVER.post(protocol, "/validate", review.clone()), 404, "/mutate");
    }
}

#[test]
fn a_body_of_8_mib_is_read_and_one_more_byte_is_not() {
    let mut body = creation("demo", &pod("p", "")).to_string().into_bytes();
    body.resize(8 << 20, b' ');
    for protocol in PROTOCOLS {
        assert_eq!(SERVER.post(protocol, "/mutate", body.clone()).status(), 200);
        let over = [&body[..], b" "].concat();
        assert_rejected(SERVER.post(protocol, "/mutate", over.clone()), 413, "8 MiB");
        let of_unstated_length = Body::new(std::io::Cursor::new(over));
        let request = SERVER.client(protocol).post(format!("{}/mutate", SERVER.url()));
        let response = request.header("content-type", "application/json").body(of_unstated_length).send();
        assert_rejected(response.unwrap(), 413, "8 MiB");
    }
}

#[test]
fn a_pod_with_fields_of_the_wrong_type_gets_an_answer() {
    for wrong in ["spec: 7", "spec: {containers: {a: b}}", "spec: {containers: [7]}", "metadata: {annotations: []}"] {
        let answer = SERVER.review(&creation("demo", &merged(pod("p", ON_GPU), wrong)));
        assert!(answer["response"]["allowed"].is_boolean(), "{wrong}: {answer}");
        assert!(!answer.to_string().contains("panicked"), "{wrong}: {answer}");
    }
    assert_eq!(SERVER.review(&creation("demo", &pod("p", "")))["response"]["allowed"], json!(true));
}
