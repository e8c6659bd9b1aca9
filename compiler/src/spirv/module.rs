//! A module's sections, before anything is specialized or translated.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, ExecutionModel, Op};

use super::Request;
use super::binary::{Binary, Id, Instruction};
use super::capability::SUPPORTED;
use super::decoration::Annotations;
use super::error::{Error, ErrorKind, Result, ensure, malformed, unsupported};
use crate::ir::{Scalar, Stage};

pub(super) struct Module<'m> {
    pub words: usize,
    pub id_bound: u32,
    /// From SPIR-V 1.4 on, an entry point lists every global variable that it uses.
    pub lists_all_globals: bool,
    /// The width of a kernel's pointers; `None` in a shader.
    pub physical_pointers: Option<Scalar>,
    pub imports: FxHashMap<Id, Import>,
    pub entries: Vec<Entry<'m>>,
    pub modes: Vec<Instruction<'m>>,
    pub annotations: Annotations,
    /// Types, constants and global variables.
    pub globals: Vec<Instruction<'m>>,
    /// The functions' instructions, without those that only help debuggers.
    code: Vec<Instruction<'m>>,
    functions: FxHashMap<Id, Range<usize>>,
}

/// A set of extended instructions.
pub(super) enum Import {
    Glsl,
    OpenCl,
    /// Debug information and other sets without meaning.
    Ignored,
    Unknown(String),
}

pub(super) struct Entry<'m> {
    pub name: String,
    pub stage: Stage,
    pub kernel: bool,
    pub function: Id,
    pub interface: &'m [Id],
}

impl<'m> Module<'m> {
    pub(super) fn parse(words: &'m [u32]) -> Result<Self> {
        let Binary { minor_version, id_bound, insts } = Binary::split(words, |_| false)?;
        let mut module = Self {
            words: words.len(),
            id_bound,
            lists_all_globals: minor_version >= 4,
            physical_pointers: None,
            imports: FxHashMap::default(),
            entries: Vec::new(),
            modes: Vec::new(),
            annotations: Annotations::new(id_bound),
            globals: Vec::new(),
            code: Vec::with_capacity(insts.len()),
            functions: FxHashMap::default(),
        };
        let mut function = None;
        for inst in insts {
            if inst.op == Op::Capability {
                check_capability(inst)?;
            } else if !module.is_ignored(inst) {
                inst.blame(module.sort(inst, &mut function))?;
            }
        }
        ensure(function.is_none(), "the last function is cut off")?;
        Ok(module)
    }

    fn is_ignored(&self, inst: Instruction<'_>) -> bool {
        match inst.op {
            Op::Nop | Op::Line | Op::NoLine | Op::Name | Op::MemberName | Op::String => true,
            Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed => true,
            // What an extension adds is refused where it appears, under its own name.
            Op::Extension | Op::DecorationGroup => true,
            // These carry only hints and text.
            Op::DecorateId | Op::DecorateString | Op::MemberDecorateString => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                inst.arg(0).is_ok_and(|set| matches!(self.imports.get(&set), Some(Import::Ignored)))
            }
            _ => false,
        }
    }

    /// Files an instruction. `function` is the id and start of the function being read.
    fn sort(&mut self, inst: Instruction<'m>, function: &mut Option<(Id, usize)>) -> Result<()> {
        match (inst.op, *function) {
            (Op::FunctionEnd, Some((id, start))) => {
                self.functions.insert(id, start..self.code.len());
                *function = None;
            }
            (_, Some(_)) => self.code.push(inst),
            (Op::Function, None) => *function = Some((inst.result()?, self.code.len())),
            (Op::ExtInstImport, _) => {
                _ = self.imports.insert(inst.word(0)?, import(inst.string(1).0))
            }
            (Op::MemoryModel, _) => {
                let model = inst.named(0, "addressing model", AddressingModel::from_u32)?;
                self.physical_pointers = match model {
                    AddressingModel::Physical32 => Some(Scalar::I32),
                    AddressingModel::Physical64 => Some(Scalar::I64),
                    _ => None,
                };
            }
            (Op::EntryPoint, _) => self.entries.push(entry(inst)?),
            (Op::ExecutionMode | Op::ExecutionModeId, _) => self.modes.push(inst),
            (
                Op::Decorate | Op::MemberDecorate | Op::GroupDecorate | Op::GroupMemberDecorate,
                _,
            ) => {
                self.annotations.record(inst)?;
            }
            _ => self.globals.push(inst),
        }
        Ok(())
    }

    /// A function's parameters and blocks.
    pub(super) fn function(&self, id: Id) -> Result<&[Instruction<'m>]> {
        let range = self.functions.get(&id);
        Ok(&self.code
            [range.ok_or_else(|| malformed(format_args!("%{id} is no function")))?.clone()])
    }

    pub(super) fn entry(&self, request: &Request<'_>) -> Result<&Entry<'m>> {
        let mut fitting = self.entries.iter().filter(|entry| {
            request.entry.is_none_or(|name| name == entry.name)
                && request.stage.is_none_or(|stage| stage == entry.stage)
        });
        let problem = match (fitting.next(), fitting.next()) {
            (Some(entry), None) => return Ok(entry),
            (Some(_), Some(_)) => "more than one",
            (None, _) => "no",
        };
        let stage = request.stage.map_or(String::new(), |stage| format!(" {}", stage.name()));
        let name = request.entry.map_or(String::new(), |name| format!(" named {name:?}"));
        let message = format!("the module has {problem}{stage} entry point{name}");
        Err(Error::new(ErrorKind::EntryPoint, message))
    }
}

/// The entry points alone, which cost far less to read than the whole module.
pub(super) fn entries(words: &[u32]) -> Result<Vec<Entry<'_>>> {
    let insts = Binary::split(words, |op| op == Op::Function)?.insts.into_iter();
    insts.filter(|inst| inst.op == Op::EntryPoint).map(|inst| inst.blame(entry(inst))).collect()
}

fn check_capability(inst: Instruction<'_>) -> Result<()> {
    match inst.named(0, "capability", Capability::from_u32)? {
        capability if SUPPORTED.contains(&capability) => Ok(()),
        capability => Err(unsupported(format_args!("capability {capability:?}"))),
    }
}

fn import(name: String) -> Import {
    match name.as_str() {
        "GLSL.std.450" => Import::Glsl,
        "OpenCL.std" => Import::OpenCl,
        "DebugInfo" | "OpenCL.DebugInfo.100" => Import::Ignored,
        _ if name.starts_with("NonSemantic.") => Import::Ignored,
        _ => Import::Unknown(name),
    }
}

fn entry(inst: Instruction<'_>) -> Result<Entry<'_>> {
    let model = inst.named(0, "execution model", ExecutionModel::from_u32)?;
    let stage = match model {
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::TessellationControl => Stage::TessControl,
        ExecutionModel::TessellationEvaluation => Stage::TessEval,
        ExecutionModel::Geometry => Stage::Geometry,
        ExecutionModel::Fragment => Stage::Fragment,
        ExecutionModel::GLCompute | ExecutionModel::Kernel => Stage::Compute,
        _ => return Err(unsupported(format_args!("execution model {model:?}"))),
    };
    let (name, interface) = inst.string(2);
    Ok(Entry {
        name,
        stage,
        kernel: model == ExecutionModel::Kernel,
        function: inst.word(1)?,
        interface,
    })
}
