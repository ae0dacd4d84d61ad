//! Makes the paths of a run file absolute, so that the resolved file works from anywhere.

use std::path::Path;

use roundpen_chat::HERMES_TOOLS;
use roundpen_rollout::resolve_path;

use super::RunFile;

impl RunFile {
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        let name = &mut self.model.name;
        let as_path = resolve_path(Path::new(name), folder);
        let is_folder = name.starts_with(['.', '~']) || (!name.is_empty() && as_path.is_dir());
        if is_folder && self.model.url.is_none() {
            *name = as_path.display().to_string();
        }
        let template =
            self.model.chat_template.as_mut().filter(|it| it.as_os_str() != HERMES_TOOLS);
        for path in self.model.adapter.iter_mut().chain(template) {
            *path = resolve_path(path, folder);
        }
        self.observer.iter_mut().for_each(|observer| observer.resolve_paths(folder));
    }
}
