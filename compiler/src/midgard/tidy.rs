//! Straightens the control flow that selection and coalescing leave. Every block and every jump
//! that goes saves at least a bundle.

use super::liveness::{Liveness, live_units};
use super::mir::{Block, Branch, Goal, Inst, Kind, Program};

/// How many moves may run on both sides of a branch to spare one side its block.
const MAX_HOISTED_MOVES: usize = 3;

pub(super) fn tidy(program: &mut Program) {
    if program.blocks.iter().all(|block| block.jump().is_none()) {
        return compact(program);
    }
    straighten(program);
    // Once for each side of a branch.
    for _ in 0..2 {
        if !hoist_moves(program) {
            break;
        }
        straighten(program);
    }
    add_preheaders(program);
}

/// Puts an empty block between a loop and the branch that guards it, so that what the loop's first
/// bundle does has somewhere to go.
fn add_preheaders(program: &mut Program) {
    let predecessors = program.predecessors();
    let is_guarded = |head: usize| {
        matches!(predecessors[head][..], [before, latch] if before + 1 == head && latch >= head)
            && program.blocks[head - 1].jump().is_some_and(|(target, _)| target != head)
    };
    let guarded: Vec<usize> = (1..program.blocks.len()).filter(|&head| is_guarded(head)).collect();
    let mut blocks: Vec<Block> = Vec::with_capacity(program.blocks.len() + guarded.len());
    for (index, mut block) in std::mem::take(&mut program.blocks).into_iter().enumerate() {
        if let Some(Branch { to: Goal::Block(target), .. }) = branch_mut(&mut block) {
            *target += guarded.partition_point(|head| head <= target);
        }
        if let Some(guard) = blocks.last().filter(|_| guarded.binary_search(&index).is_ok()) {
            blocks.push(Block { insts: Vec::new(), ..*guard });
        }
        blocks.push(block);
    }
    program.blocks = blocks;
}

fn straighten(program: &mut Program) {
    thread_jumps(program);
    compact(program);
    skip_lone_branches(program);
    compact(program);
}

fn branch_mut(block: &mut Block) -> Option<&mut Branch> {
    match &mut block.insts.last_mut()?.kind {
        Kind::Branch(branch) => Some(branch),
        _ => None,
    }
}

/// Points each jump past the empty blocks and bare jumps that it would reach.
fn thread_jumps(program: &mut Program) {
    let count = program.blocks.len();
    let mut goals: Vec<usize> = (0..count).collect();
    for (index, block) in program.blocks.iter().enumerate().rev().skip(1) {
        match (block.insts.len(), block.jump()) {
            (0, _) => goals[index] = goals[index + 1],
            (1, Some((target, false))) => goals[index] = goals[target],
            _ => {}
        }
    }
    for block in &mut program.blocks {
        if let Some(Branch { to: Goal::Block(target), .. }) = branch_mut(block) {
            *target = goals[*target];
        }
    }
}

/// Turns a branch over a lone jump or discard into a conditional one.
fn skip_lone_branches(program: &mut Program) {
    for (index, predecessors) in program.predecessors().into_iter().enumerate().skip(1) {
        let [before, lone] = &mut program.blocks[index - 1..=index] else { continue };
        if lone.insts.len() == 1
            && predecessors == [index - 1]
            && let Some(&mut Branch { to, when: None }) = branch_mut(lone)
            && !matches!(to, Goal::Retry(_))
            && let Some(over) = branch_mut(before)
            && over.to == Goal::Block(index + 1)
            && let Some((condition, when)) = over.when
        {
            *over = Branch { to, when: Some((condition, !when)) };
            lone.insts.clear();
        }
    }
}

