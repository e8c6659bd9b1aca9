//! Rebuilding a shader in one sweep, which is how passes insert, replace and remove instructions.

use std::mem;

use super::{Builder, Flags, Inst, Op, Shader, Src, Swizzle, Type, Value};

/// What becomes of an instruction in [`Shader::rewrite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// It is appended, with any changes made to it.
    Keep,
    /// It is dropped, and its readers read this instead.
    Replace(Src),
    /// It is dropped. Nothing that is kept may read it.
    Remove,
}

/// What stands for each value of an old shader in a new one. For passes that copy or reorder
/// instructions themselves; an entry may be set again for each copy of a loop's body.
#[derive(Debug)]
pub struct Remap(Vec<Src>);

impl Remap {
    /// An empty map for an old shader of `len` instructions.
    pub fn new(len: usize) -> Self {
        Self(vec![Src { value: Self::REMOVED, swizzle: Swizzle::KEEP, ty: Type::VOID }; len])
    }

    #[inline]
    pub fn set(&mut self, old: Value, new: Src) {
        let swizzle = if new.is_identity() { Swizzle::KEEP } else { new.swizzle };
        self.0[old.index()] = Src { swizzle, ..new };
    }

    /// What an old source reads now.
    pub fn src(&self, mut old: Src) -> Option<Src> {
        self.redirect(&mut old);
        (old.value != Self::REMOVED).then_some(old)
    }

    /// Points an old instruction's sources, and its target if it is a `break`, at the new shader.
    /// A source whose value has no entry names [`Remap::REMOVED`].
    #[inline(always)]
    pub fn apply(&self, inst: &mut Inst) {
        inst.srcs.iter_mut().for_each(|src| self.redirect(src));
        if let Op::Break(target) = &mut inst.op {
            *target = self.0[target.index()].value;
        }
    }

    #[inline]
    fn redirect(&self, src: &mut Src) {
        let new = &self.0[src.value.index()];
        (src.value, src.ty.scalar) = (new.value, new.ty.scalar);
        if new.swizzle != Swizzle::KEEP {
            src.swizzle = src.swizzle.through(new.swizzle, src.ty.lanes);
        }
    }

    /// Stands for a value that is gone. The validator refuses a shader that still reads it.
    pub const REMOVED: Value = Value(u32::MAX);
}

impl Shader {
    /// Rebuilds the shader, asking `visit` about each instruction in order. Returns whether any was
    /// dropped or added.
    ///
    /// `visit` gets the new shader so far, the instruction's old name (for side tables made
    /// beforehand) and the instruction, whose sources already name new values. What it appends
    /// comes before the instruction, and is as strict as that is. To append after it, push a clone
    /// and return [`Rewrite::Replace`].
    ///
    /// Once the new shader ends in a `break`, instructions are dropped unseen up to the next marker
    /// that closes a region, and that marker loses its sources. Past [`Self::MAX_INSTS`], all the
    /// rest is dropped.
    pub fn rewrite(
        &mut self,
        mut visit: impl FnMut(&mut Builder, Value, &mut Inst) -> Rewrite,
    ) -> bool {
        let capacity = self.insts.len() + self.insts.len() / 4;
        let old = mem::replace(&mut self.insts, Vec::with_capacity(capacity));
        let shader = mem::replace(self, Shader::new(self.stage));
        let mut b = Builder { shader, flags: Flags::default() };
        let mut remap = Remap::new(old.len());
        let (old_len, mut dropped, mut dead_depth) = (old.len(), false, 0u32);

        for (index, mut inst) in old.into_iter().enumerate() {
            if b.shader.insts.len() > Self::MAX_INSTS {
                *self = b.shader;
                return true;
            }
            if b.has_jumped() {
                if dead_depth > 0 || !inst.op.closes_region() {
                    dead_depth += u32::from(inst.op.opens_region());
                    dead_depth -= u32::from(inst.op.closes_region());
                    dropped = true;
                    continue;
                }
                inst.srcs.clear();
            }
            let value = Value(index as u32);
            remap.apply(&mut inst);
            let Flags { exact, keeps_specials, .. } = inst.flags;
            b.flags = Flags { exact, keeps_specials, ..Flags::default() };
            match visit(&mut b, value, &mut inst) {
                Rewrite::Keep => remap.set(value, b.push(inst)),
                Rewrite::Replace(src) => {
                    remap.set(value, src);
                    dropped = true;
                }
                Rewrite::Remove => dropped = true,
            }
        }
        *self = b.shader;
        dropped || self.insts.len() != old_len
    }

    /// [`Self::rewrite`], unless there is no operation for which `matters` holds. Looking costs a
    /// tenth as much as rebuilding.
    pub fn rewrite_if_any(
        &mut self,
        matters: impl Fn(&Op) -> bool,
        visit: impl FnMut(&mut Builder, Value, &mut Inst) -> Rewrite,
    ) -> bool {
        self.insts.iter().any(|inst| matters(&inst.op)) && self.rewrite(visit)
    }
}
