//! Appending instructions to a shader.

use super::{
    Access, Alu, Flags, Inst, Io, Local, LocalId, Op, Resource, ResourceId, Scalar, Shader,
    Signature, Src, Srcs, Stage, SystemValue, Tex, TexOp, TexSrcs, Type, Value,
};

/// Appends to a shader. Arithmetic repeats a scalar source to match a vector one.
///
/// ```
/// use embla_compiler::ir::{Builder, Io, NumClass, Scalar, Stage};
///
/// let mut b = Builder::new(Stage::Fragment);
/// let color = b.load_input(Io::generic(0, NumClass::Float), Scalar::F32.x(4));
/// let half = b.f32(0.5);
/// let dimmed = b.fmul(color, half);
/// b.store_output(Io::generic(0, NumClass::Float), dimmed);
/// let shader = b.finish();
/// # assert_eq!(shader[dimmed.value].ty, Scalar::F32.x(4));
/// ```
#[derive(Debug)]
pub struct Builder {
    /// The shader so far.
    pub shader: Shader,
    /// The flags that new instructions get.
    pub flags: Flags,
}

/// Declares methods that each append one operation.
macro_rules! alu_methods {
    ($($method:ident($($src:ident),*) = $op:ident;)*) => {
        $(
            #[doc = concat!("Appends [`Alu::", stringify!($op), "`].")]
            pub fn $method(&mut self, $($src: Src),*) -> Src {
                self.alu(Alu::$op, &[$($src),*])
            }
        )*
    };
}

impl Builder {
    pub fn new(stage: Stage) -> Self {
        Self { shader: Shader::new(stage), flags: Flags::default() }
    }

    pub fn finish(self) -> Shader {
        self.shader
    }

    /// Appends an instruction as it is.
    #[inline]
    pub fn push(&mut self, inst: Inst) -> Src {
        let src = Src::new(Value(self.shader.insts.len() as u32), inst.ty);
        self.shader.insts.push(inst);
        src
    }

    /// Appends any operation, with the current flags.
    pub fn emit(&mut self, op: impl Into<Op>, ty: Type, srcs: &[Src]) -> Src {
        self.push(Inst { op: op.into(), ty, flags: self.flags, srcs: Srcs::from_slice(srcs) })
    }

    /// Appends an operation that has no result.
    pub fn effect(&mut self, op: impl Into<Op>, srcs: &[Src]) -> Value {
        self.push(Inst::new(op, Type::VOID, srcs)).value
    }

    /// A constant from the bits of each lane, which are cut to the lane's width.
    pub fn constant(&mut self, scalar: Scalar, lanes: &[u64]) -> Src {
        let mut bits = [0; 4];
        for (bits, lane) in bits.iter_mut().zip(lanes) {
            *bits = lane & scalar.mask();
        }
        self.push(Inst::new(Op::Const(bits), scalar.x(lanes.len() as u8), &[]))
    }

    /// A constant with `bits` in every lane.
    pub fn splat(&mut self, ty: Type, bits: u64) -> Src {
        self.constant(ty.scalar, &[bits]).splat(ty.lanes)
    }

    /// A constant of a float type with `value` in every lane.
    pub fn float(&mut self, ty: Type, value: f64) -> Src {
        self.splat(ty, ty.scalar.float_bits(value))
    }

    pub fn bool(&mut self, value: bool) -> Src {
        self.splat(Type::BOOL, value.into())
    }

    pub fn u32(&mut self, value: u32) -> Src {
        self.splat(Type::I32, value.into())
    }

    pub fn f32(&mut self, value: f32) -> Src {
        self.splat(Type::F32, value.to_bits().into())
    }

    pub fn undef(&mut self, ty: Type) -> Src {
        self.push(Inst::new(Op::Undef, ty, &[]))
    }

    /// The lanes of all `parts` in one vector: a mere swizzle if they are of one value.
    pub fn vec(&mut self, parts: &[Src]) -> Src {
        let mut lanes = Srcs::new();
        for part in parts {
            (0..part.lanes()).for_each(|lane| lanes.push(part.lane(lane)));
        }
        let first = lanes[0];
        if lanes.iter().all(|lane| lane.value == first.value) {
            return self.shader.src(first.value).pick(lanes.iter().map(|src| src.swizzle.get(0)));
        }
        self.push(Inst::new(Op::Vec, first.ty.with_lanes(lanes.len() as u8), &lanes))
    }

