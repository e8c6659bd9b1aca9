//! Random shaders with exactly one right answer.
//!
//! Nothing in them is left open by SPIR-V, invocations meet only at barriers and in atomics that commute, and
//! floats are kept where arithmetic is exact. Every value that nothing else reads goes into a
//! checksum. Each seed turns on a few features and picks a size, so the smallest of a run's
//! failures is usually small enough to read.

mod control;
mod float;
mod integer;
mod memory;
mod stages;
mod together;
mod value;

use std::collections::HashMap;
use std::fmt;

use embla_compiler::ir::{Scalar, Stage, Type};
use fastrand::Rng;
use spirv::{ExecutionMode, ExecutionModel, Op, StorageClass};

use crate::assembler::{Assembler, Id};
use control::{Callee, Target};
use memory::Variable;
use value::Value;

/// The first bindings of set 0. All but the constants are storage buffers. A program with images
/// has a storage image for the last, and two textures after it.
pub(crate) const BINDINGS: usize = 5;
pub(crate) const INPUT: u32 = 0;
pub(crate) const OUTPUT: u32 = 1;
const COUNTERS: u32 = 2;
pub(crate) const CONSTANTS: u32 = 3;
pub(crate) const IMAGE: u32 = 4;

pub(crate) const TEXTURE_SIDE: u32 = 8;
const INPUT_BYTES: u32 = 16 * TEXTURE_SIDE * TEXTURE_SIDE;
/// The part of the output that each invocation has to itself.
pub(crate) const OWN_BYTES: u32 = 128;
pub(crate) const OWN_TEXELS: u32 = 4;
/// The side of the target that vertex and fragment programs draw on.
pub(crate) const TARGET_SIZE: u32 = 8;
const CONSTANT_BYTES: u32 = 256;
const CHECKSUM: Type = Scalar::I32.x(4);

pub(crate) struct Program {
    pub spirv: Vec<u32>,
    /// A compute shader that does the same with buffers alone, if this one needs more.
    pub reference: Option<Vec<u32>>,
    /// Along x.
    pub groups: u32,
    pub buffers: [Vec<u8>; BINDINGS],
    pub features: Features,
}

/// What a program may use.
#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub stage: Stage,
    pub images: bool,
    scalars: Vec<Scalar>,
    workgroup_size: [u32; 3],
    control_flow: bool,
    variables: bool,
    barriers: bool,
    subgroups: bool,
    /// How many values it may hold across other statements.
    pressure: u32,
    portable: bool,
}

impl Features {
    fn new(rng: &mut Rng, portable: bool, stage: Stage, images: bool) -> Self {
        let is_compute = stage == Stage::Compute;
        let optional = [Scalar::I8, Scalar::I16, Scalar::I64, Scalar::F16, Scalar::F32];
        let allowed = |scalar: &Scalar| rng.u8(..3) == 0 && !(portable && scalar.is_float());
        let scalars = optional.into_iter().filter(allowed).chain([Scalar::I32]).collect();
        let subgroups = is_compute && !portable && rng.u8(..5) == 0;
        let workgroup_size = match rng.u8(..32) {
            _ if !is_compute => [rng.u32(1..TARGET_SIZE), 1, 1],
            0 => [[1024, 1, 1], [8, 8, 8], [256, 1, 1], [10, 10, 4], [64, 2, 1]][rng.usize(..5)],
            _ if subgroups => [8 * rng.u32(1..3), 1, 1],
            1..8 => [rng.u32(1..5), rng.u32(1..4), rng.u32(1..3)],
            _ => [rng.u32(1..7), 1, 1],
        };
        let [control_flow, variables] = [rng.u8(..4) != 0, rng.bool()];
        let barriers = rng.u8(..4) == 0 || (workgroup_size[0] >= 8 && rng.bool());
        Self {
            stage,
            images,
            scalars,
            workgroup_size,
            control_flow,
            variables,
            barriers: barriers && is_compute,
            subgroups,
            portable,
            pressure: match rng.u8(..100) {
                0 => rng.u32(100..400),
                1..4 => rng.u32(28..100),
                4..14 => rng.u32(4..28),
                _ => 0,
            },
        }
    }

