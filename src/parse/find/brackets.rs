//! Counting the brackets of prose.

use crate::parse::cursor::narrow;

/// Brackets that prose has opened and not closed.
#[derive(Clone, Copy, Default)]
pub(super) struct Brackets {
    pub braces: usize,
    pub squares: usize,
    pub rounds: usize,
}

impl Brackets {
    /// Counts `c`. False if it is a closing brace or square bracket with nothing to close.
    pub fn pass(&mut self, c: char) -> bool {
        let close = |open: &mut usize| open.checked_sub(1).map(|rest| *open = rest).is_some();
        match narrow(c) {
            '{' => self.braces += 1,
            '[' => self.squares += 1,
            '(' => self.rounds += 1,
            '}' => return close(&mut self.braces) || close(&mut self.rounds),
            // Intervals mix their brackets: `(0, 1]`.
            ']' => return close(&mut self.squares) || close(&mut self.rounds),
            ')' => _ = close(&mut self.rounds) || close(&mut self.squares),
            _ => {}
        }
        true
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        let mut brackets = Self::default();
        text.chars().for_each(|c| _ = brackets.pass(c));
        brackets
    }
}
