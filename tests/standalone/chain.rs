//! What the core does with its plugins' answers.

use podsmith::config::{Entry, Registry};
use podsmith::server::{Server, Settings};
use podsmith_api::{
    Definition, Environment, Error, Interest, Place, Plugin, PodRequest, Refusal, Reply, Result, Trigger,
    WorkloadRequest, path,
};
use podsmith_engine::offline::{Files, Offline};
use podsmith_runtime::{Certificates, ClusterMode};
use podsmith_testbed::manifest::{creation, pod, workload};
use podsmith_testbed::{Protocol, Scratch, eventually};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::{SERVER, loader, patch_of, patched};

/// Appends its name to the annotation `trail`, and does what the annotation of its name says.
#[derive(Default, Deserialize, JsonSchema)]
struct Scripted<const N: usize> {}

impl<const N: usize> Definition for Scripted<N> {
    const NAME: &str = ["first", "second"][N];
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Self;

    fn new(config: Self, _: &Environment) -> Result<Self, Refusal> {
        Ok(config)
    }
}

impl<const N: usize> Plugin for Scripted<N> {
    fn interest(&self) -> Interest {
        Interest::default().trigger(Trigger::Key(Place::Annotation, Self::NAME))
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        let trail = request.pod.annotation("trail").unwrap_or_default();
        reply.patch.set_annotation("trail", format!("{trail}/{}", Self::NAME));
        match request.pod.annotation(Self::NAME) {
            Some("deny") => return Err(Refusal::new(path!["spec"], "it is wrong", "put it right").into()),
            Some("fail") => return Err(Error::Failed("the disk is on fire".into())),
            Some("panic") => panic!("as asked"),
            Some("warn") => reply.warn("are you\nsure?"),
            Some("stop") => reply.stop(),
            Some("misfit") => reply.patch.set(path!["spec", "containers", 7, "image"], "x"),
            _ => {}
        }
        Ok(())
    }

    fn check_workload(&self, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
        if request.workload.object().annotation(Self::NAME) == Some("roll") {
            reply.patch.set(path!["spec", "template", "spec", "hostname"], "x");
        }
        Ok(())
    }
}

fn registry() -> Registry {
    Registry::from([Entry::of::<Scripted<0>>(), Entry::of::<Scripted<1>>()])
}

fn chain(config: &str) -> Offline {
    Offline::new(loader(registry()).parse("config", config, None).expect("a config"), Vec::new(), "default")
}

fn pod_with_annotations(annotations: &str) -> Value {
    pod("p", &format!("metadata: {{annotations: {{{annotations}}}}}"))
}

#[test]
fn each_plugin_sees_the_earlier_ones_result_and_is_named_on_the_pod() {
    let admitted = chain("").admit(&pod_with_annotations(""));
    let expected = json!({"trail": "/first/second", "podsmith.dev/mutated-by": "first,second"});
    assert_eq!(admitted.object["metadata"]["annotations"], expected);
    assert_eq!(patched(&admitted.before, &admitted.patch), admitted.object);
}

#[test]
fn a_stop_keeps_that_plugins_patch_and_skips_the_rest() {
    assert_eq!(
        chain("").admit(&pod_with_annotations("first: stop")).object["metadata"]["annotations"]["trail"],
        "/first"
    );
}

#[test]
fn a_warning_is_one_line_that_names_the_plugin() {
    assert_eq!(chain("").admit(&pod_with_annotations("second: warn")).warnings, ["podsmith second: are you sure?"]);
}

#[test]
fn a_denial_or_an_error_leaves_no_patch() {
    for (behaviour, message) in [
        ("deny", "spec: it is wrong; put it right"),
        ("fail", "the second plugin failed: the disk is on fire"),
        ("misfit", "second: cannot patch spec.containers[7].image: the list has no such entry"),
    ] {
        let admitted = chain("").admit(&pod_with_annotations(&format!("second: {behaviour}")));
        assert_eq!(admitted.refusals.iter().map(Refusal::to_string).collect::<Vec<_>>(), [message]);
        assert!(admitted.patch.is_empty(), "{behaviour}");
    }
}

#[test]
fn a_plugin_in_audit_mode_only_warns() {
    let chain = chain("plugins: {first: {mode: audit}, second: {enabled: false}}");
    for (behaviour, warning) in [
        ("stop", "podsmith first: audit: would change metadata.annotations.trail"),
        ("deny", "podsmith first: audit: would refuse: spec: it is wrong; put it right"),
    ] {
        let admitted = chain.admit(&pod_with_annotations(&format!("first: {behaviour}")));
        assert_eq!(admitted.warnings, [warning]);
        assert!(admitted.patch.is_empty() && admitted.refusals.is_empty(), "{behaviour}");
    }
}

#[test]
fn a_plugin_cannot_change_a_workloads_template() {
    let admitted = chain("").admit(&workload("Deployment", "web", "metadata: {annotations: {first: roll}}", ""));
    assert_eq!(
        admitted.refusals[0].problem,
        "the first plugin may not change spec.template.spec.hostname of a workload"
    );
}

#[test]
fn two_plugins_cannot_share_a_name() {
    let error = loader(registry().with(Entry::of::<Scripted<0>>())).parse("config", "", None).err().unwrap();
    assert!(error.to_string().contains("two plugins are named \"first\""), "{error}");
    assert!(loader(registry()).parse("config", "", None).is_ok());
}

#[test]
fn a_plugin_that_panics_on_its_section_makes_the_config_a_bad_one() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Fragile {}
    impl Definition for Fragile {
        const NAME: &str = "fragile";
        type Config = Self;

        fn new(_: Self, _: &Environment) -> Result<Self, Refusal> {
            panic!("as ordered")
        }
    }
    impl Plugin for Fragile {
        fn interest(&self) -> Interest {
            Interest::default()
        }

        fn mutate_pod(&self, _: &PodRequest<'_>, _: &mut Reply) -> Result<()> {
            Ok(())
        }
    }
    let error = loader(Registry::from([Entry::of::<Fragile>()])).parse("config", "plugins: {fragile: {}}", None).err();
    assert!(error.unwrap().to_string().contains("plugins.fragile: the plugin panicked"));
}

#[test]
fn a_panic_denies_one_request_and_the_server_lives() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (loopback, folder) = ("127.0.0.1:0".parse().unwrap(), Scratch::create());
    let options = podsmith_runtime::Options {
        loader: loader(registry()),
        controllers: registry().controllers(),
        config_file: Some(folder.write("config.yaml", "kind: Config")),
        cluster: ClusterMode::Offline(Files::new(Vec::new(), "default")),
        certificates: Certificates::default(),
    };
    let settings = Settings { options, listen: loopback, ops_listen: loopback, shutdown_delay: Default::default() };
    let server = runtime.block_on(Server::bind(settings)).unwrap();
    let url = format!("https://{}/mutate", server.addresses().unwrap().0);
    runtime.spawn(server.run(CancellationToken::new(), CancellationToken::new()));

    let client = SERVER.client(Protocol::Http2);
    let review = |pod: &Value| client.post(&url).json(&creation("default", pod)).send()?.json::<Value>();
    let denied = eventually("the server answers", || review(&pod_with_annotations("second: panic")));
    assert_eq!((&denied["response"]["allowed"], &denied["response"]["status"]["code"]), (&json!(false), &json!(500)));
    assert!(denied["response"]["status"]["message"].as_str().unwrap().contains("the second plugin panicked"));
    assert!(!patch_of(&review(&pod_with_annotations("first: warn")).unwrap()).is_empty());
}
