//! Checks the rules that the IR's documentation states, in one sweep.

use super::{
    Access, AtomicOp, Image, ImageOp, Inst, Io, LocalId, Op, Scalar, Shader, Signature, Space, Src,
    Tex, TexOp, Type, Value,
};

/// The first instruction that breaks a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule}, at {at}: `{line}`")]
pub struct Invalid {
    pub at: Value,
    pub rule: &'static str,
    line: String,
}

/// Checks structure, visibility and types. Of an [`Op::Lowered`] it checks only that its sources
/// are visible and well formed.
pub fn validate(shader: &Shader) -> Result<(), Invalid> {
    let invalid = |at, rule| Invalid { at, rule, line: shader.line(at) };
    let mut checker = Checker {
        shader,
        open: Vec::new(),
        home: Vec::with_capacity(shader.insts.len()),
        depth_of: vec![None; shader.insts.len()],
    };
    for (value, inst) in shader.iter() {
        checker.inst(value, inst).map_err(|rule| invalid(value, rule))?;
    }
    checker.open.last().map_or(Ok(()), |open| Err(invalid(open.marker, "a region never ends")))
}

type Check = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

fn types(srcs: &[Src]) -> impl Iterator<Item = Type> {
    srcs.iter().map(|src| src.ty)
}

/// Requires the instruction's result and sources to have exactly these types.
fn shaped(inst: &Inst, result: Type, srcs: &[Type]) -> Check {
    require(inst.ty == result, "wrong result type")?;
    require(types(&inst.srcs).eq(srcs.iter().copied()), "wrong sources")
}

/// A region that has begun and not ended.
struct Region {
    marker: Value,
    /// The instructions that pass values to the parameters after the construct.
    exits: Vec<Value>,
}

struct Checker<'a> {
    shader: &'a Shader,
    open: Vec<Region>,
    /// For each value, the marker of the region that defines it.
    home: Vec<Option<Value>>,
    /// For each marker whose region is open, its position in `open`.
    depth_of: Vec<Option<usize>>,
}

