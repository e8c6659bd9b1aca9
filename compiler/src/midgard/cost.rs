//! Finds the longest ways through the final code.
//!
//! One sweep in address order gives each block the longest way to it from the head of its innermost
//! loop. Where a loop ends, it becomes one step in the ways of the loop around it.

use super::bundle::Bundle;
use super::mir::{Inst, Program};
use crate::abi::{Path, Paths};

/// The target of a jump that ends the shader.
const END: usize = usize::MAX;

/// A loop that the sweep is in, or the shader itself.
#[derive(Default)]
struct OpenLoop {
    /// A position in [`Program::loops`].
    id: usize,
    /// The way to its head, from the head of the loop around it.
    entry: Path,
    round: Path,
    exit: Path,
    /// The blocks that it leaves for.
    targets: Vec<usize>,
}

struct Sweep<'a> {
    program: &'a Program,
    /// The first and last block of each loop.
    spans: Vec<[usize; 2]>,
    /// The way to the start of each block.
    arrivals: Vec<Path>,
    /// The loops around the current block, the shader first.
    open: Vec<OpenLoop>,
    paths: Paths,
}

/// `blocks` are the bundles of `program`'s blocks.
pub(super) fn longest_paths(program: &Program, blocks: &[Vec<Bundle>]) -> Paths {
    let mut sweep = Sweep {
        program,
        spans: spans(program),
        arrivals: vec![Path::default(); blocks.len()],
        open: vec![OpenLoop::default()],
        paths: Paths::default(),
    };
    for (index, bundles) in blocks.iter().enumerate() {
        let mut path = sweep.enter(index);
        for bundle in bundles {
            match (bundle.is_alu(), bundle.insts().any(Inst::is_texture)) {
                (true, _) => path.arithmetic += 1,
                (false, true) => path.texture += 1,
                (false, false) => path.load_store += 1,
            }
        }
        let end = (index + 1 == blocks.len()).then_some(END);
        for target in program.successors(index).chain(end) {
            sweep.jump(index, target, path);
        }
        sweep.leave(index);
    }
    let mut paths = sweep.paths;
    paths.whole = sweep.open[0].exit;
    paths
}

fn spans(program: &Program) -> Vec<[usize; 2]> {
    let mut spans = vec![[END, 0]; program.loops.len()];
    let widen =
        |span: &mut [usize; 2], by: [usize; 2]| *span = [span[0].min(by[0]), span[1].max(by[1])];
    for (index, block) in program.blocks.iter().enumerate() {
        widen(&mut spans[block.in_loop], [index; 2]);
    }
    for (id, inner) in program.loops.iter().enumerate().skip(1).rev() {
        let span = spans[id];
        widen(&mut spans[inner.parent], span);
    }
    spans
}

impl Sweep<'_> {
    /// Opens the loops that start at `block`, and gives the way to it.
    fn enter(&mut self, block: usize) -> Path {
        let (depth, mut path) = (self.open.len(), self.arrivals[block]);
        let mut id = self.program.blocks[block].in_loop;
        while id != self.open[depth - 1].id {
            self.open.push(OpenLoop { id, ..OpenLoop::default() });
            id = self.program.loops[id].parent;
        }
        self.open[depth..].reverse();
        if let Some(outermost) = self.open.get_mut(depth) {
            outermost.entry = std::mem::take(&mut path);
        }
        path
    }

    /// Takes `path` from `block`, or from the loop that ends there, to `target`.
    fn jump(&mut self, block: usize, target: usize, path: Path) {
        let open = self.open.last_mut().expect("the shader is always open");
        let [first, last] = self.spans[open.id];
        if (block + 1..=last).contains(&target) {
            self.arrivals[target] = self.paths.longer(self.arrivals[target], path);
            return;
        }
        let repeats = (first..=block).contains(&target);
        if repeats {
            open.round = self.paths.longer(open.round, path);
        }
        // Nested loops may share their first block, and then either may be the one that repeats.
        let parent = self.program.loops[open.id].parent;
        if !repeats || parent != 0 && self.spans[parent][0] == target {
            open.exit = self.paths.longer(open.exit, path);
            if !open.targets.contains(&target) {
                open.targets.push(target);
            }
        }
    }

    /// Closes the loops that end with `block`.
    fn leave(&mut self, block: usize) {
        while let Some(open) =
            self.open.pop_if(|open| open.id != 0 && self.spans[open.id][1] == block)
        {
            let OpenLoop { id, entry, round, exit, targets } = open;
            let after = self.paths.then_loop(entry, self.program.loops[id].trips, round, exit);
            // A loop that never ends must count too.
            let targets = if targets.is_empty() { vec![END] } else { targets };
            targets.into_iter().for_each(|target| self.jump(block, target, after));
        }
    }
}
