use std::fmt;

use glassbox_model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Size,
    Seconds,
    Count,
    Text,
    /// Written as `a, b or c`.
    Choice(&'static str),
    List,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Switch(bool),
    Size(u64),
    Seconds(u64),
    Count(u64),
    Text(String),
    List(Vec<String>),
}

impl Kind {
    pub fn expected(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Size => "a size, such as \"256 MiB\"",
            Self::Seconds => "a whole number of seconds",
            Self::Count => "a whole number",
            Self::Text => "a string",
            Self::Choice(words) => words,
            Self::List => "a list of strings, such as [\"a\", \"b\"]",
        }
    }

    /// Reads a value as it is typed on a command line or in a variable.
    pub fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim();
        match self {
            Self::Switch => match text.to_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => Some(Value::Switch(true)),
                "false" | "off" | "no" | "0" => Some(Value::Switch(false)),
                _ => None,
            },
            Self::Size => parse_size(text).map(Value::Size),
            Self::Seconds => {
                text.trim_end_matches('s').parse::<u32>().ok().map(|s| Value::Seconds(s.into()))
            }
            Self::Count => text.parse::<u32>().ok().map(|count| Value::Count(count.into())),
            Self::Text => Some(Value::Text(text.into())),
            Self::Choice(words) => {
                let word = words
                    .split([',', ' '])
                    .find(|word| !matches!(*word, "" | "or") && word.eq_ignore_ascii_case(text));
                word.map(|word| Value::Text(word.into()))
            }
            Self::List if text.starts_with('[') => self.read(&text.parse().ok()?),
            Self::List => {
                // A comma in braces belongs to a glob.
                let mut depth = 0;
                let parts = text.split(|c| {
                    depth += i32::from(c == '{') - i32::from(c == '}');
                    c == ',' && depth <= 0
                });
                let items = parts.map(str::trim).filter(|item| !item.is_empty());
                Some(Value::List(items.map(String::from).collect()))
            }
        }
    }

    pub fn read(self, value: &toml_edit::Value) -> Option<Value> {
        use toml_edit::Value as Toml;
        let scalar = |value: &Toml| match value {
            Toml::String(text) => Some(text.value().clone()),
            Toml::Integer(number) => Some(number.value().to_string()),
            _ => None,
        };
        match (self, value) {
            (Self::Switch, Toml::Boolean(on)) => Some(Value::Switch(*on.value())),
            (Self::List, Toml::Array(items)) => {
                items.iter().map(scalar).collect::<Option<_>>().map(Value::List)
            }
            (Self::List, single) => Some(Value::List(vec![scalar(single)?])),
            (_, other) => self.parse(&scalar(other)?),
        }
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (prefix, base) = match unit.strip_suffix("ib").or(unit.strip_suffix('i')) {
        Some(prefix) => (prefix, 1024_f64),
        None => unit.strip_suffix('b').map_or((unit, 1024.0), |prefix| (prefix, 1000.0)),
    };
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * base.powi(power as i32)) as u64)
}

impl Value {
    pub fn to_toml(&self) -> toml_edit::Value {
        match self {
            Self::Switch(on) => (*on).into(),
            Self::Size(_) => self.to_string().into(),
            Self::Seconds(number) | Self::Count(number) => number.cast_signed().into(),
            Self::Text(text) => text.into(),
            Self::List(items) => toml_edit::Array::from_iter(items).into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Size(bytes) if parse_size(&text::size(bytes)) == Some(bytes) => {
                f.write_str(&text::size(bytes))
            }
            Self::Size(bytes) if bytes % 1_000_000 == 0 => write!(f, "{} MB", bytes / 1_000_000),
            Self::Size(bytes) => write!(f, "{bytes} B"),
            Self::Text(ref text) => f.write_str(text),
            _ => self.to_toml().fmt(f),
        }
    }
}
