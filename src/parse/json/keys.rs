//! Noticing a repeated key as it is parsed.

use std::hash::{BuildHasher, Hasher};

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::value::Tape;

/// An object with more keys than this gets a table; one with fewer is searched.
const WIDE: u32 = 24;

/// A Bloom filter over the keys of one object. Most keys are cleared by it alone.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyFilter {
    bits: [u64; 2],
    keys: u32,
}

impl KeyFilter {
    /// Adds `key`, and says whether it may have been there already.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8]) -> bool {
        let sample = match key {
            [] => 0,
            [first, ..] => u32::from_le_bytes([
                *first,
                key[key.len() / 2],
                key[key.len() - 1],
                key.len() as u8,
            ]),
        };
        let hash = u64::from(sample).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let new = [1 << (hash >> 58), 1 << (hash >> 52 & 63)];
        let unseen = (new[0] & !self.bits[0]) | (new[1] & !self.bits[1]);
        self.bits = [self.bits[0] | new[0], self.bits[1] | new[1]];
        self.keys += 1;
        unseen == 0
    }
}

/// The keys of the wide objects that are open, outermost first.
#[derive(Default)]
pub(crate) struct KeyTables(Vec<Table>);

struct Table {
    depth: usize,
    object: u32,
    hasher: DefaultHashBuilder,
    /// Each live member, with its key's hash so that growing reads no keys.
    members: HashTable<(u32, u32)>,
}

impl Table {
    /// Records `member` under `key`, and gives the member that had that key before.
    #[inline(always)]
    fn insert(&mut self, tape: &Tape, key: &str, member: u32) -> Option<u32> {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.as_bytes());
        let hash = hasher.finish() as u32;
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let same = |&(other, other_hash): &(u32, u32)| other_hash == hash && tape.key(other) == key;
        if self.members.len() == self.members.capacity() {
            // With mere doubling, moving members would cost half as much as adding them.
            self.members
                .reserve(self.members.len() * 3, |&(_, hash)| widen(hash));
        }
        match self
            .members
            .entry(widen(hash), same, |&(_, hash)| widen(hash))
        {
            Entry::Occupied(mut entry) => Some(std::mem::replace(&mut entry.get_mut().0, member)),
            Entry::Vacant(entry) => {
                entry.insert((member, hash));
                None
            }
        }
    }
}

impl KeyTables {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Replaces the earlier member that has the tape's pending key, if there is one.
    #[inline(never)]
    pub fn replace_earlier(&mut self, tape: &mut Tape, filter: &mut KeyFilter, depth: usize) {
        let key = tape.pending_key();
        let earlier = if filter.keys <= WIDE {
            tape.members().find(|&member| tape.key(member) == key)
        } else {
            // From here on the table must see every key.
            filter.bits = [u64::MAX; 2];
            let table = match self.0.last_mut() {
                Some(table) if table.object == tape.container() => table,
                _ => self.table_for(tape, depth),
            };
            table.insert(tape, key, tape.len())
        };
        if let Some(member) = earlier {
            tape.replace(member);
        }
    }

    #[inline(never)]
    fn table_for(&mut self, tape: &Tape, depth: usize) -> &mut Table {
        let object = tape.container();
        while self
            .0
            .pop_if(|table| table.depth >= depth && table.object != object)
            .is_some()
        {}
        if self.0.last().is_none_or(|table| table.object != object) {
            let mut table = Table {
                depth,
                object,
                hasher: Default::default(),
                members: HashTable::with_capacity(100),
            };
            for member in tape.members() {
                table.insert(tape, tape.key(member), member);
            }
            self.0.push(table);
        }
        self.0
            .last_mut()
            .expect("it was there, or has just been pushed")
    }
}
