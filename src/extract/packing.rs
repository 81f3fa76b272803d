//! What is wanted of a reply, and how the answer is packed in it.

use std::sync::Arc;

use super::judges::{AsWritten, Unwrapping, unwrapped};
use super::plain::TextLimits;
use crate::parse::{AnyDocument, Judge, ambiguous};
use crate::problem::Finding;

use crate::schema::{Edited, Rules, SchemaJudge};
use crate::value::{Kind, Node, Quoted};
use crate::{Document, Error, ErrorKind, Options, Parser, RepairKind, Reply, Schema, ToolCall};

#[derive(Clone, Default)]
pub(super) struct Plan {
    pub options: Options,
    /// `None` takes any JSON.
    pub judge: Option<SchemaJudge>,
    /// The answer is the text itself.
    pub plain: Option<TextLimits>,
    /// An answer in the text comes inside a one-member object.
    pub is_wrapped: bool,
    pub calls: Calls,
    pub standard: Standard,
    /// In an agent's turn, the plan for a reply that makes calls. The rest is then for a reply that makes none.
    pub tools: Option<Arc<Plan>>,
}

/// What a document must be to be taken from a reply.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Standard {
    #[default]
    Valid,
    /// Meant as the answer. It is taken as it was written, to be mended or continued.
    Meant,
    /// Any list or object, taken as it was written. The answer that it is put into is judged.
    Part,
}

/// What a reply's tool calls are to the answer.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "ask"), expect(dead_code))]
pub(super) enum Calls {
    /// Someone else asked, so a call of any name is read as it is.
    #[default]
    Any,
    /// None was asked for. A gateway may still give native output as a call with the schema's name.
    Unasked(Option<Function>),
    /// The answer is one call of these.
    One(Vec<Function>),
    /// Each call is one item of the answer.
    Items(Vec<Function>),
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
#[cfg_attr(not(feature = "ask"), expect(dead_code))]
pub(super) enum Variant {
    /// The arguments are the value.
    Whole,
    /// The value is an object with the arguments under this key.
    Keyed(String),
    /// The value is the arguments, with this key set to this name.
    Tagged(String, String),
    /// The value is this string.
    Unit(String),
}

impl Variant {
    /// The JSON that stands before and after the arguments in the value, if they are part of it.
    pub fn brackets(&self) -> Option<(String, &'static str)> {
        match self {
            Self::Whole | Self::Tagged(..) => Some((String::new(), "")),
            Self::Keyed(key) => Some((format!("{{{}:", Quoted(key)), "}")),
            Self::Unit(_) => None,
        }
    }

    /// What opens the value whose arguments start with `start`, and the part of `start` that follows that.
    pub fn before<'a>(&self, start: &'a str) -> (String, &'a str) {
        match (self, start.trim_start().strip_prefix('{')) {
            (Self::Tagged(key, name), Some(rest)) => {
                (format!("{{{}:{},", Quoted(key), Quoted(name)), rest)
            }
            _ => (self.brackets().unwrap_or_default().0, start),
        }
    }

    /// The value, once the arguments are whole. `None` if they name another variant than the function does.
    fn value(&self, arguments: Document) -> Option<Document> {
        Some(match self {
            Self::Tagged(key, name)
                if arguments.root().kind() == Kind::Object
                    && arguments.root().get(key).is_none() =>
            {
                let tag = (key.as_str(), Edited::Scalar(Kind::String, name.into()));
                let members = arguments
                    .root()
                    .members()
                    .map(|(key, value)| (key, Edited::Same(value)));
                let value = Edited::Object([tag].into_iter().chain(members).collect())
                    .to_document()
                    .value;
                Document { value, ..arguments }
            }
            Self::Whole | Self::Tagged(..) => self
                .arguments(arguments.root())
                .is_some()
                .then_some(arguments)?,
            Self::Keyed(key) => Edited::Object(vec![(key, Edited::Whole(arguments))]).to_document(),
            Self::Unit(name) => Edited::Scalar(Kind::String, name.into()).to_document(),
        })
    }

    /// The part of `value` that its arguments gave. `None` if it is of another variant.
    pub fn arguments<'a>(&self, value: Node<'a>) -> Option<Node<'a>> {
        let is_named = |tag: Node<'_>, name: &str| {
            tag.as_str()
                .is_some_and(|tag| tag.eq_ignore_ascii_case(name))
        };
        match self {
            Self::Whole => Some(value),
            Self::Tagged(key, name) => value
                .get(key)
                .is_none_or(|tag| is_named(tag, name))
                .then_some(value),
            Self::Keyed(key) => value.get(key),
            Self::Unit(name) => is_named(value, name).then_some(value),
        }
    }
}

