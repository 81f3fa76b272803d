//! Text with backslashes, escaped properly and not.

use fastrand::Rng;
use jsondrip::{Options, RepairKind};
use serde_json::{Value, json};

use crate::for_seeds;
use crate::support::generate::{chunks, pick};
use crate::support::promises::{cuts_change_nothing, parse};

fn several(
    rng: &mut Rng,
    most: usize,
    separator: &str,
    mut one: impl FnMut(&mut Rng) -> String,
) -> String {
    (0..rng.usize(1..=most))
        .map(|_| one(rng))
        .collect::<Vec<_>>()
        .join(separator)
}

fn tex(rng: &mut Rng) -> String {
    const TERMS: &[&str] = &[
        r"\frac{1}{2}",
        r"3 \times 4",
        r"\boxed{7}",
        r"\sqrt{x}",
        r"\theta",
        r"x \neq 0",
        r"y \ne 1",
        r"n \to \infty",
        r"\tan x",
        r"\text{cm}",
        r"\left( a \right)",
        r"\beta^2",
        r"\nabla f",
        r"h\nu",
        r"2\tau",
        r"\rho",
        r"\binom{5}{2}",
        r"\begin{pmatrix} a \\ b \end{pmatrix}",
        r"\lfloor r \rfloor",
        r"\underline{u}",
        r"\forall k",
        "e",
        "u = 1",
    ];
    let formula = |rng: &mut Rng| {
        let (open, close) = pick(rng, &[("$", "$"), (r"\(", r"\)"), (r"\( ", r" \)")]);
        let lead = pick(
            rng,
            &[
                "So ",
                "then ",
                "also gilt ",
                "所以",
                "1. ",
                "eq1 = ",
                "under ",
            ],
        );
        format!(
            "{lead}{open}{}{close}.",
            several(rng, 3, " + ", |rng| pick(rng, TERMS).into())
        )
    };
    let separator = pick(rng, &["\n", "\n\n", " ", "\n\t"]);
    several(rng, 4, separator, formula)
}

fn path(rng: &mut Rng) -> String {
    const NAMES: &[&str] = &[
        "temp",
        "new",
        "reports",
        "bin",
        "files",
        "Users",
        "Program Files",
        "users",
        "2024",
        "node_modules",
        "données",
    ];
    let root = pick(rng, &["C:", "D:", "..", "%APPDATA%", r"\\depot\Scans"]);
    let folders = several(rng, 3, "\\", |rng| pick(rng, NAMES).into());
    let file = pick(
        rng,
        &[r"\notes.txt", r"\table.csv", r"\Report.pdf", r"\build"],
    );
    let (before, after) = pick(
        rng,
        &[
            ("", ""),
            ("Open ", " now"),
            ("It is in ", "\nThen close it"),
            ("\"", "\""),
        ],
    );
    format!("{before}{root}\\{folders}{file}{after}")
}

fn pattern(rng: &mut Rng) -> String {
    let any = |rng: &mut Rng| {
        pick(
            rng,
            &[
                r"\d+", r"\t", r"\n", r"\r?", r"\.", r"\\", "[a-z]", "(a|b)", r"\(", " ",
            ],
        )
        .to_owned()
    };
    let class = pick(rng, &[r"\d{2}", r"\w+", r"\s*"]);
    match rng.u8(..4) {
        0 => format!(r"\b{}\b", pick(rng, &["cat", "(cat|dog)", "[A-Z]+", "ar"])),
        _ => format!(
            "^{}{class}{}$",
            several(rng, 3, "", any),
            several(rng, 3, "", any)
        ),
    }
}

fn code(rng: &mut Rng) -> String {
    const LINES: &[&str] = &[
        "mid = (lo + hi) / 2",
        "eq = solve(x)",
        "e = 5",
        "u += 1",
        "i = 0",
        "other()",
        "export x",
        "import re",
        "else:",
        "if N:",
        "ext_modules = []",
        "op = peek()",
        "an_item = 1",
        "cd ..",
        "git add .",
        "echo $a $b",
        "return total",
        "let less = 1",
        "ext {",
        r"m = re.match(r'\d+', s)",
    ];
    let separator = pick(rng, &["\n", "\r\n"]);
    several(rng, 6, separator, |rng| {
        "\t".repeat(rng.usize(..3)) + pick(rng, LINES)
    })
}

