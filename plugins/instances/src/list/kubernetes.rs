//! Checks a piece of a pod or claim against Kubernetes' own types.
//!
//! The API server drops unknown fields from a webhook's patch without a word, and so do k8s-openapi's types. But those
//! tell the deserializer each struct's name and fields. A field that resembles a known one is refused as a misspelling.
//! Any other may come from a newer Kubernetes, so it is passed on with a warning.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::{Quantity, Refusal, closest_match, decode_from};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error as _, IgnoredAny, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value};

use super::truncated;
use crate::keys::INSTANCES;

/// Fields that the API server insists on, by type.
const REQUIRED: &[(&str, &[&str])] = &[
    ("CSIVolumeSource", &["driver"]),
    ("ConfigMapKeySelector", &["name", "key"]),
    ("ConfigMapVolumeSource", &["name"]),
    ("EnvVar", &["name"]),
    ("FileKeySelector", &["volumeName", "path", "key"]),
    ("HostPathVolumeSource", &["path"]),
    ("KeyToPath", &["key", "path"]),
    ("LabelSelectorRequirement", &["key", "operator"]),
    ("NodeSelector", &["nodeSelectorTerms"]),
    ("NodeSelectorRequirement", &["key", "operator"]),
    ("ObjectFieldSelector", &["fieldPath"]),
    ("PersistentVolumeClaimVolumeSource", &["claimName"]),
    ("PodAffinityTerm", &["topologyKey"]),
    ("PodCertificateProjection", &["signerName", "keyType"]),
    ("PreferredSchedulingTerm", &["weight", "preference"]),
    ("ResourceFieldSelector", &["resource"]),
    ("SecretKeySelector", &["name", "key"]),
    ("SecretVolumeSource", &["secretName"]),
    ("TopologySpreadConstraint", &["maxSkew", "topologyKey", "whenUnsatisfiable"]),
    ("Volume", &["name"]),
    ("VolumeMount", &["name", "mountPath"]),
    ("WeightedPodAffinityTerm", &["weight", "podAffinityTerm"]),
];

