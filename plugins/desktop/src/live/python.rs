//! The Python that a machine is sent. Text enters it only through [`literal`].

use std::fmt::Write;
use std::time::Duration;

use roundpen_sdk::Value;

use crate::action::{Action, Direction, Point};
use crate::task::Step;

/// The pointer in a corner trips pyautogui's fail-safe.
const MARGIN: i64 = 5;

/// The exit statuses of sh and cmd for "command not found".
pub const NO_SUCH_COMMAND: [i64; 2] = [127, 9009];

pub const LEAVE_CORNER: &str =
    "import pyautogui; pyautogui.FAILSAFE = False; pyautogui.moveTo(500, 400)";

/// A string in printable ASCII, which no encoding on the way can damage.
fn literal(text: &str) -> String {
    let mut source = String::from("'");
    for letter in text.chars() {
        _ = match letter {
            '\\' | '\'' => write!(source, "\\{letter}"),
            ' '..='~' => write!(source, "{letter}"),
            '\0'..='\u{ffff}' => write!(source, "\\u{:04x}", letter as u32),
            _ => write!(source, "\\U{:08x}", letter as u32),
        };
    }
    source + "'"
}

fn literals(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| literal(text.as_ref())).collect::<Vec<_>>().join(", ")
}

/// `None` for an action that sends nothing.
pub fn act(action: &Action, size: (u32, u32)) -> Option<String> {
    let place = |at: &Point| {
        let inside = |at: i64, side: u32| at.min(i64::from(side) - MARGIN).max(MARGIN);
        let (x, y) = at.pixels(size);
        format!("{}, {}", inside(x, size.0), inside(y, size.1))
    };
    let calls = match action {
        Action::Click(at) => vec![format!("click({})", place(at))],
        Action::DoubleClick(at) => vec![format!("doubleClick({})", place(at))],
        Action::RightClick(at) => vec![format!("rightClick({})", place(at))],
        Action::Type { text, at } => {
            let focus = |at| [format!("click({})", place(at)), "sleep(0.2)".into()];
            let mut calls: Vec<_> = at.iter().flat_map(focus).collect();
            for (index, line) in text.replace('\r', "").split('\n').enumerate() {
                calls.extend((index > 0).then(|| "press('enter')".into()));
                calls.push(format!("write({}, interval=0.02)", literal(line)));
            }
            calls
        }
        Action::Key { key } => match &keys(key)[..] {
            [key] => vec![format!("press({})", literal(key))],
            keys => vec![format!("hotkey({})", literals(keys))],
        },
        Action::Scroll { direction, at } => {
            let clicks = if *direction == Direction::Up { 3 } else { -3 };
            let at = at.as_ref().map(|at| format!(", {}", place(at)));
            vec![format!("scroll({clicks}{})", at.unwrap_or_default())]
        }
        Action::Wait | Action::Noop | Action::Done => return None,
    };
    Some(
        calls.iter().fold("import pyautogui".into(), |source, call| source + "\npyautogui." + call),
    )
}

/// The keys of `Ctrl + S`, or of `ctrl++`.
fn keys(combination: &str) -> Vec<String> {
    let lower = combination.to_lowercase();
    let mut keys: Vec<_> = lower.split('+').map(str::trim).filter(|it| !it.is_empty()).collect();
    if lower.trim_end().ends_with('+') {
        keys.push("+");
    } else if keys.is_empty() {
        keys.push(&lower);
    }
    keys.into_iter().map(Into::into).collect()
}

fn path(path: &str) -> String {
    format!("os.path.expanduser(os.path.expandvars({}))", literal(path))
}

/// A command line or one of its words. Native tasks call Chrome by its name on Linux.
fn on_machine(text: &str) -> String {
    match text.strip_prefix("google-chrome").filter(|it| it.is_empty() || it.starts_with(' ')) {
        Some(rest) => format!(
            "('google-chrome' if shutil.which('google-chrome') else 'chrome') + {}",
            literal(rest)
        ),
        None => literal(text),
    }
}

/// Its output is dropped, since the server takes the word "error" in it for a failure. Windows
/// needs its shell for a list too, to know `start`.
fn start(command: &Value) -> String {
    let (command, shell) = match command.as_array() {
        Some(words) => {
            let words: Vec<_> = words.iter().filter_map(Value::as_str).map(on_machine).collect();
            (format!("[{}]", words.join(", ")), "os.name == 'nt'")
        }
        None => (on_machine(command.as_str().unwrap_or_default()), "True"),
    };
    let quiet = "stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL";
    format!("subprocess.Popen({command}, shell={shell}, {quiet})")
}

