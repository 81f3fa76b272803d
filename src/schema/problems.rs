//! The validator's findings as short instructions, which models follow far better than its own words.

use jsonschema::error::{TypeKind, ValidationErrorKind as Finding};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value;

use crate::Problem;
use crate::error::excerpt;
use crate::value::{Kind, Node, Quoted, pointer};

/// More problems than this are only mentioned.
pub(crate) const MAX_PROBLEMS: usize = 32;
pub(crate) const ECHO: &str = "Write the values themselves, not the schema.";
const MAX_CHOICES: usize = 64;
const MAX_KEY_CHARS: usize = 60;

/// Which findings hold for a value that was still being written.
#[derive(Clone, Copy)]
pub(super) struct Unfinished<'a> {
    /// The pointer to the innermost open value.
    pub writing: &'a str,
    /// Whether that value is already known to be wrong.
    pub is_at_fault: bool,
}

pub(super) struct Describer<'a> {
    root: Node<'a>,
    unfinished: Option<Unfinished<'a>>,
    /// The pointer to the part that findings are about. Their own paths start there.
    pub part: String,
    problems: Vec<Problem>,
    /// There are more problems than are kept.
    pub has_more: bool,
}

impl<'a> Describer<'a> {
    pub fn new(root: Node<'a>, unfinished: Option<Unfinished<'a>>) -> Self {
        Self {
            root,
            unfinished,
            part: String::new(),
            problems: Vec::new(),
            has_more: false,
        }
    }

    pub fn finish(mut self) -> Vec<Problem> {
        if self.has_more {
            self.problems
                .push("Fix the other problems like these.".into());
        }
        self.problems
    }

