//! Flushes denormals where a shader asks for it. What the chip does with them is unknown, so each
//! operand and result of arithmetic is tested by its bits.

use rustc_hash::FxHashSet;

use crate::ir::{Alu, Builder, Inst, Rewrite, Shader, Src, Srcs, Value};

pub(crate) fn flush_denormals(shader: &mut Shader) -> bool {
    if !shader.modes.float_controls.iter().any(|controls| controls.flush_denormals) {
        return false;
    }
    let mut flusher = Flusher::default();
    shader.rewrite(|b, _, inst| match inst.alu() {
        None | Some(Alu::Select | Alu::Bitcast) => Rewrite::Keep,
        Some(Alu::FDot) => {
            let step =
                |op, srcs: [Src; 2]| Inst { flags: inst.flags, ..Inst::new(op, srcs[0].ty, &srcs) };
            let products = flusher.compute(b, step(Alu::FMul, [inst.srcs[0], inst.srcs[1]]));
            Rewrite::Replace((1..products.lanes()).fold(products.lane(0), |sum, lane| {
                flusher.compute(b, step(Alu::FAdd, [sum, products.lane(lane)]))
            }))
        }
        Some(_) => Rewrite::Replace(flusher.compute(b, inst.clone())),
    })
}

#[derive(Default)]
struct Flusher {
    flushed: FxHashSet<Value>,
}

impl Flusher {
    fn compute(&mut self, b: &mut Builder, inst: Inst) -> Src {
        let srcs: Srcs = inst.srcs.iter().map(|&src| self.flush(b, src)).collect();
        let result = b.push(Inst { srcs, ..inst });
        self.flush(b, result)
    }

    fn flush(&mut self, b: &mut Builder, value: Src) -> Src {
        let scalar = value.scalar();
        let wanted = scalar.is_float() && b.shader.modes.float(scalar).flush_denormals;
        if !wanted || self.flushed.contains(&value.value) {
            return value;
        }
        let bits = b.bitcast(value, value.ty.as_int().scalar);
        let exponent = b.alu_imm(Alu::And, bits, scalar.float_bits(f64::INFINITY));
        let (is_tiny, zero) =
            (b.alu_imm(Alu::IEq, exponent, 0), b.alu_imm(Alu::And, bits, scalar.float_bits(-0.0)));
        let bits = b.select(is_tiny, zero, bits);
        let result = b.bitcast(bits, scalar);
        self.flushed.insert(result.value);
        result
    }
}