    pub(crate) fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let switches = [
            (self.control_flow, "control flow"),
            (self.variables, "variables"),
            (self.barriers, "barriers"),
            (self.subgroups, "subgroups"),
            (self.pressure > 0, "pressure"),
            (self.images, "images"),
        ];
        write!(f, "{:?} {:?}", self.stage, self.workgroup_size)?;
        self.scalars.iter().try_for_each(|scalar| write!(f, " {}", scalar.name()))?;
        switches.iter().filter(|switch| switch.0).try_for_each(|switch| write!(f, ", {}", switch.1))
    }
}

struct Generator {
    rng: Rng,
    asm: Assembler,
    features: Features,
    is_reference: bool,
    /// The statements still to be made.
    budget: u32,
    /// The values that dominate the current block.
    pool: Vec<Value>,
    variables: Vec<Variable>,
    /// Views of buffers by binding and type, shared arrays by type, and built-ins.
    views: HashMap<(u32, Type), Id>,
    shared: HashMap<Type, Id>,
    builtins: HashMap<spirv::BuiltIn, Id>,
    checksum: Id,
    callees: Vec<Callee>,
    /// Where a jump may lead, innermost last.
    targets: Vec<Target>,
    /// The whole workgroup runs the current block together.
    uniform: bool,
    /// How many times the current block may run.
    rounds: u32,
    /// The counters of the loops around the current block. Each is below 4.
    counters: Vec<Id>,
}

/// The compute program for a seed. A `portable` one is for comparing with lavapipe: it has only
/// integers, no subgroup operations, no signed remainders, and no loops that invocations leave apart.
pub(crate) fn program(seed: u64, portable: bool) -> Program {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let features = Features::new(&mut rng, portable, Stage::Compute, false);
    program_with(rng, features)
}