/// `open` gives its program `wait` to start, and with `may_be_missing` skips a file that is not there.
pub fn step(step: &Step, wait: Duration, may_be_missing: bool) -> String {
    let new_file = |at: &str| {
        format!("path = {}\nos.makedirs(os.path.dirname(path) or '.', exist_ok=True)\n", path(at))
    };
    let body = match step {
        // Any other exit status says little: stopping a program that is not running gives 1.
        Step::Execute(command) => {
            format!(
                "try:\n    if {}.wait(60) in {NO_SUCH_COMMAND:?}:\n        raise OSError('no such command')\nexcept subprocess.TimeoutExpired:\n    pass",
                start(command)
            )
        }
        Step::Launch(command) => start(command),
        Step::Open(at) => format!(
            "import time\npath = {}\nif {}:\n    os.startfile(path) if os.name == 'nt' else subprocess.Popen(['xdg-open', path])\n    time.sleep({})",
            path(at),
            if may_be_missing { "os.path.exists(path)" } else { "True" },
            wait.as_secs_f64()
        ),
        Step::Download(files) => {
            files.iter().fold("import urllib.request\n".into(), |all, (url, at)| {
                format!("{all}{}urllib.request.urlretrieve({}, path)\n", new_file(at), literal(url))
            })
        }
        Step::CreateFolder(at) => format!("os.makedirs({}, exist_ok=True)", path(at)),
        Step::CreateFile { path: at, content } => format!(
            "{}with open(path, 'w', encoding='utf-8') as file:\n    file.write({})",
            new_file(at),
            literal(content)
        ),
        Step::Sleep(_) | Step::Route { .. } => unreachable!("these steps send no Python"),
    };
    format!("import os, shutil, subprocess\n{body}")
}

/// Prints `True` if the check holds. Notepad and PowerShell may save UTF-16.
pub fn file_check(at: &str, contains: Option<&str>, exists: bool) -> String {
    let test = match contains {
        Some(text) => format!(
            "data = open(path, 'rb').read() if os.path.isfile(path) else b''; \
             wide = data[:2] in (b'\\xff\\xfe', b'\\xfe\\xff'); \
             text = data.decode('utf-16' if wide else 'utf-8', 'replace'); \
             print({} in text.replace('\\r\\n', '\\n'))",
            literal(&text.replace("\r\n", "\n"))
        ),
        None => format!("print({}os.path.exists(path))", if exists { "" } else { "not " }),
    };
    format!("import os; path = {}; {test}", path(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(reply: &str) -> String {
        let source = act(&crate::parse::parse(reply).unwrap(), (1280, 720)).unwrap_or_default();
        source.replace("import pyautogui\n", "").replace("pyautogui.", "").replace('\n', "; ")
    }

    #[test]
    fn actions_become_calls_of_pyautogui() {
        for (reply, calls) in [
            ("CLICK(x=0.35, y=0.42)", "click(448, 302)"),
            ("DOUBLE_CLICK(x=0, y=1)", "doubleClick(5, 715)"),
            (r#"{"type": "right_click", "x": 9e99, "y": -4}"#, "rightClick(1275, 5)"),
            (r#"{"type": "click", "x": 100.9, "y": 0.5}"#, "click(100, 5)"),
            (r#"KEY(key="Enter")"#, "press('enter')"),
            (r#"KEY(key="Ctrl + S")"#, "hotkey('ctrl', 's')"),
            (r#"KEY(key="ctrl++")"#, "hotkey('ctrl', '+')"),
            (r#"KEY(key=" ")"#, "press(' ')"),
            (r#"KEY(key="a'); exit('\\")"#, r"press('a\'); exit(\'\\')"),
            (r#"SCROLL(direction="up", x=0.5, y=0.5)"#, "scroll(3, 640, 360)"),
            (r#"{"type": "scroll"}"#, "scroll(-3)"),
            (r#"{"type": "noop"}"#, ""),
            (
                r#"{"type": "type", "text": "é\r\n😀", "x": 9, "y": 9}"#,
                "click(9, 9); sleep(0.2); write('\\u00e9', interval=0.02); press('enter'); \
                 write('\\U0001f600', interval=0.02)",
            ),
        ] {
            assert_eq!(sent(reply), calls);
        }
    }
}
