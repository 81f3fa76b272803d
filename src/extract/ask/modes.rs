//! The ways of asking for a shape, best first.

use std::sync::Arc;

use serde_json::Value;

use super::functions::{Offer, variants};
use super::sketch::sketch;
use super::{AnswerKind, Task};
use crate::extract::plan::{Function, Plan, Variant};
use crate::provider::rewrite::{Dialect, Rewritten, identifier, merged, rewrite};
use crate::schema::Rules;
use crate::{Error, ErrorKind, Format, Protocol, Schema, Tool};

/// How the provider is asked for the shape. The reply is validated here in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// The best of the others that the provider has, stepping down if the server turns it down.
    #[default]
    Auto,
    /// The provider's own schema output.
    Native,
    /// The provider's JSON mode, with the shape in the prompt.
    Json,
    /// A function call whose arguments are the answer. An enum's variants are separate functions.
    Tool,
    /// The shape in the prompt alone, which works with any model.
    Prompt,
}

/// How the prompt describes the shape.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// A line for each key, with its type, limits and description.
    #[default]
    Sketch,
    /// The JSON Schema itself. Small models tend to echo it, and [`History::Auto`](crate::History::Auto) then asks with the sketch.
    Schema,
    /// An example. Small models tend to copy it.
    Example(Value),
}

/// One way of asking.
pub(super) struct Method {
    pub mode: Mode,
    pub format: Format,
    pub plan: Arc<Plan>,
    /// What to add to the user's last message.
    pub instruction: Option<String>,
    /// The shape in words, for a model that turns out not to have been shown it.
    pub reminder: String,
    /// What to ask instead, if `instruction` holds the schema and the model echoes it.
    pub sketch: Option<String>,
}

impl Task {
    /// The ways to try, in order.
    pub(super) fn ladder(
        &self,
        protocol: Option<Protocol>,
        reads_schemas: bool,
    ) -> Result<Vec<Method>, Error> {
        let schema = match &self.kind {
            AnswerKind::Text(limits) => {
                let most = [
                    (limits.max_words, "words"),
                    (limits.max_chars, "characters"),
                ];
                let most: Vec<String> = most
                    .iter()
                    .filter_map(|(limit, unit)| Some(format!("at most {} {unit}", (*limit)?)))
                    .collect();
                let instruction =
                    (!most.is_empty()).then(|| format!("Answer in {}.", most.join(" and ")));
                let plan = Arc::new(Plan {
                    options: self.options,
                    plain: Some(*limits),
                    ..Plan::default()
                });
                return Ok(vec![Method {
                    mode: Mode::Prompt,
                    format: Format::Text,
                    plan,
                    instruction,
                    reminder: String::new(),
                    sketch: None,
                }]);
            }
            AnswerKind::Json(schema) => schema.clone()?,
        };
        let builder = MethodBuilder {
            task: self,
            protocol,
            reads_schemas,
            schema: if self.no_extra_keys {
                schema.no_extra_keys()?
            } else {
                schema
            },
        };
        let has_schema = !builder.schema.is_any();
        // Some models turn a forced call down, and take one that the prompt asks for.
        let tools = || {
            [true, false]
                .into_iter()
                .filter(|&forced| !forced || protocol != Some(Protocol::Ollama))
                .filter_map(|forced| builder.tool(forced))
        };
        let json = || {
            (protocol != Some(Protocol::Anthropic))
                .then(|| builder.in_prompt(Mode::Json, Format::Json))
        };
        let prompt = || builder.in_prompt(Mode::Prompt, Format::Text);
        let ladder: Vec<Method> = match (self.mode, protocol) {
            (Mode::Prompt, _) | (Mode::Auto, None) => vec![prompt()],
            (Mode::Json, _) => vec![json().unwrap_or_else(prompt)],
            (Mode::Native, _) => builder.native().into_iter().collect(),
            (Mode::Tool, _) => tools().collect(),
            // OpenAI's JSON mode gives only objects.
            (Mode::Auto, Some(protocol)) => {
                let takes_json = builder
                    .schema
                    .json()
                    .get("type")
                    .is_some_and(|name| name == "object")
                    || !is_openai(protocol);
                let tool = tools().take(usize::from(has_schema && protocol != Protocol::Ollama));
                let native = has_schema.then(|| builder.native()).flatten();
                native
                    .into_iter()
                    .chain(tool)
                    .chain(json().filter(|_| takes_json))
                    .chain([prompt()])
                    .collect()
            }
        };
        let unsayable = || {
            Error::new(
                ErrorKind::Usage,
                "this provider's native mode cannot take this schema, which is recursive or has maps, tuples or untyped values",
            )
        };
        if ladder.is_empty() {
            Err(unsayable())
        } else {
            Ok(ladder)
        }
    }
}

fn is_openai(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::OpenAiChat | Protocol::OpenAiResponses)
}

struct MethodBuilder<'a> {
    task: &'a Task,
    protocol: Option<Protocol>,
    reads_schemas: bool,
    schema: Schema,
}

