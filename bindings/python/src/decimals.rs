//! JSON for pydantic, which reads a fraction through a float even for a `Decimal`.
//!
//! A string keeps its digits. But it is other input than the model wrote, so it is used only where
//! nothing else can tell: not under a validator that sees raw input, or a union with another choice.

use std::fmt::{self, Write};

use jsondrip::{Kind, Node, Number, Problem, Quoted};

use crate::layout::{ANY, Decimals, Id, Layouts, Maker, Shape, is_container, is_integer};

/// `node` as JSON, or else the numbers that would lose digits.
pub fn exact_json(layouts: &Layouts, id: Id, node: Node<'_>) -> Result<String, Vec<Problem>> {
    if !layouts.has_decimals {
        return Ok(node.to_string());
    }
    let mut writer = Writer {
        layouts,
        json: String::new(),
        problems: Vec::new(),
    };
    let _ = writer.write(id, node, true);
    if writer.problems.is_empty() {
        Ok(writer.json)
    } else {
        Err(writer.problems)
    }
}

struct Writer<'a> {
    layouts: &'a Layouts,
    json: String,
    problems: Vec<Problem>,
}

impl Writer<'_> {
    fn write(&mut self, id: Id, node: Node<'_>, may_quote: bool) -> fmt::Result {
        let layouts = self.layouts;
        let (opener, closer) = match (layouts.shape(id), node.kind()) {
            (Shape::Made { inner, maker }, _) => {
                return self.write(
                    *inner,
                    node,
                    may_quote && !matches!(maker, Maker::Intercepted),
                );
            }
            (Shape::Union(choices), _) => {
                let chosen = layouts.choose(choices, node).unwrap_or(ANY);
                let has_rival = choices
                    .iter()
                    .any(|&id| id != chosen && self.may_take(id, node));
                return self.write(chosen, node, may_quote && !has_rival);
            }
            (
                Shape::Converted {
                    decimals: Decimals::Itself,
                    ..
                },
                Kind::Number,
            ) if may_quote && !node.as_number().is_some_and(is_integer) => {
                return write!(self.json, "\"{node}\"");
            }
            (Shape::List { .. }, Kind::Array) => ('[', ']'),
            (Shape::Record(_), Kind::Object) => ('{', '}'),
            (shape, _) => {
                if matches!(shape, Shape::Converted { decimals, .. } if *decimals != Decimals::None)
                {
                    self.refuse_long_numbers(node);
                }
                return write!(self.json, "{node}");
            }
        };
        self.json.push(opener);
        for (index, child) in node.children().enumerate() {
            if index > 0 {
                self.json.push(',');
            }
            if let Some(key) = child.key() {
                write!(self.json, "{}:", Quoted(key))?;
            }
            self.write(layouts.of_child(id, index, child), child, may_quote)?;
        }
        self.json.write_char(closer)
    }

    /// Whether pydantic might take `node` for this layout, with its numbers quoted or not.
    fn may_take(&self, id: Id, node: Node<'_>) -> bool {
        match self.layouts.shape(id) {
            Shape::Made {
                maker: Maker::Intercepted,
                ..
            }
            | Shape::Any
            | Shape::Converted { .. } => true,
            Shape::Made { inner, .. } => self.may_take(*inner, node),
            Shape::Union(choices) => choices.iter().any(|&id| self.may_take(id, node)),
            Shape::Record(record) => {
                node.kind() == Kind::Object && self.layouts.admits(record, node)
            }
            Shape::List { .. } => node.kind() == Kind::Array,
            Shape::Hidden => false,
            _ => !is_container(node),
        }
    }

    fn refuse_long_numbers(&mut self, node: Node<'_>) {
        if node.as_number().is_some_and(loses_digits) {
            let message = "Write this number in quotes, so that it keeps all its digits.";
            self.problems.push(Problem::new(node.path(), message));
        }
        node.children()
            .for_each(|child| self.refuse_long_numbers(child));
    }
}

fn loses_digits(number: Number<'_>) -> bool {
    !is_integer(number) && !number.fits_f64()
}
