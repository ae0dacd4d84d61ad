//! Makes the paths of a run file absolute, so that the resolved file works from anywhere.

use std::path::{Path, PathBuf};

use roundpen_rollout::GrammarConfig;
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
        let is_folder =
            name.starts_with(['.', '~']) || (!name.is_empty() && resolve(Path::new(name)).is_dir());
        if is_folder && self.model.url.is_none() {
            resolve_text(name);
        }
        let mut paths: Vec<_> =
            self.model.adapter.iter_mut().chain(&mut self.model.chat_template).collect();
        let mut plugins: Vec<_> = self
            .observer
            .iter_mut()
            .map(|it| (&mut it.plugin, &mut it.sha256, &mut it.grants))
            .collect();
        for env in &mut self.env {
            let of_sets = env.eval.iter_mut().flat_map(|set| &mut set.data);
            let of_sources = env.source.iter_mut().flat_map(|source| &mut source.data);
            for data in env.data.iter_mut().chain(of_sets).chain(of_sources) {
                data.resolve(resolve);
            }
            if let Some(GrammarConfig::File(path)) = &mut env.grammar {
                *path = resolve(path);
            }
            plugins.extend(env.plugins_mut());
        }
        for (plugin, _, grants) in plugins {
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
