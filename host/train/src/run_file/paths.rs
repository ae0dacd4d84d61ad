//! Makes the paths of a run file absolute, so that the resolved file works from anywhere.

use std::path::{Path, PathBuf};

use roundpen_sandbox::Source;

use super::RunFile;

impl RunFile {
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        let resolve = |path: &Path| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(path).components().collect::<PathBuf>(),
        };
        let resolve_text =
            |text: &mut String| *text = resolve(Path::new(text)).display().to_string();

        let name = &mut self.model.name;
        if name.starts_with(['.', '~']) || (!name.is_empty() && resolve(Path::new(name)).is_dir()) {
            resolve_text(name);
        }
        let mut paths: Vec<_> =
            self.model.adapter.iter_mut().chain(&mut self.model.chat_template).collect();
        let mut plugins: Vec<_> =
            self.observer.iter_mut().map(|it| (&mut it.plugin, &mut it.grants)).collect();
        for env in &mut self.env {
            for data in env.data.iter_mut().chain(env.eval.iter_mut().flat_map(|set| &mut set.data))
            {
                data.resolve(resolve);
            }
            let helpers = env.parser.iter_mut().chain(&mut env.reward);
            plugins.extend(helpers.map(|it| (&mut it.plugin, &mut it.grants)));
            plugins.push((&mut env.plugin, &mut env.grants));
        }
        for (plugin, grants) in plugins {
            if Source::is_path(plugin, folder) {
                resolve_text(plugin);
            }
            paths.extend(grants.folders.values_mut().chain(&mut grants.packages));
        }
        for path in paths {
            *path = resolve(path);
        }
    }
}