/// How a call of any function is read when someone else asked.
static AS_IT_IS: Function = Function {
    name: String::new(),
    is_wrapped: false,
    variant: Variant::Whole,
};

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

    fn offered(&self) -> &[Function] {
        match &self.calls {
            Calls::Any | Calls::Unasked(_) => &[],
            Calls::One(functions) | Calls::Items(functions) => functions,
        }
    }

    fn offered_names(&self) -> Vec<&str> {
        self.offered()
            .iter()
            .map(|function| function.name.as_str())
            .collect()
    }

    /// `None` if no such function was offered.
    pub fn function(&self, call: &ToolCall) -> Option<&Function> {
        match &self.calls {
            Calls::Any => Some(&AS_IT_IS),
            Calls::Unasked(own) => own.as_ref().filter(|own| own.name == call.name),
            _ => self
                .offered()
                .iter()
                .find(|function| function.name == call.name),
        }
    }

    pub fn calls_are_items(&self) -> bool {
        matches!(self.calls, Calls::Items(_))
    }

    /// Whether a call may be the whole answer or one item of it, which only the end can tell.
    pub fn calls_may_be_items(&self) -> bool {
        matches!(self.calls, Calls::Any) && self.judge.as_ref().is_some_and(SchemaJudge::wants_list)
    }

    /// Whether an answer's own closer shows that none of it is missing.
    pub fn shows_its_own_end(&self, answer: &Document, reply: &Reply) -> bool {
        let has_whole_calls = self.tools.is_none()
            && !self.calls_are_items()
            && !self.calls_may_be_items()
            && reply
                .tool_calls
                .iter()
                .all(|call| !call.arguments.is_empty());
        self.plain.is_none()
            && answer.root().kind().is_container()
            && (reply.tool_calls.is_empty() || has_whole_calls)
    }

    /// The plan for the calls of an agent's turn, if `reply` makes any.
    pub fn for_calls(&self, reply: &Reply) -> Option<&Self> {
        self.tools
            .as_deref()
            .filter(|_| !reply.tool_calls.is_empty())
    }

    /// In an agent's turn, makes calls of a text that is nothing but calls of its tools. Some servers pass them on so.
    pub fn take_written_calls(&self, reply: &mut Reply) {
        let Some(tools) = self
            .tools
            .as_deref()
            .filter(|_| reply.tool_calls.is_empty())
        else {
            return;
        };
        let mut parser = Parser::with_options(tools.options);
        let ended = parser
            .push(&reply.text[reply.answer_start..])
            .and_then(|()| parser.conclude(&AnyDocument));
        let is_whole = !ended.is_err_and(|error| error.kind() != ErrorKind::Ambiguous);
        let calls = (is_whole && tools.is_only_calls(&parser))
            .then(|| tools.written_calls(&parser))
            .flatten();
        if let Some(calls) =
            calls.filter(|calls| calls.iter().all(|call| tools.function(call).is_some()))
        {
            reply.replace_text_with(calls);
        }
    }

    /// The JSON answer in a reply that has ended. `parser` has read its text, unless it makes calls.
    pub fn conclude_reply(&self, reply: &Reply, parser: &mut Parser) -> Result<Document, Error> {
        match (&reply.tool_calls[..], self.offered()) {
            ([], []) => self.conclude(parser, self.is_wrapped),
            ([], _) => self.conclude_written_calls(parser),
            (calls, _) => self.conclude_calls(calls),
        }
    }

    /// The answer in a reply's text, all of which `parser` has read.
    #[inline]
    pub fn conclude(&self, parser: &mut Parser, is_wrapped: bool) -> Result<Document, Error> {
        self.with_judge(is_wrapped, |judge| parser.conclude(judge))
    }

    #[inline]
    pub fn with_judge<R>(&self, is_wrapped: bool, work: impl FnOnce(&dyn Judge) -> R) -> R {
        let judge: &dyn Judge = match (&self.judge, self.standard) {
            (_, Standard::Part) => &AsWritten(None),
            (Some(judge), Standard::Meant) => &AsWritten(Some(judge)),
            (Some(judge), Standard::Valid) => judge,
            (None, _) => return work(&AnyDocument),
        };
        if is_wrapped {
            work(&Unwrapping(judge))
        } else {
            work(judge)
        }
    }

    /// This plan, for taking an answer that is not valid or not whole.
    pub fn for_draft(&self) -> Self {
        let standard = if self.standard == Standard::Part {
            Standard::Part
        } else {
            Standard::Meant
        };
        Self {
            standard,
            ..self.clone()
        }
    }

    /// The answer so far in a reply that was cut off. `parser` has read it.
    pub fn unfinished(&self, reply: &Reply, parser: &Parser, is_wrapped: bool) -> Option<Document> {
        let mut draft = self.with_judge(is_wrapped, |judge| parser.unfinished(judge))?;
        if draft
            .repairs
            .iter()
            .any(|repair| repair.kind == RepairKind::JsonLines)
        {
            draft.value = Edited::open_list(draft.root().children());
        } else if draft.value.is_done() && self.standard != Standard::Part {
            // What was cut off may have been about to take it back.
            return None;
        }
        let is_packed_as_asked = match reply.tool_calls.len() {
            0 => self.offered().is_empty() || parser.text().trim_start().starts_with(['{', '[']),
            calls => calls == 1 || self.calls_are_items(),
        };
        is_packed_as_asked.then_some(draft)
    }

    /// The answer in the text of a reply that was to make a call. Some servers pass a call on as text,
    /// and some ignore the functions, so that the model writes only the arguments.
    fn conclude_written_calls(&self, parser: &mut Parser) -> Result<Document, Error> {
        let as_answer = self.conclude(parser, false);
        let offered = self.offered_names();
        let is_only_call = self.is_only_calls(parser);
        match as_answer {
            Err(error) if !is_only_call && error.kind() != ErrorKind::NoJson => return Err(error),
            _ if !is_only_call || parser.text().trim().is_empty() => {
                return Err(Error::new(ErrorKind::NoJson, "the reply makes no call")
                    .with_finding(Finding::NoCall(&offered)));
            }
            _ => {}
        }
        let is_cut = as_answer
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Truncated);
        match self.written_calls(parser).filter(|_| !is_cut) {
            Some(calls) => self.conclude_calls(&calls),
            None => as_answer,
        }
    }

    /// Whether no word but the name of a function stands around the documents that `parser` has read.
    fn is_only_calls(&self, parser: &Parser) -> bool {
        let offered = self.offered_names();
        parser
            .words_around_calls()
            .all(|word| offered.contains(&word))
    }

    /// The calls, if each document that `parser` has read is one or a list of them.
    fn written_calls(&self, parser: &Parser) -> Option<Vec<ToolCall>> {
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
        Some(calls?.concat()).filter(|calls| !calls.is_empty())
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
        let are_items = self.calls_are_items() || (self.calls_may_be_items() && values.len() > 1);
        let written = if are_items {
            Edited::List(values.into_iter().map(Edited::Whole).collect()).to_document()
        } else if values.array_windows().all(|[a, b]| a.value == b.value)
            && calls.iter().all(|call| call.name == calls[0].name)
        {
            values.swap_remove(0)
        } else {
            return Err(ambiguous(
                "the reply makes several different calls",
                Finding::SeveralCalls,
            ));
        };
        let mut document = self.with_judge(false, |judge| {
            judge
                .accept(&written.value)
                .ok_or_else(|| judge.reject(&written.value))
        })?;
        document.repairs.splice(..0, written.repairs);
        Ok(document)
    }

    fn value_of(&self, call: &ToolCall) -> Result<Document, Error> {
        let function = self.function(call).ok_or_else(|| {
            Error::new(
                ErrorKind::Invalid,
                "the reply calls a function that was not offered",
            )
            .with_finding(Finding::UnknownFunction(&self.offered_names()))
        })?;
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
        if function.is_wrapped {
            arguments.value = unwrapped(&arguments.value);
        }
        // Dropping them could widen what the call does.
        if matches!(function.variant, Variant::Unit(_))
            && arguments.root().children().next().is_some()
        {
            return Err(Error::new(
                ErrorKind::Invalid,
                "the call has arguments, and its function takes none",
            )
            .with_finding(Finding::UnwantedArguments(&function.name)));
        }
        function.variant.value(arguments).ok_or_else(|| {
            ambiguous(
                "the call's arguments name another function",
                Finding::UnknownFunction(&self.offered_names()),
            )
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
