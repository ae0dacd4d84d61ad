//! Extracts the code from a reply. The block is chosen from the text alone: trying several against
//! the tests would reward a list of guesses.

const MAX_BLOCKS: usize = 32;

struct Block {
    tagged_python: bool,
    code: String,
}

/// A whole program: the last block that reads and prints, with its helpers.
pub fn program(reply: &str) -> Option<String> {
    let answer = reply.trim_start_matches('\u{feff}');
    let blocks = blocks(answer);
    let prints =
        |block: &Block| ["print", "stdout", "write("].iter().any(|word| block.code.contains(word));
    let reads =
        |block: &Block| ["input", "stdin", "open(0"].iter().any(|word| block.code.contains(word));
    let best = (0..blocks.len()).max_by_key(|&at| {
        (prints(&blocks[at]) && reads(&blocks[at]), blocks[at].tagged_python, prints(&blocks[at]))
    });
    filled(best.map_or_else(|| unfenced(answer).into(), |at| with_helpers(&blocks, &[at])))
}

/// Definitions: for each wanted name the last block that defines it, with the blocks that only
/// hold helpers. A body without its signature continues `prompt`.
pub fn definitions(reply: &str, prompt: &str, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let answer = reply.trim_start_matches('\u{feff}');
    let blocks = blocks(answer);
    let continued = |code: &str| {
        filled(code.into())
            .map(|code| if is_indented(&code) { format!("{prompt}{code}") } else { code })
    };
    // A base model goes on with the prompt, and may then ramble into Markdown.
    let restated = blocks.iter().any(|block| defined(&block.code).any(&is_wanted));
    if blocks.is_empty() || (is_indented(answer) && !prompt.is_empty() && !restated) {
        return continued(unfenced(answer));
    }
    let (mut found, mut chosen) = (Vec::new(), Vec::new());
    for (at, block) in
        blocks.iter().enumerate().rev().filter(|(_, block)| !is_signature(&block.code))
    {
        let wanted: Vec<_> = defined(&block.code).filter(|name| is_wanted(name)).collect();
        if wanted.iter().any(|name| !found.contains(name)) {
            chosen.push(at);
            found.extend(wanted);
        }
    }
    if found.is_empty() {
        return continued(
            &blocks
                .iter()
                .max_by_key(|block| (is_indented(&block.code), block.tagged_python))?
                .code,
        );
    }
    filled(with_helpers(&blocks, &chosen))
}

/// The chosen blocks in order, plus the blocks that they need: those that bind a name which they
/// use without defining, and one that calls their `main`.
fn with_helpers(blocks: &[Block], chosen: &[usize]) -> String {
    let mut taken = std::collections::BTreeSet::from_iter(chosen.iter().copied());
    loop {
        let code = taken.iter().map(|&at| blocks[at].code.as_str()).collect::<Vec<_>>().join("\n");
        let has: std::collections::BTreeSet<_> = bound(&code).collect();
        let is_needed = |other: &str| {
            let supplies = bound(other)
                .any(|name| !has.contains(name) && (name == "*" || mentions(&code, name)));
            let redefines = defined(other).any(|name| has.contains(name));
            let starts = other.starts_with("if __name__")
                && mentions(other, "main")
                && has.contains("main")
                && !code.contains("__name__");
            starts || (supplies && !redefines && only_defines(other) && !is_signature(other))
        };
        // Capped, since this is quadratic and no honest reply has more blocks.
        match (0..blocks.len().min(MAX_BLOCKS))
            .rfind(|at| !taken.contains(at) && is_needed(&blocks[*at].code))
        {
            Some(at) => taken.insert(at),
            None => return code,
        };
    }
}

/// Whether `name` stands in `text` as a whole word.
pub fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word)
    })
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn filled(code: String) -> Option<String> {
    (!code.trim().is_empty()).then_some(code)
}

fn is_indented(code: &str) -> bool {
    code.lines()
        .find(|line| !line.trim().is_empty())
        .is_some_and(|line| line.starts_with([' ', '\t']))
}

