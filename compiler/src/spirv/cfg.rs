//! A function's blocks, and where each goes in structured code.
//!
//! This follows Ramsey, "Beyond Relooper" (ICFP 2022). A block with one way in is placed at the
//! branch to it. Any other is a *join*: it follows an IR `block` that its immediate dominator opens,
//! and branches to it are breaks. That suits any reducible graph, so kernels too. Where a shader
//! declares a merge block or continue target, it is a join of its header whatever leads to it, which
//! keeps invocations converging where SPIR-V says they do.

use std::collections::HashMap;

use spirv::Op;

use super::binary::{Id, Instruction};
use super::error::{Result, ensure, malformed, unsupported};

/// A position in [`Cfg::blocks`].
pub(super) type BlockId = usize;

pub(super) struct Cfg<'m> {
    pub params: &'m [Instruction<'m>],
    /// The first is the entry.
    pub blocks: Vec<Block<'m>>,
    /// Sorted by edge.
    moves: Vec<Move>,
}

pub(super) struct Block<'m> {
    /// Without the label, the merge and the terminator.
    pub body: &'m [Instruction<'m>],
    pub terminator: Instruction<'m>,
    /// The terminator's targets in its order, so a switch's default comes first.
    pub successors: Vec<BlockId>,
    pub is_loop_header: bool,
    /// The join that follows this block's loop.
    pub after_loop: Option<BlockId>,
    /// The other joins that this block opens, in the order of their code.
    pub joins: Vec<BlockId>,
    merge: Option<BlockId>,
    continue_target: Option<BlockId>,
}

/// What an edge gives to a phi.
#[derive(Clone, Copy)]
pub(super) struct Move {
    edge: (BlockId, BlockId),
    pub phi: Id,
    pub ty: Id,
    pub value: Id,
}

