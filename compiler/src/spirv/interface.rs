//! Inputs, outputs and built-in variables.

use spirv::{BuiltIn, Decoration};

use super::access::bool_to_int;
use super::binary::Id;
use super::decoration::Decorations;
use super::error::{Result, ensure, malformed, too_large, unsupported};
use super::pointer::Linear;
use super::translator::Translator;
use super::types::{Kind, Location, Member, TypeId, num_class};
use crate::ir::{
    Alu, Builder, Flags, Inst, Interpolation, Io, NumClass, Op, Sampling, Scalar, Slot, Src, Srcs,
    Stage, SystemValue, Type,
};

/// A pointer into an input or output.
#[derive(Clone, Copy)]
pub(super) struct Interface {
    output: bool,
    /// The decorations met on the way. The slot, location and class are set at the access.
    io: Io,
    builtin: Option<BuiltIn>,
    relaxed: bool,
    location: Linear,
    /// The first location and the length of the outermost array on the way.
    array: Option<(u32, u32)>,
    vertex: Vertex,
    /// The lane pointed at, and the type of its vector.
    pub lane: Option<(Linear, Type)>,
}

#[derive(Clone, Copy)]
enum Vertex {
    /// The variable is not per vertex.
    None,
    /// The next array index picks the vertex.
    Next,
    Index(Linear),
}

/// Where an `InterpolateAt*` instruction evaluates its input.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Centroid,
    Sample(Src),
    Offset(Src),
}

impl Interface {
    fn decorate(&mut self, decorations: &Decorations) -> Result<()> {
        let has = |decoration| decorations.has(decoration);
        let io = &mut self.io;
        if has(Decoration::Flat) {
            io.interpolation = Interpolation::Flat;
        } else if has(Decoration::NoPerspective) {
            io.interpolation = Interpolation::NoPerspective;
        }
        if has(Decoration::Sample) {
            io.sampling = Sampling::Sample;
        } else if has(Decoration::Centroid) {
            io.sampling = Sampling::Centroid;
        }
        io.patch |= has(Decoration::Patch);
        io.second_source |= decorations.get(Decoration::Index).is_some_and(|index| index != 0);
        if let Some(component) = decorations.get(Decoration::Component) {
            ensure(component < 4, "a location has four components")?;
            io.component = component as u8;
        }
        self.relaxed |= has(Decoration::RelaxedPrecision);
        self.builtin = decorations.builtin()?.or(self.builtin);
        Ok(())
    }

    pub(super) fn enter_member(&mut self, member: &Member<'_>) -> Result<()> {
        self.decorate(member.decorations)?;
        let (start, location) = (self.array.map(|(start, _)| start), &mut self.location.constant);
        match member.location {
            _ if self.builtin.is_some() => {}
            Location::Relative(offset) => *location = location.wrapping_add(offset),
            // In an array of blocks, it is the location in the first.
            Location::Absolute(first) => {
                *location =
                    start.map_or(0, |start| location.wrapping_sub(start)).wrapping_add(first);
            }
        }
        Ok(())
    }

    /// Indexes an array of `locations` in all, whose elements take `stride` each.
    pub(super) fn enter_element(
        &mut self,
        b: &mut Builder,
        index: Linear,
        stride: u32,
        locations: u32,
    ) {
        if matches!(self.vertex, Vertex::Next) {
            self.vertex = Vertex::Index(index);
            return;
        }
        self.array.get_or_insert((self.location.constant, locations));
        let offset = index.scale(b, stride);
        self.location = self.location.add(b, offset);
    }

    /// The slot, unless this is a system value.
    fn slot(&self) -> Option<Slot> {
        let Some(builtin) = self.builtin else { return Some(Slot::Generic) };
        Some(match builtin {
            BuiltIn::Position => Slot::Position,
            BuiltIn::PointSize => Slot::PointSize,
            BuiltIn::ClipDistance => Slot::ClipDistance,
            BuiltIn::CullDistance => Slot::CullDistance,
            BuiltIn::TessLevelOuter => Slot::TessLevelOuter,
            BuiltIn::TessLevelInner => Slot::TessLevelInner,
            _ if !self.output => return None,
            BuiltIn::Layer => Slot::Layer,
            BuiltIn::ViewportIndex => Slot::ViewportIndex,
            BuiltIn::PrimitiveId => Slot::PrimitiveId,
            BuiltIn::FragDepth => Slot::FragDepth,
            BuiltIn::FragStencilRefEXT => Slot::FragStencil,
            BuiltIn::SampleMask => Slot::SampleMask,
            _ => return None,
        })
    }