/// Code without a fence, with any tags around it removed.
fn unfenced(mut text: &str) -> &str {
    for (open, close) in
        [("<answer>", "</answer>"), ("<code>", "</code>"), ("[PYTHON]", "[/PYTHON]")]
    {
        if let Some(inner) = text.trim_start().strip_prefix(open) {
            text = inner.rsplit_once(close).map_or(inner, |(code, _)| code).trim_start_matches(' ');
        }
    }
    text.find("\n```").map_or(text, |at| &text[..=at])
}

/// The fenced blocks that may be Python. The last may lack its end.
fn blocks(text: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut lines = text.lines();
    let mut in_string = false;
    // The prompt may have ended with the opening fence.
    let starts_as_code = ["def ", "class ", "import ", "from "]
        .iter()
        .any(|start| text.trim_start().starts_with(start));
    if starts_as_code && text.matches("\n```").count() == 1 && !text.contains("```py") {
        return blocks;
    }
    while let Some(line) = lines.next() {
        let Some((indent, fence, tag)) = opening(line).filter(|_| !in_string) else {
            // Unfenced code may show a fence in a docstring.
            in_string ^=
                blocks.is_empty() && is_indented(line) && line.matches("\"\"\"").count() % 2 == 1;
            continue;
        };
        let mut code = String::new();
        for line in lines.by_ref() {
            let (depth, bare) = (line.len() - line.trim_start().len(), line.trim());
            let closes = bare.starts_with(fence)
                && depth < indent + 4
                && code.matches("\"\"\"").count().is_multiple_of(2);
            if closes || (bare == fence && depth <= indent && !text.contains("\"\"\"\n")) {
                break;
            }
            let last = line
                .trim_end()
                .strip_suffix(fence)
                .filter(|code| !code.trim().is_empty() && !code.contains(['`', '#']));
            code.push_str(last.unwrap_or(line).get(depth.min(indent)..).unwrap_or_default());
            code.push('\n');
            if last.is_some() {
                break;
            }
        }
        let tagged_python = tag.starts_with("py") && tag != "pycon";
        if (tagged_python || tag.is_empty()) && !code.trim().is_empty() {
            blocks.push(Block { tagged_python, code });
        }
    }
    blocks
}

/// The indent, fence and lowercase tag of a line that opens a block. A tagged one may follow prose.
fn opening(line: &str) -> Option<(usize, &str, String)> {
    let at = line.find("```").or_else(|| line.find("~~~"))?;
    let (before, rest) = line.split_at(at);
    let info = rest.trim_start_matches(&rest[..1]);
    let tag = info.split_whitespace().next().unwrap_or_default().to_lowercase();
    let alone = before.trim().is_empty();
    let opens = !info.contains('`')
        && (alone || matches!(info.trim(), "python" | "py" | "python3" | "Python"));
    opens.then(|| (if alone { at } else { 0 }, &rest[..rest.len() - info.len()], tag))
}

/// The names that the outermost level of some code defines.
fn defined(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| {
        let keyword =
            ["def ", "async def ", "class "].iter().find_map(|keyword| line.strip_prefix(keyword));
        let rest =
            keyword.or_else(|| line.contains("= lambda").then_some(line))?.trim_start_matches(' ');
        Some(&rest[..rest.find(|c| !is_word(c))?])
            .filter(|name| !name.is_empty() && !line.starts_with(' '))
    })
}

/// The functions and classes that some code defines, at any depth.
pub(crate) fn declared(code: &str) -> impl Iterator<Item = &str> {
    code.lines().flat_map(|line| defined(line.trim_start()))
}

/// The names that the outermost level defines, assigns or imports.
fn bound(code: &str) -> impl Iterator<Item = &str> {
    let imported = code.lines().filter_map(|line| {
        line.strip_prefix("import ")
            .or_else(|| Some(line.strip_prefix("from ")?.split_once(" import ")?.1))
    });
    let names = imported
        .flat_map(|list| list.split(','))
        .filter_map(|item| item.split_whitespace().last()?.split('.').next());
    defined(code).chain(code.lines().filter_map(assigned)).chain(names)
}

