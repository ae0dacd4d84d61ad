//! The commands and characters that have a meaning, and their other spellings.

pub const FUNCTIONS: &[&str] = &[
    "sin", "cos", "tan", "cot", "sec", "csc", "arcsin", "arccos", "arctan", "arccot", "sinh",
    "cosh", "tanh", "coth", "exp", "ln", "log", "lg", "abs", "floor", "ceil", "max", "min", "gcd",
    "lcm",
];

/// In the order of Unicode.
pub const GREEK: &[&str] = &[
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa",
    "lambda", "mu", "nu", "xi", "omicron", "pi", "rho", "varsigma", "sigma", "tau", "upsilon",
    "phi", "chi", "psi", "omega",
];

/// Commands whose argument is text.
pub const TEXT: &[&str] = &[
    "text",
    "textbf",
    "textit",
    "textrm",
    "textnormal",
    "textsf",
    "texttt",
    "textup",
    "emph",
    "mbox",
    "hbox",
    "mathrm",
    "mathit",
    "mathsf",
    "operatorname",
];

/// Commands that change nothing but the look.
pub const STYLES: &[&str] = &[
    "displaystyle",
    "textstyle",
    "scriptstyle",
    "quad",
    "qquad",
    "big",
    "Big",
    "bigg",
    "Bigg",
    "bigl",
    "bigr",
    "Bigl",
    "Bigr",
    "biggl",
    "biggr",
    "Biggl",
    "Biggr",
    "middle",
    "limits",
    "rm",
    "bf",
    "it",
    "mathbf",
    "boldsymbol",
    "bm",
    "boxed",
    "fbox",
    "framebox",
    "underline",
    "large",
    "Large",
    "small",
    "thinspace",
    "space",
    "huge",
    "Huge",
    "LARGE",
    "mathord",
    "mathbin",
    "mathrel",
    "mathpunct",
    "hline",
];

pub const CURRENCIES: &str = "$€£¥₹";

pub const SILENT: &str = "$~\"“”‘’`\u{200b}\u{feff}\u{2061}\u{2062}";

pub const DIGRAPHS: &[(&str, char)] = &[
    ("<=", '≤'),
    (">=", '≥'),
    ("==", '='),
    (" !=", '≠'),
    ("**", '^'),
    ("+/-", '±'),
    ("{,}", ','),
    ("{:}", ':'),
    (r"\not=", '≠'),
];

pub fn mark(command: &str) -> Option<char> {
    Some(match command {
        "cdot" | "times" | "ast" => '*',
        "div" => '÷',
        "pm" => '±',
        "mp" => '∓',
        "le" | "leq" | "leqslant" | "leqq" => '≤',
        "ge" | "geq" | "geqslant" | "geqq" => '≥',
        "lt" => '<',
        "gt" => '>',
        "ne" | "neq" => '≠',
        "equiv" => '=',
        "approx" | "simeq" => '≈',
        "in" => '∈',
        "cup" => '∪',
        "cap" => '∩',
        "setminus" | "backslash" => '∖',
        "emptyset" | "varnothing" => '∅',
        "circ" | "degree" | "textdegree" => '°',
        "prime" => '′',
        "colon" => ':',
        "lor" | "vee" => '∨',
        "land" | "wedge" => '∧',
        "textdollar" => '$',
        "euro" | "texteuro" => '€',
        "pounds" | "textsterling" => '£',
        "vert" | "lvert" | "rvert" | "mid" => '|',
        "lbrace" => '⦃',
        "rbrace" => '⦄',
        "lbrack" => '[',
        "rbrack" => ']',
        "langle" => '⟨',
        "rangle" => '⟩',
        "lfloor" => '⌊',
        "rfloor" => '⌋',
        "lceil" => '⌈',
        "rceil" => '⌉',
        _ => return None,
    })
}

pub fn usual(command: &str) -> &str {
    match command {
        "varepsilon" | "varphi" | "vartheta" | "varrho" => &command[3..],
        "bar" => "overline",
        "overrightarrow" => "vec",
        "widehat" => "hat",
        "asin" => "arcsin",
        "acos" => "arccos",
        "atan" => "arctan",
        "inf" | "infinity" => "infty",
        "ldots" | "cdots" => "dots",
        _ => command,
    }
}

pub fn plain(mark: char) -> char {
    match mark {
        '！'..='～' => char::from((mark as u32 - '！' as u32) as u8 + b'!'),
        '−' | '–' | '—' => '-',
        '×' | '·' | '⋅' | '∗' => '*',
        '⁄' | '∕' => '/',
        '∶' => ':',
        '⩽' => '≤',
        '⩾' => '≥',
        '、' => ',',
        '。' => '.',
        '∘' => '°',
        '٫' => '.',
        '٬' => ',',
        '٪' => '%',
        '￥' => '¥',
        '\u{b5}' => 'μ',
        '\u{2126}' => 'Ω',
        _ => digit(mark).unwrap_or(mark),
    }
}

/// A digit of another script: Arabic, Persian, those of India, Thai and others, or a styled one.
fn digit(character: char) -> Option<char> {
    let code = u32::from(character);
    let value = match code {
        0x660..=0x669 | 0x6f0..=0x6f9 | 0xe50..=0xe59 | 0xed0..=0xed9 => code & 0xf,
        0xf20..=0xf29 | 0x1040..=0x1049 | 0x17e0..=0x17e9 => code & 0xf,
        0x966..=0xd6f => (code & 0x7f).checked_sub(0x66)?,
        0x1d7ce..=0x1d7ff => (code - 0x1d7ce) % 10,
        _ => return None,
    };
    char::from_digit(value, 10)
}

pub fn superscript(raised: char) -> Option<char> {
    "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
        .chars()
        .zip("0123456789-".chars())
        .find_map(|(own, plain)| (own == raised).then_some(plain))
}

/// The LaTeX for a character that is more than one mark.
pub fn spelled(character: char) -> Option<String> {
    let greek = |first: char| GREEK[character as usize - first as usize];
    let latex = match character {
        'α'..='ω' => return Some(format!(r"\{}", greek('α'))),
        'Α'..='Ω' => {
            return Some(format!(r"\{}{}", greek('Α')[..1].to_ascii_uppercase(), &greek('Α')[1..]));
        }
        '₀'..='₉' => return Some(format!("_{}", character as u32 - '₀' as u32)),
        '√' => r"\sqrt",
        '∛' => r"\sqrt[3]",
        '∞' => r"\infty",
        '∠' => r"\angle",
        'ℝ' => r"\mathbb{R}",
        'ℤ' => r"\mathbb{Z}",
        '∀' => r"\forall",
        'º' => "°",
        '¢' => r"\cent",
        '℃' => "°C",
        '℉' => "°F",
        _ => {
            let place = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞".chars().position(|own| own == character)?;
            let digits = [12, 13, 23, 14, 34, 15, 25, 35, 45, 16, 56, 18, 38, 58, 78][place];
            return Some(format!(r"\frac{digits}"));
        }
    };
    Some(latex.into())
}