/// Drops unreachable blocks and jumps to the next block, and joins blocks that run into each other.
fn compact(program: &mut Program) {
    let count = program.blocks.len();
    let mut reachable = vec![false; count];
    let mut work = vec![0];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reachable[block], true) {
            work.extend(program.successors(block));
        }
    }

    let mut is_target = vec![false; count];
    // The first block from each one on that has any code.
    let mut landing = vec![count - 1; count + 1];
    for (index, block) in program.blocks.iter_mut().enumerate().rev() {
        if !reachable[index] {
            block.insts.clear();
        }
        match block.jump() {
            Some((target, _)) if target > index && landing[target] == landing[index + 1] => {
                block.insts.pop();
            }
            Some((target, _)) => is_target[target] = true,
            None => {}
        }
        landing[index] = if block.insts.is_empty() { landing[index + 1] } else { index };
    }

    let mut blocks: Vec<Block> = Vec::new();
    let mut numbers = Vec::with_capacity(count);
    for (index, mut block) in std::mem::take(&mut program.blocks).into_iter().enumerate() {
        let stands_alone = matches!(block.insts[..], [Inst { kind: Kind::Branch(branch), .. }]
            if matches!(branch.to, Goal::Retry(_)));
        match blocks.last_mut() {
            Some(last) if last.insts.is_empty() => *last = block,
            Some(last)
                if !is_target[index]
                    && !stands_alone
                    && !last.insts.last().is_some_and(Inst::ends_block) =>
            {
                last.insts.append(&mut block.insts);
                // What a loop does on its way out runs only as often as what follows the loop.
                if program.loops[block.in_loop].depth < program.loops[last.in_loop].depth {
                    last.in_loop = block.in_loop;
                }
            }
            _ => blocks.push(block),
        }
        numbers.push(blocks.len() - 1);
    }
    for block in &mut blocks {
        if let Some(Branch { to: Goal::Block(target), .. }) = branch_mut(block) {
            *target = numbers[*target];
        }
    }
    program.blocks = blocks;
}

/// Where one side of a branch only makes a few moves that the other side would not notice, makes
/// them before the branch. True if it did so anywhere.
fn hoist_moves(program: &mut Program) -> bool {
    let is_move = |inst: &Inst| inst.as_alu().is_some_and(|alu| alu.op.is_move());
    let mut liveness = None;
    // Hoisting makes the destinations live into the side, so each branch gives up only one.
    let mut changed = vec![false; program.blocks.len()];
    for (side, predecessors) in program.predecessors().into_iter().enumerate().skip(1) {
        let [fork] = predecessors[..] else { continue };
        let block = &program.blocks[side];
        let moves = block.insts.len() - usize::from(block.jump().is_some_and(|jump| !jump.1));
        let Some(other) = program.successors(fork).find(|&other| other != side) else { continue };
        let only_moves = block.insts[..moves].iter().all(is_move);
        if changed[fork] || !only_moves || !(1..=MAX_HOISTED_MOVES).contains(&moves) {
            continue;
        }
        let live = &liveness.get_or_insert_with(|| Liveness::of(program)).live_in[other];
        let mut unnoticed = true;
        let is_new = |inst: &Inst| !repeats_constant(inst, &program.blocks[fork], &block.insts);
        let hoisted: Vec<_> =
            block.insts[..moves].iter().filter(|inst| is_new(inst)).cloned().collect();
        for dest in hoisted.iter().filter_map(|inst| inst.dest) {
            unnoticed &= live_units(live, dest.reg) & dest.units() == 0;
            let branch = program.blocks[fork].insts.last();
            branch.iter().for_each(|inst| inst.reads(|view| unnoticed &= !view.overlaps(dest)));
        }
        if unnoticed {
            program.blocks[side].insts.drain(..moves);
            let insts = &mut program.blocks[fork].insts;
            insts.splice(insts.len() - 1..insts.len() - 1, hoisted);
            changed[fork] = true;
        }
    }
    changed.contains(&true)
}

/// Whether `inst`, among `moves`, only sets what one of the last instructions of `earlier` has. A
/// loop and the guard that skips it both set its results.
fn repeats_constant(inst: &Inst, earlier: &Block, moves: &[Inst]) -> bool {
    let clashes = |other: &&Inst| other.dest.zip(inst.dest).is_some_and(|(a, b)| a.overlaps(b));
    inst.as_alu().is_some_and(|alu| alu.first.view().is_none())
        && moves.iter().filter(clashes).count() == 1
        && earlier.insts.iter().rev().take(MAX_HOISTED_MOVES + 1).find(clashes) == Some(inst)
}
