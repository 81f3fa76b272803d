//! Values out: as JSON text with every digit kept, and through serde.

use std::fmt::{self, Write};

use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};

use super::{Kind, Node, Number, Snapshot};

/// Writes its text as a JSON string.
///
/// Every control character is escaped, also those that JSON allows, so the result is safe to print.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_quoted(self.0, f)
    }
}

#[inline]
fn write_quoted(text: &str, out: &mut impl Write) -> fmt::Result {
    // U+0080 to U+009F start with this byte.
    const C1_LEAD: u8 = 0xC2;
    const MAY_ESCAPE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte <= C1_LEAD {
            table[byte as usize] = matches!(byte, ..b' ' | b'"' | b'\\' | 0x7F | C1_LEAD);
            byte += 1;
        }
        table
    };
    out.write_char('"')?;
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| MAY_ESCAPE[byte as usize]) {
        out.write_str(&rest[..at])?;
        let mut chars = rest[at..].chars();
        match chars.next() {
            Some('"') => out.write_str("\\\"")?,
            Some('\\') => out.write_str("\\\\")?,
            Some('\n') => out.write_str("\\n")?,
            Some('\r') => out.write_str("\\r")?,
            Some('\t') => out.write_str("\\t")?,
            Some('\u{8}') => out.write_str("\\b")?,
            Some('\u{C}') => out.write_str("\\f")?,
            Some(c) if c.is_control() => write!(out, "\\u{:04x}", c as u32)?,
            other => other.map_or(Ok(()), |c| out.write_char(c))?,
        }
        rest = chars.as_str();
    }
    out.write_str(rest)?;
    out.write_char('"')
}

/// JSON is written in small pieces, and a formatter makes an indirect call for each. So they are gathered first.
struct Gathering<'a, 'f> {
    pieces: String,
    formatter: &'a mut fmt::Formatter<'f>,
}

impl Gathering<'_, '_> {
    /// `indent` is the depth so far, or `None` for one line.
    fn write_container(&mut self, node: Node<'_>, indent: Option<usize>) -> fmt::Result {
        const ENOUGH: usize = 8192;
        let is_object = node.kind() == Kind::Object;
        let inner = indent.map(|depth| depth + 1);
        self.pieces.push(if is_object { '{' } else { '[' });
        for (position, child) in node.children().enumerate() {
            if position > 0 {
                self.pieces.push(',');
            }
            self.new_line(inner);
            if is_object {
                write_quoted(child.key_text(), &mut self.pieces)?;
                self.pieces.push(':');
                self.pieces.extend(indent.map(|_| ' '));
            }
            if child.kind().is_container() {
                self.write_container(child, inner)?;
            } else {
                write_scalar(child, &mut self.pieces)?;
            }
            if self.pieces.len() >= ENOUGH {
                self.formatter.write_str(&self.pieces)?;
                self.pieces.clear();
            }
        }
        self.new_line(indent.filter(|_| !node.is_empty()));
        self.pieces.write_char(if is_object { '}' } else { ']' })
    }

    #[inline]
    fn new_line(&mut self, indent: Option<usize>) {
        if let Some(depth) = indent {
            self.pieces.push('\n');
            self.pieces.extend(std::iter::repeat_n(' ', 2 * depth));
        }
    }
}

#[inline]
fn write_scalar(node: Node<'_>, out: &mut impl Write) -> fmt::Result {
    match node.kind() {
        Kind::String => write_quoted(node.text(), out),
        _ => out.write_str(node.text()),
    }
}

/// Writes JSON, with every number's own digits. `{:#}` indents it.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.kind().is_container() {
            return write_scalar(*self, f);
        }
        let indent = f.alternate().then_some(0);
        let mut json = Gathering {
            pieces: String::with_capacity(512),
            formatter: f,
        };
        json.write_container(*self, indent)?;
        json.formatter.write_str(&json.pieces)
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Serde has no type for digits, so a number goes out as a `u64`, an `i64` or the nearest `f64`.
impl Serialize for Number<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_primitive().map_err(S::Error::custom)? {
            Primitive::Unsigned(number) => serializer.serialize_u64(number),
            Primitive::Negative(number) => serializer.serialize_i64(number),
            Primitive::Float(number) => serializer.serialize_f64(number),
        }
    }
}

/// A number as serde sees it.
pub(super) enum Primitive {
    Unsigned(u64),
    Negative(i64),
    Float(f64),
}

impl Number<'_> {
    #[inline]
    pub(super) fn to_primitive(self) -> Result<Primitive, &'static str> {
        if let Some(number) = self.as_u64() {
            Ok(Primitive::Unsigned(number))
        } else if let Some(number @ ..0) = self.as_i64() {
            Ok(Primitive::Negative(number))
        } else {
            // `-0` comes here too, and keeps its sign.
            self.as_f64()
                .map(Primitive::Float)
                .ok_or("the number is too large")
        }
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.kind() {
            Kind::Null => serializer.serialize_unit(),
            Kind::Bool => serializer.serialize_bool(self.as_bool() == Some(true)),
            Kind::Number => Number::new(self.text()).serialize(serializer),
            Kind::String => serializer.serialize_str(self.text()),
            Kind::Array => {
                let mut list = serializer.serialize_seq(Some(self.len()))?;
                self.children()
                    .try_for_each(|item| list.serialize_element(&item))?;
                list.end()
            }
            Kind::Object => {
                let mut map = serializer.serialize_map(Some(self.len()))?;
                self.members()
                    .try_for_each(|(key, value)| map.serialize_entry(key, &value))?;
                map.end()
            }
        }
    }
}

impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.root() {
            Some(root) => root.serialize(serializer),
            None => serializer.serialize_unit(),
        }
    }
}