/// The same for any stage, often with textures and a storage image.
pub(crate) fn program_of_any_stage(seed: u64, portable: bool) -> Program {
    let mut rng = Rng::with_seed(!seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let stage = [Stage::Compute, Stage::Vertex, Stage::Fragment, Stage::Fragment][rng.usize(..4)];
    let images = stage == Stage::Compute || rng.bool();
    let features = Features::new(&mut rng, portable, stage, images);
    program_with(rng, features)
}

fn program_with(mut rng: Rng, features: Features) -> Program {
    let groups = if features.invocations() > 64 && rng.bool() { 1 } else { rng.u32(1..3) };
    let is_drawn = features.stage != Stage::Compute;
    // Helper invocations may load too.
    let owners = if is_drawn { 2 * TARGET_SIZE } else { groups * features.invocations() };
    let image = 16 * OWN_TEXELS * if features.images { owners } else { 1 };
    let buffers = [INPUT_BYTES, owners * OWN_BYTES, 64, CONSTANT_BYTES, image].map(|size| {
        let words =
            (0..size / 8).flat_map(|_| value::interesting(&mut rng, Scalar::I64).to_le_bytes());
        words.collect()
    });
    let seed = rng.u64(..);
    let reference = (is_drawn || features.images).then(|| module(seed, &features, true));
    Program { spirv: module(seed, &features, false), reference, groups, buffers, features }
}

fn module(seed: u64, features: &Features, is_reference: bool) -> Vec<u32> {
    let mut asm = Assembler::default();
    let checksum = asm.ty(CHECKSUM);
    let mut generator = Generator {
        checksum: asm.variable(StorageClass::Private, checksum, true),
        asm,
        rng: Rng::with_seed(seed),
        features: features.clone(),
        is_reference,
        budget: 0,
        pool: Vec::new(),
        variables: Vec::new(),
        views: HashMap::new(),
        shared: HashMap::new(),
        builtins: HashMap::new(),
        callees: Vec::new(),
        targets: Vec::new(),
        uniform: false,
        rounds: 1,
        counters: Vec::new(),
    };
    let main = generator.main();
    let (is_drawn, asm) = (generator.is_drawn(), generator.asm);
    match features.stage {
        _ if !is_drawn => asm.finish(main, features.workgroup_size),
        Stage::Vertex => asm.finish_stage(ExecutionModel::Vertex, main, &[]),
        _ => asm.finish_stage(
            ExecutionModel::Fragment,
            main,
            &[(ExecutionMode::OriginUpperLeft, &[])],
        ),
    }
}

impl Generator {
    fn main(&mut self) -> Id {
        let largest = [4, 12, 24, 48][self.rng.usize(..4)];
        let size = self.rng.u32(1..=largest);
        for _ in 0..if self.features.control_flow && size > 8 { self.rng.u8(..3) } else { 0 } {
            let params: Vec<_> = (0..self.rng.u8(..4)).map(|_| self.any_type()).collect();
            let result = self.any_type();
            let callee = self.function(result, params, size / 4, false);
            self.callees.push(callee);
        }
        let uniform = self.features.barriers || self.features.subgroups;
        let has_inputs = self.features.stage != Stage::Compute;
        let params = vec![CHECKSUM; 2 * usize::from(has_inputs)];
        let body = self.function(Type::I32, params, size, uniform);

        let (main, _) = self.asm.function(Type::VOID, &[]);
        self.pool = if has_inputs { self.stage_inputs() } else { Vec::new() };
        let result = self.call(&body);
        self.consume(result);
        if self.is_drawn() {
            self.write_outputs()
        } else {
            self.write_checksum()
        }
        self.asm.statement(Op::Return, &[]);
        self.asm.statement(Op::FunctionEnd, &[]);
        main
    }

    /// A vertex may be shaded more than once.
    fn can_store(&self) -> bool {
        self.features.stage != Stage::Vertex
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Up to `count` statements, as far as the budget goes.
    fn statements(&mut self, count: u32) {
        for _ in 0..count {
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
            self.statement();
        }
    }

    fn statement(&mut self) {
        let Features { control_flow, variables, barriers, subgroups, pressure, images, .. } =
            self.features;
        match self.rng.u8(..48) {
            0..3 if control_flow => self.selection(),
            3..5 if control_flow => self.looping(),
            5 if control_flow => self.switch(),
            6..8 if control_flow => self.jump(),
            8..10 if !self.callees.is_empty() => {
                let callee = self.callees[self.rng.usize(..self.callees.len())].clone();
                let result = self.call(&callee);
                self.pool.push(result);
            }
            10..16 if variables => self.variable_access(),
            16..19 => self.own_access(),
            19 if self.can_store() => self.counter(),
            20..24 if barriers && self.uniform => self.exchange(),
            24..28 if subgroups && self.uniform => self.subgroup(),
            28..31 if pressure > 0 => self.pressure(),
            31..37 if images => self.image_access(),
            37..39 if self.one_in(3) => self.bytes(),
            37..39 => self.neighbours(),
            39 if variables => self.table_entry(),
            40..42 => self.alike_floats(),
            _ => {
                let ty = self.any_type();
                let value = match ty.scalar {
                    Scalar::Bool => self.boolean(ty),
                    scalar if scalar.is_float() => self.float(ty),
                    _ => self.integer(ty),
                };
                self.pool.push(value);
            }
        }
    }

    /// Keeps many values alive across other statements.
    fn pressure(&mut self) {
        let mut held: Vec<Value> = Vec::new();
        for _ in 0..std::mem::take(&mut self.features.pressure) {
            let ty = self.any_int().x(self.choose(&[1, 2, 3, 4, 4, 4]));
            let mut value = self.load_own(ty);
            // Each comes from an earlier one, so that equal loads give different values.
            if let Some(earlier) = held.iter().rfind(|earlier| earlier.ty == ty) {
                let scaled = self.asm.op_imm(Op::IMul, ty, earlier.id, 5);
                value.id = self.asm.op(Op::BitwiseXor, ty, &[scaled, value.id]);
            }
            held.push(value);
        }
        // The loads cannot sink past a store that may alias them.
        self.store_own();
        self.statements(6);
        held.into_iter().rev().for_each(|value| self.consume(value));
    }
}
