//! Bundles, to and from bytes. Source: `emit_binary_bundle` in Mesa's `midgard_emit.c`.

use super::{
    AluRegs, Branch, BranchOp, ExtendedBranch, LdStWord, ScalarAlu, ScalarInst, Tag, TexWord, Unit,
    VectorAlu, VectorInst,
};

/// Bundle sizes and branch offsets count units of this many bytes.
pub const QUADWORD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside a bundle")]
    Truncated,
    #[error("no bundle has the tag {0:?}")]
    BadTag(Tag),
    #[error("the control word {0:#010x} sets unknown bits, or both branch units")]
    BadControl(u32),
    #[error("the tag {tag:?} does not suit {bytes} bytes of operations")]
    BadSize { tag: Tag, bytes: usize },
    #[error("the padding after the operations is not zero")]
    BadPadding,
}

/// Up to five operations, a branch, and the constants that r26 reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AluBundle {
    pub vmul: Option<VectorInst>,
    pub sadd: Option<ScalarInst>,
    pub vadd: Option<VectorInst>,
    pub smul: Option<ScalarInst>,
    pub vlut: Option<VectorInst>,
    pub branch: Option<Branch>,
    pub constants: Option<[u8; QUADWORD]>,
}

const CONTROL_BYTES: usize = 4;
const COMPACT_BRANCH: u32 = 1 << 26;
const EXTENDED_BRANCH: u32 = 1 << 27;

const fn enable(unit: Unit) -> u32 {
    1 << (17 + 2 * unit as u32)
}

const fn body_bytes(unit: Unit) -> usize {
    if unit.is_scalar() { 4 } else { 6 }
}

