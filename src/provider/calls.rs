//! Putting streamed tool calls together, as gateways really send them.

use std::collections::HashMap;

use serde_json::Value;

use super::Reply;
use super::reply::Channel;

/// What one piece of a call says about which call it belongs to. Any of it may be missing.
#[derive(Clone, Copy)]
pub(super) struct CallHead<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
}

/// Tells which call each piece belongs to.
#[derive(Default)]
pub(super) struct CallIndex {
    /// From the provider's index of a call, and from its id, to our index.
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
    /// The latest call started under this index, and took it from that call.
    displaced: Option<(u64, usize)>,
}

impl CallIndex {
    /// The call that a piece continues, or `None` if it starts one.
    pub fn find(&mut self, head: CallHead<'_>, reply: &Reply) -> Option<usize> {
        let latest = reply.tool_calls.len().checked_sub(1);
        let with_id = || self.by_id.get(head.id).copied();
        let known = match head.index {
            None => with_id().or(latest)?,
            Some(index) => match self.by_index.get(&index) {
                Some(&call) if head.id.is_empty() || head.id == reply.tool_calls[call].id => call,
                Some(&call) => with_id().unwrap_or(call),
                None if !head.name.is_empty() => return None,
                // Every call starts under index 0, and goes on under its own.
                None => {
                    let awaits_arguments = |&call: &usize| {
                        head.id.is_empty() && reply.tool_calls[call].arguments.is_empty()
                    };
                    let call = with_id().or(latest
                        .filter(awaits_arguments)
                        .filter(|_| self.displaced.is_some()))?;
                    self.by_index.extend(self.displaced.take());
                    self.by_index.insert(index, call);
                    call
                }
            },
        };
        let earlier = &reply.tool_calls[known];
        let is_another = match head.id {
            "" => {
                head.index.is_none()
                    || (head.name != earlier.name && !earlier.arguments.is_empty())
                    || (!head.name.is_empty()
                        && are_two_objects(&earlier.arguments, head.arguments))
            }
            id => id != earlier.id && !(earlier.id.is_empty() && earlier.arguments.is_empty()),
        };
        (head.name.is_empty() || earlier.name.is_empty() || !is_another).then_some(known)
    }

    /// Starts the call that [`CallIndex::find`] did not find, or fills in what `found` lacks.
    pub fn note(&mut self, found: Option<usize>, head: CallHead<'_>, reply: &mut Reply) -> usize {
        let call = found.unwrap_or_else(|| {
            let call = reply.add_call("", "");
            self.displaced = head
                .index
                .and_then(|index| Some((index, self.by_index.insert(index, call)?)));
            call
        });
        reply.name_call(call, head.id, head.name);
        if !head.id.is_empty() && reply.tool_calls[call].id == head.id {
            self.by_id.insert(head.id.into(), call);
        }
        call
    }
}

/// Whether each is whole arguments of its own.
fn are_two_objects(earlier: &str, later: &str) -> bool {
    let object = |text: &str| {
        serde_json::from_str::<serde_json::Map<_, _>>(text)
            .ok()
            .filter(|object| !object.is_empty())
    };
    earlier.ends_with('}')
        && object(later)
            .is_some_and(|later| object(earlier).is_some_and(|earlier| earlier != later))
}

/// Whether `piece` may be the arguments over again, and not more of them.
#[inline]
pub(super) fn may_restart(so_far: &str, piece: &str) -> bool {
    !so_far.is_empty() && (piece.starts_with(so_far) || so_far == "{}")
}

impl Reply {
    /// Adds a piece of a call's arguments. Some gateways send `{}` first, and some send all the arguments so far each time.
    pub(super) fn add_arguments(&mut self, call: usize, piece: &str) {
        let so_far = self.tool_calls[call].arguments.as_str();
        let last_start = self.restarts.get(&call).copied().unwrap_or(0);
        let last = &so_far[last_start..];
        let repeats = piece.trim_start().starts_with('{') && may_restart(last, piece);
        // In `{"next":` `{"next":1}}`, the same text is a value inside the arguments.
        let may_be_inside = repeats && so_far.trim_end().ends_with([':', '[', ',']);
        match piece.strip_prefix(last) {
            _ if !repeats || (last_start > 0 && !piece.starts_with(last)) => {
                self.restarts.remove(&call);
                self.append(Channel::Arguments(call), piece);
            }
            _ if may_be_inside => {
                self.restarts.insert(call, so_far.len());
                self.append(Channel::Arguments(call), piece);
            }
            Some(more) if last_start == 0 => self.append(Channel::Arguments(call), more),
            _ => self.replace_arguments(call, piece.into()),
        }
    }

    /// Takes the arguments that a protocol gives again, whole, at the end of a call.
    pub(super) fn complete_arguments(&mut self, call: usize, whole: &str) {
        let so_far = self.tool_calls[call].arguments.as_str();
        match whole.strip_prefix(so_far) {
            Some(more) => self.append(Channel::Arguments(call), more),
            None if matches!(whole.trim(), "" | "{}") => {}
            None => self.replace_arguments(call, whole.into()),
        }
    }

    fn replace_arguments(&mut self, call: usize, arguments: String) {
        self.restarts.remove(&call);
        self.size += arguments.len();
        self.tool_calls[call].arguments = arguments;
        self.rewrites += 1;
    }

    /// Decides, now that the arguments are whole, whether a gateway has sent them more than once.
    pub(super) fn settle_arguments(&mut self) {
        for call in 0..self.tool_calls.len() {
            let all = self.tool_calls[call].arguments.as_str();
            if serde_json::from_str::<serde::de::IgnoredAny>(all).is_ok() {
                continue;
            }
            let last = self.restarts.get(&call).map(|&start| &all[start..]);
            if let Some(once) = only_object(last.unwrap_or(all)) {
                self.replace_arguments(call, once.into());
            }
        }
    }
}

/// The object that `text` gives once or more, with nothing beside it but empty ones.
fn only_object(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut first, mut start): (Option<(Value, &str)>, _) = (None, 0);
    while let Some(value) = values.next() {
        let (value, written) = (value.ok()?, &text[start..values.byte_offset()]);
        start = values.byte_offset();
        match &first {
            _ if value.as_object()?.is_empty() => {}
            Some((earlier, _)) if *earlier != value => return None,
            Some(_) => {}
            None => first = Some((value, written.trim_start())),
        }
    }
    first.map(|(_, written)| written)
}
