//! What is wanted of a reply, and how the answer is packed in it.

use super::plain::TextLimits;
use crate::parse::{AnyDocument, Judge, ambiguous};
use crate::problem::Finding;
use crate::provider::rewrite::WRAPPER;
use crate::schema::{Edited, Rules, SchemaJudge};
use crate::value::{Kind, Node, Snapshot};
use crate::{Document, Error, ErrorKind, Options, Parser, Schema, ToolCall};

#[derive(Clone, Default)]
pub(super) struct Plan {
    pub options: Options,
    /// `None` takes any JSON.
    pub judge: Option<SchemaJudge>,
    /// The answer is the text itself.
    pub plain: Option<TextLimits>,
    /// An answer in the text comes inside a one-member object.
    pub is_wrapped: bool,
    /// The functions that were offered. With none, a call of any name is read as it is.
    pub tools: Vec<Function>,
    /// Each call is one item of the answer.
    pub calls_are_items: bool,
}

/// How a call of one function becomes a value.
#[derive(Clone)]
pub(super) struct Function {
    pub name: String,
    /// The arguments are a one-member object around the real ones.
    pub is_wrapped: bool,
    pub variant: Variant,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "http"), expect(dead_code))]
pub(super) enum Variant {
    /// The arguments are the value.
    Whole,
    /// The value is an object with the arguments under this key.
    Keyed(String),
    /// The value is this string.
    Unit(String),
}

impl Plan {
    pub fn new(schema: Option<&Schema>, rules: Rules) -> Self {
        let judge = schema
            .filter(|schema| !schema.is_any())
            .map(|schema| SchemaJudge::new(schema.clone(), rules));
        let expect_string = judge.as_ref().is_some_and(SchemaJudge::wants_string);
        Self {
            options: Options {
                expect_string,
                ..rules.options
            },
            judge,
            ..Self::default()
        }
    }

    pub fn function(&self, call: &ToolCall) -> Option<&Function> {
        self.tools
            .iter()
            .find(|function| function.name == call.name)
    }

    /// The answer in a reply's text, all of which `parser` has read.
    #[inline]
    pub fn conclude(&self, parser: &mut Parser, is_wrapped: bool) -> Result<Document, Error> {
        match &self.judge {
            Some(judge) if is_wrapped => parser.conclude(&Unwrapping(judge)),
            Some(judge) => parser.conclude(judge),
            None => parser.conclude(&AnyDocument),
        }
    }