impl MethodBuilder<'_> {
    fn shape_in_words(&self) -> String {
        match &self.task.shape {
            Shape::Example(example) => {
                format!(
                    "Reply with only JSON shaped like this example, with your own values:\n{example}"
                )
            }
            _ if self.schema.is_any() => "Reply with only JSON.".into(),
            Shape::Sketch => self.sketch(),
            Shape::Schema => format!(
                "Reply with only JSON that matches this JSON Schema:\n{}",
                self.schema.json()
            ),
        }
    }

    fn sketch(&self) -> String {
        format!("Reply with only {}", sketch(self.schema.json()))
    }

    fn plan(&self, null_means_absent: bool) -> Plan {
        Plan::new(
            Some(&self.schema),
            Rules {
                options: self.task.options,
                null_means_absent,
            },
        )
    }

    fn method(
        &self,
        mode: Mode,
        format: Format,
        plan: Plan,
        instruction: Option<String>,
    ) -> Method {
        let sketch =
            (self.task.shape == Shape::Schema && mode != Mode::Tool).then(|| self.sketch());
        Method {
            mode,
            format,
            plan: Arc::new(plan),
            instruction,
            reminder: self.shape_in_words(),
            sketch,
        }
    }

    fn in_prompt(&self, mode: Mode, format: Format) -> Method {
        self.method(mode, format, self.plan(false), Some(self.shape_in_words()))
    }

    /// `part` in the provider's strict subset if it fits there, and else as it is. Says which.
    fn rewritten(&self, part: &Value, is_tool: bool) -> Option<(Rewritten, bool)> {
        let root = self.schema.json();
        let (strict, loose, needs_object) = match self.protocol {
            Some(Protocol::OpenAiChat | Protocol::OpenAiResponses) => {
                (Some(Dialect::OpenAi), Some(Dialect::Plain), true)
            }
            Some(Protocol::Anthropic) => (
                Some(Dialect::Anthropic),
                is_tool.then_some(Dialect::Plain),
                true,
            ),
            Some(Protocol::Gemini) => (None, Some(Dialect::Gemini), is_tool),
            Some(Protocol::Ollama) if is_tool => (None, Some(Dialect::Inlined), true),
            Some(Protocol::Ollama) | None => (None, Some(Dialect::Plain), is_tool),
        };
        let attempt = |dialect: Option<Dialect>, is_strict| {
            Some((rewrite(root, part, dialect?, needs_object)?, is_strict))
        };
        attempt(strict, true).or_else(|| attempt(loose, false))
    }

    fn makes_optionals_null(&self, is_strict: bool) -> bool {
        is_strict && self.protocol.is_some_and(is_openai)
    }

    fn whole(&self) -> Offer {
        Offer {
            name: identifier(self.schema.name().unwrap_or_default(), "answer"),
            description: self.schema.description().map(str::to_owned),
            parameters: Value::Null,
            variant: Variant::Whole,
        }
    }

    fn native(&self) -> Option<Method> {
        let (Rewritten { schema, is_wrapped }, strict) =
            self.rewritten(self.schema.json(), false)?;
        let Offer {
            name, description, ..
        } = self.whole();
        let plan = Plan {
            is_wrapped,
            ..self.plan(self.makes_optionals_null(strict))
        };
        let instruction = (!self.reads_schemas || self.task.shape != Shape::Sketch)
            .then(|| self.shape_in_words());
        Some(self.method(
            Mode::Native,
            Format::Schema(Tool {
                name,
                description,
                schema,
                strict,
            }),
            plan,
            instruction,
        ))
    }

    fn tool(&self, forced: bool) -> Option<Method> {
        let root = self.schema.json();
        let of_items = merged(root, root, 0)
            .get("items")
            .and_then(|item| variants(root, item));
        let calls_are_items = of_items.is_some();
        let offers = of_items
            .or_else(|| variants(root, root))
            .unwrap_or_else(|| vec![self.whole()]);
        let (mut tools, mut functions) = (Vec::new(), Vec::new());
        for Offer {
            name,
            description,
            parameters,
            variant,
        } in offers
        {
            let (Rewritten { schema, is_wrapped }, strict) = self.rewritten(
                if parameters.is_null() {
                    root
                } else {
                    &parameters
                },
                true,
            )?;
            functions.push(Function {
                name: name.clone(),
                is_wrapped,
                variant,
            });
            tools.push(Tool {
                name,
                description,
                schema,
                strict,
            });
        }
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let how = if calls_are_items {
            "one or more calls of"
        } else {
            "one call of"
        };
        let instruction = (!forced || !self.reads_schemas)
            .then(|| format!("Answer with {how} the function {}.", names.join(" or ")));
        let null_means_absent = self.makes_optionals_null(tools.iter().any(|tool| tool.strict));
        let plan = Plan {
            tools: functions,
            calls_are_items,
            ..self.plan(null_means_absent)
        };
        Some(self.method(
            Mode::Tool,
            Format::Tools {
                tools,
                forced,
                parallel: calls_are_items,
            },
            plan,
            instruction,
        ))
    }
}