impl<'m> Cfg<'m> {
    /// `is_wide` tells whether a switch's selector has 64 bits. A kernel's merge instructions are
    /// only hints, so `structured` is false for it.
    pub(super) fn new(
        code: &'m [Instruction<'m>],
        structured: bool,
        is_wide: impl Fn(Id) -> bool,
    ) -> Result<Self> {
        let mut pieces = code.split(|inst| inst.op == Op::Label);
        let params = pieces.next().unwrap_or_default();
        let labels = code.iter().filter(|inst| inst.op == Op::Label).enumerate();
        let labels: HashMap<Id, BlockId> =
            labels.map(|(block, inst)| Ok((inst.word(0)?, block))).collect::<Result<_>>()?;
        if labels.is_empty() {
            return Err(unsupported("a call to a function of another module"));
        }
        let label = |id: Id| {
            labels.get(&id).copied().ok_or_else(|| malformed(format_args!("%{id} is no block")))
        };

        let mut cfg = Self { params, blocks: Vec::new(), moves: Vec::new() };
        for piece in pieces {
            let (&terminator, body) =
                piece.split_last().ok_or_else(|| malformed("an empty block"))?;
            let is_merge =
                |inst: &&Instruction<'_>| matches!(inst.op, Op::SelectionMerge | Op::LoopMerge);
            let merge = body.last().filter(is_merge);
            let body = &body[..body.len() - usize::from(merge.is_some())];
            let merge = merge.filter(|_| structured);
            let looped = merge.filter(|merge| merge.op == Op::LoopMerge);
            let targets = terminator.blame(targets(terminator, &is_wide))?;
            for phi in body.iter().take_while(|inst| inst.op == Op::Phi) {
                for &[value, from] in phi.args(0).as_chunks().0 {
                    let edge = (phi.blame(label(from))?, cfg.blocks.len());
                    cfg.moves.push(Move { edge, phi: phi.result()?, ty: phi.word(0)?, value });
                }
            }
            cfg.blocks.push(Block {
                body,
                terminator,
                successors: terminator.blame(targets.into_iter().map(label).collect())?,
                is_loop_header: looped.is_some(),
                after_loop: None,
                joins: Vec::new(),
                merge: merge.map(|merge| merge.blame(merge.word(0).and_then(label))).transpose()?,
                continue_target: looped
                    .map(|inst| inst.blame(inst.word(1).and_then(label)))
                    .transpose()?,
            });
        }
        cfg.moves.sort_by_key(|moved| moved.edge);
        cfg.place_joins()?;
        Ok(cfg)
    }

    pub(super) fn moves(&self, from: BlockId, to: BlockId) -> &[Move] {
        let start = self.moves.partition_point(|moved| moved.edge < (from, to));
        &self.moves[start..self.moves.partition_point(|moved| moved.edge <= (from, to))]
    }

    /// Reverse postorder, with a construct's blocks before its continue target and merge block.
    fn order(&self) -> Vec<BlockId> {
        let edges = |id: BlockId| {
            let block = &self.blocks[id];
            let successors = block.successors.iter().rev().copied();
            (id, block.merge.into_iter().chain(block.continue_target).chain(successors))
        };
        let mut seen = vec![false; self.blocks.len()];
        seen[0] = true;
        let (mut path, mut order) = (vec![edges(0)], Vec::new());
        while let Some((block, rest)) = path.last_mut() {
            if let Some(next) = rest.find(|&next| !seen[next]) {
                seen[next] = true;
                path.push(edges(next));
            } else {
                order.push(*block);
                path.pop();
            }
        }
        order.reverse();
        order
    }

    fn place_joins(&mut self) -> Result<()> {
        let order = self.order();
        let mut rank = vec![0; self.blocks.len()];
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position;
        }
        let mut places = vec![Place::Unreached; self.blocks.len()];
        let mut dominators = vec![0; self.blocks.len()];
        for &id in &order {
            let owner = &mut self.blocks[dominators[id]];
            match places[id] {
                Place::Declared if owner.is_loop_header && owner.merge == Some(id) => {
                    owner.after_loop = Some(id);
                }
                Place::Declared | Place::Join => owner.joins.push(id),
                Place::Unreached | Place::Inline => {}
            }

            let Block { merge, continue_target, .. } = self.blocks[id];
            for join in merge.into_iter().chain(continue_target) {
                if rank[join] > rank[id] && places[join] == Place::Unreached {
                    (places[join], dominators[join]) = (Place::Declared, id);
                }
            }
            for index in 0..self.blocks[id].successors.len() {
                let next = self.blocks[id].successors[index];
                ensure(next != 0, "a branch leads to a function's first block")?;
                match places[next] {
                    _ if rank[next] <= rank[id] => self.blocks[next].is_loop_header = true,
                    Place::Unreached => (places[next], dominators[next]) = (Place::Inline, id),
                    // Several cases of one switch are one branch.
                    Place::Inline if dominators[next] == id => {}
                    Place::Inline | Place::Join => {
                        let (mut a, mut b) = (dominators[next], id);
                        while a != b {
                            let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                            *later = dominators[*later];
                        }
                        (places[next], dominators[next]) = (Place::Join, a);
                    }
                    Place::Declared => {}
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Unreached,
    Inline,
    Join,
    /// A merge block or continue target.
    Declared,
}

fn targets(terminator: Instruction<'_>, is_wide: impl Fn(Id) -> bool) -> Result<Vec<Id>> {
    Ok(match terminator.op {
        Op::Branch => vec![terminator.word(0)?],
        Op::BranchConditional => vec![terminator.word(1)?, terminator.word(2)?],
        Op::Switch => {
            let cases =
                terminator.rest(2).chunks_exact(2 + usize::from(is_wide(terminator.word(0)?)));
            [terminator.word(1)?]
                .into_iter()
                .chain(cases.map(|case| case[case.len() - 1]))
                .collect()
        }
        Op::Return | Op::ReturnValue | Op::Kill | Op::TerminateInvocation | Op::Unreachable => {
            Vec::new()
        }
        _ => return Err(malformed("a block ends without a branch")),
    })
}
