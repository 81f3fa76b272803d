//! Reading a scalar as one of another type or spelling.

use super::{Coercer, Parent};
use crate::RepairKind;
use crate::parse::is_number;
use crate::schema::edited::Edited;
use crate::schema::shape::{ShapeId, Types, ValueShape};
use crate::schema::spelling::changes_short_name;
use crate::value::{Kind, Node};

impl<'s> Coercer<'s> {
    /// Reads a string that breaks the rules for strings in its place as a number or a boolean.
    #[cold]
    pub(super) fn as_other_scalar<'a>(
        &mut self,
        string: Node<'a>,
        id: ShapeId,
    ) -> Option<Edited<'a>> {
        let readings: Vec<_> = scalar_readings(self.shape(id), string.text()).collect();
        if readings.is_empty() || !string.is_done() || self.compiled.is_valid(id, string) {
            None
        } else {
            self.only_valid(readings, id)
        }
    }

    /// A number as a string, unless its text is lost: `+4915` is a telephone number, and `0x1F` a code.
    pub(super) fn digits<'a>(&self, number: Node<'a>, id: ShapeId) -> Option<Edited<'a>> {
        let is_wanted = self.shape(id).types.has(Kind::String) && !number.is_respelled();
        is_wanted.then(|| {
            Edited::Scalar(Kind::String, number.text().into()).coerced(RepairKind::NumberToString)
        })
    }

    pub(super) fn string_readings<'a>(
        &mut self,
        text: &'a str,
        id: ShapeId,
        parent: Parent,
    ) -> Vec<Edited<'a>>
    where
        's: 'a,
    {
        let shape = self.shape(id);
        let respelled = |name: &'s str| {
            Edited::Scalar(Kind::String, name.into()).coerced(RepairKind::EnumSpelling)
        };
        let mut readings: Vec<Edited<'a>> = shape
            .names_like(text)
            .filter(|name| !changes_short_name(text, name))
            .map(respelled)
            .collect();
        readings.extend(scalar_readings(shape, text));
        readings.extend(self.embedded(text, id, parent));
        readings
    }
}

/// The number or boolean that `text` spells, if `shape` takes one.
fn scalar_readings<'a>(
    shape: &ValueShape,
    text: &'a str,
) -> impl Iterator<Item = Edited<'a>> + use<'a> {
    let takes_fractions = shape.types.overlaps(Types::FRACTION);
    let number = (shape.types.has(Kind::Number)
        && is_number(text)
        && (takes_fractions || !may_be_thousands(text)))
    .then(|| {
        let whole = (!takes_fractions).then(|| crate::Number::new(text).to_plain_integer());
        Edited::Scalar(
            Kind::Number,
            whole.flatten().map_or(text.into(), Into::into),
        )
        .coerced(RepairKind::StringToNumber)
    });
    let flag = ["true", "false"]
        .into_iter()
        .find(|flag| shape.types.has(Kind::Bool) && flag.eq_ignore_ascii_case(text));
    number.into_iter().chain(
        flag.map(|flag| {
            Edited::Scalar(Kind::Bool, flag.into()).coerced(RepairKind::StringToBoolean)
        }),
    )
}

/// Whether the point may part thousands, as in the German `12.000`.
fn may_be_thousands(number: &str) -> bool {
    let groups = number.trim_start_matches('-').split_once('.');
    groups.is_some_and(|(first, second)| first.len() <= 3 && first != "0" && second.len() == 3)
}
