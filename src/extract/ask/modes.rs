//! The ways of asking for a shape, best first.

use std::sync::Arc;

use serde_json::Value;

use super::functions::{self, Offer, variants};
use super::sketch::sketch;
use super::{AnswerKind, Task};
use crate::extract::packing::{Calls, Function, Plan, Standard, Variant};
use crate::problem::wording;
use crate::provider::protocol::{Abilities, Dialects, JsonMode};
use crate::provider::rewrite::{Dialect, Rewritten, identifier, merged, rewrite};
use crate::schema::{Rules, SchemaJudge};
use crate::{Error, ErrorKind, Format, Mode, Part, Protocol, Schema, Tool};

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
    /// What opens the system message.
    pub system: Vec<Part>,
    /// What to add to the user's last message.
    pub instruction: Option<String>,
    /// The shape in words, for a model that turns out not to have been shown it.
    pub reminder: String,
    /// What to ask instead, if `instruction` holds the schema and the model echoes it.
    pub sketch: Option<String>,
    /// See [`Abilities::binds_reasoning`].
    pub binds_reasoning: bool,
}

impl Method {
    /// Makes this the way of asking for a follow-up to an answer that `whole` asked for.
    pub fn follow(&mut self, whole: &Self) {
        let plan = Arc::make_mut(&mut self.plan);
        plan.standard = Standard::Part;
        // The model may make its first call again, with the whole answer.
        if let (Calls::One(own), Calls::One(first)) = (&mut plan.calls, &whole.plan.calls) {
            own.extend(first.iter().cloned());
        }
    }

    /// What says whether a value is the answer, with or without a schema. `None` for plain text.
    pub fn judge(&self) -> Option<SchemaJudge> {
        let rules = Rules {
            options: self.plan.options,
            null_means_absent: false,
        };
        let any = || Some(SchemaJudge::new(Schema::of::<Value>().ok()?, rules));
        self.plan
            .judge
            .clone()
            .or_else(any)
            .filter(|_| self.plan.plain.is_none())
    }
}

impl Task {
    /// The ways to try, in order.
    pub(super) fn methods(
        &self,
        protocol: Option<Protocol>,
        reads_schemas: bool,
    ) -> Result<Vec<Method>, Error> {
        let abilities = protocol.map_or(Abilities::PLAIN, Protocol::abilities);
        if let Some(tools) = &self.tools {
            let answer = Self {
                tools: None,
                mode: Mode::Prompt,
                ..self.clone()
            }
            .methods(protocol, reads_schemas)?
            .remove(0);
            return MethodBuilder {
                task: self,
                abilities,
                reads_schemas,
                schema: tools.clone()?,
            }
            .turns(&answer);
        }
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
                    system: self.system.iter().cloned().collect(),
                    instruction,
                    reminder: String::new(),
                    sketch: None,
                    binds_reasoning: abilities.binds_reasoning,
                }]);
            }
            AnswerKind::Json(schema) => schema.clone()?,
        };
        let builder = MethodBuilder {
            task: self,
            abilities,
            reads_schemas,
            schema: if self.no_extra_keys {
                schema.no_extra_keys()?
            } else {
                schema
            },
        };
        let prompt = || builder.in_prompt(Mode::Prompt, Format::Text);
        let json = || builder.in_prompt(Mode::Json, Format::Json);
        let ladder: Vec<Method> = match self.mode {
            Mode::Json if abilities.json_mode != JsonMode::None => vec![json()],
            Mode::Native => builder.native().into_iter().collect(),
            Mode::Tool => builder.tools(),
            Mode::Auto if protocol.is_some() => {
                let has_schema = !builder.schema.is_any();
                let is_object = builder
                    .schema
                    .json()
                    .get("type")
                    .is_some_and(|name| name == "object");
                let takes_json = abilities.json_mode == JsonMode::Any
                    || (abilities.json_mode == JsonMode::Objects && is_object);
                let native = has_schema.then(|| builder.native()).flatten();
                let tools = (has_schema && abilities.forces_calls).then(|| builder.tools());
                native
                    .into_iter()
                    .chain(tools.into_iter().flatten())
                    .chain(takes_json.then(json))
                    .chain([prompt()])
                    .collect()
            }
            _ => vec![prompt()],
        };
        let unsayable = || {
            Error::new(
                ErrorKind::Usage,
                "this provider's native mode cannot take this schema, which is recursive, is too large, or has maps, tuples or untyped values",
            )
        };
        if ladder.is_empty() {
            Err(unsayable())
        } else {
            Ok(ladder)
        }
    }
}

