//! The TeX commands that start like one of JSON's escapes, and a quick test for them.

/// After `\b`, `\f`, `\n`, `\r` or `\t` is read as an escape, the rest of each is no word.
/// A command that ends in a sign is one only before that sign.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "backslash", "bar", "barwedge", "bbox", "because", "begin", "beta", "beth", "between", "bf", "bfseries",
    "bibitem", "bibliography", "big", "bigcap", "bigcirc", "bigcup", "bigg", "biggl", "biggr", "bigl", "bigodot",
    "bigoplus", "bigotimes", "bigr", "bigskip", "bigsqcup", "bigstar", "bigtriangledown", "bigtriangleup",
    "bigvee", "bigwedge", "binom", "blacksquare", "blacktriangle", "bm", "bmod", "bold", "boldsymbol", "bot",
    "bottomrule", "bowtie", "boxed", "boxplus", "bra", "braket", "breve", "bullet",
    "fbox", "flat", "footnote", "footnotesize", "forall", "frac", "frak", "frown",
    "nabla", "nearrow", "newcommand", "newenvironment", "newline", "newpage", "newtheorem", "nicefrac",
    "noindent", "nolimits", "nonumber", "norm{", "notin",
    "raggedright", "rangle", "rbrace", "rbrack", "rceil", "ref", "renewcommand", "rfloor", "rho", "right",
    "rightarrow", "rightharpoonup", "rightleftarrows", "rightleftharpoons", "rm", "root", "rtimes", "rule",
    "rVert", "rvert",
    "tableofcontents", "tag{", "tan(", "tan^", "tanh(", "tanh^", "tau^", "tau_",
    "tbinom", "text{", "textbackslash", "textbf",
    "textcolor", "textdegree", "texteuro",
     "textit", "textnormal", "textrm", "textsc", "textsf", "textstyle",
    "textsubscript", "textsuperscript", "texttt", "textwidth", "tfrac", "therefore", "theta", "thicksim",
    "thinspace", "tilde", "times", "title{", "toprule", "triangle", "triangledown", "triangleleft", "triangleq",
    "triangleright",
];

/// Each is also a tab or a line break before a word, as in `\nmid = 0`, so its neighbours decide.
#[rustfmt::skip]
const SHORT: &[&str] = &[
    "ncong", "ne", "neg", "neq", "nexists", "ngeq", "ni", "nleq", "nmid", "not", "nparallel", "nrightarrow",
    "nsim", "nsubseteq", "nu", "tan", "tanh", "tau", "text", "to", "top",
];

/// Whether `word`, which `next` follows, can only be a command.
pub(super) fn is_plain(word: &str, next: Option<char>) -> bool {
    let is_it = |name: &&str| {
        name.strip_prefix(word).is_some_and(|sign| {
            sign.is_empty() || (sign.chars().eq(next) && !sign.starts_with(char::is_alphabetic))
        })
    };
    PLAIN
        .iter()
        .filter(|name| name.as_bytes().first() == word.as_bytes().first())
        .any(is_it)
}

pub(super) fn is_short(word: &str) -> bool {
    SHORT.contains(&word)
}

/// For the byte before a backslash and the three after it, which of up to 64 patterns each may be part of.
static PATTERNS: [[u64; 256]; 4] = {
    let mut patterns = Patterns {
        table: [[0; 256]; 4],
        count: 0,
    };
    // These are rare in real text.
    patterns.add([b"", b"bf", b"", b""]);
    patterns.add([b"", b"r", LETTERS, b""]);
    // The roots of paths: `C:\`, `..\`, `%TEMP%\`, `~\` and `\\host`.
    patterns.add([b":.%~", b"nt", LETTERS.split_at(26).0, b""]);
    patterns.add([b"\"", b"\\", LETTERS, b""]);
    // `$HOME\`
    patterns.add([LETTERS.split_at(26).1, b"t", LETTERS.split_at(26).0, b""]);
    patterns.add_commands(PLAIN, false);
    patterns.add_commands(SHORT, true);
    patterns.table
};

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

struct Patterns {
    table: [[u64; 256]; 4],
    count: u32,
}

impl Patterns {
    /// An empty set of bytes stands for any.
    const fn add(&mut self, sets: [&[u8]; 4]) {
        let mut place = 0;
        while place < 4 {
            let (set, mut index) = (sets[place], 0);
            while index < if set.is_empty() { 256 } else { set.len() } {
                self.table[place][if set.is_empty() {
                    index
                } else {
                    set[index] as usize
                }] |= 1 << self.count;
                index += 1;
            }
            // NUL pads the input, so it stands for a byte that has not come.
            self.table[place][0] |= 1 << self.count;
            place += 1;
        }
        self.count += 1;
    }

    const fn add_commands(&mut self, mut names: &[&str], are_short: bool) {
        const NO_LETTERS: &[u8] = b" !\"#$%&'()*+,-./0123456789:;<=>?@[\\]^_`{|}~\n\r";
        while let [name, rest @ ..] = names {
            names = rest;
            let (first, second, third) = match name.as_bytes() {
                [first, second] => (*first, *second, NO_LETTERS),
                [first, second, third, ..] => (*first, *second, std::slice::from_ref(third)),
                _ => panic!("a command has two letters or more"),
            };
            let [before, escapes, seconds, thirds] = &self.table;
            if before[b'a' as usize]
                & escapes[first as usize]
                & seconds[second as usize]
                & thirds[third[0] as usize]
                == 0
            {
                // `\nlet` and `\nconst` are common, but not after a space, where a relation stands.
                let is_relation = are_short && first == b'n' && name.len() > 3;
                self.add([
                    if is_relation { b" $" } else { b"" },
                    &[first],
                    &[second],
                    third,
                ]);
            }
        }
    }
}

/// How many bytes past a backslash [`may_be_text`] reads.
pub(super) const LOOK_AHEAD: usize = 3;

/// Zero if the backslash at `at` is sure to start a standard escape, in a
/// reply that has shown no sign of being under-escaped. It has no branch, since valid JSON pays for it.
#[inline(always)]
pub(super) fn may_be_text(padded: &[u8], at: usize) -> u64 {
    let [before, _, escape, second, third] = padded[at - 1..at + LOOK_AHEAD + 1]
        .try_into()
        .expect("the range has that length");
    PATTERNS[0][before as usize]
        & PATTERNS[1][escape as usize]
        & PATTERNS[2][second as usize]
        & PATTERNS[3][third as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_lets_every_command_through_and_little_else() {
        let test = |text: &str| may_be_text(format!("{text}   ").as_bytes(), 1) != 0;
        assert!(
            PLAIN
                .iter()
                .chain(SHORT)
                .all(|name| test(&format!(" \\{name}")))
        );
        assert!(
            ![
                r";\n  ",
                r"x\nlet",
                r"n\treturn",
                r".\nThe",
                r"x\r\n",
                r#" \"a"#,
                r"a\\frac"
            ]
            .into_iter()
            .any(test)
        );
    }
}