impl Checker<'_> {
    fn inst(&mut self, value: Value, inst: &Inst) -> Check {
        inst.srcs.iter().try_for_each(|&src| self.src(src))?;
        let wide = matches!(inst.op, Op::Vec | Op::Lowered(_))
            || matches!(inst.op, Op::Tex(Tex { sparse, .. }) | Op::Image(Image { sparse, .. }) if sparse);
        require(inst.ty.lanes <= 4 + u8::from(wide), "too many lanes")?;
        self.home.push(self.open.last().map(|region| region.marker));
        self.control(value, inst)?;
        self.operation(inst)
    }

    fn src(&self, src: Src) -> Check {
        let home = self.home.get(src.value.index()).ok_or("a source is not yet defined")?;
        let visible = home.is_none_or(|marker| self.depth_of[marker.index()].is_some());
        require(visible, "a source is defined in a region that has ended")?;
        let defined = self.shader[src.value].ty;
        require((1..=4).contains(&src.lanes()), "a source reads no lanes, or over four")?;
        require(src.scalar() == defined.scalar, "a source's type is not its value's")?;
        require(src.picks().all(|lane| lane < defined.lanes), "a source reads a missing lane")?;
        require(src.pick(0..src.lanes()) == src, "a swizzle has stray entries")
    }

    fn control(&mut self, value: Value, inst: &Inst) -> Check {
        let previous = value.0.checked_sub(1).map(|index| self.shader[Value(index)].op);
        let jumped = matches!(previous, Some(Op::Break(_)));
        let closes = inst.op.closes_region();
        require(!jumped || (closes && inst.srcs.is_empty()), "code or sources follow a break")?;

        let mut exits = Vec::new();
        if closes {
            let region = self.open.pop().ok_or("a marker closes nothing")?;
            self.depth_of[region.marker.index()] = None;
            exits = region.exits;
            match (self.shader[region.marker].op, inst.op) {
                (Op::Loop(_), Op::EndLoop) if !jumped => self.passes(value, region.marker)?,
                (Op::If, Op::Else) | (Op::Else, Op::EndIf) | (Op::Block, Op::EndBlock) => {
                    exits.extend((!jumped).then_some(value));
                }
                (Op::Loop(_), Op::EndLoop) => {}
                _ => return Err("a marker closes another kind of region"),
            }
        }
        match inst.op {
            Op::EndIf | Op::EndLoop | Op::EndBlock => {
                exits.drain(..).try_for_each(|exit| self.passes(exit, value))?;
            }
            Op::Loop(_) => self.passes(value, value)?,
            Op::Break(target) => {
                let depth = self.depth_of.get(target.index()).copied().flatten();
                let depth = depth.ok_or("a break's target does not enclose it")?;
                require(
                    matches!(self.shader[target].op, Op::Loop(_) | Op::Block),
                    "break from an if",
                )?;
                self.open[depth].exits.push(value);
            }
            Op::Param => {
                use Op::{EndBlock, EndIf, EndLoop, Loop, Param};
                let placed = matches!(previous, Some(Param | Loop(_) | EndLoop | EndIf | EndBlock));
                require(placed, "a parameter follows no marker")?;
            }
            _ => {}
        }
        if inst.op.opens_region() {
            self.depth_of[value.index()] = Some(self.open.len());
            self.open.push(Region { marker: value, exits });
        }
        Ok(())
    }

    /// Checks the sources of `from` against the parameters of `marker`.
    fn passes(&self, from: Value, marker: Value) -> Check {
        let params = self.shader.params(marker).map(|param| self.shader[param].ty);
        require(types(&self.shader[from].srcs).eq(params), "parameters differ from what is passed")
    }

    fn operation(&self, inst: &Inst) -> Check {
        const I32: Type = Type::I32;
        let (ty, srcs) = (inst.ty, &inst.srcs[..]);
        let src = |index: usize| srcs.get(index).map(|src| src.ty).ok_or("too few sources");
        match inst.op {
            Op::Const(bits) => {
                let allowed = |lane| if lane < ty.lanes { ty.scalar.mask() } else { 0 };
                let clean = (0..).zip(bits).all(|(lane, bits)| bits & !allowed(lane) == 0);
                require(clean && !ty.is_void() && srcs.is_empty(), "a malformed constant")
            }
            Op::Undef | Op::Param => require(!ty.is_void() && srcs.is_empty(), "a malformed value"),
            Op::Vec => shaped(inst, ty, &[ty.with_lanes(1); 5][..ty.lanes.max(1).into()]),
            Op::Alu(op) => {
                require(srcs.len() == op.arity(), "wrong number of sources")?;
                require(alu_types_fit(op.signature(), ty, srcs), "wrong types for the operation")
            }
            Op::If => shaped(inst, Type::VOID, &[Type::BOOL]),
            Op::Else | Op::EndIf | Op::Loop(_) | Op::EndLoop | Op::EndBlock | Op::Break(_) => {
                require(ty.is_void(), "a marker has a result")
            }
            Op::LoadLocal(local) => shaped(inst, self.local(local)?, &[I32]),
            Op::StoreLocal { local, first_lane } => {
                let (element, lanes) = (self.local(local)?, src(1)?.lanes);
                require(first_lane.saturating_add(lanes) <= element.lanes, "too many lanes")?;
                shaped(inst, Type::VOID, &[I32, element.with_lanes(lanes)])
            }
            Op::LoadInput(io) | Op::LoadOutput(io) => {
                io_fits(io, ty)?;
                shaped(inst, ty, &[I32; 2][..srcs.len().clamp(1, 2)])
            }
            Op::InterpolateAtOffset(io) => {
                io_fits(io, ty).and(shaped(inst, ty, &[I32, Scalar::F32.x(2)]))
            }
            Op::InterpolateAtSample(io) => io_fits(io, ty).and(shaped(inst, ty, &[I32; 2])),
            Op::StoreOutput(io) => {
                io_fits(io, src(0)?)?;
                shaped(inst, Type::VOID, &[src(0)?, I32, I32][..srcs.len().clamp(2, 3)])
            }
            Op::System(value) => shaped(inst, value.ty(), &[]),
            Op::Descriptor(resource) => {
                require(resource.index() < self.shader.resources.len(), "no such resource")?;
                shaped(inst, I32, &[I32])
            }
            Op::BufferSize => shaped(inst, I32, &[I32]),
            Op::Load(access) => require(after_address(access, srcs)?.is_empty(), "extra sources")
                .and(require(ty.bytes() != 0, "only numbers are in memory")),
            Op::Store(access) => {
                let stored = matches!(after_address(access, srcs)?, [data] if data.ty.bytes() != 0);
                require(stored && ty.is_void() && !access.constant, "a malformed store")
            }
            Op::Atomic(op, access) => atomic_fits(op, ty, after_address(access, srcs)?),
            Op::Tex(tex) => tex_fits(tex, inst),
            Op::Image(image) => image_fits(image, inst),
            Op::Derivative { .. } => require(ty.scalar.is_float(), "a derivative of no float")
                .and(shaped(inst, ty, &[ty])),
            Op::IsHelper => shaped(inst, Type::BOOL, &[]),
            Op::Ballot => shaped(inst, I32, &[Type::BOOL]),
            Op::Shuffle => shaped(inst, ty, &[ty, I32]),
            Op::Reduce { op, cluster, .. } => {
                shaped(inst, ty, &[ty])?;
                let is_operation = op.identity(ty.scalar).is_some()
                    && alu_types_fit(op.signature(), ty, &[srcs[0]; 2]);
                let is_cluster = cluster.is_power_of_two()
                    && u32::from(cluster) <= self.shader.modes.subgroup_size.get();
                require(is_operation && is_cluster, "a malformed reduction")
            }
            Op::Clock => shaped(inst, I32.with_lanes(2), &[]),
            Op::Block | Op::Discard | Op::Demote | Op::Barrier(_) | Op::MemoryBarrier => {
                shaped(inst, Type::VOID, &[])
            }
            Op::EmitVertex { .. } | Op::EndPrimitive { .. } => shaped(inst, Type::VOID, &[]),
            Op::Lowered(_) => Ok(()),
        }
    }

    fn local(&self, local: LocalId) -> Result<Type, &'static str> {
        self.shader.locals.get(local.index()).map(|local| local.ty).ok_or("no such local")
    }
}