/// Fields that take one of a few words, by type. The types have them as plain strings.
const ENUM_VALUES: &[(&str, &str, &[&str])] = &[
    ("LabelSelectorRequirement", "operator", &["In", "NotIn", "Exists", "DoesNotExist"]),
    ("NodeSelectorRequirement", "operator", &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
    (
        "PersistentVolumeClaimSpec",
        "accessModes",
        &["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"],
    ),
    ("PersistentVolumeClaimSpec", "volumeMode", &["Filesystem", "Block"]),
    ("Toleration", "effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    ("Toleration", "operator", &["Equal", "Exists", "Gt", "Lt"]),
    ("TopologySpreadConstraint", "nodeAffinityPolicy", &["Honor", "Ignore"]),
    ("TopologySpreadConstraint", "nodeTaintsPolicy", &["Honor", "Ignore"]),
    ("TopologySpreadConstraint", "whenUnsatisfiable", &["DoNotSchedule", "ScheduleAnyway"]),
    ("VolumeMount", "mountPropagation", &["None", "HostToContainer", "Bidirectional"]),
    ("VolumeMount", "recursiveReadOnly", &["Disabled", "IfPossible", "Enabled"]),
];

/// The fields that Kubernetes 1.34 to 1.37 added, by type. k8s-openapi is built for 1.33, the oldest that it offers.
const NEWER_FIELDS: &[(&str, &[&str])] = &[
    ("ClusterTrustBundleProjection", &["user"]),
    ("ConfigMapVolumeSource", &["defaultUser"]),
    ("DownwardAPIVolumeFile", &["user"]),
    ("DownwardAPIVolumeSource", &["defaultUser"]),
    ("EmptyDirVolumeSource", &["mode"]),
    ("EnvVarSource", &["fileKeyRef"]),
    ("FileKeySelector", &["key", "optional", "path", "volumeName"]),
    ("KeyToPath", &["user"]),
    (
        "PodCertificateProjection",
        &[
            "certificateChainPath",
            "credentialBundlePath",
            "keyPath",
            "keyType",
            "maxExpirationSeconds",
            "signerName",
            "user",
            "userAnnotations",
        ],
    ),
    ("ProjectedVolumeSource", &["defaultUser"]),
    ("SecretVolumeSource", &["defaultUser"]),
    ("ServiceAccountTokenProjection", &["user"]),
    ("VolumeMount", &["bindMountOptions"]),
    ("VolumeProjection", &["podCertificate"]),
];

/// The newer fields that hold a struct, each with its type.
const NEWER_STRUCTS: &[(&str, &str)] =
    &[("fileKeyRef", "FileKeySelector"), ("podCertificate", "PodCertificateProjection")];

/// The fields of one template that podsmith does not know, each with the type that it is in.
#[derive(Default)]
pub struct UnknownFields(RefCell<BTreeSet<(String, &'static str)>>);

impl UnknownFields {
    pub fn warnings(self, template: &str) -> impl Iterator<Item = String> {
        self.0.into_inner().into_iter().map(move |(field, kind)| {
            format!(
                "{}: template {template:?}: podsmith does not know the field {field:?} of a {kind} and passes it on; \
                 the API server drops it if it does not know it either",
                INSTANCES.name
            )
        })
    }
}

/// Checks that the value is a `T`.
pub fn check<T: DeserializeOwned>(value: &Value, unknown: &UnknownFields) -> Result<(), Refusal> {
    decode_from::<T>(Strict(value, unknown)).map(drop)
}

struct Strict<'v>(&'v Value, &'v UnknownFields);

impl<'de> Deserializer<'de> for Strict<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(map) => visitor
                .visit_map(MapDeserializer::new(map.iter().map(|(key, value)| (key.as_str(), Strict(value, self.1))))),
            Value::Array(list) => visitor.visit_seq(SeqDeserializer::new(list.iter().map(|item| Strict(item, self.1)))),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        if name != "Quantity" {
            return visitor.visit_newtype_struct(self);
        }
        let quantity = Quantity::from_json(self.0).map_err(Error::custom)?;
        visitor.visit_newtype_struct(quantity.to_string().into_deserializer())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(map) => check_fields(name, fields, map, self.1)?,
            // Says "a map" where the visitor would give the name of its type.
            other => drop(BTreeMap::<String, IgnoredAny>::deserialize(other)?),
        }
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Strict<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn check_fields(
    name: &'static str,
    fields: &[&'static str],
    map: &Map<String, Value>,
    unknown: &UnknownFields,
) -> Result<(), Error> {
    let newer = NEWER_FIELDS.iter().filter(|(kind, _)| *kind == name).flat_map(|(_, fields)| *fields);
    let known = fields.iter().chain(newer).copied();
    for (key, value) in map.iter().filter(|(key, _)| !fields.contains(&key.as_str())) {
        if !known.clone().any(|field| field == key) {
            let is_shortened = |field: &&str| field.to_lowercase().starts_with(&key.to_lowercase());
            if let Some(meant) = closest_match(key, known.clone()).or_else(|| known.clone().find(is_shortened)) {
                return Err(Error::custom(format!("unknown key {:?}; did you mean {meant:?}?", truncated(key))));
            }
            unknown.0.borrow_mut().insert((truncated(key).to_owned(), name));
        } else if let Some((_, kind)) = NEWER_STRUCTS.iter().find(|(field, _)| field == key && !value.is_null()) {
            let inner = value.as_object().ok_or_else(|| Error::custom(format!("{key} is not a map")))?;
            check_fields(kind, &[], inner, unknown).map_err(|error| match error.to_string() {
                message if message.starts_with("unknown key") => Error::custom(format!("{key}: {message}")),
                _ => error,
            })?;
        }
    }
    let mut required = REQUIRED.iter().filter(|(kind, _)| *kind == name).flat_map(|(_, fields)| *fields);
    if let Some(missing) = required.find(|field| map.get(**field).is_none_or(|value| value.is_null() || value == "")) {
        return Err(Error::missing_field(missing));
    }
    for (_, field, words) in ENUM_VALUES.iter().filter(|(kind, ..)| *kind == name) {
        let Some(value) = map.get(*field) else { continue };
        let given = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if let Some(word) =
            given.iter().filter_map(Value::as_str).find(|word| !word.is_empty() && !words.contains(word))
        {
            return Err(Error::unknown_variant(word, words));
        }
    }
    Ok(())
}