    /// The first location and component pointed at, unless this is a system value.
    pub(super) fn start(&self) -> Option<Io> {
        let location = u8::try_from(self.location.constant).ok()?;
        Some(Io { slot: self.slot()?, location, ..self.io })
    }

    fn unknown_builtin<T>(&self) -> Result<T> {
        let name = self.builtin.map(|builtin| format!("{builtin:?}")).unwrap_or_default();
        Err(unsupported(format_args!("built-in {name}")))
    }
}

/// Splits `ty`, starting at `component`, into the parts that lie in one location each. A part is
/// its distance in locations, its first component, and the lanes of `ty` that it holds.
pub(super) fn pieces(
    ty: Type,
    component: u8,
) -> impl Iterator<Item = (u32, u8, std::ops::Range<u8>)> {
    let wide = ty.scalar.bits() == 64;
    let (step, width) = if wide { (2, 2) } else { (4, 1) };
    (0..ty.lanes).step_by(step).map(move |first| {
        let at = component + first * width;
        (u32::from(at / 4), at % 4, first..ty.lanes.min(first + step as u8))
    })
}

/// The lanes in which `scalar` travels between stages.
fn carrier(scalar: Scalar) -> Scalar {
    if matches!(scalar.bits(), 16 | 32) { scalar } else { Scalar::I32 }
}