    /// `instruction` is given the name of the value at `path`.
    pub fn add(&mut self, path: &str, instruction: impl FnOnce(&str) -> String) {
        if self.problems.len() == MAX_PROBLEMS {
            self.has_more = true;
            return;
        }
        let path = format!("{}{path}", self.part);
        let problem = Problem::new(&path, instruction(&name(self.root, &path)));
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Whether more text could still mend this finding.
    fn is_premature(&self, error: &ValidationError<'_>) -> bool {
        let Some(Unfinished {
            writing,
            is_at_fault,
        }) = self.unfinished
        else {
            return false;
        };
        let below = writing
            .strip_prefix(&self.part)
            .and_then(|rest| rest.strip_prefix(error.instance_path().as_str()));
        let Some(below) = below else { return false };
        let is_open = below.is_empty() || below.starts_with('/');
        is_open
            && match error.kind() {
                Finding::AnyOf { .. }
                | Finding::OneOfNotValid { .. }
                | Finding::AdditionalProperties { .. } => false,
                Finding::MaxLength { .. }
                | Finding::MaxItems { .. }
                | Finding::MaxProperties { .. }
                | Finding::FalseSchema => false,
                Finding::Type { .. } | Finding::Enum { .. } | Finding::Constant { .. } => {
                    !(is_at_fault && below.is_empty())
                }
                _ => true,
            }
    }

    pub fn describe(&mut self, error: &ValidationError<'_>) {
        if self.is_premature(error) {
            return;
        }
        let path = error.instance_path().as_str();
        let items = |count: &u64| format!("{count} item{}", if *count == 1 { "" } else { "s" });
        let (verb, rest) = match error.kind() {
            Finding::AnyOf { context } | Finding::OneOfNotValid { context } => {
                return self.describe_union(path, context);
            }
            Finding::Required { property } => {
                return self.add(
                    &below(path, property.as_str().unwrap_or_default()),
                    |name| format!("Add {name}."),
                );
            }
            Finding::AdditionalProperties { unexpected }
            | Finding::UnevaluatedProperties { unexpected } => {
                return unexpected
                    .iter()
                    .for_each(|key| self.add(&below(path, key), |name| format!("Remove {name}.")));
            }
            Finding::Type { .. } | Finding::Enum { .. } | Finding::Constant { .. } => {
                return self.add_choices(path, &[error]);
            }
            Finding::Minimum { limit } => ("Change", format!(" to at least {limit}")),
            Finding::Maximum { limit } => ("Change", format!(" to at most {limit}")),
            Finding::ExclusiveMinimum { limit } => ("Change", format!(" to more than {limit}")),
            Finding::ExclusiveMaximum { limit } => ("Change", format!(" to less than {limit}")),
            Finding::MultipleOf { multiple_of } => {
                ("Change", format!(" to a multiple of {multiple_of}"))
            }
            Finding::MinLength { limit } => {
                ("Lengthen", format!(" to at least {limit} characters"))
            }
            Finding::MaxLength { limit } => ("Shorten", format!(" to at most {limit} characters")),
            Finding::Pattern { pattern } => ("Change", format!(" to match the pattern {pattern}")),
            Finding::Format { format } => ("Change", format!(" to {}", describe_format(format))),
            Finding::MinItems { limit } => ("Give", format!(" at least {}", items(limit))),
            Finding::MaxItems { limit } => ("Cut", format!(" to at most {}", items(limit))),
            Finding::AdditionalItems { limit } => {
                ("Cut", format!(" to at most {}", items(&(*limit as u64))))
            }
            Finding::UniqueItems => ("Remove the repeated items of", String::new()),
            Finding::MinProperties { limit } => ("Give", format!(" at least {limit} keys")),
            Finding::MaxProperties { limit } => ("Cut", format!(" to at most {limit} keys")),
            Finding::FalseSchema => ("Remove", String::new()),
            Finding::OneOfMultipleValid { .. } => {
                ("Change", " to fit only one of its allowed shapes".into())
            }
            _ => (
                "Change",
                format!(": {}", excerpt(&error.masked_with("it").to_string(), 200)),
            ),
        };
        self.add(path, |name| format!("{verb} {name}{rest}."));
    }

    /// Describes the branch that the model was aiming at or, if it missed them all, the choice.
    fn describe_union(&mut self, path: &str, branches: &[Vec<ValidationError<'static>>]) {
        let is_mismatch = |error: &&ValidationError<'_>| {
            let depth = error.instance_path().as_str()
                [path.len().min(error.instance_path().as_str().len())..]
                .matches('/')
                .count();
            match error.kind() {
                Finding::Type { .. } | Finding::Enum { .. } => depth == 0,
                Finding::Constant { .. } => depth <= 1,
                _ => false,
            }
        };
        let aimed_at = branches
            .iter()
            .filter(|errors| !errors.iter().any(|error| is_mismatch(&error)));
        if let Some(closest) = aimed_at.min_by_key(|errors| errors.len()) {
            return closest.iter().for_each(|error| self.describe(error));
        }
        // Within a branch, a list of members says more than its type does.
        let telling = |error: &&ValidationError<'_>| !matches!(error.kind(), Finding::Type { .. });
        let mut mismatches: Vec<_> = branches
            .iter()
            .filter_map(|errors| errors.iter().filter(is_mismatch).max_by_key(telling))
            .collect();
        let Some(deepest) = mismatches
            .iter()
            .map(|error| error.instance_path().as_str())
            .max_by_key(|path| path.len())
        else {
            return;
        };
        mismatches
            .retain(|error| error.instance_path().as_str() == deepest && !self.is_premature(error));
        if !mismatches.is_empty() {
            self.add_choices(deepest, &mismatches);
        }
    }

    fn add_choices(&mut self, path: &str, errors: &[&ValidationError<'_>]) {
        self.add(path, |name| {
            let (mut members, mut choices): (Vec<&Value>, Vec<String>) = (Vec::new(), Vec::new());
            for error in errors {
                match error.kind() {
                    Finding::Enum { options } => {
                        members.extend(options.as_array().into_iter().flatten())
                    }
                    Finding::Constant { expected_value } => members.push(expected_value),
                    Finding::Type {
                        kind: TypeKind::Single(single),
                    } => choices.push(describe_type(*single).into()),
                    Finding::Type {
                        kind: TypeKind::Multiple(set),
                    } => choices.extend(set.iter().map(|one| describe_type(one).into())),
                    _ => {}
                }
            }
            choices.sort_by_key(|choice| choice == "null");
            choices.dedup();
            if !members.is_empty() {
                let listed: Vec<String> = members
                    .iter()
                    .take(MAX_CHOICES)
                    .map(ToString::to_string)
                    .collect();
                let one_of = if members.len() > 1 { "one of " } else { "" };
                let more = if members.len() > MAX_CHOICES {
                    " and the other allowed values"
                } else {
                    ""
                };
                choices.insert(0, format!("{one_of}{}{more}", listed.join(", ")));
            }
            format!("Change {name} to {}.", choices.join(" or "))
        });
    }
}

/// For a value of which nothing more exact is known.
pub(super) fn to_fit_the_shape(name: &str) -> String {
    format!("Change {name} to fit the shape that was asked for.")
}

pub(super) fn below(path: &str, key: &str) -> String {
    let mut path = path.to_owned();
    pointer::push_key(&mut path, key);
    path
}

/// What to call the value at `path` in an instruction, such as `"lines[0].quantity"`.
pub(crate) fn name(root: Node<'_>, path: &str) -> String {
    let mut name = String::new();
    let mut parent = Some(root);
    for segment in pointer::segments(path).into_iter().flatten() {
        if parent.is_some_and(|parent| parent.kind() == Kind::Array) {
            name += &format!("[{segment}]");
            parent = parent
                .zip(pointer::index(&segment))
                .and_then(|(list, index)| list.at(index));
        } else {
            name += &format!(
                "{}{}",
                if name.is_empty() { "" } else { "." },
                excerpt(&segment, MAX_KEY_CHARS)
            );
            parent = parent.and_then(|object| object.get(&segment));
        }
    }
    if path.is_empty() {
        "the JSON".into()
    } else {
        Quoted(&name).to_string()
    }
}

fn describe_type(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Null => "null",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Number => "a number",
        JsonType::String => "a string",
        JsonType::Array => "a list",
        JsonType::Object => "an object",
    }
}

pub(crate) fn describe_format(format: &str) -> String {
    match format {
        "date" => "a date as YYYY-MM-DD".into(),
        "date-time" => "a date and time as YYYY-MM-DDThh:mm:ssZ".into(),
        "time" => "a time as hh:mm:ssZ".into(),
        "email" => "an email address".into(),
        "uri" => "a full URL".into(),
        other => format!("a valid {other}"),
    }
}
