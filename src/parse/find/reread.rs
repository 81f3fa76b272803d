//! Reading a document again, in the light of what the whole reply has shown about its backslashes.

use super::finder::Finder;
use crate::parse::RepairKind;
use crate::parse::input::Input;
use crate::parse::json::grammar::{ENOUGH, Grammar};
use crate::parse::json::syntax::Halt;
use crate::problem::Syntax;

impl Finder {
    /// Gives each candidate the reading that it would have had if every sign had come before it.
    #[cold]
    pub(crate) fn reread_backslashes(&mut self, input: &Input) {
        let signs = self.grammar.signs;
        let mut again = Grammar::new(self.grammar.options);
        for candidate in &mut self.candidates {
            if candidate.signs.is_none_or(|before| before == signs)
                || !input.text()[candidate.span.clone()].contains('\\')
            {
                continue;
            }
            again.start(candidate.span.start, ENOUGH);
            again.note_signs(signs);
            let is_closed =
                matches!(again.read(input), Halt::Closed) && again.pos <= candidate.span.end;
            again.publish();
            let unclear = (!is_closed).then(|| again.error(Syntax::UnclearBackslash, again.pos));
            candidate.error = again.deferred_error.take().or(unclear).map(Box::new);
            if *again.tape.snapshot() != candidate.value {
                candidate.value = again.tape.snapshot().clone();
                let repairs = &mut self.grammar.repairs;
                let closers = repairs[candidate.repairs.clone()]
                    .iter()
                    .filter(|&&(kind, at)| kind == RepairKind::StrayCloser && at >= again.pos);
                again.repairs.extend(closers);
                candidate.repairs = repairs.len()..repairs.len() + again.repairs.len();
                repairs.append(&mut again.repairs);
            }
            again.repairs.clear();
        }
    }
}
