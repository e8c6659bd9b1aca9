//! Parsing the IR's text. The result is not validated.

use std::collections::HashMap;

use super::LANE_NAMES;
use super::fields::{self, Field, Fields, MAIN};
use crate::ir::{Inst, Op, Scalar, Shader, Src, Stage, TexSrcs, Type, Value};

/// Text that is not IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: bad {what} `{text}`")]
pub struct ParseError {
    line: usize,
    what: &'static str,
    text: String,
}

/// Reads a shader as `Display` prints it, but for [`Op::Lowered`]. Without a `shader` line, it is a
/// compute shader.
pub fn parse(text: &str) -> Result<Shader, ParseError> {
    let mut parser = Parser { shader: Shader::new(Stage::Compute), names: HashMap::new(), line: 0 };
    for line in text.lines() {
        parser.line += 1;
        let code = line.split(';').next().unwrap_or_default().trim();
        if !code.is_empty() {
            parser.statement(code)?;
        }
    }
    Ok(parser.shader)
}

struct Parser<'a> {
    shader: Shader,
    names: HashMap<&'a str, Value>,
    line: usize,
}

/// A word and its fields: `name.main.main[named, named=value]`.
struct Word<'a> {
    name: &'a str,
    main: &'a str,
    named: &'a str,
    line: usize,
}

fn list(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

impl Word<'_> {
    fn fill(&self, mut fields: Fields<'_>) -> Result<(), ParseError> {
        let main = list(self.main, '.').map(|text| (text, (MAIN, text)));
        let named = list(self.named, ',').map(|t| (t, t.split_once('=').unwrap_or((t, "true"))));
        for (text, (name, value)) in main.chain(named) {
            let index = fields.iter().position(|(field, _)| *field == name);
            let set = index.and_then(|index| fields.remove(index).1.set(value));
            set.ok_or_else(|| ParseError { line: self.line, what: "field", text: text.into() })?;
        }
        Ok(())
    }

    fn row<T>(&self, mut row: T, fields: fn(&mut T) -> Fields<'_>) -> Result<T, ParseError> {
        self.fill(fields(&mut row))?;
        Ok(row)
    }
}

impl<'a> Parser<'a> {
    fn bad(&self, what: &'static str, text: &str) -> ParseError {
        ParseError { line: self.line, what, text: text.into() }
    }

    fn statement(&mut self, code: &'a str) -> Result<(), ParseError> {
        let (result, code) = code.split_once(" = ").map_or((None, code), |(r, c)| (Some(r), c));
        let (head, rest) = code.split_at(code.find([' ', '[']).unwrap_or(code.len()));
        let bracketed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (named, operands) = bracketed.unwrap_or(("", rest));
        let (name, main) = head.split_once('.').unwrap_or((head, ""));
        let word = Word { name, main, named, line: self.line };
        let shader = &mut self.shader;
        match name {
            "shader" => word.fill(fields::of_shader(shader))?,
            "local" => shader.locals.push(word.row(fields::LOCAL, fields::of_local)?),
            "resource" => shader.resources.push(word.row(fields::RESOURCE, fields::of_resource)?),
            "argument" => {
                shader.kernel_args.push(word.row(fields::KERNEL_ARG, fields::of_kernel_arg)?);
            }
            _ => self.inst(result, &word, operands)?,
        }
        Ok(())
    }

    fn inst(
        &mut self,
        result: Option<&'a str>,
        word: &Word<'_>,
        operands: &str,
    ) -> Result<(), ParseError> {
        let op = fields::op_of(word.name).ok_or_else(|| self.bad("operation", word.name))?;
        let mut inst = Inst::new(op, Type::VOID, &[]);
        word.fill(fields::of_inst(&mut inst.op, &mut inst.flags))?;
        let typed = result.and_then(|result| result.split_once(':'));
        if let Some((_, ty)) = typed {
            inst.ty = Type::read(ty.trim()).ok_or_else(|| self.bad("type", ty.trim()))?;
        }

        let mut operands = list(operands, ',');
        match &mut inst.op {
            Op::Const(lanes) => {
                for (lane, text) in lanes.iter_mut().zip(&mut operands) {
                    *lane =
                        literal(inst.ty.scalar, text).ok_or_else(|| self.bad("number", text))?;
                }
            }
            Op::Break(target) => *target = self.src(operands.next().unwrap_or_default())?.value,
            _ => {}
        }
        for operand in operands {
            let src = match (&mut inst.op, operand.split_once(':')) {
                (Op::Tex(tex), Some((role, src))) => {
                    let bit = TexSrcs::NAMES.iter().position(|name| *name == role);
                    let in_order = bit.filter(|bit| tex.present >> bit == 0);
                    tex.present |= 1 << in_order.ok_or_else(|| self.bad("role", role))?;
                    src.trim()
                }
                _ => operand,
            };
            inst.srcs.push(self.src(src)?);
        }

        if let Some(name) = typed.map(|(name, _)| name).or(result) {
            self.names.insert(name, Value(self.shader.insts.len() as u32));
        }
        self.shader.insts.push(inst);
        Ok(())
    }

    fn src(&self, text: &str) -> Result<Src, ParseError> {
        let (name, swizzle) = text.split_once('.').unwrap_or((text, ""));
        let whole = self.shader.src(*self.names.get(name).ok_or_else(|| self.bad("value", name))?);
        let lane = |name| LANE_NAMES.find(name).map(|l| l as u8).filter(|&l| l < whole.lanes());
        match swizzle.chars().map(lane).collect::<Option<Vec<_>>>() {
            Some(lanes) if lanes.is_empty() => Ok(whole),
            Some(lanes) if lanes.len() <= 4 => Ok(whole.pick(lanes)),
            _ => Err(self.bad("swizzle", text)),
        }
    }
}

fn literal(scalar: Scalar, text: &str) -> Option<u64> {
    let bits = match (text.strip_prefix("0x"), scalar) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok()?,
        (None, Scalar::Bool) => bool::read(text)?.into(),
        (None, Scalar::F32) => text.parse::<f32>().ok()?.to_bits().into(),
        (None, Scalar::F16 | Scalar::F64) => scalar.float_bits(text.parse().ok()?),
        (None, _) => text.parse::<i64>().ok()? as u64,
    };
    Some(bits & scalar.mask())
}