/// Whether an operation may have this result and these sources, of which there are enough.
pub(crate) fn alu_types_fit(signature: Signature, ty: Type, srcs: &[Src]) -> bool {
    let first = srcs[0].ty;
    let (from, to) = (first.scalar, ty.scalar);
    let alike = types(srcs).all(|src| src == first);
    let mask = first.with_scalar(Scalar::Bool);
    let per_lane = ty.lanes == first.lanes;
    match signature {
        Signature::Float => alike && ty == first && to.is_float(),
        Signature::Int => alike && ty == first && to.is_int(),
        Signature::Logic => alike && ty == first && !to.is_float(),
        Signature::FloatCompare => alike && ty == mask && from.is_float(),
        Signature::IntCompare => alike && ty == mask && from.is_int(),
        Signature::Select => first == mask && per_lane && types(&srcs[1..]).all(|src| src == ty),
        Signature::FloatToFloat => per_lane && from.is_float() && to.is_float(),
        Signature::FloatToInt => per_lane && from.is_float() && to.is_int(),
        Signature::IntToFloat => per_lane && from.is_int() && to.is_float(),
        Signature::IntToInt => per_lane && from.is_int() && to.is_int(),
        Signature::Dot => alike && ty == first.with_lanes(1) && to.is_float(),
        Signature::Reduce => first == mask && ty == Type::BOOL,
        Signature::Bitcast => ty.bytes() == first.bytes() && ty.bytes() != 0,
    }
}

fn io_fits(io: Io, ty: Type) -> Check {
    require(matches!(ty.scalar.bits(), 16 | 32), "inputs and outputs have 16 or 32 bits")?;
    require(io.component.saturating_add(ty.lanes) <= 4, "components past the location's end")?;
    require(io.count != 0, "an empty array of inputs or outputs")
}

/// Checks an address, and gives the sources that follow it.
fn after_address(access: Access, srcs: &[Src]) -> Result<&[Src], &'static str> {
    let (address, rest) = srcs.split_at_checked(access.space.address_srcs()).ok_or("no address")?;
    let part = if access.space == Space::Global { Type::I64 } else { Type::I32 };
    require(types(address).all(|ty| ty == part), "wrong type of address")?;
    require(access.align.is_power_of_two(), "an alignment is no power of two")?;
    Ok(rest)
}

