//! Decorations of ids and of struct members.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, Op};

use super::binary::{Id, Instruction};
use super::error::{Result, unsupported};
use super::id_map::IdMap;

/// The decorations of one thing, each with its first operand.
#[derive(Clone, Debug, Default)]
pub(super) struct Decorations(Vec<(Decoration, u32)>);

static NONE: Decorations = Decorations(Vec::new());

impl Decorations {
    pub(super) fn get(&self, decoration: Decoration) -> Option<u32> {
        self.0.iter().find(|(kind, _)| *kind == decoration).map(|(_, operand)| *operand)
    }

    pub(super) fn has(&self, decoration: Decoration) -> bool {
        self.get(decoration).is_some()
    }

    pub(super) fn builtin(&self) -> Result<Option<BuiltIn>> {
        let known =
            |n| BuiltIn::from_u32(n).ok_or_else(|| unsupported(format_args!("built-in {n}")));
        self.get(Decoration::BuiltIn).map(known).transpose()
    }

    fn add(&mut self, more: &[(Decoration, u32)]) {
        for &(decoration, operand) in more {
            if !self.has(decoration) {
                self.0.push((decoration, operand));
            }
        }
    }
}

/// All of a module's decorations.
pub(super) struct Annotations {
    ids: IdMap<Decorations>,
    members: FxHashMap<(Id, u32), Decorations>,
}

impl Annotations {
    pub(super) fn new(id_bound: u32) -> Self {
        Self { ids: IdMap::new(id_bound), members: FxHashMap::default() }
    }

    pub(super) fn of(&self, id: Id) -> &Decorations {
        self.ids.get(id).unwrap_or(&NONE)
    }

    pub(super) fn of_member(&self, id: Id, member: u32) -> &Decorations {
        self.members.get(&(id, member)).unwrap_or(&NONE)
    }

    /// Records one of the four instructions that decorate with numbers.
    pub(super) fn record(&mut self, inst: Instruction<'_>) -> Result<()> {
        let target = inst.word(0)?;
        let decoration = |index| -> Result<_> {
            let kind = inst.named(index, "decoration", Decoration::from_u32)?;
            Ok([(kind, inst.operands.get(index + 1).copied().unwrap_or(0))])
        };
        match inst.op {
            Op::Decorate => self.add(target, &decoration(1)?)?,
            Op::MemberDecorate => self.add_to_member(target, inst.word(1)?, &decoration(2)?),
            Op::GroupDecorate => {
                let group = self.of(target).clone();
                inst.rest(1).iter().try_for_each(|&id| self.add(id, &group.0))?;
            }
            _ => {
                let group = self.of(target).clone();
                for &[id, member] in inst.rest(1).as_chunks().0 {
                    self.add_to_member(id, member, &group.0);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, id: Id, more: &[(Decoration, u32)]) -> Result<()> {
        if self.ids.get(id).is_none() {
            self.ids.insert(id, Decorations::default())?;
        }
        self.ids.get_mut(id).into_iter().for_each(|decorations| decorations.add(more));
        Ok(())
    }

    fn add_to_member(&mut self, id: Id, member: u32, more: &[(Decoration, u32)]) {
        self.members.entry((id, member)).or_default().add(more);
    }
}