fn assigned(line: &str) -> Option<&str> {
    Some(line.split_once('=')?.0.trim_end())
        .filter(|name| !name.is_empty() && name.chars().all(is_word))
}

/// Whether running it does nothing but define, assign and import, as opposed to a usage example.
fn only_defines(code: &str) -> bool {
    let starts = ["def ", "class ", "import ", "from ", "@", "#", ")", "]", "}", " ", "\t"];
    let defines = |line: &str| {
        line.is_empty()
            || assigned(line).is_some()
            || starts.iter().any(|start| line.starts_with(start))
    };
    !is_indented(code) && code.lines().all(defines)
}

/// A definition without a body, as in a summary after the code.
fn is_signature(code: &str) -> bool {
    let is_empty = |line: &str| {
        let heads = line.starts_with("def ")
            && (line.ends_with(':')
                || line.ends_with("...")
                || !line.replace("->", "").rsplit(')').next().is_some_and(|end| end.contains(':')));
        heads || matches!(line, "" | "..." | "pass")
    };
    code.lines().map(str::trim).all(is_empty)
}

#[cfg(test)]
mod tests {
    use super::*;

    const F: &str = "def f():\n    return 1\n";

    fn found(reply: &str) -> Option<String> {
        definitions(reply, "def f():\n", |name| name == "f")
    }

    #[test]
    fn the_definition_is_found_among_prose_and_examples() {
        let replies = [
            F.to_owned(),
            "    return 1\n".into(),
            format!("{F}```\nThat is all."),
            format!("<answer>{F}</answer>"),
            "    return 1\n```\nSo it is.\n```python\nprint(f())\n```".into(),
            "```python\n    return 1\n```".into(),
            format!(
                "First:\n```python\ndef f(:\n```\nBetter:\n```Python\n{F}```\nUse:\n```python\nprint(f())\n```\n```\n1\n```"
            ),
            format!("```bash\npip install x\n```\nHere: ```python\n{F}"),
            format!("~~~py\n{F}~~~").replace('\n', "\r\n"),
            "1. Write:\n   ```python\n   def f():\n       return 1\n   ```".into(),
            "```python\ndef f():\n    return 1```\nDone.".into(),
        ];
        for reply in replies {
            assert_eq!(found(&reply).as_deref(), Some(F), "{reply:?}");
        }
    }

    fn fenced(blocks: &[&str]) -> String {
        blocks.iter().map(|code| format!("Then:\n```python\n{code}\n```\n")).collect()
    }

    #[test]
    fn only_the_helpers_that_are_needed_come_along() {
        let needed = [
            "import math",
            "K = 2",
            "def g():\n    return math.pi",
            "def f():\n    return K * g()",
        ];
        let others =
            ["def f() -> int", "def g(): ...", "import numpy as np\ndef f_np():\n    return np.pi"];
        assert_eq!(
            found(&fenced(&[&needed[..], &others].concat())),
            Some(needed.join("\n\n") + "\n")
        );
        let parts = [
            "import math",
            "def main():\n    print(math.sqrt(int(input())))",
            "if __name__ == '__main__':\n    main()",
        ];
        assert_eq!(program(&fenced(&parts)), Some(parts.join("\n\n") + "\n"));
    }

    #[test]
    fn a_fence_inside_the_code_does_not_end_it() {
        let code = "def f():\n    \"\"\"Use:\n    ```python\n    f()\n    ```\n    \"\"\"\n    return '</think>'\n";
        assert_eq!(found(&format!("```python\n{code}```")).as_deref(), Some(code));
        assert_eq!(found(code).as_deref(), Some(code));
    }

    #[test]
    fn a_blank_reply_holds_no_code() {
        assert_eq!(found(" \n"), None);
    }

    #[test]
    fn a_program_is_preferred_to_its_sample_output() {
        let reply =
            "```python\nprint(input())\n```\nOutput:\n```\n3\n```\n```python\nprint(3)\n```";
        assert_eq!(program(reply).as_deref(), Some("print(input())\n"));
    }
}
