//! The words and fields of IR text, listed once for both the printer and the parser.

use std::mem::discriminant;

use crate::ir::{
    Access, Alu, AtomicOp, Axis, Dim, Flags, Image, ImageOp, ImageShape, Io, KernelArg,
    KernelArgKind, Local, LocalId, NumClass, Op, Resource, ResourceId, ResourceKind, Scalar, Scope,
    Shader, Space, Span, SystemValue, Tex, TexOp, Type, Value,
};

/// Something written as one word.
pub(in crate::ir) trait Field: Sized {
    fn show(&self) -> String;
    fn read(text: &str) -> Option<Self>;
}

/// A [`Field`] of any type, in place.
pub(super) trait Place {
    fn get(&self) -> String;
    fn set(&mut self, text: &str) -> Option<()>;
}

impl<T: Field> Place for T {
    fn get(&self) -> String {
        self.show()
    }

    fn set(&mut self, text: &str) -> Option<()> {
        T::read(text).map(|value| *self = value)
    }
}

/// Fields by name. Those named [`MAIN`] are written after dots, in order.
pub(super) type Fields<'a> = Vec<(&'static str, &'a mut dyn Place)>;

pub(super) const MAIN: &str = "";

macro_rules! standard_fields {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            fn show(&self) -> String {
                self.to_string()
            }

            fn read(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}
standard_fields!(bool, u8, u32);

impl<T: Field> Field for Option<T> {
    fn show(&self) -> String {
        self.as_ref().map_or_else(|| "none".into(), T::show)
    }

    fn read(text: &str) -> Option<Self> {
        if text == "none" { Some(None) } else { T::read(text).map(Some) }
    }
}

impl Field for [u32; 3] {
    fn show(&self) -> String {
        self.map(|size| size.to_string()).join("x")
    }

    fn read(text: &str) -> Option<Self> {
        text.split('x').map(u32::read).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl Field for Type {
    fn show(&self) -> String {
        match self.lanes {
            0 => "void".into(),
            1 => self.scalar.show(),
            lanes => format!("{}x{lanes}", self.scalar.name()),
        }
    }

    fn read(text: &str) -> Option<Self> {
        let (scalar, lanes) = text.split_once('x').unwrap_or((text, "1"));
        Some(Scalar::read(scalar)?.x(u8::read(lanes).filter(|lanes| (1..=5).contains(lanes))?))
    }
}

impl Field for ImageOp {
    fn show(&self) -> String {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Size => "size",
            Self::Samples => "samples",
            Self::Atomic(op) => op.name(),
        }
        .into()
    }

    fn read(text: &str) -> Option<Self> {
        let plain = [Self::Load, Self::Store, Self::Size, Self::Samples];
        plain.into_iter().find(|op| op.show() == text).or(AtomicOp::read(text).map(Self::Atomic))
    }
}

const IO: Io = Io::generic(0, NumClass::Float);
const ACCESS: Access = Access::new(Space::Storage, 4);
const SHAPE: ImageShape = ImageShape::new(Dim::D2, NumClass::Float);
pub(super) const LOCAL: Local = Local { ty: Type::I32, len: 1 };
pub(super) const RESOURCE: Resource = Resource::single(ResourceKind::Texture, 0, 0);
pub(super) const KERNEL_ARG: KernelArg =
    KernelArg { kind: KernelArgKind::Value, offset: 0, size: 0 };

/// Each operation's word, and the usual values of its fields.
const OPS: &[(&str, Op)] = &[
    ("const", Op::Const([0; 4])),
    ("undef", Op::Undef),
    ("vec", Op::Vec),
    ("if", Op::If),
    ("else", Op::Else),
    ("endif", Op::EndIf),
    ("loop", Op::LOOP),
    ("endloop", Op::EndLoop),
    ("block", Op::Block),
    ("endblock", Op::EndBlock),
    ("break", Op::Break(Value(0))),
    ("param", Op::Param),
    ("load_local", Op::LoadLocal(LocalId(0))),
    ("store_local", Op::StoreLocal { local: LocalId(0), first_lane: 0 }),
    ("load_input", Op::LoadInput(IO)),
    ("interpolate_at_offset", Op::InterpolateAtOffset(IO)),
    ("interpolate_at_sample", Op::InterpolateAtSample(IO)),
    ("load_output", Op::LoadOutput(IO)),
    ("store_output", Op::StoreOutput(IO)),
    ("system", Op::System(SystemValue::FragCoord)),
    ("descriptor", Op::Descriptor(ResourceId(0))),
    ("buffer_size", Op::BufferSize),
    ("load", Op::Load(ACCESS)),
    ("store", Op::Store(ACCESS)),
    ("atomic", Op::Atomic(AtomicOp::Add, ACCESS)),
    ("tex", Op::Tex(Tex::new(TexOp::Sample, SHAPE))),
    ("image", Op::Image(Image::new(ImageOp::Load, SHAPE))),
    ("derivative", Op::Derivative { axis: Axis::X, fine: false }),
    ("discard", Op::Discard),
    ("demote", Op::Demote),
    ("is_helper", Op::IsHelper),
    ("barrier", Op::Barrier(Scope::Workgroup)),
    ("memory_barrier", Op::MemoryBarrier),
    ("ballot", Op::Ballot),
    ("shuffle", Op::Shuffle),
    ("reduce", Op::Reduce { op: Alu::IAdd, span: Span::All, cluster: 8 }),
    ("clock", Op::Clock),
    ("emit_vertex", Op::EmitVertex { stream: 0 }),
    ("end_primitive", Op::EndPrimitive { stream: 0 }),
];

/// The word for `op`, and the operation that the word alone stands for.
pub(super) fn word_of(op: &Op) -> (String, Op) {
    match (op, OPS.iter().find(|(_, usual)| discriminant(usual) == discriminant(op))) {
        (Op::Alu(alu), _) => (alu.show(), *op),
        (Op::Lowered(lowered), _) => (format!("{lowered:?}"), *op),
        (_, Some(&(word, usual))) => (word.into(), usual),
        (_, None) => (format!("{op:?}"), *op),
    }
}

/// The operation that `word` alone stands for.
pub(super) fn op_of(word: &str) -> Option<Op> {
    OPS.iter().find(|(name, _)| *name == word).map(|(_, op)| *op).or(Alu::read(word).map(Op::Alu))
}

macro_rules! fields {
    ($($name:expr => $place:expr),* $(,)?) => {
        vec![$(($name, &mut $place as &mut dyn Place)),*]
    };
}

pub(super) fn of_inst<'a>(op: &'a mut Op, flags: &'a mut Flags) -> Fields<'a> {
    let mut fields = match op {
        Op::LoadLocal(local) => fields![MAIN => local.0],
        Op::StoreLocal { local, first_lane } => {
            fields![MAIN => local.0, "first_lane" => *first_lane]
        }
        Op::LoadInput(io) | Op::InterpolateAtOffset(io) | Op::InterpolateAtSample(io) => of_io(io),
        Op::LoadOutput(io) | Op::StoreOutput(io) => of_io(io),
        Op::System(value) => fields![MAIN => *value],
        Op::Descriptor(resource) => fields![MAIN => resource.0],
        Op::Load(access) | Op::Store(access) => of_access(access),
        Op::Atomic(op, access) => join(fields![MAIN => *op], of_access(access)),
        Op::Tex(tex) => join(
            fields![
                MAIN => tex.op, "component" => tex.component, "sparse" => tex.sparse,
                "non_uniform" => tex.non_uniform,
            ],
            of_shape(&mut tex.shape),
        ),
        Op::Image(image) => join(
            fields![MAIN => image.op, "sparse" => image.sparse, "volatile" => image.volatile,
 "one_word" => image.one_word],
            of_shape(&mut image.shape),
        ),
        Op::Derivative { axis, fine } => fields![MAIN => *axis, "fine" => *fine],
        Op::Reduce { op, span, cluster } => {
            fields![MAIN => *op, "span" => *span, "cluster" => *cluster]
        }
        Op::Barrier(scope) => fields![MAIN => *scope],
        Op::EmitVertex { stream } | Op::EndPrimitive { stream } => fields!["stream" => *stream],
        _ => Vec::new(),
    };
    fields.extend(fields![
        "exact" => flags.exact, "specials" => flags.keeps_specials, "relaxed" => flags.relaxed,
        "round" => flags.rounding,
    ]);
    fields
}

fn join<'a>(mut first: Fields<'a>, second: Fields<'a>) -> Fields<'a> {
    first.extend(second);
    first
}

fn of_io(io: &mut Io) -> Fields<'_> {
    fields![
        MAIN => io.slot, "location" => io.location, "count" => io.count,
        "component" => io.component, "class" => io.class, "interpolation" => io.interpolation,
        "sampling" => io.sampling, "patch" => io.patch, "second_source" => io.second_source,
    ]
}

fn of_access(access: &mut Access) -> Fields<'_> {
    fields![
        MAIN => access.space, "align" => access.align, "constant" => access.constant,
        "volatile" => access.volatile, "speculative" => access.speculative,
        "non_private" => access.non_private, "start" => access.start, "in_bounds" => access.in_bounds,
        "stride" => access.stride,
    ]
}

