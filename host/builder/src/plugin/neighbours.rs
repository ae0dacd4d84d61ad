//! The code outside a project's folder that JavaScript or C reaches by a relative path, as in
//! `import "../rules.js"` or `-I../common`. A change there must cause a build too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Language;
use super::sources::{self, Files};

/// Keywords that precede the quoted path of a dependency.
const KEYWORDS: [&str; 5] = ["from", "import", "import(", "require(", "include"];

/// The project's own files, and then the code of each folder that a path leads to. This is more
/// than a build reads, since only the compiler knows which file `../rules` means.
pub(super) fn read(project: &Path, language: Language) -> Result<Vec<Files>> {
    let mut found = vec![(project.to_owned(), sources::read(project, language)?)];
    let (mut seen, mut next) = (BTreeSet::new(), 0);
    while let Some((folder, files)) = found.get(next) {
        next += 1;
        for target in targets(folder, files) {
            if target.starts_with(project) || !seen.insert(target.clone()) {
                continue;
            }
            let mut files = Files::new();
            if let (true, Some(folder), Some(name)) =
                (target.is_file(), target.parent(), target.file_name())
            {
                sources::add(&mut files, folder, vec![name.into()])?;
                found.push((folder.to_owned(), files));
            } else {
                // A folder above the project may hold anything.
                let depth = if project.starts_with(&target) { 1 } else { usize::MAX };
                let mut code = sources::list(&target, depth)?;
                code.retain(|path| language.is_code(path));
                sources::add(&mut files, &target, code)?;
                found.push((target, files));
            }
        }
    }
    Ok(found.into_iter().map(|(_, files)| files).collect())
}

/// What each relative path in these files names, and the folder that holds it.
fn targets(folder: &Path, files: &Files) -> BTreeSet<PathBuf> {
    let mut targets = BTreeSet::new();
    for (path, content) in files {
        for relative in imports(&roundpen_core::text::decode_lossy(content)) {
            let named = folder.join(path).with_file_name(relative);
            let holder = named.parent().filter(|_| !named.is_dir());
            targets.extend([&*named].into_iter().chain(holder).flat_map(Path::canonicalize));
        }
    }
    targets
}

/// The paths that a file imports, includes, or names as a package or for the search path.
fn imports(text: &str) -> Vec<&str> {
    let pieces: Vec<_> = text.split(['"', '\'', '\n']).map(str::trim).collect();
    let follows_keyword = |pair: &&[&str]| KEYWORDS.iter().any(|word| pair[0].ends_with(word));
    let imported = pieces.windows(2).filter(follows_keyword).map(|pair| pair[1]);
    let listed = pieces.iter().filter_map(|it| it.strip_prefix("-I").or(it.strip_prefix("file:")));
    imported.chain(listed).filter(|path| path.starts_with('.')).collect()
}
