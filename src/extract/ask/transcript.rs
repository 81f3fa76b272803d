//! What is said to the model, and what of it is sent again.

use super::modes::Method;
use crate::problem::wording;
use crate::value::Node;
use crate::{
    Attempt, Content, Document, ErrorKind, Format, Message, Options, Parser, Part, Problem,
    ProblemKind, Role,
};

/// What a retry sends of the attempts before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum History {
    /// As `Full`, unless the model has just repeated its last bad answer word for word. Seeing that
    /// answer twice would only make it surer, so that retry is as `Restate`, and later ones as `Latest`.
    /// A mend whose values are all wrong again is restated too, without them.
    #[default]
    Auto,
    /// Every bad answer, each followed by its problems.
    Full,
    /// The caller's own messages, the last bad answer and its problems.
    Latest,
    /// The request again with the problems, and no bad answer. A mend is restated at once, which suits a small model.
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

#[derive(Clone)]
pub(super) struct Transcript {
    own: Vec<Message>,
    history: History,
    /// Each bad reply with the turns that answer it.
    rounds: Vec<Vec<Message>>,
    /// What the next request sends after the opening, unless that is every round.
    instead: Option<Vec<Message>>,
    /// The model has echoed the schema, so it is not shown again.
    was_echoed: bool,
    /// How many of the last rounds are follow-ups.
    follow_ups: usize,
}

impl Transcript {
    pub fn new(own: Vec<Message>, history: History) -> Self {
        Self {
            own,
            history,
            rounds: Vec::new(),
            instead: None,
            was_echoed: false,
            follow_ups: 0,
        }
    }

    fn opening(&self, instruction: &Option<String>) -> Vec<Message> {
        let mut messages = with_results(&self.own);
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
        with_system(self.next_turns(method), method)
    }

    /// Whether turns can go before the question at no loss: it is one message, and not marked for the cache.
    pub fn is_one_question(&self) -> bool {
        let turns = self.own.iter().skip_while(|turn| turn.role == Role::System);
        matches!(Vec::from_iter(turns)[..], [question]
            if question.role == Role::User && question.parts.iter().all(|part| !part.ends_cache))
    }

    /// The `rest` of an answer as the model's own words, and then the question with the `shape` of what is left.
    /// With the question first, a small model guesses the values. With `rest` in the user's turn, it copies that.
    pub fn restated(&self, method: &Method, rest: Node<'_>, shape: &str) -> Vec<Message> {
        let mut messages = self.own.clone();
        say(&mut messages, shape);
        let at = messages.len() - 1;
        messages.splice(
            at..at,
            [
                Message::user(wording::ASK_FOR_KEPT),
                Message::assistant(wording::kept_part(rest)),
            ],
        );
        with_system(messages, method)
    }