/// The little-endian number in the next `count` bytes.
fn take(bytes: &mut &[u8], count: usize) -> Result<u64, DecodeError> {
    let (head, rest) = bytes.split_at_checked(count).ok_or(DecodeError::Truncated)?;
    *bytes = rest;
    Ok(head.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl AluBundle {
    /// Each operation's unit, registers and body.
    fn words(&self) -> impl Iterator<Item = (Unit, AluRegs, u64)> {
        let vector = |inst: VectorInst| (inst.regs, inst.word.into_bits());
        let scalar = |inst: ScalarInst| (inst.regs, inst.word.into_bits().into());
        let slots = [
            self.vmul.map(vector),
            self.sadd.map(scalar),
            self.vadd.map(vector),
            self.smul.map(scalar),
            self.vlut.map(vector),
        ];
        Unit::ALL.into_iter().zip(slots).filter_map(|(unit, slot)| {
            let (regs, body) = slot?;
            Some((unit, regs, body))
        })
    }

    /// The branch's control bit, word and size.
    fn branch_word(&self) -> (u32, u64, usize) {
        match self.branch {
            None => (0, 0, 0),
            Some(Branch::Jump(word)) => (COMPACT_BRANCH, word.into_bits().into(), 2),
            Some(Branch::Compact(word)) => (COMPACT_BRANCH, word.into_bits().into(), 2),
            Some(Branch::Extended(word)) => (EXTENDED_BRANCH, word.into_bits(), 6),
        }
    }

    fn operation_bytes(&self) -> usize {
        let operations: usize = self.words().map(|(unit, ..)| 2 + body_bytes(unit)).sum();
        CONTROL_BYTES + operations + self.branch_word().2
    }

    pub fn quadwords(&self) -> usize {
        self.operation_bytes().div_ceil(QUADWORD) + usize::from(self.constants.is_some())
    }

    /// Whether the branch waits for the tile or writes it, so that most GPUs want a tile tag.
    pub fn touches_tile(&self) -> bool {
        self.branch.is_some_and(|b| matches!(b.op(), BranchOp::TilePending | BranchOp::Writeout))
    }

    fn encode(&self, tags: u8, out: &mut Vec<u8>) {
        let start = out.len();
        let (branch_enable, branch, branch_bytes) = self.branch_word();
        let control = self.words().fold(branch_enable, |bits, (unit, ..)| bits | enable(unit));
        out.extend((control | u32::from(tags)).to_le_bytes());
        for (_, regs, _) in self.words() {
            out.extend(regs.into_bits().to_le_bytes());
        }
        for (unit, _, body) in self.words() {
            out.extend(&body.to_le_bytes()[..body_bytes(unit)]);
        }
        out.extend(&branch.to_le_bytes()[..branch_bytes]);
        out.resize(start + (out.len() - start).next_multiple_of(QUADWORD), 0);
        out.extend(self.constants.iter().flatten());
    }

    fn decode(tag: Tag, bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut rest = bytes;
        let control = take(&mut rest, CONTROL_BYTES)? as u32;
        let units = Unit::ALL.into_iter().filter(|&unit| control & enable(unit) != 0);
        let branch_bytes = match units.clone().fold(control & !0xff, |bits, u| bits & !enable(u)) {
            0 => 0,
            COMPACT_BRANCH => 2,
            EXTENDED_BRANCH => 6,
            _ => return Err(DecodeError::BadControl(control)),
        };
        let operations: usize = units.clone().map(|unit| 2 + body_bytes(unit)).sum();
        let used = CONTROL_BYTES + operations + branch_bytes;
        let padded = used.next_multiple_of(QUADWORD);
        if bytes.len() != padded && bytes.len() != padded + QUADWORD {
            return Err(DecodeError::BadSize { tag, bytes: used });
        }
        if bytes[used..padded].iter().any(|&byte| byte != 0) {
            return Err(DecodeError::BadPadding);
        }

        let mut bundle = Self { constants: bytes[padded..].try_into().ok(), ..Self::default() };
        let (mut registers, mut bodies) = rest.split_at(2 * units.clone().count());
        for unit in units {
            let regs = AluRegs::from_bits(take(&mut registers, 2)? as u16);
            let body = take(&mut bodies, body_bytes(unit))?;
            let vector = Some(VectorInst { regs, word: VectorAlu::from_bits(body) });
            let scalar = Some(ScalarInst { regs, word: ScalarAlu::from_bits(body as u32) });
            match unit {
                Unit::VMul => bundle.vmul = vector,
                Unit::SAdd => bundle.sadd = scalar,
                Unit::VAdd => bundle.vadd = vector,
                Unit::SMul => bundle.smul = scalar,
                Unit::VLut => bundle.vlut = vector,
            }
        }
        let branch = take(&mut bodies, branch_bytes)?;
        bundle.branch = match branch_bytes {
            0 => None,
            2 => Some(Branch::from_compact_bits(branch as u16)),
            _ => Some(Branch::Extended(ExtendedBranch::from_bits(branch))),
        };
        Ok(bundle)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Alu(AluBundle),
    /// An unused half is [`LdStWord::NOP`].
    LoadStore([LdStWord; 2]),
    Texture(TexWord),
}

/// One bundle. The tags are stored as given, so that tests can assemble wrong ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundle {
    pub tag: Tag,
    /// The tag of the bundle that follows, or [`Tag::End`].
    pub next: Tag,
    pub body: Body,
}

const LDST_BITS: u32 = 60;

impl Bundle {
    /// Appends the bundle's bytes.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let tags = self.tag as u8 | (self.next as u8) << 4;
        let word = match self.body {
            Body::Alu(alu) => return alu.encode(tags, out),
            Body::LoadStore(words) => {
                let [first, second] = words.map(|word| u128::from(word.into_bits()));
                (first | second << LDST_BITS) << 8
            }
            Body::Texture(word) => word.into_bits(),
        };
        out.extend((word | u128::from(tags)).to_le_bytes());
    }

    /// Decodes the bundle at the start of `code`; it is `tag.quadwords()` long.
    pub fn decode(code: &[u8]) -> Result<Self, DecodeError> {
        let first = u128::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?);
        let (tag, next) = (Tag::from_bits(first as u8 & 0xf), Tag::from_bits(first as u8 >> 4));
        let body = match tag {
            Tag::TextureAlone | Tag::Texture | Tag::Barrier => {
                Body::Texture(TexWord::from_bits(first & !0xff))
            }
            Tag::LoadStore => Body::LoadStore([8, 8 + LDST_BITS].map(|shift| {
                LdStWord::from_bits((first >> shift) as u64 & ((1 << LDST_BITS) - 1))
            })),
            _ if tag.is_alu() => {
                let bytes = code.get(..tag.quadwords() * QUADWORD).ok_or(DecodeError::Truncated)?;
                Body::Alu(AluBundle::decode(tag, bytes)?)
            }
            _ => return Err(DecodeError::BadTag(tag)),
        };
        Ok(Self { tag, next, body })
    }
}

