//! Seeded values, the damage that models do to them, and ways to cut a reply.

use fastrand::Rng;
use serde_json::{Map, Value, json};

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Text that looks like syntax more often than real text does.
pub fn text(rng: &mut Rng) -> String {
    const PIECES: &[&str] = &[
        "a",
        "Bay",
        "it's",
        "7",
        " ",
        " ",
        "é",
        "日本",
        "🙂",
        "\"",
        "'",
        "\\",
        "/",
        "\n",
        "\t",
        "\u{1}",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "//",
        "#",
        "~",
        "```",
        "</think>",
        "null",
        "...",
        "“",
        "\u{2028}",
        "a longer run of plain words",
    ];
    (0..rng.usize(..6)).map(|_| pick(rng, PIECES)).collect()
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => pick(rng, &[Value::Null, true.into(), false.into()]),
        1 => rng.i32(-200..2000).into(),
        2 => pick(
            rng,
            &[
                json!(u64::MAX),
                json!(i64::MIN),
                json!(0),
                json!(1.5e300),
                json!(-2.5e-7),
            ],
        ),
        3 => (f64::from(rng.i32(-99_999..99_999)) / 64.0).into(),
        4 | 5 => text(rng).into(),
        _ => container(rng, depth - 1),
    }
}

pub fn container(rng: &mut Rng, depth: usize) -> Value {
    let len = if rng.u8(..40) == 0 {
        40
    } else {
        rng.usize(..5)
    };
    let depth = if len > 5 { 0 } else { depth };
    if rng.bool() {
        return (0..len).map(|_| value(rng, depth)).collect();
    }
    let key = |rng: &mut Rng| {
        if rng.u8(..4) == 0 {
            text(rng)
        } else {
            format!("key_{}", rng.u8(..))
        }
    };
    (0..len)
        .map(|_| (key(rng), value(rng, depth)))
        .collect::<Map<_, _>>()
        .into()
}

/// One way in which models leave standard JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    Prose,
    Fence,
    Reasoning,
    SingleQuotes,
    BareKeys,
    TrailingCommas,
    MissingCommas,
    Comments,
    Python,
    RawLineBreaks,
}

impl Damage {
    pub const ALL: [Self; 10] = [
        Self::Prose,
        Self::Fence,
        Self::Reasoning,
        Self::SingleQuotes,
        Self::BareKeys,
        Self::TrailingCommas,
        Self::MissingCommas,
        Self::Comments,
        Self::Python,
        Self::RawLineBreaks,
    ];
}

/// `value` as a reply. With no damage it is standard JSON, in any spacing and escaping.
pub fn written(rng: &mut Rng, value: &Value, damage: &[Damage]) -> String {
    let mut writer = Writer {
        rng,
        damage,
        text: String::new(),
    };
    writer.value(value);
    let mut text = writer.text;
    if damage.contains(&Damage::Fence) {
        text = format!(
            "```{}\n{text}\n```",
            pick(rng, &["json", "", "JSON", "json5"])
        );
    }
    if damage.contains(&Damage::Prose) {
        let before = pick(
            rng,
            &[
                "Sure! ",
                "Here it is (see [1]):\n\n",
                "- [ ] fill in {name}\n",
                "It's done: ",
                "",
            ],
        );
        let after = pick(
            rng,
            &[
                "\nHope that helps :)",
                "\n\nSee [the docs](a.html).",
                " Done.",
                "",
            ],
        );
        text = format!("{before}{text}{after}");
    }
    if damage.contains(&Damage::Reasoning) {
        text = format!(
            "{}Maybe {{\"draft\": [1, 2]}} will do.</think>\n{text}",
            pick(rng, &["<think>", ""])
        );
    }
    text
}

struct Writer<'a> {
    rng: &'a mut Rng,
    damage: &'a [Damage],
    text: String,
}

