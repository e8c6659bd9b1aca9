//! Execution modes.

use spirv::{ExecutionMode as Mode, FPFastMathMode as FastMath, Op};

use super::binary::Instruction;
use super::error::{Result, ensure, malformed, unsupported};
use super::translator::Translator;
use crate::ir::{
    DepthLayout, DerivativeGroup, FloatControls, Modes, Primitive, Rounding, Spacing, Stage,
};

impl Translator<'_> {
    /// Applies the entry point's modes that `op` declares. Those of `OpExecutionModeId` need the
    /// constants, which in turn need the float controls.
    pub(super) fn apply_modes(&mut self, op: Op) -> Result<()> {
        let function = self.entry.function;
        let ours = |inst: &&Instruction<'_>| inst.op == op && inst.word(0) == Ok(function);
        self.module.modes.iter().filter(ours).try_for_each(|inst| inst.blame(self.mode(*inst)))
    }

    fn mode(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mode = inst.named(1, "execution mode", Mode::from_u32)?;
        if mode == Mode::LocalSizeId {
            let size = |axis| Ok(self.integer_constant(inst.arg(axis)?)? as u32);
            self.b.shader.modes.workgroup_size = Some([size(0)?, size(1)?, size(2)?]);
            return Ok(());
        }
        if mode == Mode::FPFastMathDefault {
            let scalar = self.types.number(self.types.get(inst.arg(0)?)?)?.scalar;
            let allowed = FastMath::from_bits_retain(self.integer_constant(inst.arg(1)?)? as u32);
            // A width that is given no default is allowed nothing.
            self.fast_math.get_or_insert([FastMath::NONE; 3])[FloatControls::index(scalar)] =
                allowed;
            return Ok(());
        }
        let geometry = self.entry.stage == Stage::Geometry;
        let modes = &mut self.b.shader.modes;
        match mode {
            Mode::LocalSize => {
                modes.workgroup_size = Some([inst.arg(0)?, inst.arg(1)?, inst.arg(2)?]);
            }
            Mode::DerivativeGroupQuadsKHR => modes.derivative_group = Some(DerivativeGroup::Quads),
            Mode::DerivativeGroupLinearKHR => {
                modes.derivative_group = Some(DerivativeGroup::Linear)
            }

            Mode::DenormFlushToZero => controls(modes, inst)?.flush_denormals = true,
            Mode::SignedZeroInfNanPreserve => controls(modes, inst)?.preserve_specials = true,
            Mode::RoundingModeRTE => controls(modes, inst)?.rounding = Some(Rounding::Even),
            Mode::RoundingModeRTZ => controls(modes, inst)?.rounding = Some(Rounding::Zero),

            Mode::OriginLowerLeft => modes.origin_lower_left = true,
            Mode::PixelCenterInteger => modes.pixel_center_integer = true,
            Mode::EarlyFragmentTests => modes.early_fragment_tests = true,
            Mode::DepthGreater => modes.depth_layout = Some(DepthLayout::Greater),
            Mode::DepthLess => modes.depth_layout = Some(DepthLayout::Less),
            Mode::DepthUnchanged => modes.depth_layout = Some(DepthLayout::Unchanged),

            Mode::Invocations => modes.geometry.invocations = Some(inst.arg(0)?),
            Mode::OutputVertices if geometry => modes.geometry.output_vertices = Some(inst.arg(0)?),
            Mode::InputPoints => modes.geometry.input = Some(Primitive::Points),
            Mode::InputLines => modes.geometry.input = Some(Primitive::Lines),
            Mode::InputLinesAdjacency => modes.geometry.input = Some(Primitive::LinesAdjacency),
            Mode::Triangles if geometry => modes.geometry.input = Some(Primitive::Triangles),
            Mode::InputTrianglesAdjacency => {
                modes.geometry.input = Some(Primitive::TrianglesAdjacency);
            }
            Mode::OutputPoints => modes.geometry.output = Some(Primitive::Points),
            Mode::OutputLineStrip => modes.geometry.output = Some(Primitive::LineStrip),
            Mode::OutputTriangleStrip => modes.geometry.output = Some(Primitive::TriangleStrip),

            Mode::OutputVertices => modes.tessellation.output_vertices = Some(inst.arg(0)?),
            Mode::Triangles => modes.tessellation.primitive = Some(Primitive::Triangles),
            Mode::Quads => modes.tessellation.primitive = Some(Primitive::Quads),
            Mode::Isolines => modes.tessellation.primitive = Some(Primitive::Isolines),
            Mode::SpacingEqual => modes.tessellation.spacing = Some(Spacing::Equal),
            Mode::SpacingFractionalEven => {
                modes.tessellation.spacing = Some(Spacing::FractionalEven)
            }
            Mode::SpacingFractionalOdd => modes.tessellation.spacing = Some(Spacing::FractionalOdd),
            Mode::VertexOrderCw => modes.tessellation.clockwise = Some(true),
            Mode::VertexOrderCcw => modes.tessellation.clockwise = Some(false),
            Mode::PointMode => modes.tessellation.point_mode = true,

            Mode::Xfb => self.has_feedback = true,
            Mode::ContractionOff => self.always_exact = true,
            // The default, what the shader's stores show anyway, and hints.
            Mode::OriginUpperLeft | Mode::DepthReplacing | Mode::StencilRefReplacingEXT => {}
            Mode::LocalSizeHint | Mode::LocalSizeHintId | Mode::VecTypeHint => {}
            _ => return Err(unsupported(format_args!("execution mode {mode:?}"))),
        }
        Ok(())
    }

    /// Settles the workgroup size, where a `WorkgroupSize` constant overrides the modes.
    pub(super) fn settle_workgroup_size(&mut self) -> Result<()> {
        let size = &mut self.b.shader.modes.workgroup_size;
        if self.entry.stage == Stage::Compute {
            *size = self.workgroup_size_constant.or(*size);
            ensure(size.is_some() || self.entry.kernel, "the workgroup size is not declared")?;
        }
        ensure(size.is_none_or(|size| !size.contains(&0)), "a workgroup size is zero")
    }
}

fn controls<'a>(modes: &'a mut Modes, inst: Instruction<'_>) -> Result<&'a mut FloatControls> {
    match inst.arg(0)? {
        bits @ (16 | 32 | 64) => Ok(&mut modes.float_controls[bits as usize / 32]),
        bits => Err(malformed(format_args!("no float has {bits} bits"))),
    }
}