    /// The answer in the text of a reply that was to make a call. Some servers pass a call on as text,
    /// and some ignore the functions, so that the model writes only the arguments.
    pub fn conclude_written_calls(&self, parser: &mut Parser) -> Result<Document, Error> {
        let as_answer = self.conclude(parser, false);
        let offered = |name: &str| self.tools.iter().any(|function| function.name == name);
        if !parser.words_around_calls().all(offered) {
            let names: Vec<&str> = self
                .tools
                .iter()
                .map(|function| function.name.as_str())
                .collect();
            let error = Error::new(ErrorKind::NoJson, "the reply makes no call")
                .with_finding(Finding::NoCall(&names));
            return Err(as_answer.err().unwrap_or(error));
        }
        let mut names = parser.words_around_calls();
        let documents = parser
            .ended_documents(0)
            .map(|(value, is_whole)| value.root().filter(|_| is_whole));
        let calls: Option<Vec<Vec<ToolCall>>> = documents
            .map(|document| match (document?, names.next()) {
                (arguments, Some(name)) => Some(vec![call_of(name, arguments)?]),
                (list, None) if list.kind() == Kind::Array => list
                    .children()
                    .map(|call| self.written_call(call))
                    .collect(),
                (call, None) => Some(vec![self.written_call(call)?]),
            })
            .collect();
        let is_cut = as_answer
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Truncated);
        match calls
            .map(|calls| calls.concat())
            .filter(|calls| !calls.is_empty() && !is_cut)
        {
            Some(calls) => self.conclude_calls(&calls),
            None => as_answer,
        }
    }

    fn written_call(&self, node: Node<'_>) -> Option<ToolCall> {
        let arguments = self.judge.as_ref()?.call_arguments(node)?;
        call_of(arguments.parent()?.get("name")?.as_str()?, arguments)
    }

    /// The answer in a reply's calls.
    pub fn conclude_calls(&self, calls: &[ToolCall]) -> Result<Document, Error> {
        let mut values = calls
            .iter()
            .map(|call| self.value_of(call))
            .collect::<Result<Vec<_>, _>>()?;
        let wants_list = self.judge.as_ref().is_some_and(SchemaJudge::wants_list);
        let are_items =
            self.calls_are_items || (self.tools.is_empty() && wants_list && values.len() > 1);
        let written = if are_items {
            Edited::List(values.into_iter().map(Edited::Whole).collect()).to_document()
        } else if values.windows(2).all(|pair| pair[0].value == pair[1].value)
            && calls.iter().all(|call| call.name == calls[0].name)
        {
            values.swap_remove(0)
        } else {
            return Err(ambiguous(
                "the reply makes several different calls",
                Finding::SeveralCalls,
            ));
        };
        let Some(judge) = &self.judge else {
            return Ok(written);
        };
        let mut document = judge
            .accept(&written.value)
            .ok_or_else(|| judge.reject(&written.value))?;
        document.repairs.splice(..0, written.repairs);
        Ok(document)
    }

    fn value_of(&self, call: &ToolCall) -> Result<Document, Error> {
        let function = self.function(call);
        if function.is_none() && !self.tools.is_empty() {
            let names: Vec<&str> = self
                .tools
                .iter()
                .map(|function| function.name.as_str())
                .collect();
            return Err(Error::new(
                ErrorKind::Invalid,
                "the reply calls a function that was not offered",
            )
            .with_finding(Finding::UnknownFunction(&names)));
        }
        let mut parser = Parser::with_options(self.options);
        parser.push(call.arguments_json())?;
        let mut arguments = parser.conclude(&AnyDocument)?;
        // A copy would hide a repeated key from the judge.
        let conflict = arguments
            .root()
            .conflicts()
            .next()
            .filter(|_| self.judge.is_some() && !self.options.strict);
        if let Some(repeat) = conflict {
            return Err(
                Error::new(ErrorKind::Ambiguous, "the call gives one key two values")
                    .with_problems([Finding::RepeatedKey.about(repeat)])
                    .with_partial(arguments.value.clone()),
            );
        }
        let Some(function) = function else {
            return Ok(arguments);
        };
        if function.is_wrapped {
            arguments.value = unwrapped(&arguments.value);
        }
        Ok(match &function.variant {
            Variant::Whole => arguments,
            Variant::Keyed(key) => {
                Edited::Object(vec![(key, Edited::Whole(arguments))]).to_document()
            }
            Variant::Unit(name) => Edited::Scalar(Kind::String, name.into()).to_document(),
        })
    }
}

fn call_of(name: &str, arguments: Node<'_>) -> Option<ToolCall> {
    let json = arguments
        .as_str()
        .map_or_else(|| arguments.to_string(), str::to_owned);
    // Writing the arguments out would hide a repeated key.
    arguments
        .conflicts()
        .next()
        .is_none()
        .then(|| ToolCall::new("", name, json))
}

/// The value inside the wrapper. A server that ignored the schema gives it bare.
fn unwrapped(value: &Snapshot) -> Snapshot {
    let is_alone = |_: &Node<'_>| {
        value
            .root()
            .is_some_and(|root| root.len() == 1 && root.conflicts().next().is_none())
    };
    value
        .get(WRAPPER)
        .filter(is_alone)
        .map_or_else(|| value.clone(), Node::to_snapshot)
}

/// Judges what is inside the wrapper.
struct Unwrapping<'a>(&'a SchemaJudge);

impl Judge for Unwrapping<'_> {
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        self.0.accept(&unwrapped(value))
    }

    fn reject(&self, value: &Snapshot) -> Error {
        self.0.reject(&unwrapped(value))
    }

    fn resembles(&self, value: Node<'_>) -> Option<bool> {
        self.0.resembles(value.get(WRAPPER).unwrap_or(value))
    }

    fn declares(&self, key: &str) -> Option<bool> {
        self.0
            .declares(key)
            .map(|is_declared| is_declared || key == WRAPPER)
    }

    fn member(&self, text: &str) -> Option<Document> {
        self.0.member(text)
    }

    fn join(&self, lines: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        self.0.join(lines)
    }
}