    fn next_turns(&self, method: &Method) -> Vec<Message> {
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
                say(&mut messages, &message.text())
            } else {
                messages.push(message.clone())
            }
        }
        messages
    }

    /// The caller's own messages or, `as_sent`, the turns of the last request that was no follow-up.
    pub fn lead_up(&self, method: &Method, as_sent: bool) -> Vec<Message> {
        let mut earlier = self.clone();
        (0..self.follow_ups).for_each(|_| earlier.take_back());
        if as_sent {
            earlier.next_turns(method)
        } else {
            earlier.own
        }
    }

    /// Adds a reply and the request for some places. Nothing before them changes, so the provider's cache holds.
    pub fn follow_up(&mut self, attempt: &Attempt, words: String) {
        let round = round(attempt, words, true, Message::tool_error);
        self.instead
            .iter_mut()
            .for_each(|instead| instead.extend(round.clone()));
        self.rounds.push(round);
        self.follow_ups += 1;
    }

    /// Takes back a follow-up that the server turned down.
    pub fn take_back(&mut self) {
        let round = self.rounds.pop().unwrap_or_default();
        self.instead
            .iter_mut()
            .for_each(|instead| instead.truncate(instead.len() - round.len()));
        self.follow_ups -= 1;
    }

    /// Makes the next request the last one that asked for a whole answer. `attempt` is only recorded.
    pub fn start_again(&mut self, attempt: &Attempt) {
        let follow_ups = &self.rounds[self.rounds.len() - std::mem::take(&mut self.follow_ups)..];
        let mut sent = self.instead.take().unwrap_or_else(|| self.rounds.concat());
        sent.truncate(sent.len() - follow_ups.iter().map(Vec::len).sum::<usize>());
        self.instead = Some(sent);
        self.rounds.push(round(
            attempt,
            wording::ASK_FOR_WHOLE.into(),
            true,
            Message::tool_error,
        ));
    }

    /// Adds a bad reply and the complaint about it, in the words of `word`.
    pub fn complain(
        &mut self,
        attempt: &Attempt,
        is_repeat: bool,
        is_of_calls: bool,
        method: &Method,
        word: &dyn Fn(&Feedback<'_>) -> String,
    ) {
        let has_calls = !attempt.reply.tool_calls.is_empty();
        let whole = format!("{} {}", wording::ASK_FOR_WHOLE, method.reminder);
        self.follow_ups = 0;
        let request = match &method.format {
            _ if is_of_calls => wording::ASK_FOR_CALLS,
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
        let feedback = |follows_reply: bool| {
            word(&Feedback {
                problems: &attempt.problems,
                stopped_early: attempt.stopped_early,
                follows_reply,
                request: if follows_reply && attempt.follow_up.is_some() && !is_of_calls {
                    &whole
                } else {
                    request
                },
            })
        };
        let round = round(attempt, feedback(true), true, Message::tool_error);
        let is_echo = method.sketch.is_some()
            && attempt
                .problems
                .iter()
                .any(|problem| problem.kind == ProblemKind::Echo);
        let history = match self.history {
            // Alone, the reply to a follow-up makes no sense.
            History::Auto | History::Latest
                if attempt.follow_up.is_some()
                    && (self.instead.is_some() || self.history == History::Latest) =>
            {
                History::Restate
            }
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
            History::Latest => Some(self::round(
                attempt,
                feedback(true),
                self.rounds.is_empty(),
                Message::tool_error,
            )),
        };
        self.rounds.push(round);
    }

    /// The whole and the cleaned history, ending with the last attempt.
    pub fn close(
        &self,
        method: &Method,
        last: Option<&Attempt>,
        answer: Option<&Document>,
    ) -> (Vec<Message>, Vec<Message>) {
        let result = if answer.is_some() {
            Message::tool_result
        } else {
            Message::tool_error
        };
        let ending = last.map(|attempt| {
            round(
                attempt,
                wording::verdict(answer.is_some()).into(),
                true,
                result,
            )
        });
        let ending: Vec<Message> = ending
            .into_iter()
            .flatten()
            .filter(|message| message.role != Role::User)
            .collect();
        let clean = match (
            answer,
            // The call of a follow-up holds only a part of the answer.
            ending.first().filter(|turn| {
                turn.calls().next().is_some() && last.is_some_and(|last| last.follow_up.is_none())
            }),
        ) {
            (None, _) => self.own.clone(),
            (Some(_), Some(calls)) => self.ending_with_calls(method, calls.clone()),
            (Some(answer), None) => {
                let plain = answer
                    .root()
                    .as_str()
                    .filter(|_| method.plan.plain.is_some());
                [
                    &self.own[..],
                    &[Message::assistant(
                        plain.map_or_else(|| answer.to_string(), str::to_owned),
                    )],
                ]
                .concat()
            }
        };
        ([self.whole(method), ending].concat(), clean)
    }

    /// The caller's own messages and the turn that made the calls, in a form that its provider takes back.
    fn ending_with_calls(&self, method: &Method, mut turn: Message) -> Vec<Message> {
        let mut messages = self.own.clone();
        if method.binds_reasoning && turn.parts.iter().any(Part::is_reasoning) {
            if self.rounds.is_empty() {
                messages = self.opening(&method.instruction);
            } else {
                turn.parts.retain(|part| !part.is_reasoning());
            }
        }
        messages.push(turn);
        messages
    }
}

fn with_system(mut messages: Vec<Message>, method: &Method) -> Vec<Message> {
    // Some chat templates take only one system message.
    match messages
        .first_mut()
        .filter(|first| first.role == Role::System)
    {
        _ if method.system.is_empty() => {}
        Some(own) => drop(own.parts.splice(..0, method.system.clone())),
        None => messages.insert(0, Message::new(Role::System, method.system.clone())),
    }
    messages
}

/// `messages`, with a result after each turn whose calls have none. A call that was an answer needs none of the caller's.
fn with_results(messages: &[Message]) -> Vec<Message> {
    let mut answered = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        answered.push(message.clone());
        if messages
            .get(index + 1)
            .is_none_or(|next| next.results().next().is_none())
        {
            answered.extend(
                message
                    .calls()
                    .map(|call| Message::tool_result(call, wording::verdict(true))),
            );
        }
    }
    answered
}

/// Adds to the user's last message, since not every server takes two in a row.
fn say(messages: &mut Vec<Message>, text: &str) {
    let Some(last) = messages.last_mut().filter(|last| last.role == Role::User) else {
        return messages.push(Message::user(text));
    };
    // What is added after a cache mark must not change the part that has it.
    match last
        .parts
        .last_mut()
        .filter(|part| !part.ends_cache)
        .map(|part| &mut part.content)
    {
        Some(Content::Text(own)) => *own += &format!("\n\n{text}"),
        _ => last.parts.push(Part::text(text)),
    }
}

/// A reply and the turns that answer it. `as_received` keeps its calls, reasoning and signatures.
fn round(
    attempt: &Attempt,
    words: String,
    as_received: bool,
    result: fn(&crate::ToolCall, String) -> Message,
) -> Vec<Message> {
    let reply = &attempt.reply;
    let can_replay = as_received
        && reply.finish.is_normal()
        && reply
            .tool_calls
            .iter()
            .all(|call| is_whole_object(call.arguments_json()));
    if can_replay && !reply.tool_calls.is_empty() {
        let results = reply
            .tool_calls
            .iter()
            .map(|call| result(call, words.clone()));
        return std::iter::once(reply.clone().into())
            .chain(results)
            .collect();
    }
    let text = if reply.tool_calls.is_empty() && reply.text.is_empty() {
        &attempt.text
    } else {
        &reply.text
    };
    let turn = (!text.trim().is_empty()).then(|| {
        if can_replay {
            reply.clone().into()
        } else {
            Message::assistant(text)
        }
    });
    // Providers turn down a call that is cut off or is not JSON, so such a call is quoted.
    let quotes = reply
        .tool_calls
        .iter()
        .map(|call| wording::quoted_call(&call.name, &call.arguments));
    turn.into_iter()
        .chain([Message::user(quotes.collect::<String>() + &words)])
        .collect()
}

/// Whether every provider takes these arguments back.
pub(super) fn is_whole_object(arguments: &str) -> bool {
    let mut parser = Parser::with_options(Options::new().strict(true));
    arguments.trim_start().starts_with('{')
        && parser.push(arguments).is_ok()
        && parser.finish().is_ok()
}