impl Translator<'_> {
    /// Records the modes that a variable implies merely by being in the interface.
    pub(super) fn note_interface(&mut self, id: Id, ty: TypeId, output: bool) -> Result<()> {
        let ty = self.types.innermost(ty);
        self.spend(self.types[ty].members.len())?;
        let members = self.types[ty].members.iter().map(|member| member.decorations);
        let modes = &mut self.b.shader.modes;
        for decorations in members.chain([self.module.annotations.of(id)]) {
            let builtin = decorations.builtin()?;
            if output {
                modes.invariant_position |= decorations.has(Decoration::Invariant);
            } else if self.entry.stage == Stage::Fragment {
                modes.sample_shading |= decorations.has(Decoration::Sample)
                    || matches!(builtin, Some(BuiltIn::SampleId | BuiltIn::SamplePosition));
                self.sees_place_in_quad |= builtin == Some(BuiltIn::SubgroupLocalInvocationId);
            }
        }
        Ok(())
    }

    pub(super) fn interface(&self, id: Id, ty: TypeId, output: bool) -> Result<Interface> {
        let decorations = self.module.annotations.of(id);
        let mut interface = Interface {
            output,
            io: Io::generic(0, NumClass::Float),
            builtin: None,
            relaxed: false,
            location: Linear::constant(decorations.get(Decoration::Location).unwrap_or(0)),
            array: None,
            vertex: Vertex::None,
            lane: None,
        };
        interface.decorate(decorations)?;

        let members = &self.types[self.types.innermost(ty)].members;
        interface.io.patch |= members
            .first()
            .is_some_and(|first| first.decorations.has(Decoration::Patch))
            || matches!(interface.builtin, Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner));
        let has_vertices = match self.entry.stage {
            Stage::TessControl => true,
            Stage::TessEval | Stage::Geometry => !output,
            _ => false,
        };
        if has_vertices && !interface.io.patch && matches!(self.types[ty].kind, Kind::Array { .. })
        {
            interface.vertex = Vertex::Next;
        }
        Ok(interface)
    }

    /// The `Io` and the index sources for a part that [`pieces`] gives.
    fn locate(
        &mut self,
        at: &Interface,
        kind: Kind,
        skip: u32,
        component: u8,
    ) -> Result<(Io, Srcs)> {
        let Some(slot) = at.slot() else { return at.unknown_builtin() };
        let here = at.location.constant.wrapping_add(skip);
        let (start, count) = at.array.unwrap_or((here, 1));
        if start.saturating_add(count) > u8::MAX.into() {
            return Err(too_large("locations", u8::MAX));
        }
        let mut io = Io { slot, location: start as u8, count: count as u8, component, ..at.io };
        io.class = if slot == Slot::Generic { num_class(kind) } else { Io::builtin(slot).class };
        if io.class != NumClass::Float {
            io.interpolation = Interpolation::Flat;
        }
        let index = Linear { constant: here.wrapping_sub(start), ..at.location };
        let mut srcs = Srcs::from_slice(&[self.emit_linear(index)]);
        if let Vertex::Index(vertex) = at.vertex {
            srcs.push(self.emit_linear(vertex));
        }
        Ok((io, srcs))
    }

    pub(super) fn load_interface(
        &mut self,
        at: Interface,
        ty: Type,
        kind: Kind,
        position: Option<Position>,
    ) -> Result<Src> {
        let ty = at.lane.map_or(ty, |(_, vector)| vector);
        let whole = match at.slot() {
            None if at.output => return at.unknown_builtin(),
            None => self.system_value(&at, ty)?,
            Some(_) => self.load_slot(&at, ty, kind, position)?,
        };
        ensure(whole.ty == ty, "a built-in has the wrong type")?;
        Ok(at.lane.map_or(whole, |(lane, _)| self.extract_lane(whole, lane)))
    }

    fn load_slot(
        &mut self,
        at: &Interface,
        ty: Type,
        kind: Kind,
        position: Option<Position>,
    ) -> Result<Src> {
        let mut parts = Srcs::new();
        for (skip, component, lanes) in pieces(ty, at.io.component) {
            let (mut io, mut srcs) = self.locate(at, kind, skip, component)?;
            let op = match position.filter(|_| io.interpolation != Interpolation::Flat) {
                _ if at.output => Op::LoadOutput(io),
                None => Op::LoadInput(io),
                Some(Position::Centroid) => {
                    io.sampling = Sampling::Centroid;
                    Op::LoadInput(io)
                }
                Some(Position::Sample(sample)) => {
                    srcs.push(sample);
                    Op::InterpolateAtSample(io)
                }
                Some(Position::Offset(offset)) => {
                    srcs.push(offset);
                    Op::InterpolateAtOffset(io)
                }
            };
            let words = lanes.len() as u8 * if ty.scalar == Scalar::I64 { 2 } else { 1 };
            let flags = Flags { relaxed: at.relaxed, ..Flags::default() };
            let part = self.b.push(Inst { op, ty: carrier(ty.scalar).x(words), flags, srcs });
            parts.push(match ty.scalar {
                Scalar::Bool => self.b.alu_imm(Alu::INe, part, 0),
                Scalar::I8 => self.b.convert(Alu::U2U, part, Scalar::I8),
                scalar => self.b.bitcast(part, scalar),
            });
        }
        Ok(self.b.vec(&parts))
    }

    pub(super) fn store_interface(&mut self, at: Interface, kind: Kind, value: Src) -> Result<()> {
        ensure(at.output, "an input is stored to")?;
        let Some((index, vector)) = at.lane else { return self.store_slot(&at, 0, kind, value) };
        if index.dynamic.is_none() && index.constant < vector.lanes.into() {
            return self.store_slot(&at, index.constant as u8, kind, value);
        }
        // Another invocation may own the other lanes, so they cannot be read and written back.
        let index = self.emit_linear(index);
        for lane in 0..vector.lanes {
            let chosen = self.b.alu_imm(Alu::IEq, index, lane.into());
            self.b.effect(Op::If, &[chosen]);
            self.store_slot(&at, lane, kind, value)?;
            self.b.close(Op::Else, &[]);
            self.b.close(Op::EndIf, &[]);
        }
        Ok(())
    }

    fn store_slot(&mut self, at: &Interface, first_lane: u8, kind: Kind, value: Src) -> Result<()> {
        let first =
            at.io.component + first_lane * if value.scalar() == Scalar::I64 { 2 } else { 1 };
        for (skip, component, lanes) in pieces(value.ty, first) {
            let part = value.pick(lanes);
            let part = match part.scalar() {
                Scalar::Bool => bool_to_int(&mut self.b, part, false),
                Scalar::I8 => self.b.convert(Alu::U2U, part, Scalar::I32),
                scalar => self.b.bitcast(part, carrier(scalar)),
            };
            let (io, mut srcs) = self.locate(at, kind, skip, component)?;
            srcs.insert(0, part);
            let flags = Flags { relaxed: at.relaxed, ..Flags::default() };
            self.b.push(Inst { op: Op::StoreOutput(io), ty: Type::VOID, flags, srcs });
        }
        Ok(())
    }

    fn workgroup_size(&mut self) -> Src {
        match self.b.shader.modes.workgroup_size {
            Some(size) => self.b.constant(Scalar::I32, &size.map(u64::from)),
            None => self.b.system(SystemValue::WorkgroupSize),
        }
    }

    pub(super) fn workgroup_invocations(&mut self) -> Src {
        let size = self.workgroup_size();
        let area = self.b.imul(size.lane(0), size.lane(1));
        self.b.imul(area, size.lane(2))
    }

    fn global_size(&mut self) -> Src {
        let (groups, size) = (self.b.system(SystemValue::NumWorkgroups), self.workgroup_size());
        self.b.imul(groups, size)
    }

    fn system_value(&mut self, at: &Interface, ty: Type) -> Result<Src> {
        let builtin = at.builtin.ok_or_else(|| malformed("a built-in is expected"))?;
        let value = match builtin {
            BuiltIn::HelperInvocation => self.b.emit(Op::IsHelper, Type::BOOL, &[]),
            BuiltIn::DeviceIndex => self.zero,
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => self.workgroup_size(),
            BuiltIn::WorkDim => self.b.u32(3),
            BuiltIn::GlobalOffset => self.zero.splat(3),
            BuiltIn::GlobalSize => self.global_size(),
            BuiltIn::GlobalLinearId => {
                let (size, id) =
                    (self.global_size(), self.b.system(SystemValue::GlobalInvocationId));
                [1, 0].into_iter().fold(id.lane(2), |outer, axis| {
                    let start = self.b.imul(outer, size.lane(axis));
                    self.b.iadd(start, id.lane(axis))
                })
            }
            BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => self.b.u32(self.subgroup_size()),
            BuiltIn::SubgroupLocalInvocationId => self.invocation(),
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => {
                let invocations = self.workgroup_invocations();
                let padded =
                    self.b.alu_imm(Alu::IAdd, invocations, (self.subgroup_size() - 1).into());
                self.b.alu_imm(Alu::UShr, padded, self.subgroup_size().ilog2().into())
            }
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => {
                let mask = self.subgroup_mask(builtin);
                self.b.vec(&[mask, self.zero.splat(3)])
            }
            _ => match plain_system_value(builtin) {
                Some(value) => self.b.system(value),
                None => return at.unknown_builtin(),
            },
        };
        // A kernel's ids are as wide as its pointers.
        let widens = value.scalar().is_int() && ty.scalar.is_int();
        Ok(if widens { self.b.convert(Alu::U2U, value, ty.scalar) } else { value })
    }
}

