//! Values and messages as text that is safe for a terminal.

use std::fmt::Write;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use jsondrip::{Error, Kind, Node, Quoted, Snapshot};
use unicode_width::UnicodeWidthChar;

const PLAIN: Style = Style::new();
const FAINT: Style = Style::new().dimmed();
const KEY: Style = AnsiColor::Blue.on_default().bold();
const STRING: Style = AnsiColor::Green.on_default();
const LITERAL: Style = AnsiColor::Magenta.on_default();
const GROWING: Style = AnsiColor::Yellow.on_default().bold();
pub const NOTE: Style = AnsiColor::Red.on_default();

/// Honours `NO_COLOR` and its kin.
pub fn wants_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// `text` with everything that could steer a terminal, or reorder what it shows, written as an escape.
pub fn printable(text: &str) -> String {
    escape_unless(text, |_| false)
}

/// Like [`printable`], but keeps line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    escape_unless(text, |c| matches!(c, '\n' | '\t'))
}

fn escape_unless(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .fold(String::with_capacity(text.len()), |mut safe, c| {
            let _ = if steers(c) && !is_kept(c) {
                write!(safe, "\\u{:04x}", c as u32)
            } else {
                safe.write_char(c)
            };
            safe
        })
}

/// An error, with each problem on a line of its own.
pub fn explain(error: &Error) -> String {
    let problems = error
        .problems()
        .iter()
        .map(|problem| format!("\n  - {}", printable(&problem.message)));
    printable(error.message()) + &problems.collect::<String>()
}

/// A whole value, indented.
pub fn whole(snapshot: &Snapshot, colour: bool) -> String {
    rows(snapshot, usize::MAX, usize::MAX, colour).join("\n")
}

/// The last `height` rows of a value, none wider than `width`.
pub fn rows(snapshot: &Snapshot, width: usize, height: usize, colour: bool) -> Vec<String> {
    let mut page = Page {
        rows: vec![String::new()],
        column: 0,
        width,
        height,
        colour,
    };
    let Some(root) = snapshot.root() else {
        return Vec::new();
    };
    page.value(root, 0);
    if page.rows.len() > height {
        page.rows.drain(..page.rows.len() - height);
        page.rows[0] = "⋮".into();
    }
    page.rows
}

struct Page {
    rows: Vec<String>,
    column: usize,
    width: usize,
    height: usize,
    colour: bool,
}

impl Page {
    fn new_row(&mut self, depth: usize) {
        self.column = (depth * 2).min(self.width / 2);
        self.rows.push(" ".repeat(self.column));
    }

    /// Writes `text`, wrapping it ourselves so that the number of rows is known.
    fn put(&mut self, text: &str, style: Style, depth: usize) {
        let style = if self.colour { style } else { PLAIN };
        let mut piece = String::new();
        for c in printable(text).chars() {
            let width = c.width().unwrap_or(0);
            if self.column + width > self.width {
                self.flush(&mut piece, style);
                self.new_row(depth + 1);
            }
            piece.push(c);
            self.column += width;
        }
        self.flush(&mut piece, style);
    }

    fn flush(&mut self, piece: &mut String, style: Style) {
        if let Some(row) = self.rows.last_mut() {
            let _ = write!(row, "{style}{}{style:#}", std::mem::take(piece));
        }
    }

    fn value(&mut self, node: Node<'_>, depth: usize) {
        match node.kind() {
            Kind::Array => self.container(node, depth, ["[", "]"]),
            Kind::Object => self.container(node, depth, ["{", "}"]),
            Kind::String => self.string(node, depth),
            _ => self.put(&node.to_string(), LITERAL, depth),
        }
    }

    fn string(&mut self, node: Node<'_>, depth: usize) {
        // Only the end can be on the screen, even if every character takes four bytes.
        let text = node.as_str().unwrap_or_default();
        let visible = self.width.saturating_mul(self.height).saturating_mul(4);
        let quoted = Quoted(&text[text.floor_char_boundary(text.len().saturating_sub(visible))..])
            .to_string();
        if node.is_done() {
            self.put(&quoted, STRING, depth);
        } else {
            self.put(&format!("{}▌", &quoted[..quoted.len() - 1]), GROWING, depth);
        }
    }

    fn container(&mut self, node: Node<'_>, depth: usize, [open, close]: [&str; 2]) {
        self.put(open, PLAIN, depth);
        let count = node.len();
        // Each child takes a row at least, so the earlier ones cannot be on the screen.
        for (index, child) in node
            .children()
            .enumerate()
            .skip(count.saturating_sub(self.height))
        {
            self.new_row(depth + 1);
            if let Some(key) = child.key() {
                self.put(&Quoted(key).to_string(), KEY, depth + 1);
                self.put(": ", PLAIN, depth + 1);
            }
            self.value(child, depth + 1);
            self.put(if index + 1 < count { "," } else { "" }, PLAIN, depth + 1);
        }
        if !node.is_done() && node.last().is_none_or(Node::is_done) {
            self.put(" ▌", GROWING, depth + 1);
        }
        if count > 0 {
            self.new_row(depth);
        }
        self.put(close, if node.is_done() { PLAIN } else { FAINT }, depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_growing_field_is_marked() {
        let rows = rows(
            &jsondrip::parse_partial(r#"{"a": [1], "b": "He"#),
            40,
            10,
            false,
        );
        assert_eq!(
            rows,
            ["{", "  \"a\": [", "    1", "  ],", "  \"b\": \"He▌", "}"]
        );
    }

    #[test]
    fn a_tall_or_wide_value_shows_its_end_within_the_window() {
        let text = format!("[{}\"{}", "1,".repeat(500), "語".repeat(12));
        assert_eq!(
            rows(&jsondrip::parse_partial(&text), 20, 5, false),
            ["⋮", "  1,", "  \"語語語語語語語語", "    語語語語▌", "]"]
        );
    }

    #[test]
    fn control_characters_never_reach_the_terminal() {
        let snapshot = jsondrip::parse_partial("{\"\u{1b}[2J\": \"\u{7}\u{9b}\u{202e}\r");
        assert_eq!(
            rows(&snapshot, 80, 10, false)[1],
            r#"  "\u001b[2J": "\u0007\u009b\u202e\r▌"#
        );
    }
}