    /// Arithmetic whose type follows from its sources: all but conversions and bit casts.
    pub fn alu(&mut self, op: Alu, srcs: &[Src]) -> Src {
        let lanes = srcs.iter().map(|src| src.lanes()).max().unwrap_or(1);
        let mut srcs = Srcs::from_slice(srcs);
        srcs.iter_mut().for_each(|src| *src = src.splat(lanes));
        let ty = match op.signature() {
            Signature::Float | Signature::Int | Signature::Logic => srcs[0].ty,
            Signature::FloatCompare | Signature::IntCompare => Scalar::Bool.x(lanes),
            Signature::Select => srcs[1].ty,
            Signature::Dot | Signature::Reduce => srcs[0].ty.with_lanes(1),
            _ => panic!("`{}` needs a result type", op.name()),
        };
        self.push(Inst { op: Op::Alu(op), ty, flags: self.flags, srcs })
    }

    /// `op` on `a` and the integer constant `bits`.
    pub fn alu_imm(&mut self, op: Alu, a: Src, bits: u64) -> Src {
        let constant = self.splat(a.ty, bits);
        self.alu(op, &[a, constant])
    }

    /// `op` on `a` and the float constant `value`.
    pub fn alu_fimm(&mut self, op: Alu, a: Src, value: f64) -> Src {
        self.alu_imm(op, a, a.scalar().float_bits(value))
    }

    /// A conversion to lanes of type `to`; `src` itself if it has them.
    pub fn convert(&mut self, op: Alu, src: Src, to: Scalar) -> Src {
        if src.scalar() == to { src } else { self.emit(op, src.ty.with_scalar(to), &[src]) }
    }

    /// The bits of `src`, as however many lanes of type `to` they fill.
    pub fn bitcast(&mut self, src: Src, to: Scalar) -> Src {
        if src.scalar() == to {
            return src;
        }
        self.push(Inst::new(Alu::Bitcast, to.x((src.ty.bytes() / to.bytes()) as u8), &[src]))
    }

    alu_methods! {
        fadd(a, b) = FAdd; fmul(a, b) = FMul; fdiv(a, b) = FDiv; fdot(a, b) = FDot;
        fneg(a) = FNeg; fabs(a) = FAbs; fsat(a) = FSat; ffloor(a) = FFloor;
        fmin(a, b) = FMin; fmax(a, b) = FMax;
        feq(a, b) = FEq; fne(a, b) = FNe; flt(a, b) = FLt; fle(a, b) = FLe;
        iadd(a, b) = IAdd; isub(a, b) = ISub; imul(a, b) = IMul;
        shl(a, b) = Shl; sshr(a, b) = SShr; ushr(a, b) = UShr;
        and(a, b) = And; or(a, b) = Or; xor(a, b) = Xor; not(a) = Not;
        ieq(a, b) = IEq; ine(a, b) = INe; slt(a, b) = SLt; ult(a, b) = ULt;
        select(condition, a, b) = Select;
    }

    pub fn fsub(&mut self, a: Src, b: Src) -> Src {
        let negated = self.fneg(b);
        self.fadd(a, negated)
    }

    pub fn one_minus(&mut self, a: Src) -> Src {
        let negated = self.fneg(a);
        self.alu_fimm(Alu::FAdd, negated, 1.0)
    }

    pub fn ineg(&mut self, a: Src) -> Src {
        let zero = self.splat(a.ty, 0);
        self.isub(zero, a)
    }

    /// Whether the last instruction is a `break`, so that only a closing marker may follow.
    pub fn has_jumped(&self) -> bool {
        matches!(self.shader.insts.last(), Some(Inst { op: Op::Break(_), .. }))
    }

    /// Appends a marker that closes a region. It drops `results` if the region ends in a `break`.
    pub fn close(&mut self, marker: Op, results: &[Src]) -> Value {
        self.effect(marker, if self.has_jumped() { &[] } else { results })
    }

    /// Appends a parameter to the marker or parameter that came last.
    pub fn param(&mut self, ty: Type) -> Src {
        self.push(Inst::new(Op::Param, ty, &[]))
    }