struct MethodBuilder<'a> {
    task: &'a Task,
    abilities: Abilities,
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
        Plan {
            calls: Calls::Unasked(None),
            ..Plan::new(
                Some(&self.schema),
                Rules {
                    options: self.task.options,
                    null_means_absent,
                },
            )
        }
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
            system: self.task.system.iter().cloned().collect(),
            instruction,
            reminder: self.shape_in_words(),
            sketch,
            binds_reasoning: self.abilities.binds_reasoning,
        }
    }

    fn in_prompt(&self, mode: Mode, format: Format) -> Method {
        self.method(mode, format, self.plan(false), Some(self.shape_in_words()))
    }

    /// The offers in `dialect`, if it can say them all, each with how its call becomes a value.
    fn rewritten(
        &self,
        offers: &[Offer],
        dialect: &Dialect,
        needs_object: bool,
    ) -> Option<(Vec<Tool>, Vec<Function>)> {
        let root = self.schema.json();
        let one = |Offer {
                       name,
                       description,
                       parameters,
                       variant,
                   }: &Offer| {
            let Rewritten { schema, is_wrapped } = rewrite(
                root,
                if parameters.is_null() {
                    root
                } else {
                    parameters
                },
                dialect,
                needs_object,
            )?;
            let tool = Tool {
                name: name.clone(),
                description: description.clone(),
                schema,
                strict: dialect.subset.is_some(),
            };
            Some((
                tool,
                Function {
                    name: name.clone(),
                    is_wrapped,
                    variant: variant.clone(),
                },
            ))
        };
        let (tools, functions): (Vec<Tool>, _) = offers.iter().map(one).collect::<Option<_>>()?;
        let schemas: Vec<&Value> = tools.iter().map(|tool| &tool.schema).collect();
        dialect
            .subset
            .as_ref()
            .is_none_or(|subset| (subset.fits)(&schemas))
            .then_some((tools, functions))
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
        let Dialects { strict, loose } = self.abilities.native;
        strict.into_iter().chain(loose).find_map(|dialect| {
            let (mut tools, mut functions) =
                self.rewritten(&[self.whole()], dialect, self.abilities.needs_object)?;
            let plan = Plan {
                is_wrapped: functions[0].is_wrapped,
                calls: Calls::Unasked(functions.pop()),
                ..self.plan(dialect.requires_all)
            };
            let instruction = (!self.reads_schemas || self.task.shape != Shape::Sketch)
                .then(|| self.shape_in_words());
            Some(self.method(
                Mode::Native,
                Format::Schema(tools.pop()?),
                plan,
                instruction,
            ))
        })
    }

    /// The ways of asking for an agent's turn, whose calls make a list of this schema. A reply with none is read as `answer` has it.
    fn turns(&self, answer: &Method) -> Result<Vec<Method>, Error> {
        let usage = |message| Error::new(ErrorKind::Usage, message);
        let offers = functions::tools(self.schema.json())
            .ok_or_else(|| usage("an agent's tools are the variants of a tagged enum, or a struct, and each needs a name of its own"))?;
        // An instruction in the user's turn would move on with each turn, and so change earlier ones.
        let ending = answer
            .instruction
            .iter()
            .map(|shape| Part::text(wording::final_answer(shape)));
        let system: Vec<Part> = answer.system.iter().cloned().chain(ending).collect();
        let method = |dialect: &Dialect| {
            let (tools, functions) = self.rewritten(&offers, dialect, true)?;
            let calls = Plan {
                calls: Calls::Items(functions),
                ..self.plan(dialect.requires_all)
            };
            Some(Method {
                mode: Mode::Tool,
                format: Format::Tools {
                    tools,
                    forced: false,
                    parallel: true,
                },
                plan: Arc::new(Plan {
                    tools: Some(Arc::new(calls)),
                    ..Plan::clone(&answer.plan)
                }),
                system: system.clone(),
                instruction: None,
                reminder: answer.reminder.clone(),
                sketch: None,
                binds_reasoning: answer.binds_reasoning,
            })
        };
        let Dialects { strict, loose } = self.abilities.tools;
        let methods: Vec<Method> = strict.into_iter().chain(loose).filter_map(method).collect();
        Some(methods)
            .filter(|methods| !methods.is_empty())
            .ok_or_else(|| usage("this provider cannot take the schemas of these tools"))
    }

    /// A call that is forced and then one that the prompt asks for, each strict and then not. Models turn either demand down.
    fn tools(&self) -> Vec<Method> {
        let root = self.schema.json();
        let of_items = merged(root, root, 0)
            .get("items")
            .and_then(|item| variants(root, item));
        let are_items = of_items.is_some();
        let offers = of_items
            .or_else(|| variants(root, root))
            .unwrap_or_else(|| vec![self.whole()]);
        let names: Vec<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
        let how = if are_items {
            "one or more calls of"
        } else {
            "one call of"
        };
        let request = format!("Answer with {how} the function {}.", names.join(" or "));
        let method = |forced: bool, dialect: &Dialect| {
            let (tools, functions) = self.rewritten(&offers, dialect, true)?;
            let plan = Plan {
                calls: if are_items {
                    Calls::Items(functions)
                } else {
                    Calls::One(functions)
                },
                ..self.plan(dialect.requires_all)
            };
            let instruction = (!forced || !self.reads_schemas).then(|| request.clone());
            let method = self.method(
                Mode::Tool,
                Format::Tools {
                    tools,
                    forced,
                    parallel: are_items,
                },
                plan,
                instruction,
            );
            Some(Method {
                reminder: format!("{request} The answer is {}", sketch(root)),
                ..method
            })
        };
        let Dialects { strict, loose } = self.abilities.tools;
        let forcings = self
            .abilities
            .forces_calls
            .then_some(true)
            .into_iter()
            .chain([false]);
        forcings
            .flat_map(|forced| {
                strict
                    .into_iter()
                    .chain(loose)
                    .filter_map(move |dialect| method(forced, dialect))
            })
            .collect()
    }
}
