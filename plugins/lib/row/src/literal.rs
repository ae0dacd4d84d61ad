//! pandas writes a list or an object into a table as Python prints it.

/// Rewrites Python's strings and constants as JSON. Whether the result is JSON is for its reader to find.
pub fn to_json(python: &str) -> String {
    let (mut json, mut rest) = (String::new(), python);
    while let Some((between, quoted)) = rest.find(['\'', '"']).map(|at| rest.split_at(at)) {
        // NumPy leaves out the commas.
        let lacks_comma = json.ends_with('"') && between.trim().is_empty();
        json += &if lacks_comma { ",".into() } else { constants(between) };
        json.push('"');
        let mut chars = quoted.chars();
        let quote = chars.next();
        loop {
            match chars.next() {
                None => return json,
                close if close == quote => break,
                Some('"') => json.push_str("\\\""),
                Some('\\') => match chars.next() {
                    Some('\'') => json.push('\''),
                    Some('x') => json.push_str("\\u00"),
                    escaped => json.extend(['\\'].into_iter().chain(escaped)),
                },
                Some(other) => json.push(other),
            }
        }
        json.push('"');
        rest = chars.as_str();
    }
    json + &constants(rest)
}

fn constants(text: &str) -> String {
    text.replace("None", "null").replace("True", "true").replace("False", "false")
}
