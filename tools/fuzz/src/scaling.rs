//! How compile time and memory grow with the size of a shader.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use embla_compiler::abi::{ComputeKey, Options};
use embla_compiler::ir::{Scalar, Type};
use embla_compiler::{Source, compile_compute};
use spirv::{BuiltIn, Decoration, Op, StorageClass};

use crate::assembler::{Assembler, Id};

/// What ten times the shader may cost, to the nearest whole number. The cost of spilling rises in
/// steps, and one may fall between the two sizes.
const MAX_RATIO: f64 = 14.0;
const VECTOR: Type = Scalar::I32.x(4);

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Shape {
    /// One block of arithmetic, loads and stores
    Long,
    /// A row of selections, each with its own variable
    Branches,
    /// Selections inside each other
    NestedIfs,
    /// Loops inside each other
    NestedLoops,
    /// Every value is live at once
    Pressure,
    /// One switch
    Cases,
}

#[derive(clap::Args)]
pub(crate) struct Scaling {
    /// The smaller size; the larger is ten times this
    #[arg(long, default_value_t = 40)]
    size: u32,
    /// The shapes to measure, if not all
    shapes: Vec<Shape>,
}

/// Measures each compile in a process of its own, under valgrind, which counts instructions and
/// bytes the same however busy the machine is. What a shader of size zero costs is taken off.
pub(crate) fn run(args: &Scaling) -> Result<()> {
    let shapes = if args.shapes.is_empty() { Shape::value_variants() } else { &args.shapes };
    println!("shape\tinstructions\tten times\tratio\tpeak bytes\tten times\tratio");
    let mut worst = 0.0f64;
    for &shape in shapes {
        let [empty, small, large] = [0, args.size, 10 * args.size].map(|size| measure(shape, size));
        let (empty, small, large) = (empty?, small?, large?);
        print!("{shape:?}");
        for figure in 0..2 {
            let [small, large] =
                [small, large].map(|figures| figures[figure].saturating_sub(empty[figure]));
            let ratio = large as f64 / small as f64;
            worst = worst.max(ratio);
            print!("\t{small}\t{large}\t{ratio:.1}");
        }
        println!();
    }
    ensure!(
        worst.round() <= MAX_RATIO,
        "ten times the shader costs up to {worst:.1} times as much"
    );
    Ok(())
}

/// The instructions run, and the most bytes allocated at once.
fn measure(shape: Shape, size: u32) -> Result<[u64; 2]> {
    let (folder, shape) =
        (tempfile::tempdir()?, shape.to_possible_value().context("a shape has a name")?);
    let output = Command::new("valgrind")
        .args(["--tool=massif", "--massif-out-file=profile", "--time-unit=i", "--depth=1"])
        .arg(env::current_exe()?)
        .args(["compile-shape", shape.get_name(), &size.to_string()])
        .current_dir(&folder)
        .output()
        .context("cannot start valgrind")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let profile = fs::read_to_string(folder.path().join("profile"))?;
    let largest =
        |key| profile.lines().filter_map(|line| line.strip_prefix(key)?.parse().ok()).max();
    Ok([largest("time=").context("no time")?, largest("mem_heap_B=").context("no heap size")?])
}

pub(crate) fn compile(shape: Shape, size: u32) -> Result<()> {
    let source = Source::Spirv { words: &module(shape, size), entry: "main", specialization: &[] };
    compile_compute(source, &Options::default(), &ComputeKey::default())?;
    Ok(())
}

/// Writes a shader that keeps stirring one vector with words of a buffer.
struct Writer {
    asm: Assembler,
    buffer: Id,
    invocation: Id,
    state: Id,
}

fn module(shape: Shape, size: u32) -> Vec<u32> {
    let mut asm = Assembler::default();
    let (block, word) = (asm.block_of(VECTOR, None), asm.ty(Type::I32));
    let (buffer, index) = (
        asm.variable(StorageClass::StorageBuffer, block, false),
        asm.variable(StorageClass::Input, word, false),
    );
    asm.decorate(buffer, Decoration::DescriptorSet, &[0]);
    asm.decorate(buffer, Decoration::Binding, &[0]);
    asm.decorate(index, Decoration::BuiltIn, &[BuiltIn::LocalInvocationIndex as u32]);
    let ((main, _), vector) = (asm.function(Type::VOID, &[]), asm.ty(VECTOR));
    let (state, invocation) =
        (asm.variable(StorageClass::Function, vector, true), asm.op(Op::Load, Type::I32, &[index]));
    let mut writer = Writer { asm, buffer, invocation, state };
    match shape {
        Shape::Long => (0..size).for_each(|step| writer.step(step)),
        Shape::Branches => writer.branches(size),
        Shape::NestedIfs => writer.nested_ifs(size),
        Shape::NestedLoops => writer.nested_loops(size),
        Shape::Pressure => writer.pressure(size),
        Shape::Cases => writer.cases(size),
    }
    writer.store(0);
    writer.asm.statement(Op::Return, &[]);
    writer.asm.statement(Op::FunctionEnd, &[]);
    writer.asm.finish(main, [16, 1, 1])
}