fn atomic_fits(op: AtomicOp, ty: Type, data: &[Src]) -> Check {
    let count = 1 + usize::from(op == AtomicOp::CompareExchange);
    let fits = data.len() == count && types(data).all(|src| src == ty);
    require(fits && (ty == Type::I32 || ty == Type::I64), "a malformed atomic")
}

fn tex_fits(tex: Tex, inst: &Inst) -> Check {
    require(inst.srcs.len() == 1 + tex.present.count_ones() as usize, "wrong number of sources")?;
    let (srcs, axes) = (tex.srcs(&inst.srcs), tex.shape.axes());
    let query = matches!(tex.op, TexOp::Size | TexOp::Levels | TexOp::Samples);
    let filters = !query && tex.op != TexOp::Fetch;
    let coord_lanes = axes + u8::from(tex.shape.arrayed && tex.op != TexOp::QueryLod);
    let gradients = tex.op == TexOp::SampleGrad;
    // Each source: whether it must be there, whether it is a float, and its lanes.
    let roles = [
        (Some(srcs.texture), true, false, 1),
        (srcs.sampler, filters, false, 1),
        (srcs.coord, !query, filters, coord_lanes),
        (srcs.lod, tex.op == TexOp::SampleLod, filters, 1),
        (srcs.bias, false, true, 1),
        (srcs.min_lod, false, true, 1),
        (srcs.ddx, gradients, true, axes),
        (srcs.ddy, gradients, true, axes),
        (srcs.compare, false, true, 1),
        (srcs.offset, false, false, axes),
        (srcs.sample, tex.op == TexOp::Fetch && tex.shape.multisampled, false, 1),
    ];
    for (src, needed, float, lanes) in roles {
        let fits = |src: Src| src.scalar().is_float() == float && src.lanes() == lanes;
        require(src.map_or(!needed, fits), "a texture source is missing or of the wrong type")?;
    }
    require(inst.ty.bytes() != 0 && tex.component < 4, "a malformed texture result")
}

fn image_fits(image: Image, inst: &Inst) -> Check {
    let texel = [Type::I32, Scalar::I32.x(image.coord_lanes()), Type::I32];
    let texel = &texel[..image.texel_srcs()];
    let data = || match inst.srcs.split_at_checked(texel.len()) {
        Some((named, data)) if types(named).eq(texel.iter().copied()) => Ok(data),
        _ => Err("wrong sources for a texel"),
    };
    match image.op {
        ImageOp::Load => shaped(inst, inst.ty.with_lanes(4 + u8::from(image.sparse)), texel),
        ImageOp::Store => {
            require(matches!(data()?, [data] if data.lanes() == 4), "a stored texel has four lanes")
        }
        ImageOp::Atomic(op) => atomic_fits(op, inst.ty, data()?),
        ImageOp::Size => shaped(inst, Scalar::I32.x(image.shape.size_lanes()), &[Type::I32]),
        ImageOp::Samples => shaped(inst, Type::I32, &[Type::I32]),
    }
}

#[cfg(test)]
mod tests {
    use super::validate;
    use crate::ir::parse;

    #[test]
    fn each_kind_of_fault_is_named() {
        let cases = [
            ("if %c\n%x: i32 = iadd %i, %i\nelse\nendif\n%y: i32 = not %x", "that has ended"),
            ("if %c\nelse %i\nendif\n%p: i32 = param", "parameters differ"),
            ("%b = block\nbreak %b, %c\nendblock\n%p: i32 = param", "parameters differ"),
            ("loop %i\n%p: i32 = param\nendloop", "parameters differ"),
            ("%b = block\nendblock\nblock\nbreak %b\nendblock", "does not enclose"),
            ("%b = block\nbreak %b\ndiscard\nendblock", "follow a break"),
            ("if %c\nendif", "another kind"),
            ("loop", "never ends"),
            ("%p: i32 = param", "follows no marker"),
            ("%x: i32 = fadd %i, %i", "wrong types"),
            ("%x: i32x2 = iadd %i.xx, %i", "wrong types"),
            ("%x: i32 = load.global %i", "type of address"),
            ("%x: f32x4 = tex.sample.2d %i", "texture source"),
        ];
        for (body, rule) in cases {
            let shader = parse(&format!("%i: i32 = const 1\n%c: bool = const true\n{body}"));
            let invalid = validate(&shader.unwrap()).expect_err(body);
            assert!(invalid.rule.contains(rule), "{body}: {invalid}");
        }
    }
}
