//! Writes the words of a SPIR-V 1.3 shader.

use std::collections::HashMap;

use embla_compiler::ir::{Scalar, Type};
use spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op, StorageClass,
};

pub(crate) type Id = u32;

const VERSION: u32 = 0x0001_0300;
const GLSL: Id = 1;
const EXTENSIONS: [(Capability, &str); 3] = [
    (Capability::ShaderViewportIndexLayerEXT, "SPV_EXT_shader_viewport_index_layer"),
    (Capability::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage"),
    (Capability::DemoteToHelperInvocation, "SPV_EXT_demote_to_helper_invocation"),
];

#[derive(Default)]
pub(crate) struct Assembler {
    last_id: Id,
    capabilities: Vec<Capability>,
    interface: Vec<Id>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    declared: HashMap<(Op, Vec<u32>), Id>,
    code: Vec<u32>,
    /// Where in `code` the current function's variables go.
    variables_at: usize,
    /// The block being written.
    pub block: Id,
}

fn write(section: &mut Vec<u32>, op: Op, operands: &[&[u32]]) {
    let len: usize = operands.iter().map(|part| part.len()).sum();
    section.push((len as u32 + 1) << 16 | op as u32);
    operands.iter().for_each(|part| section.extend(*part));
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Assembler {
    pub(crate) fn id(&mut self) -> Id {
        self.last_id = self.last_id.max(GLSL) + 1;
        self.last_id
    }

    pub(crate) fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub(crate) fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        write(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// A type that is distinct from every other, so that it can be decorated.
    pub(crate) fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        write(&mut self.globals, op, &[&[id], operands]);
        id
    }

    pub(crate) fn type_op(&mut self, op: Op, operands: &[u32]) -> Id {
        let key = (op, operands.to_vec());
        let id = self.declared.get(&key).copied().unwrap_or_else(|| self.new_type(op, operands));
        *self.declared.entry(key).or_insert(id)
    }

    /// Integers are all unsigned; instructions give them their sign.
    pub(crate) fn ty(&mut self, ty: Type) -> Id {
        if ty.lanes > 1 {
            let lane = self.ty(ty.with_lanes(1));
            return self.type_op(Op::TypeVector, &[lane, ty.lanes.into()]);
        }
        match ty.scalar {
            _ if ty.is_void() => return self.type_op(Op::TypeVoid, &[]),
            Scalar::Bool => return self.type_op(Op::TypeBool, &[]),
            Scalar::I8 => self.require(Capability::Int8),
            Scalar::I16 => self.require(Capability::Int16),
            Scalar::I64 => self.require(Capability::Int64),
            Scalar::F16 => self.require(Capability::Float16),
            _ => {}
        }
        match ty.scalar.is_float() {
            true => self.type_op(Op::TypeFloat, &[ty.scalar.bits()]),
            false => self.type_op(Op::TypeInt, &[ty.scalar.bits(), 0]),
        }
    }

    pub(crate) fn array(&mut self, element: Id, len: u32) -> Id {
        let len = self.u32(len);
        self.type_op(Op::TypeArray, &[element, len])
    }

    /// A `Block` around one array, which has no length if `len` is `None`.
    pub(crate) fn block_of(&mut self, element: Type, len: Option<u32>) -> Id {
        let inner = self.ty(element);
        let array = match len.map(|len| self.u32(len)) {
            Some(len) => self.new_type(Op::TypeArray, &[inner, len]),
            None => self.new_type(Op::TypeRuntimeArray, &[inner]),
        };
        self.decorate(array, Decoration::ArrayStride, &[element.bytes().next_power_of_two()]);
        let block = self.new_type(Op::TypeStruct, &[array]);
        self.decorate(block, Decoration::Block, &[]);
        write(
            &mut self.decorations,
            Op::MemberDecorate,
            &[&[block, 0, Decoration::Offset as u32, 0]],
        );
        block
    }

    pub(crate) fn constant_op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = (op, [&[ty], operands].concat());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.id();
        write(&mut self.globals, op, &[&[ty, id], operands]);
        *self.declared.entry(key).or_insert(id)
    }

    pub(crate) fn constant(&mut self, scalar: Scalar, lanes: &[u64]) -> Id {
        let ty = self.ty(scalar.x(lanes.len() as u8));
        let &[bits] = lanes else {
            let lanes: Vec<_> = lanes.iter().map(|&lane| self.constant(scalar, &[lane])).collect();
            return self.constant_op(Op::ConstantComposite, ty, &lanes);
        };
        match (scalar, bits & scalar.mask()) {
            (Scalar::Bool, 0) => self.constant_op(Op::ConstantFalse, ty, &[]),
            (Scalar::Bool, _) => self.constant_op(Op::ConstantTrue, ty, &[]),
            (Scalar::I64, bits) => {
                self.constant_op(Op::Constant, ty, &[bits as u32, (bits >> 32) as u32])
            }
            (_, bits) => self.constant_op(Op::Constant, ty, &[bits as u32]),
        }
    }

    pub(crate) fn splat(&mut self, ty: Type, bits: u64) -> Id {
        self.constant(ty.scalar, &[bits; 4][..ty.lanes.into()])
    }

    /// A vector of signed integers, as texel offsets must be.
    pub(crate) fn signed_constant(&mut self, lanes: &[i32]) -> Id {
        let lane = self.type_op(Op::TypeInt, &[32, 1]);
        let ty = self.type_op(Op::TypeVector, &[lane, lanes.len() as u32]);
        let constant = |&value: &i32| self.constant_op(Op::Constant, lane, &[value as u32]);
        let lanes: Vec<_> = lanes.iter().map(constant).collect();
        self.constant_op(Op::ConstantComposite, ty, &lanes)
    }

    pub(crate) fn u32(&mut self, value: u32) -> Id {
        self.splat(Type::I32, value.into())
    }

    /// A variable of the module or of the current function. Its initializer is null if `zeroed`.
    pub(crate) fn variable(&mut self, class: StorageClass, pointee: Id, zeroed: bool) -> Id {
        let null = zeroed.then(|| self.constant_op(Op::ConstantNull, pointee, &[]));
        self.initialized(class, pointee, null)
    }

    pub(crate) fn initialized(
        &mut self,
        class: StorageClass,
        pointee: Id,
        value: Option<Id>,
    ) -> Id {
        let (ty, id) = (self.type_op(Op::TypePointer, &[class as u32, pointee]), self.id());
        let mut words = Vec::new();
        write(&mut words, Op::Variable, &[&[ty, id, class as u32], value.as_slice()]);
        match class {
            StorageClass::Function => {
                _ = self.code.splice(self.variables_at..self.variables_at, words)
            }
            _ => self.globals.extend(words),
        }
        self.interface
            .extend(matches!(class, StorageClass::Input | StorageClass::Output).then_some(id));
        id
    }

    /// An instruction without a result, or whose operands name it.
    pub(crate) fn statement(&mut self, op: Op, operands: &[u32]) {
        write(&mut self.code, op, &[operands]);
    }

    /// An instruction whose result has the type named `ty`.
    pub(crate) fn typed(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        write(&mut self.code, op, &[&[ty, id], operands]);
        id
    }

    pub(crate) fn op(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.typed(op, ty, operands)
    }

    /// `op` on `a` and a constant.
    pub(crate) fn op_imm(&mut self, op: Op, ty: Type, a: Id, bits: u64) -> Id {
        let constant = self.splat(ty, bits);
        self.op(op, ty, &[a, constant])
    }

    pub(crate) fn glsl(&mut self, op: GlslStd450Op, ty: Type, operands: &[u32]) -> Id {
        self.op(Op::ExtInst, ty, &[&[GLSL, op as u32], operands].concat())
    }

    /// A pointer to a `ty` within a variable.
    pub(crate) fn chain(&mut self, class: StorageClass, ty: Type, path: &[Id]) -> Id {
        let pointee = self.ty(ty);
        let pointer = self.type_op(Op::TypePointer, &[class as u32, pointee]);
        self.typed(Op::AccessChain, pointer, path)
    }

    pub(crate) fn label(&mut self, id: Id) {
        self.statement(Op::Label, &[id]);
        self.block = id;
    }

    /// Starts a function and its first block. Gives its id and those of its parameters.
    pub(crate) fn function(&mut self, result: Type, params: &[Type]) -> (Id, Vec<Id>) {
        let types: Vec<_> =
            [&[result], params].concat().into_iter().map(|ty| self.ty(ty)).collect();
        let signature = self.type_op(Op::TypeFunction, &types);
        let id = self.typed(Op::Function, types[0], &[0, signature]);
        let params =
            types[1..].iter().map(|&ty| self.typed(Op::FunctionParameter, ty, &[])).collect();
        let first = self.id();
        self.label(first);
        self.variables_at = self.code.len();
        (id, params)
    }

    /// Ends a compute shader.
    pub(crate) fn finish(self, main: Id, workgroup_size: [u32; 3]) -> Vec<u32> {
        let modes = [(ExecutionMode::LocalSize, &workgroup_size[..])];
        self.finish_stage(ExecutionModel::GLCompute, main, &modes)
    }

    pub(crate) fn finish_stage(
        self,
        model: ExecutionModel,
        main: Id,
        modes: &[(ExecutionMode, &[u32])],
    ) -> Vec<u32> {
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, self.last_id + 1, 0];
        let mut put = |op, operands: &[&[u32]]| write(&mut words, op, operands);
        for &capability in [Capability::Shader].iter().chain(&self.capabilities) {
            put(Op::Capability, &[&[capability as u32]]);
        }
        for (_, name) in EXTENSIONS.iter().filter(|it| self.capabilities.contains(&it.0)) {
            put(Op::Extension, &[&string(name)]);
        }
        put(Op::ExtInstImport, &[&[GLSL], &string("GLSL.std.450")]);
        put(
            Op::MemoryModel,
            &[&[spirv::AddressingModel::Logical as u32, spirv::MemoryModel::GLSL450 as u32]],
        );
        put(Op::EntryPoint, &[&[model as u32, main], &string("main"), &self.interface]);
        for &(mode, operands) in modes {
            put(Op::ExecutionMode, &[&[main, mode as u32], operands]);
        }
        [words, self.decorations, self.globals, self.code].concat()
    }
}