impl Writer {
    fn element(&mut self, offset: u32) -> Id {
        let (member, index) =
            (self.asm.u32(0), self.asm.op_imm(Op::IAdd, Type::I32, self.invocation, offset.into()));
        self.asm.chain(StorageClass::StorageBuffer, VECTOR, &[self.buffer, member, index])
    }

    fn load(&mut self, offset: u32) -> Id {
        let pointer = self.element(offset);
        self.asm.op(Op::Load, VECTOR, &[pointer])
    }

    fn store(&mut self, offset: u32) {
        let operands = [self.element(offset), self.asm.op(Op::Load, VECTOR, &[self.state])];
        self.asm.statement(Op::Store, &operands);
    }

    fn stir(&mut self, value: Id) {
        let old = self.asm.op(Op::Load, VECTOR, &[self.state]);
        let turned = self.asm.op(Op::VectorShuffle, VECTOR, &[old, old, 1, 2, 3, 0]);
        let product = self.asm.op(Op::IMul, VECTOR, &[turned, value]);
        let new = self.asm.op(Op::BitwiseXor, VECTOR, &[product, value]);
        self.asm.statement(Op::Store, &[self.state, new]);
    }

    fn step(&mut self, step: u32) {
        let value = self.load(16 * step);
        self.stir(value);
        self.store(16 * step + 16);
    }

    fn lane(&mut self) -> Id {
        let state = self.asm.op(Op::Load, VECTOR, &[self.state]);
        self.asm.op(Op::CompositeExtract, Type::I32, &[state, 0])
    }

    fn condition(&mut self) -> Id {
        let operands = [self.lane(), self.invocation];
        self.asm.op(Op::SLessThan, Type::BOOL, &operands)
    }

    fn go_to(&mut self, label: Id) {
        self.asm.statement(Op::Branch, &[label]);
        self.asm.label(label);
    }

    /// Starts an arm, and gives the label that ends it.
    fn open_if(&mut self) -> Id {
        let (condition, [arm, merge]) = (self.condition(), [self.asm.id(), self.asm.id()]);
        self.asm.statement(Op::SelectionMerge, &[merge, 0]);
        self.asm.statement(Op::BranchConditional, &[condition, arm, merge]);
        self.asm.label(arm);
        merge
    }

    fn branches(&mut self, size: u32) {
        for step in 0..size {
            let (vector, merge) = (self.asm.ty(VECTOR), self.open_if());
            let (variable, value) =
                (self.asm.variable(StorageClass::Function, vector, true), self.load(step));
            self.asm.statement(Op::Store, &[variable, value]);
            self.step(step);
            self.go_to(merge);
            let value = self.asm.op(Op::Load, VECTOR, &[variable]);
            self.stir(value);
        }
    }

    fn nested_ifs(&mut self, size: u32) {
        let open = |step| {
            self.step(step);
            self.open_if()
        };
        let merges: Vec<_> = (0..size).map(open).collect();
        for (step, merge) in (0..).zip(merges.into_iter().rev()) {
            self.go_to(merge);
            self.step(step);
        }
    }

    fn nested_loops(&mut self, size: u32) {
        let loops: Vec<_> = (0..size).map(|_| [(); 4].map(|()| self.asm.id())).collect();
        for (step, &[header, body, latch, merge]) in (0..).zip(&loops) {
            self.go_to(header);
            self.asm.statement(Op::LoopMerge, &[merge, latch, 0]);
            self.go_to(body);
            self.step(step);
        }
        for (step, &[header, _, latch, merge]) in (0..).zip(loops.iter().rev()) {
            self.step(step);
            self.go_to(latch);
            let again = self.condition();
            self.asm.statement(Op::BranchConditional, &[again, header, merge]);
            self.asm.label(merge);
        }
    }

    fn pressure(&mut self, size: u32) {
        let values: Vec<_> = (0..size).map(|step| self.load(step)).collect();
        self.step(0);
        values.iter().for_each(|&value| self.stir(value));
        values.iter().rev().for_each(|&value| self.stir(value));
    }

    fn cases(&mut self, size: u32) {
        self.step(0);
        let (selector, merge) = (self.lane(), self.asm.id());
        let cases: Vec<_> = (0..size).map(|literal| [literal, self.asm.id()]).collect();
        self.asm.statement(Op::SelectionMerge, &[merge, 0]);
        self.asm.statement(Op::Switch, &[&[selector, merge], cases.as_flattened()].concat());
        for [literal, label] in cases {
            self.asm.label(label);
            self.step(literal);
            self.asm.statement(Op::Branch, &[merge]);
        }
        self.asm.label(merge);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn every_shape_compiles_on_a_small_stack() {
        let all = || Shape::value_variants().iter().try_for_each(|&shape| compile(shape, 900));
        thread::Builder::new().stack_size(256 << 10).spawn(all).unwrap().join().unwrap().unwrap();
    }
}
