//! Printing the IR.

use std::fmt::{self, Display, Formatter};

use super::LANE_NAMES;
use super::fields::{self, Field, Fields, MAIN};
use crate::ir::{Flags, Inst, Op, Scalar, Shader, Src, Stage, TexSrcs, Type, Value};

/// Deeper regions are not indented further, so that the text grows no faster than the shader.
const MAX_INDENT: usize = 32;

impl Display for Shader {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut header = Shader { insts: Vec::new(), ..self.clone() };
        let mut usual = Shader::new(Stage::Compute);
        let line = word("shader", fields::of_shader(&mut header), fields::of_shader(&mut usual));
        writeln!(f, "{line}")?;
        table(f, "local", &self.locals, fields::LOCAL, fields::of_local)?;
        table(f, "resource", &self.resources, fields::RESOURCE, fields::of_resource)?;
        table(f, "argument", &self.kernel_args, fields::KERNEL_ARG, fields::of_kernel_arg)?;

        let mut depth = 0usize;
        for (value, inst) in self.iter() {
            depth = depth.saturating_sub(inst.op.closes_region().into());
            writeln!(f, "{:1$}{2}", "", 2 * depth.min(MAX_INDENT), self.line(value))?;
            depth += usize::from(inst.op.opens_region());
        }
        Ok(())
    }
}

impl Shader {
    /// One instruction, as the whole shader's text shows it.
    pub fn line(&self, value: Value) -> String {
        let Inst { mut op, mut flags, ty, ref srcs } = self[value];
        let name = match op {
            Op::Loop(_) | Op::Block => format!("{value} = "),
            _ if ty.is_void() => String::new(),
            _ => format!("{value}: {ty} = "),
        };
        let srcs = srcs.iter().map(|&src| self.src_text(src));
        let operands: Vec<_> = match op {
            Op::Const(bits) => {
                bits.iter().take(ty.lanes.into()).map(|&bits| literal(ty.scalar, bits)).collect()
            }
            Op::Break(target) => [target.to_string()].into_iter().chain(srcs).collect(),
            Op::Tex(tex) => {
                let roles = TexSrcs::NAMES.iter().enumerate();
                let present = roles.filter(|(bit, _)| tex.present >> bit & 1 != 0);
                let labels =
                    [String::new()].into_iter().chain(present.map(|r| format!("{}: ", r.1)));
                labels.zip(srcs).map(|(label, src)| label + &src).collect()
            }
            _ => srcs.collect(),
        };
        let ((text, mut usual), mut no_flags) = (fields::word_of(&op), Flags::default());
        let usual = fields::of_inst(&mut usual, &mut no_flags);
        let text = word(&text, fields::of_inst(&mut op, &mut flags), usual);
        format!("{name}{text} {}", operands.join(", ")).trim_end().into()
    }

    fn src_text(&self, src: Src) -> String {
        let defined = self.insts.get(src.value.index()).map(|inst| inst.ty.lanes);
        if src.is_identity() && defined == Some(src.lanes()) {
            return src.value.to_string();
        }
        let lanes = src.picks().map(|lane| LANE_NAMES.chars().nth(lane.into()).unwrap_or('?'));
        format!("{}.{}", src.value, lanes.collect::<String>())
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show())
    }
}

fn table<T: Copy>(
    f: &mut Formatter<'_>,
    name: &str,
    rows: &[T],
    mut usual: T,
    fields: fn(&mut T) -> Fields<'_>,
) -> fmt::Result {
    let mut line = |mut row| word(name, fields(&mut row), fields(&mut usual));
    rows.iter().try_for_each(|&row| writeln!(f, "{}", line(row)))
}

/// A word with its main fields, and the others that are not as `usual`.
fn word(name: &str, fields: Fields<'_>, usual: Fields<'_>) -> String {
    let mut text = name.to_owned();
    let mut unusual = Vec::new();
    for ((name, field), (_, usual)) in fields.into_iter().zip(usual) {
        match field.get() {
            value if name == MAIN => text = format!("{text}.{value}"),
            value if value == usual.get() => {}
            value if value == "true" => unusual.push(name.to_owned()),
            value => unusual.push(format!("{name}={value}")),
        }
    }
    if unusual.is_empty() { text } else { format!("{text}[{}]", unusual.join(", ")) }
}

fn literal(scalar: Scalar, bits: u64) -> String {
    let (float, signed) = (scalar.float_value(bits), scalar.sign_extend(bits));
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F64 if !float.is_nan() => format!("{float:?}"),
        Scalar::F16 | Scalar::F32 if !float.is_nan() => format!("{:?}", float as f32),
        _ if scalar.is_int() && signed.unsigned_abs() < 1 << 16 => signed.to_string(),
        _ => format!("{bits:#x}"),
    }
}