fn plain_system_value(builtin: BuiltIn) -> Option<SystemValue> {
    Some(match builtin {
        BuiltIn::VertexIndex => SystemValue::VertexIndex,
        BuiltIn::InstanceIndex => SystemValue::InstanceIndex,
        BuiltIn::BaseVertex => SystemValue::BaseVertex,
        BuiltIn::BaseInstance => SystemValue::BaseInstance,
        BuiltIn::DrawIndex => SystemValue::DrawIndex,
        BuiltIn::ViewIndex => SystemValue::ViewIndex,
        BuiltIn::FragCoord => SystemValue::FragCoord,
        BuiltIn::FrontFacing => SystemValue::FrontFacing,
        BuiltIn::PointCoord => SystemValue::PointCoord,
        BuiltIn::SampleId => SystemValue::SampleId,
        BuiltIn::SamplePosition => SystemValue::SamplePosition,
        BuiltIn::SampleMask => SystemValue::SampleMaskIn,
        BuiltIn::Layer => SystemValue::Layer,
        BuiltIn::ViewportIndex => SystemValue::ViewportIndex,
        BuiltIn::PrimitiveId => SystemValue::PrimitiveId,
        BuiltIn::InvocationId => SystemValue::InvocationId,
        BuiltIn::PatchVertices => SystemValue::PatchVertices,
        BuiltIn::TessCoord => SystemValue::TessCoord,
        BuiltIn::LocalInvocationId => SystemValue::LocalInvocationId,
        BuiltIn::LocalInvocationIndex => SystemValue::LocalInvocationIndex,
        BuiltIn::GlobalInvocationId => SystemValue::GlobalInvocationId,
        BuiltIn::WorkgroupId => SystemValue::WorkgroupId,
        BuiltIn::NumWorkgroups => SystemValue::NumWorkgroups,
        BuiltIn::SubgroupId => SystemValue::SubgroupId,
        _ => return None,
    })
}
