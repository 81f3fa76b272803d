//! What is said to the model, and what of it is sent again.

use super::modes::Method;
use crate::problem::wording;
use crate::{
    Attempt, Document, ErrorKind, Format, Message, Options, Parser, Problem, ProblemKind, Role,
};

/// What a retry sends of the attempts before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum History {
    /// As `Full`, unless the model has just repeated its last bad answer word for word. Seeing that
    /// answer twice would only make it surer, so that retry is as `Restate`, and later ones as `Latest`.
    #[default]
    Auto,
    /// Every bad answer, each followed by its problems.
    Full,
    /// The caller's own messages, the last bad answer and its problems.
    Latest,
    /// The request again with the problems, and no bad answer.
    Restate,
}

/// What there is to tell the model about a bad reply. `Display` gives the default wording.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Feedback<'a> {
    /// One instruction for each problem.
    pub problems: &'a [Problem],
    /// Whether the reply was stopped before its end.
    pub stopped_early: bool,
    /// Whether the model will see the bad reply above this feedback.
    pub follows_reply: bool,
    /// What to ask for last: the corrected answer, in the form that the mode needs.
    pub request: &'a str,
}

impl std::fmt::Display for Feedback<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(wording::heading(self.follows_reply, self.stopped_early))?;
        self.problems
            .iter()
            .try_for_each(|problem| write!(f, "\n- {problem}"))?;
        write!(f, "\n{}", self.request)
    }
}

pub(super) struct Conversation {
    own: Vec<Message>,
    history: History,
    /// Each bad reply with the turns that answer it.
    rounds: Vec<Vec<Message>>,
    /// What the next request sends after the opening, unless that is every round.
    instead: Option<Vec<Message>>,
    /// The model has echoed the schema, so it is not shown again.
    was_echoed: bool,
}

impl Conversation {
    pub fn new(own: Vec<Message>, history: History) -> Self {
        Self {
            own,
            history,
            rounds: Vec::new(),
            instead: None,
            was_echoed: false,
        }
    }

    fn opening(&self, instruction: &Option<String>) -> Vec<Message> {
        let mut messages = self.own.clone();
        instruction
            .iter()
            .for_each(|instruction| say(&mut messages, instruction));
        messages
    }

    /// Everything that was said, whatever the requests left out.
    pub fn whole(&self, method: &Method) -> Vec<Message> {
        self.opening(&method.instruction)
            .into_iter()
            .chain(self.rounds.iter().flatten().cloned())
            .collect()
    }

    /// The messages of the next request.
    pub fn next(&self, method: &Method) -> Vec<Message> {
        let Some(instead) = &self.instead else {
            return self.whole(method);
        };
        let mut messages = self.opening(if self.was_echoed {
            &method.sketch
        } else {
            &method.instruction
        });
        for message in instead {
            if message.role == Role::User {
                say(&mut messages, &message.text)
            } else {
                messages.push(message.clone())
            }
        }
        messages
    }

    /// Adds a bad reply and the complaint about it, in the words of `word`.
    pub fn complain(
        &mut self,
        attempt: &Attempt,
        is_repeat: bool,
        method: &Method,
        word: &dyn Fn(&Feedback<'_>) -> String,
    ) {
        let has_calls = !attempt.reply.tool_calls.is_empty();
        let request = match &method.format {
            _ if method.plan.plain.is_some() => wording::ASK_FOR_TEXT,
            Format::Tools { .. } if has_calls => wording::ASK_FOR_CALL,
            // A server may ignore a schema or a tool, and then the model has never seen the shape.
            Format::Tools { .. } => &method.reminder,
            _ if attempt.error == Some(ErrorKind::NoJson) => method
                .sketch
                .as_ref()
                .filter(|_| self.was_echoed)
                .unwrap_or(&method.reminder),
            _ => wording::ASK_FOR_JSON,
        };
        let feedback = |follows_reply| {
            word(&Feedback {
                problems: &attempt.problems,
                stopped_early: attempt.stopped_early,
                follows_reply,
                request,
            })
        };
        let round = round(attempt, feedback(true), true);
        let is_echo = method.sketch.is_some()
            && attempt
                .problems
                .iter()
                .any(|problem| problem.kind == ProblemKind::Echo);
        let history = match self.history {
            History::Auto if is_repeat => History::Restate,
            History::Auto if self.instead.is_some() => History::Latest,
            history => history,
        };
        self.instead = match history {
            _ if is_echo && self.history == History::Auto => {
                self.was_echoed = true;
                Some(Vec::new())
            }
            History::Auto | History::Full => None,
            History::Restate => Some(vec![Message::user(feedback(false))]),
            // Signed reasoning is bound to all that came before it, and some of that is now left out.
            History::Latest => Some(self::round(attempt, feedback(true), self.rounds.is_empty())),
        };
        self.rounds.push(round);
    }

    /// The whole and the cleaned history, ending with the last attempt.
    pub fn close(
        mut self,
        method: &Method,
        last: Option<&Attempt>,
        answer: Option<&Document>,
    ) -> (Vec<Message>, Vec<Message>) {
        let result = wording::verdict(answer.is_some());
        let mut ending = last
            .map(|attempt| round(attempt, result.into(), true))
            .unwrap_or_default();
        ending.retain(|message| message.role != Role::User);
        ending
            .iter_mut()
            .for_each(|message| message.is_error &= answer.is_none());
        self.rounds.push(ending);
        let whole = self.whole(method);
        let text = |answer: &Document| {
            answer
                .root()
                .as_str()
                .filter(|_| method.plan.plain.is_some())
                .map_or_else(|| answer.to_string(), str::to_owned)
        };
        self.own.extend(answer.map(text).map(Message::assistant));
        (whole, self.own)
    }
}

/// Adds to the user's last message, since not every server takes two in a row.
fn say(messages: &mut Vec<Message>, text: &str) {
    match messages.last_mut().filter(|last| last.role == Role::User) {
        Some(last) => last.text = format!("{}\n\n{text}", last.text),
        None => messages.push(Message::user(text)),
    }
}

/// A reply and the turns that answer it. `as_received` keeps its calls, reasoning and signatures.
fn round(attempt: &Attempt, complaint: String, as_received: bool) -> Vec<Message> {
    let reply = &attempt.reply;
    let is_whole_object = |arguments: &str| {
        let mut parser = Parser::with_options(Options::new().strict(true));
        arguments.trim_start().starts_with('{')
            && parser.push(arguments).is_ok()
            && parser.finish().is_ok()
    };
    let can_replay = as_received
        && reply.finish.is_normal()
        && reply
            .tool_calls
            .iter()
            .all(|call| is_whole_object(call.arguments_json()));
    let mut turn = if can_replay {
        Message::from(reply.clone())
    } else {
        Message::assistant(&reply.text)
    };
    if !turn.tool_calls.is_empty() {
        let results: Vec<Message> = turn
            .tool_calls
            .iter()
            .map(|call| Message {
                is_error: true,
                ..Message::tool_result(call, &complaint)
            })
            .collect();
        return std::iter::once(turn).chain(results).collect();
    }
    if reply.tool_calls.is_empty() && turn.text.is_empty() {
        turn = Message::assistant(&attempt.text);
    }
    // Providers turn down a call that is cut off or is not JSON, so such a call is quoted.
    let quotes = reply
        .tool_calls
        .iter()
        .map(|call| wording::quoted_call(&call.name, &call.arguments));
    let complaint = Message::user(quotes.collect::<String>() + &complaint);
    Some(turn)
        .filter(|turn| !turn.text.trim().is_empty())
        .into_iter()
        .chain([complaint])
        .collect()
}
