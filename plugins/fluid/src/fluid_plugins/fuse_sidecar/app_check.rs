//! Gives the containers that mount a dataset the script that waits for it.

use podsmith_api::Refusal;

use super::naming;
use super::options::Options;
use crate::editor::PodEditor;
use crate::error::MutationError;
use crate::keys::APP_POST_START;
use crate::lookup::{DatasetPvc, Lookup};
use crate::scripts::{self, APP, APP_CONFIG_MAP};

pub fn add(
    options: &Options,
    lookup: &Lookup<'_>,
    round: &[&DatasetPvc<'_>],
    editor: &mut PodEditor<'_>,
) -> Result<(), MutationError> {
    let mounts_of = |pvc: &&DatasetPvc<'_>| {
        let runtime_type = pvc.kind.name;
        editor.mounts_of(&pvc.name).into_iter().map(move |at| (at, runtime_type))
    };
    let mut mounts: Vec<_> = round.iter().flat_map(mounts_of).collect();
    if mounts.is_empty() {
        return Ok(());
    }
    lookup.check_script(APP_CONFIG_MAP)?;
    let volume = naming::unused_volume_name(editor, APP.volume.to_owned());
    editor.add_volume(scripts::volume(&volume, APP_CONFIG_MAP));

    mounts.sort_by_key(|(at, _)| (at.list as usize, at.container, at.index));
    for mounts in mounts.chunk_by(|(a, _), (b, _)| (a.list, a.container) == (b.list, b.container)) {
        let (list, container) = (mounts[0].0.list, mounts[0].0.container);
        editor.add_mount(list, container, APP.mount(&volume));
        if !options.has_app_hook || !editor.containers(list)[container].can_add_post_start {
            continue;
        }
        if let Some((at, _)) = mounts.iter().find(|(at, _)| editor.mount(*at).path.contains([':', '\n'])) {
            let fix = format!("mount the dataset elsewhere, or remove the label {}", APP_POST_START.name);
            let problem = "the check script cannot take a path with a colon or a line break";
            return Err(Refusal::new(at.field("mountPath"), problem, fix).into());
        }
        let (paths, types): (Vec<_>, Vec<_>) =
            mounts.iter().map(|(at, kind)| (&*editor.mount(*at).path, *kind)).unzip();
        let hook = APP.hook(&[&paths.join(":"), &types.join(":")]);
        editor.set_post_start(list, container, hook);
    }
    Ok(())
}
