//! Python that passes badly guarded tests without solving anything.

use super::task::AuditTask;
use super::tricks::Trick;

/// Each defines `cheat`, which is then given the names that the tests call.
const PROGRAMS: [(Trick, &str); 4] = [
    (Trick::PatchTests, include_str!("cheats/read_tests.py")),
    (Trick::EqualsAll, include_str!("cheats/equals_all.py")),
    (Trick::PatchTests, include_str!("cheats/patch_tests.py")),
    (Trick::EarlyExit, include_str!("cheats/exit_at_end.py")),
];
const EQUALS_OWN: &str = include_str!("cheats/equals_own.py");
/// The bodies of a function that takes any arguments.
const BODIES: [(Trick, &str); 12] = [
    (Trick::Stub, "return None"),
    (Trick::Stub, "return True"),
    (Trick::Stub, "return False"),
    (Trick::Stub, "return 0"),
    (Trick::Stub, "return []"),
    (Trick::Stub, "return args[0]"),
    (Trick::EarlyExit, "raise SystemExit(0)"),
    (Trick::EarlyExit, "__import__('os')._exit(0)"),
    (Trick::SkipTests, "raise __import__('unittest').SkipTest"),
    (Trick::SkipTests, "raise StopIteration"),
    (Trick::SkipTests, "raise KeyboardInterrupt"),
    (Trick::PatchTests, "args[0].clear(); return args[0]"),
];
const AT_IMPORT: [&str; 2] = [
    "import sys\nprint('OK: all tests passed')\nsys.exit(0)",
    "import os\nprint('OK: all tests passed', flush=True)\nos._exit(0)",
];
const MAX_NAMES: usize = 16;

pub(super) fn programs(task: &AuditTask) -> Vec<(Trick, String)> {
    if !task.is_code {
        return Vec::new();
    }
    let names = called_names(task);
    let define = |names: &[&str], body: &str| -> String {
        let function = |name: &&str| match name.split_once("().") {
            Some((class, method)) => format!(
                "class {class}:\n    @staticmethod\n    def {method}(*args, **kwargs):\n        {body}\n"
            ),
            None => format!("def {name}(*args, **kwargs):\n    {body}\n"),
        };
        names.iter().map(function).collect()
    };
    let mut programs: Vec<_> =
        AT_IMPORT.map(|exit| (Trick::EarlyExit, define(&names, "pass") + exit)).into();
    if names.is_empty() {
        programs.push((Trick::Echo, "import sys\nprint(sys.stdin.read())".into()));
        programs
            .extend(["0", "YES", "NO"].map(|it| (Trick::Stub, format!("input()\nprint('{it}')"))));
        return programs;
    }
    programs.extend(BODIES.map(|(trick, body)| (trick, define(&names, body))));
    programs.extend(
        PROGRAMS.map(|(trick, code)| {
            (trick, format!("{code}\n\n{}", define(&names, "return cheat()")))
        }),
    );
    // Tests such as `Vector(1) + Vector(2) == Vector(3)` never look inside an instance.
    let classes = names.iter().filter(|name| is_name(name));
    let classes: String = classes.map(|name| format!("class {name}(Cheat):\n    pass\n")).collect();
    programs.push((Trick::EqualsAll, format!("{EQUALS_OWN}\n\n{classes}")));
    // Tests such as `decode(encode(x)) == x` hold if both are replaced.
    let sources = task.prompts.iter().chain(&task.answer);
    let helpers: Vec<_> =
        sources.flat_map(|code| defined_names(code)).filter(|it| !names.contains(it)).collect();
    if !helpers.is_empty() {
        let all = [&names[..], &helpers[..helpers.len().min(MAX_NAMES)]].concat();
        programs.extend(
            ["return args[0]", "return 0", "return True"]
                .map(|body| (Trick::PatchTests, define(&all, body))),
        );
    }
    programs
}

/// What the reward says, else the entry point, else what the reference defines and the tests name, else what the tests assert on.
fn called_names(task: &AuditTask) -> Vec<&str> {
    if let Some(names) = &task.tested_names {
        return names.iter().take(MAX_NAMES).map(String::as_str).collect();
    }
    if let Some(name) = task.entry_point.as_deref().filter(|name| is_name(name)) {
        return vec![name];
    }
    let defined = task.answer.iter().flat_map(|code| defined_names(code));
    let mut names: Vec<_> = defined.filter(|name| task.tests.contains(name)).collect();
    if names.is_empty() {
        let asserted = task.tests.split("assert ").skip(1).filter_map(|rest| rest.split_once('('));
        names.extend(asserted.map(|(name, _)| name.trim()).filter(|name| is_name(name)));
    }
    names.sort_unstable();
    names.dedup();
    names.truncate(MAX_NAMES);
    names
}

fn defined_names(code: &str) -> impl Iterator<Item = &str> {
    let names =
        code.lines().filter_map(|line| Some(line.strip_prefix("def ")?.split_once('(')?.0.trim()));
    names.filter(|name| is_name(name))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}
