//! Checks, for manifests, the types that the API server would have checked before calling podsmith.

use podsmith_api::resources::POD;
use podsmith_api::{Path, Refusal, WorkloadKind, path};
use serde_json::Value;

/// Checks the fields of a pod or workload that podsmith reads or writes, so that a wrong type is not read as empty.
pub fn check(object: &Value) -> Result<(), Refusal> {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let at = At(object);
    match WorkloadKind::of(text("apiVersion"), text("kind")) {
        Some(kind) => at.workload(kind),
        None if POD.is(text("apiVersion"), text("kind")) => at.pod(&Path::default()),
        None => Ok(()),
    }
}

struct At<'a>(&'a Value);

impl<'a> At<'a> {
    fn workload(&self, kind: WorkloadKind) -> Result<(), Refusal> {
        self.metadata(&Path::default())?;
        let mut spec = path!["spec"];
        if kind == WorkloadKind::CronJob {
            self.metadata(&path!["spec", "jobTemplate"])?;
            spec = path!["spec", "jobTemplate", "spec"];
        }
        for count in ["replicas", "parallelism", "completions"] {
            let fits = |value: &Value| value.as_u64().is_some_and(|number| i32::try_from(number).is_ok());
            self.expect(&spec.child(count), fits, "write a whole number, 0 or more, without quotes")?;
        }
        self.pod(&kind.template_path())
    }

    fn pod(&self, pod: &Path) -> Result<(), Refusal> {
        self.metadata(pod)?;
        let spec = pod.child("spec");
        if self.map(&spec)?.is_none() {
            return Err(Refusal::new(spec, "it is missing", "add it, with the pod's containers"));
        }
        for name in ["schedulerName", "runtimeClassName"] {
            self.string(&spec.child(name))?;
        }
        self.strings(&spec.child("nodeSelector"))?;
        for volume in self.maps(&spec.child("volumes"))? {
            self.strings(&volume.join(&path!["csi", "volumeAttributes"]))?;
        }
        for list in ["containers", "initContainers"] {
            for container in self.maps(&spec.child(list))? {
                self.maps(&container.child("env"))?;
                self.maps(&container.child("volumeMounts"))?;
                self.map(&container.child("resources"))?;
            }
        }
        Ok(())
    }

    fn metadata(&self, holder: &Path) -> Result<(), Refusal> {
        let metadata = holder.child("metadata");
        self.map(&metadata)?;
        for name in ["name", "generateName", "namespace"] {
            self.string(&metadata.child(name))?;
        }
        self.strings(&metadata.child("labels"))?;
        self.strings(&metadata.child("annotations"))
    }

    /// The entries of a list of maps.
    fn maps(&self, field: &Path) -> Result<Vec<Path>, Refusal> {
        let list = self.expect(field, Value::is_array, "write a list")?.and_then(Value::as_array);
        let entries: Vec<_> = (0..list.map_or(0, Vec::len)).map(|index| field.child(index)).collect();
        entries.iter().try_for_each(|entry| self.map(entry).map(drop))?;
        Ok(entries)
    }

    fn strings(&self, field: &Path) -> Result<(), Refusal> {
        let map = self.map(field)?.and_then(Value::as_object);
        map.into_iter().flatten().try_for_each(|(key, _)| self.string(&field.child(key)))
    }

    fn string(&self, field: &Path) -> Result<(), Refusal> {
        let fix = match field.find(self.0) {
            Some(Value::Array(_) | Value::Object(_)) => {
                "write a string: put | after the key to make the lines below one"
            }
            _ => "write a string, in quotes",
        };
        self.expect(field, Value::is_string, fix).map(drop)
    }

    fn map(&self, field: &Path) -> Result<Option<&'a Value>, Refusal> {
        self.expect(field, Value::is_object, "write a map")
    }

    fn expect(&self, field: &Path, fits: impl Fn(&Value) -> bool, fix: &str) -> Result<Option<&'a Value>, Refusal> {
        let found = match field.find(self.0) {
            None | Some(Value::Null) => return Ok(None),
            Some(value) if fits(value) => return Ok(Some(value)),
            Some(Value::Array(_)) => "a list".to_owned(),
            Some(Value::Object(_)) => "a map".to_owned(),
            Some(scalar) => scalar.to_string(),
        };
        Err(Refusal::new(field.clone(), format!("found {found}"), fix))
    }
}