fn of_shape(shape: &mut ImageShape) -> Fields<'_> {
    fields![
        MAIN => shape.dim, "arrayed" => shape.arrayed, "multisampled" => shape.multisampled,
        "class" => shape.class,
    ]
}

pub(super) fn of_local(local: &mut Local) -> Fields<'_> {
    fields![MAIN => local.ty, "len" => local.len]
}

pub(super) fn of_resource(resource: &mut Resource) -> Fields<'_> {
    fields![
        MAIN => resource.kind, "set" => resource.set, "binding" => resource.binding,
        "first" => resource.first, "count" => resource.count,
        "input_attachment" => resource.input_attachment,
    ]
}

pub(super) fn of_kernel_arg(arg: &mut KernelArg) -> Fields<'_> {
    fields![MAIN => arg.kind, "offset" => arg.offset, "size" => arg.size]
}

pub(super) fn of_shader(shader: &mut Shader) -> Fields<'_> {
    let modes = &mut shader.modes;
    let [f16, f32, f64] = &mut modes.float_controls;
    let (tess, geometry) = (&mut modes.tessellation, &mut modes.geometry);
    fields![
        MAIN => shader.stage, "kernel" => modes.kernel,
        "workgroup_size" => modes.workgroup_size, "derivative_group" => modes.derivative_group,
        "subgroup_size" => modes.subgroup_size,
        "rounding16" => f16.rounding, "rounding32" => f32.rounding, "rounding64" => f64.rounding,
        "flush16" => f16.flush_denormals, "preserve16" => f16.preserve_specials,
        "flush32" => f32.flush_denormals, "preserve32" => f32.preserve_specials,
        "flush64" => f64.flush_denormals, "preserve64" => f64.preserve_specials,
        "window_space_position" => modes.window_space_position,
        "invariant_position" => modes.invariant_position,
        "untyped_color_outputs" => modes.untyped_color_outputs,
        "origin_lower_left" => modes.origin_lower_left,
        "pixel_center_integer" => modes.pixel_center_integer,
        "early_fragment_tests" => modes.early_fragment_tests,
        "sample_shading" => modes.sample_shading, "depth_layout" => modes.depth_layout,
        "tess_primitive" => tess.primitive, "spacing" => tess.spacing,
        "clockwise" => tess.clockwise, "point_mode" => tess.point_mode,
        "patch_vertices" => tess.output_vertices,
        "input" => geometry.input, "output" => geometry.output,
        "output_vertices" => geometry.output_vertices, "invocations" => geometry.invocations,
        "shared_size" => shader.shared_size, "private_size" => shader.private_size,
    ]
}