impl Writer<'_> {
    fn does(&mut self, damage: Damage) -> bool {
        self.damage.contains(&damage) && self.rng.u8(..4) > 0
    }

    fn gap(&mut self) {
        self.text += pick(self.rng, &["", "", "", " ", "\n  ", "\r\n\t"]);
        if self.does(Damage::Comments) && self.rng.u8(..3) == 0 {
            self.text += pick(
                self.rng,
                &[" // it's a \"note\" ]\n", "/* {a: 1} */", " # note\n"],
            );
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                self.container('[', items.iter().map(|item| (None, item)).collect(), ']')
            }
            Value::Object(members) => {
                self.container(
                    '{',
                    members
                        .iter()
                        .map(|(key, value)| (Some(key.as_str()), value))
                        .collect(),
                    '}',
                );
            }
            Value::Null if self.does(Damage::Python) => self.text += "None",
            Value::Bool(flag) if self.does(Damage::Python) => {
                self.text += if *flag { "True" } else { "False" }
            }
            _ => self.text += &value.to_string(),
        }
    }

    fn container(&mut self, open: char, children: Vec<(Option<&str>, &Value)>, close: char) {
        self.text.push(open);
        for (index, (key, value)) in children.iter().enumerate() {
            self.gap();
            if let Some(key) = key {
                if key.starts_with("key_") && self.does(Damage::BareKeys) {
                    self.text += key
                } else {
                    self.string(key)
                }
                self.text += pick(self.rng, &[":", ": ", " : "]);
            }
            self.value(value);
            if index + 1 < children.len() {
                let separator = if self.does(Damage::MissingCommas) {
                    '\n'
                } else {
                    ','
                };
                self.text.push(separator);
            } else if self.does(Damage::TrailingCommas) {
                self.text.push(',');
            }
        }
        // A comment after the last comma or on the last line stands for data that was left out.
        self.text += pick(self.rng, &["", "", " ", "\n"]);
        self.text.push(close);
    }

    fn string(&mut self, text: &str) {
        let quote = if self.does(Damage::SingleQuotes) {
            '\''
        } else {
            '"'
        };
        self.text.push(quote);
        for c in text.chars() {
            match c {
                '\n' | '\t' if self.does(Damage::RawLineBreaks) => self.text.push(c),
                '\n' => self.text += "\\n",
                _ if c == quote || c == '\\' => self.text.extend(['\\', c]),
                _ if c < ' ' || self.rng.u8(..20) == 0 => {
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .for_each(|unit| self.text += &format!("\\u{unit:04x}"));
                }
                _ => self.text.push(c),
            }
        }
        self.text.push(quote);
    }
}

/// A reply that may be anything from valid to wrecked.
pub fn rough_reply(rng: &mut Rng) -> Vec<u8> {
    const SPLINTERS: &[&str] = &[
        "{", "}", "[", "]", "(", ")", "\"", "'", ",", ":", "\\", "\\u", "\\ud83d", " ", "\n",
        "```", "<think>", "</think>", "//", "/*", "*/", "0", "-", "1e", ".", "tru", "None", "x",
        "，", "｛", "“", "”", "’", "\u{FEFF}", "\"a\":1,",
    ];
    let mut bytes = Vec::new();
    for _ in 0..pick(rng, &[1, 1, 1, 2]) {
        let damage: Vec<Damage> = Damage::ALL
            .into_iter()
            .filter(|_| rng.u8(..8) == 0)
            .collect();
        let value = if rng.u8(..8) == 0 {
            value(rng, 0)
        } else {
            container(rng, 2)
        };
        bytes.extend(written(rng, &value, &damage).bytes());
    }
    splinter(rng, &mut bytes, SPLINTERS);
    bytes
}

/// Replaces a few short runs of `bytes` with some of `splinters`, or with nothing.
pub fn splinter(rng: &mut Rng, bytes: &mut Vec<u8>, splinters: &[&str]) {
    for _ in 0..rng.usize(..4) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + rng.usize(..3));
        bytes.splice(
            at..end,
            if rng.u8(..4) == 0 {
                ""
            } else {
                pick(rng, splinters)
            }
            .bytes(),
        );
    }
}

pub fn chunks<'a>(rng: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = pick(rng, &[1, 3, 8, 40, 600]);
    std::iter::from_fn(|| bytes.split_off(..rng.usize(1..=longest).min(bytes.len().max(1))))
        .collect()
}
