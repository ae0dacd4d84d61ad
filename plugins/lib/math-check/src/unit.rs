//! Units of measure. They are never converted, only told apart.

/// Each line is one unit, in the singular.
const NAMED: &[&str] = &[
    "in inch inche",
    "ft foot feet",
    "yd yard",
    "mi mile",
    "acre",
    "ha hectare",
    "lb pound £",
    "oz ounce",
    "ton tonne",
    "gal gallon",
    "qt quart",
    "pt pint",
    "cup",
    "tbsp tablespoon",
    "tsp teaspoon",
    "min minute",
    "h hr hour",
    "day",
    "week",
    "month",
    "yr year",
    "decade",
    "century centurie",
    "dollar usd $",
    "cent penny pennie pence",
    "euro eur €",
    "yuan yen ¥ 元",
    "rupee ₹",
    "deg degree 度",
    "rad radian",
    "c celsius centigrade coulomb",
    "f fahrenheit farad",
    "atm atmosphere",
    "mph",
    "kph kmph",
    "cc",
    "am",
    "pm",
    "unit",
];

/// The units that take a prefix: a symbol, and then names.
const METRIC: &[&str] = &[
    "m meter metre 米",
    "g gram 克",
    "s sec second 秒",
    "L l liter litre 升",
    "N newton",
    "J joule",
    "W watt",
    "V volt",
    "A amp ampere",
    "K kelvin",
    "Pa pascal",
    "Hz hertz",
    "eV electronvolt",
    "mol mole",
    "cal calorie",
    "ohm",
];

const PREFIXES: &[&str] =
    &["n nano", "micro", "m milli 毫", "c centi 厘", "d deci 分", "k kilo 千", "M mega", "G giga"];

const MONEY: [&str; 5] = ["dollar", "cent", "euro", "yuan", "rupee"];

/// The usual name of a known unit.
pub fn name(word: &str) -> Option<String> {
    let lower = word.to_ascii_lowercase();
    let singular = lower.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&lower);
    let usual = |line: &&'static str| line.split(' ').next().unwrap_or_default();
    let among = |lines: &[&'static str], word: &str| {
        lines.iter().find(|line| line.split(' ').any(|own| own == word)).map(usual)
    };
    let metric = |word: &str| {
        let prefixed = |line: &&'static str| {
            let base = line.split(' ').find_map(|own| among(METRIC, word.strip_prefix(own)?))?;
            Some(format!("{}{base}", usual(line)))
        };
        among(METRIC, word).map(String::from).or_else(|| PREFIXES.iter().find_map(prefixed))
    };
    // The written case comes first, since `MW` is not `mW`.
    (among(NAMED, &lower).or_else(|| among(NAMED, singular)).map(String::from))
        .or_else(|| [word, &lower, singular].into_iter().find_map(metric))
}

/// A product of powers of known units, sorted by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit(Vec<(String, i32)>);

impl Unit {
    pub fn multiply(&mut self, name: &str, power: i32) {
        let factors: &[(&str, i32)] = match name {
            "mph" => &[("mi", 1), ("h", -1)],
            "kph" => &[("km", 1), ("h", -1)],
            "cc" => &[("cm", 3)],
            // A plain "units" says nothing, where "square units" does.
            "unit" if power.abs() == 1 => &[],
            _ => &[(name, 1)],
        };
        for &(name, own) in factors {
            match self.0.binary_search_by(|(known, _)| known.as_str().cmp(name)) {
                Ok(at) => self.0[at].1 += own * power,
                Err(at) => self.0.insert(at, (name.into(), own * power)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    pub fn money(&self) -> Option<&str> {
        MONEY.into_iter().find(|name| self.has(name))
    }

    /// Whether both may be the unit of one answer.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.0[..], &other.0[..]) {
            // As `$18` and "18 dollars a day".
            ([_], _) | (_, [_]) if self.money().is_some() => self.money() == other.money(),
            ([(a, power)], [(b, same)]) if a == "unit" || b == "unit" => power == same,
            (own, other) => own == other,
        }
    }
}
