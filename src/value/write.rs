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
        // U+0080 to U+009F start with this byte.
        const C1_LEAD: u8 = 0xC2;
        let may_escape = |byte: u8| byte < b' ' || matches!(byte, b'"' | b'\\' | 0x7F | C1_LEAD);
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = rest.bytes().position(may_escape) {
            f.write_str(&rest[..at])?;
            let mut chars = rest[at..].chars();
            match chars.next() {
                Some('"') => f.write_str("\\\"")?,
                Some('\\') => f.write_str("\\\\")?,
                Some('\n') => f.write_str("\\n")?,
                Some('\r') => f.write_str("\\r")?,
                Some('\t') => f.write_str("\\t")?,
                Some('\u{8}') => f.write_str("\\b")?,
                Some('\u{C}') => f.write_str("\\f")?,

                Some(c) if c.is_control() => write!(f, "\\u{:04x}", c as u32)?,
                other => other.map_or(Ok(()), |c| f.write_char(c))?,
            }
            rest = chars.as_str();
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

/// `indent` is the depth so far, or `None` for one line.
fn write_node(node: Node<'_>, indent: Option<usize>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (open, close) = match node.kind() {
        Kind::Array => ('[', ']'),
        Kind::Object => ('{', '}'),
        Kind::String => return fmt::Display::fmt(&Quoted(node.text()), f),
        _ => return f.write_str(node.text()),
    };
    let new_line = |f: &mut fmt::Formatter<'_>, indent: Option<usize>| {
        indent.map_or(Ok(()), |depth| {
            write!(f, "\n{:width$}", "", width = depth * 2)
        })
    };
    let inner = indent.map(|depth| depth + 1);
    f.write_char(open)?;
    for (position, child) in node.children().enumerate() {
        if position > 0 {
            f.write_char(',')?;
        }
        new_line(f, inner)?;
        if node.kind() == Kind::Object {
            fmt::Display::fmt(&Quoted(child.key_text()), f)?;
            f.write_str(if indent.is_some() { ": " } else { ":" })?;
        }
        write_node(child, inner, f)?;
    }
    new_line(f, indent.filter(|_| !node.is_empty()))?;
    f.write_char(close)
}

/// Writes JSON, with every number's own digits. `{:#}` indents it.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_node(*self, f.alternate().then_some(0), f)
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