/// The bundles of `code` in address order, each with its offset in quadwords. Stops after an
/// error, and at the zeros that pad a shader.
pub fn bundles(code: &[u8]) -> impl Iterator<Item = (usize, Result<Bundle, DecodeError>)> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let at = next?;
        let rest =
            code.get(at * QUADWORD..).filter(|rest| rest.first().is_some_and(|&b| b != 0))?;
        let bundle = Bundle::decode(rest);
        next = bundle.as_ref().ok().map(|bundle| at + bundle.tag.quadwords());
        Some((at, bundle))
    })
}

#[cfg(test)]
mod tests {
    use super::super::{Condition, LdStOp, TexOp};
    use super::*;

    fn bytes(bundle: Bundle) -> Vec<u8> {
        let mut out = Vec::new();
        bundle.encode(&mut out);
        out
    }

    fn full_alu() -> Bundle {
        let vector = Some(VectorInst::default().with_inline(0x1234));
        let scalar = Some(ScalarInst::default().with_inline(0x4321));
        let alu = AluBundle {
            vmul: vector,
            sadd: scalar,
            vadd: vector,
            smul: scalar,
            vlut: vector,
            branch: Some(Branch::extended(BranchOp::Conditional, Condition::True, Tag::Alu1, -900)),
            constants: Some([7; 16]),
        };
        Bundle { tag: Tag::alu(alu.quadwords(), false), next: Tag::End, body: Body::Alu(alu) }
    }

    #[test]
    fn each_kind_of_bundle_survives_encoding() {
        let load = LdStWord::of(LdStOp::Ld128).with_offset(-4);
        let barrier = Body::Texture(TexWord::new().with_op(TexOp::Barrier));
        for bundle in [
            full_alu(),
            Bundle { tag: Tag::LoadStore, next: Tag::Alu2, body: Body::LoadStore([load; 2]) },
            Bundle { tag: Tag::Barrier, next: Tag::LoadStore, body: barrier },
        ] {
            assert_eq!(bytes(bundle).len(), bundle.tag.quadwords() * QUADWORD);
            assert_eq!(Bundle::decode(&bytes(bundle)), Ok(bundle));
        }
    }

    #[test]
    fn a_full_bundle_enables_mesas_control_bits() {
        assert_eq!(bytes(full_alu())[..4], 0x0aaa_001b_u32.to_le_bytes());
    }

    #[test]
    fn malformed_bundles_are_refused() {
        let good = bytes(full_alu());
        let with = |index: usize, byte| {
            let mut code = good.clone();
            code[index] = byte;
            Bundle::decode(&code)
        };
        assert_eq!(Bundle::decode(&good[..48]), Err(DecodeError::Truncated));
        assert_eq!(with(0, 0x16), Err(DecodeError::BadTag(Tag::Unknown6)));
        assert_eq!(with(0, 0x19), Err(DecodeError::BadSize { tag: Tag::Alu2, bytes: 46 }));
        assert_eq!(with(1, 1), Err(DecodeError::BadControl(0x0aaa_011b)));
        assert_eq!(with(47, 1), Err(DecodeError::BadPadding));
    }
}