    /// Runs `body` where `condition` holds.
    pub fn if_then(&mut self, condition: Src, body: impl FnOnce(&mut Self)) {
        self.effect(Op::If, &[condition]);
        body(self);
        self.close(Op::Else, &[]);
        self.close(Op::EndIf, &[]);
    }

    /// The value of whichever arm `condition` chooses.
    pub fn if_else(
        &mut self,
        condition: Src,
        then: impl FnOnce(&mut Self) -> Src,
        otherwise: impl FnOnce(&mut Self) -> Src,
    ) -> Src {
        self.effect(Op::If, &[condition]);
        let first = then(self);
        self.close(Op::Else, &[first]);
        let second = otherwise(self);
        self.close(Op::EndIf, &[second]);
        self.param(first.ty)
    }

    /// Runs `body` for `start`, `start + step` and so on, while that is below `end` (unsigned).
    pub fn for_range(
        &mut self,
        start: Src,
        end: Src,
        step: Src,
        body: impl FnOnce(&mut Self, Src),
    ) {
        let head = self.effect(Op::LOOP, &[start]);
        let counter = self.param(start.ty);
        let done = self.alu(Alu::ULe, &[end, counter]);
        self.if_then(done, |b| _ = b.effect(Op::Break(head), &[]));
        body(self, counter);
        let next = self.iadd(counter, step);
        self.close(Op::EndLoop, &[next]);
    }

    /// Declares a variable of `len` elements.
    pub fn local(&mut self, ty: Type, len: u32) -> LocalId {
        self.shader.locals.push(Local { ty, len });
        LocalId(self.shader.locals.len() as u32 - 1)
    }

    /// Reads a variable of one element.
    pub fn load_local(&mut self, local: LocalId) -> Src {
        let element = self.u32(0);
        self.emit(Op::LoadLocal(local), self.shader.locals[local.index()].ty, &[element])
    }

    /// Writes a variable of one element.
    pub fn store_local(&mut self, local: LocalId, value: Src) {
        let element = self.u32(0);
        self.effect(Op::StoreLocal { local, first_lane: 0 }, &[element, value]);
    }

    pub fn load_input(&mut self, io: Io, ty: Type) -> Src {
        let index = self.u32(0);
        self.emit(Op::LoadInput(io), ty, &[index])
    }

    pub fn store_output(&mut self, io: Io, value: Src) {
        let index = self.u32(0);
        self.effect(Op::StoreOutput(io), &[value, index]);
    }

    pub fn system(&mut self, value: SystemValue) -> Src {
        self.push(Inst::new(Op::System(value), value.ty(), &[]))
    }

    /// Declares a range of descriptors.
    pub fn resource(&mut self, resource: Resource) -> ResourceId {
        self.shader.resources.push(resource);
        ResourceId(self.shader.resources.len() as u32 - 1)
    }

    /// Declares a resource, and gives the handle of its first descriptor.
    pub fn descriptor(&mut self, resource: Resource) -> Src {
        let (resource, element) = (self.resource(resource), self.u32(0));
        self.push(Inst::new(Op::Descriptor(resource), Type::I32, &[element]))
    }

    pub fn load(&mut self, access: Access, ty: Type, address: &[Src]) -> Src {
        self.emit(Op::Load(access), ty, address)
    }

    pub fn store(&mut self, access: Access, address: &[Src], value: Src) {
        let mut srcs = Srcs::from_slice(address);
        srcs.push(value);
        self.effect(Op::Store(access), &srcs);
    }

    /// A texture instruction with 32-bit lanes, as many as the operation gives.
    pub fn tex(&mut self, mut tex: Tex, srcs: TexSrcs) -> Src {
        let ty = match tex.op {
            TexOp::QueryLod => Scalar::F32.x(2),
            TexOp::Size => Scalar::I32.x(tex.shape.size_lanes()),
            TexOp::Levels | TexOp::Samples => Type::I32,
            _ => {
                let lanes = if srcs.compare.is_some() && tex.op != TexOp::Gather { 1 } else { 4 };
                tex.shape.class.scalar().x(lanes + u8::from(tex.sparse))
            }
        };
        let srcs = srcs.pack(&mut tex);
        self.push(Inst { op: Op::Tex(tex), ty, flags: self.flags, srcs })
    }
}