fn texts(rng: &mut Rng) -> Vec<String> {
    let kind = pick(rng, &[tex, path, pattern, code]);
    (0..rng.usize(1..3)).map(|_| kind(rng)).collect()
}

#[test]
fn properly_escaped_text_is_untouched() {
    for_seeds(4000, |rng| {
        let value = json!({"texts": texts(rng)});
        let reply = value.to_string();
        let document = parse(Options::new(), &chunks(rng, reply.as_bytes()))
            .unwrap_or_else(|error| panic!("{error} {reply}"));
        assert_eq!(
            (document.deserialize::<Value>().unwrap(), document.repairs()),
            (value, &[][..])
        );
    });
}

#[test]
fn under_escaped_text_is_as_meant_or_refused() {
    let (mut tried, mut read) = (0, 0);
    for_seeds(4000, |rng| {
        let (texts, escapes_breaks) = (texts(rng), rng.bool());
        let write = |text: &String| {
            let text = text.replace('"', "\\\"");
            let text = if escapes_breaks {
                text.replace('\n', "\\n")
                    .replace('\r', "\\r")
                    .replace('\t', "\\t")
            } else {
                text
            };
            format!("\"{text}\"")
        };
        let reply = format!(
            "{{\"texts\": [{}]}}",
            texts.iter().map(write).collect::<Vec<_>>().join(", ")
        );
        cuts_change_nothing(&chunks(rng, reply.as_bytes()));
        tried += 1;
        if let Ok(document) = parse(Options::new(), &[reply.as_bytes()]) {
            assert_eq!(
                document.deserialize::<Value>().unwrap(),
                json!({"texts": texts}),
                "{reply}"
            );
            read += 1;
        }
    });
    assert!(read * 100 > tried * 70, "only {read} of {tried} were read");
}

#[test]
fn a_later_string_is_evidence_about_an_earlier_one_and_strict_mode_takes_none() {
    let reply = r#"{"a": "2\tau", "b": "\tau", "c": "\frac{1}{2}"}"#;
    let document = parse(Options::new(), &[reply.as_bytes()]).unwrap();
    assert_eq!(
        document.deserialize::<Value>().unwrap(),
        json!({"a": r"2\tau", "b": r"\tau", "c": r"\frac{1}{2}"})
    );
    let kinds: Vec<RepairKind> = document
        .repairs()
        .iter()
        .map(|repair| repair.kind)
        .collect();
    assert_eq!(kinds, [RepairKind::KeptBackslash; 3]);
    let strictly = parse(Options::new().strict(true), &[reply.as_bytes()]).unwrap();
    assert_eq!(
        strictly.deserialize::<Value>().unwrap(),
        reply.parse::<Value>().unwrap()
    );
}

#[test]
fn a_partial_never_shows_a_command_as_a_control_character() {
    let reply = r#"{"a": "So\n$\frac{1}{2} \times \theta \ne 0$"}"#;
    let mut parser = jsondrip::Parser::new();
    for byte in reply.bytes() {
        parser.push([byte]).unwrap();
        let shown = parser
            .current()
            .get("a")
            .and_then(|text| text.as_str())
            .unwrap_or_default();
        assert!(
            "So\n$\\frac{1}{2} \\times \\theta \\ne 0$".starts_with(shown),
            "{shown:?}"
        );
    }
    assert_eq!(
        (parser.current().revision(), parser.current().is_done()),
        (0, true)
    );
}

#[tokio::test]
async fn tex_survives_a_provider_that_has_parsed_the_arguments() {
    for protocol in [jsondrip::Protocol::Gemini, jsondrip::Protocol::Ollama] {
        let body = crate::support::bodies::calls(
            protocol,
            &[("f", r#"{"a": "\boxed{\frac{1}{2} \times 3}"}"#)],
        );
        let answer = jsondrip::from_body::<Value>(futures::stream::iter(body))
            .finish()
            .await;
        assert_eq!(
            answer.unwrap().value,
            json!({"a": r"\boxed{\frac{1}{2} \times 3}"})
        );
    }
}
