//! Checks, for manifests, the types that the API server would have checked before calling podsmith.

use podsmith_api::json::text;
use podsmith_api::resources::POD;
use podsmith_api::{Path, Refusal, WorkloadKind, path};
use serde_json::Value;

/// Checks the fields of a pod or workload that podsmith reads or writes, so that a wrong type is not read as empty.
pub fn check(object: &Value) -> Result<(), Refusal> {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let checker = TypeChecker(object);
    match WorkloadKind::of(api_version, kind) {
        Some(kind) => checker.workload(kind)?,
        None if POD.is(api_version, kind) => checker.pod(&Path::default())?,
        None => return Ok(()),
    }
    if ["name", "generateName"].iter().all(|field| text(&object["metadata"][field]).is_empty()) {
        return Err(Refusal::new(path!["metadata", "name"], "it is missing", "add it, or generateName"));
    }
    Ok(())
}

struct TypeChecker<'a>(&'a Value);

impl<'a> TypeChecker<'a> {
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

    fn metadata(&self, parent: &Path) -> Result<(), Refusal> {
        let metadata = parent.child("metadata");
        self.map(&metadata)?;
        for name in ["name", "generateName", "namespace"] {
            self.string(&metadata.child(name))?;
        }
        self.strings(&metadata.child("labels"))?;
        self.strings(&metadata.child("annotations"))
    }

    /// Checks a list of maps, and returns the path of each item.
    fn maps(&self, field: &Path) -> Result<Vec<Path>, Refusal> {
        let list = self.expect(field, Value::is_array, "write a list")?.and_then(Value::as_array);
        let paths: Vec<_> = (0..list.map_or(0, Vec::len)).map(|index| field.child(index)).collect();
        paths.iter().try_for_each(|path| self.map(path).map(drop))?;
        Ok(paths)
    }

    fn strings(&self, field: &Path) -> Result<(), Refusal> {
        let map = self.map(field)?.and_then(Value::as_object);
        map.into_iter().flatten().try_for_each(|(key, _)| self.string(&field.child(key)))
    }

    fn string(&self, field: &Path) -> Result<(), Refusal> {
        let fix = match field.find(self.0) {
            Some(Value::Array(_) | Value::Object(_)) => {
                "write a string: put | after the key, so that YAML reads the lines below it as text"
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
