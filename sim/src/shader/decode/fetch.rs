//! Finds the bundles that a shader can reach, checks how they are linked, and groups them into
//! blocks.

use std::collections::{BTreeMap, BTreeSet};

use embla_hw::isa::{Body, Branch, BranchOp, Bundle, HelperMode, QUADWORD, Tag, TexOp};

use crate::fault::{Fault, Result, known, require};
use crate::memory::{Memory, Span};
use crate::shader::CODE_BLOCK;
use crate::shader::ops::{BlockId, END};

pub(super) struct Fetched {
    pub address: u64,
    pub bundle: Bundle,
    pub is_branch_target: bool,
}

impl Fetched {
    pub(super) fn end(&self) -> u64 {
        self.address + (self.bundle.tag.quadwords() * QUADWORD) as u64
    }

    pub(super) fn branch(&self) -> Option<Branch> {
        if let Body::Alu(alu) = &self.bundle.body { alu.branch } else { None }
    }

    pub(super) fn target_of(&self, branch: Branch) -> u64 {
        self.end().wrapping_add_signed(i64::from(branch.offset()) * QUADWORD as i64)
    }

    /// Whether threads may part, wait or end after this bundle.
    fn ends_block(&self) -> bool {
        self.bundle.next == Tag::End
            || match self.bundle.body {
                Body::Alu(alu) => alu.branch.is_some(),
                Body::LoadStore(_) => false,
                Body::Texture(word) => {
                    word.op() == TexOp::Barrier || word.helpers() == HelperMode::Kill
                }
            }
    }
}

/// A shader's bundles, in address order.
#[derive(Default)]
pub(super) struct Listing {
    bundles: Vec<Fetched>,
    block_addresses: Vec<u64>,
}

fn starts_new_block(previous: &Fetched, bundle: &Fetched) -> bool {
    previous.ends_block() || bundle.is_branch_target
}

fn read_bundle(code: Span<'_>, address: u64, tag: Tag) -> Result<Bundle> {
    require!(tag.quadwords() > 0, 1, "a bundle is announced with the tag {}", tag as u8);
    let mut bytes = [0; 4 * QUADWORD];
    let bytes = &mut bytes[..tag.quadwords() * QUADWORD];
    code.read_bytes((address - code.address()) as usize, bytes)?;
    let found = bytes[0] & 0xf;
    require!(
        found == tag as u8,
        1,
        "a bundle with tag {found:#x} is announced as {:#x}",
        tag as u8
    );
    require!(
        (address + bytes.len() as u64) / CODE_BLOCK == code.address() / CODE_BLOCK,
        13,
        "the code reaches the edge of its 16 MB block"
    );
    Bundle::decode(bytes).map_err(|error| Fault::unknown(error.to_string()))
}

impl Listing {
    pub(super) fn fetch(memory: &Memory, pointer: u64) -> Result<Self> {
        let (start, first_tag) = (pointer & !0xf, Tag::from_bits(pointer as u8 & 0xf));
        if first_tag == Tag::End {
            return Ok(Self::default());
        }
        let code = memory.code(start)?;
        let mut found: BTreeMap<u64, Fetched> = BTreeMap::new();
        let mut targets = BTreeSet::new();
        let mut pending = vec![(start, first_tag)];
        while let Some((address, tag)) = pending.pop() {
            if tag == Tag::End || found.get(&address).is_some_and(|known| known.bundle.tag == tag) {
                continue;
            }
            let bundle = read_bundle(code, address, tag).map_err(|fault| fault.at(address))?;
            let fetched = Fetched { address, bundle, is_branch_target: false };
            pending.push((fetched.end(), bundle.next));
            if let Some(branch) = fetched.branch()
                && branch.op() != BranchOp::Discard
                && branch.target_tag() != Tag::End
            {
                let target = fetched.target_of(branch);
                if !(start..start + code.len() as u64).contains(&target) {
                    return Err(Fault::rule(12, "a branch leaves the shader's code").at(address));
                }
                targets.insert(target);
                pending.push((target, branch.target_tag()));
            }
            found.insert(address, fetched);
        }

        let mut bundles: Vec<Fetched> = found.into_values().collect();
        bundles
            .iter_mut()
            .for_each(|bundle| bundle.is_branch_target = targets.contains(&bundle.address));
        for pair in bundles.windows(2) {
            known!(
                pair[0].end() <= pair[1].address,
                "a branch into a bundle, at {:#x}",
                pair[1].address
            );
        }
        let mut listing = Self { bundles, block_addresses: Vec::new() };
        listing.block_addresses = listing.blocks().map(|block| block[0].address).collect();
        Ok(listing)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = &[Fetched]> {
        self.bundles.chunk_by(|previous, bundle| !starts_new_block(previous, bundle))
    }

    /// Where a next tag or a branch leads.
    pub(super) fn block_at(&self, tag: Tag, address: u64) -> BlockId {
        if tag == Tag::End {
            return END;
        }
        self.block_addresses.partition_point(|&start| start < address) as BlockId
    }

    /// The bytes from the first bundle to the end of the last.
    pub(super) fn len(&self) -> usize {
        self.bundles.last().map_or(0, |last| (last.end() - self.bundles[0].address) as usize)
    }
}
