//! Keeps `RelaxedPrecision` vectors as 16-bit floats, where that costs no conversion.
//!
//! Textures and varyings can arrive at either width, and comparisons, table operations and the
//! writeout can read either. Other arithmetic has one width throughout, as in Mesa. So values that
//! arithmetic connects are narrowed all together or not at all, which halves their registers. A
//! scalar would save too little to be worth its precision.

use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Signature, Src, Value};

/// Constants of this size keep a half float's full precision.
const HALF_RANGE: std::ops::RangeInclusive<f64> = 6.2e-5..=65504.0;

pub(crate) fn relax_precision(shader: &mut Shader) -> bool {
    let Some(narrow) = find_narrow(shader) else { return false };
    shader.rewrite(|b, value, inst| {
        if !narrow[value.index()] {
            return Rewrite::Keep;
        }
        if inst.alu().is_some() {
            inst.srcs.iter_mut().for_each(|src| *src = as_half(b, *src));
        }
        inst.ty.scalar = Scalar::F16;
        let half = b.push(inst.clone());
        Rewrite::Replace(b.convert(Alu::F2F, half, Scalar::F32))
    })
}

/// Flags the values to narrow; `None` if there are none.
fn find_narrow(shader: &Shader) -> Option<Vec<bool>> {
    let mut narrow: Vec<_> = shader.insts.iter().map(may_narrow).collect();
    if !narrow.contains(&true) {
        return None;
    }
    let mut groups = Groups((0..shader.insts.len() as u32).map(Value).collect());
    let mut wide = Vec::new();
    for (value, inst) in shader.iter() {
        let computes_narrow = narrow[value.index()] && inst.alu().is_some();
        for &src in &inst.srcs {
            match (computes_narrow, narrow[src.value.index()]) {
                (true, true) => groups.join(value, src.value),
                (true, false) if !suits_halves(shader, src) => wide.push(value),
                (false, true) if !widens_sources(inst) => wide.push(src.value),
                _ => {}
            }
        }
    }
    wide.into_iter().for_each(|value| narrow[groups.first(value).index()] = false);
    for (value, _) in shader.iter() {
        narrow[value.index()] = narrow[value.index()] && narrow[groups.first(value).index()];
    }
    narrow.contains(&true).then_some(narrow)
}

/// A union-find forest: for each value, an earlier one of its group, or itself.
struct Groups(Vec<Value>);

impl Groups {
    fn first(&mut self, mut value: Value) -> Value {
        while self.0[value.index()] != value {
            self.0[value.index()] = self.0[self.0[value.index()].index()];
            value = self.0[value.index()];
        }
        value
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b).index()] = a.min(b);
    }
}

fn may_narrow(inst: &Inst) -> bool {
    let is_relaxed = inst.flags.relaxed && !inst.flags.exact;
    is_relaxed
        && inst.ty.scalar == Scalar::F32
        && inst.ty.lanes > 1
        && match inst.op {
            Op::Alu(alu) => alu.signature() == Signature::Float,
            Op::Lowered(Lowered::Varying { flat, .. }) => !flat,
            op => matches!(op, Op::Lowered(Lowered::Sample(_))),
        }
}

fn widens_sources(inst: &Inst) -> bool {
    match inst.op {
        Op::Alu(Alu::FRcp | Alu::FRsq | Alu::FSqrt | Alu::FExp2 | Alu::FLog2) => true,
        Op::Alu(alu) => alu.signature() == Signature::FloatCompare,
        op => matches!(op, Op::Lowered(Lowered::Writeout { depth: false, .. })),
    }
}

fn suits_halves(shader: &Shader, src: Src) -> bool {
    let fits = |bits| {
        let number = Scalar::F32.float_value(bits);
        number == 0.0 || HALF_RANGE.contains(&number.abs())
    };
    shader.constant(src).is_some_and(|lanes| lanes.into_iter().all(fits))
}

/// `src`, which is a constant or was widened from half floats, as those.
fn as_half(b: &mut Builder, src: Src) -> Src {
    let Some(lanes) = b.shader.constant(src) else {
        return src.through(b.shader[src.value].srcs[0]);
    };
    let bits = lanes.map(|lane| Scalar::F16.float_bits(Scalar::F32.float_value(lane)));
    b.constant(Scalar::F16, &bits[..src.lanes().into()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{self, NumClass, Sampling, Stage};

    /// The types of a varying and of its square, if that is multiplied by `factor` and written out.
    fn types(relaxed: bool, factor: impl FnOnce(&mut Builder) -> Src) -> [Scalar; 2] {
        let mut b = Builder::new(Stage::Fragment);
        b.flags.relaxed = relaxed;
        let (class, sampling) = (NumClass::Float, Sampling::Center);
        let load = Lowered::Varying { slot: 0, component: 0, class, flat: false, sampling };
        let varying = b.emit(load, Scalar::F32.x(4), &[]);
        let (square, factor) = (b.fmul(varying, varying), factor(&mut b));
        let colour = b.fmul(square, factor);
        let (second, depth, stencil) = (false, false, false);
        b.effect(Lowered::Writeout { target: Some(0), second, depth, stencil }, &[colour]);
        let mut shader = b.finish();
        relax_precision(&mut shader);
        ir::validate(&shader).unwrap();
        [load.into(), Alu::FMul.into()]
            .map(|op: Op| shader.insts.iter().find(|inst| inst.op == op).unwrap().ty.scalar)
    }

    #[test]
    fn relaxed_vectors_are_narrow_from_their_load_to_the_writeout() {
        assert_eq!(types(true, |b| b.f32(0.5)), [Scalar::F16; 2]);
        assert_eq!(types(false, |b| b.f32(0.5)), [Scalar::F32; 2]);
    }

    #[test]
    fn one_wide_operand_keeps_all_that_it_meets_wide() {
        let uniform = |b: &mut Builder| b.emit(Lowered::Uniform { word: 0 }, Scalar::F32.x(4), &[]);
        assert_eq!(types(true, uniform), [Scalar::F32; 2]);
        assert_eq!(types(true, |b| b.f32(1e6)), [Scalar::F32; 2]);
    }
}
