//! Telling when two names are the same words.

use std::collections::HashMap;

/// A name in a form that ignores case, and which of space, `_` and `-` stands between its words.
#[derive(Clone)]
pub(crate) struct Spelling {
    lower: String,
    /// The words in lower case, joined by `_`.
    words: String,
    /// What all its spellings have in common.
    letters: String,
}

impl Spelling {
    pub fn of(name: &str) -> Self {
        let chars: Vec<char> = name.trim().chars().collect();
        let mut words = String::with_capacity(name.len());
        for (index, &c) in chars.iter().enumerate() {
            let before = index
                .checked_sub(1)
                .map(|index| chars[index])
                .filter(|c| c.is_alphanumeric());
            let after = chars.get(index + 1).filter(|c| c.is_alphanumeric());
            // Anywhere else a sign has a meaning: `A-` is not `A`, and `-1` is not `1`.
            if matches!(c, ' ' | '-') && before.is_some() && after.is_some() {
                words.push('_');
                continue;
            }
            let starts_word = |before: char| {
                !before.is_uppercase() || after.is_some_and(|after| after.is_lowercase())
            };
            if c.is_uppercase() && before.is_some_and(starts_word) {
                words.push('_');
            }
            words.extend(c.to_lowercase());
        }
        Self {
            lower: chars.iter().flat_map(|c| c.to_lowercase()).collect(),
            words,
            letters: letters(name).collect(),
        }
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.words == other.words || self.lower == other.lower
    }

    /// False only if no text that starts with `prefix` matches this name.
    #[inline]
    pub fn may_start_with(&self, prefix: &str) -> bool {
        let first = prefix.bytes().next().filter(u8::is_ascii_alphanumeric);
        if first.is_some_and(|first| {
            !self
                .letters
                .as_bytes()
                .starts_with(&[first.to_ascii_lowercase()])
        }) {
            return false;
        }
        let mut own = self.letters.chars();
        letters(prefix).all(|c| own.next() == Some(c))
    }
}

/// Names with what each stands for, to be looked up in any spelling.
pub(super) struct Index<T> {
    by_letters: HashMap<String, Vec<(Spelling, T)>>,
}

impl<T> Index<T> {
    pub fn new<'n>(names: impl Iterator<Item = (&'n Spelling, T)>) -> Self {
        let mut by_letters = HashMap::<_, Vec<_>>::new();
        for (name, meaning) in names {
            by_letters
                .entry(name.letters.clone())
                .or_default()
                .push((name.clone(), meaning));
        }
        Self { by_letters }
    }

    /// What the names that `text` is a spelling of stand for.
    pub fn find(&self, text: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        let alike = self.by_letters.get(&letters(text).collect::<String>());
        let alike = alike.map(|names| (names, Spelling::of(text)));
        alike.into_iter().flat_map(|(names, spelling)| {
            names
                .iter()
                .filter(move |(own, _)| own.matches(&spelling))
                .map(|(_, meaning)| meaning)
        })
    }
}

/// What all spellings of a name have in common.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .flat_map(char::to_lowercase)
        .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'))
}

/// Whether `written` differs in case from a name so short that case is its meaning, as in `mW` and `MW`.
pub(super) fn changes_short_name(written: &str, name: &str) -> bool {
    let cased =
        |text: &str| -> String { text.chars().filter(|c| c.is_alphabetic()).take(3).collect() };
    cased(name).chars().count() <= 2
        && cased(written) != cased(name)
        && letters(written).eq(letters(name))
}

/// The one element of `matches`, unless there are none or several.
pub(super) fn only<T>(mut matches: impl Iterator<Item = T>) -> Option<T> {
    matches.next().filter(|_| matches.next().is_none())
}
