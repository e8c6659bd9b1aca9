//! What `VK_KHR_pipeline_executable_properties` tells tools about a pipeline's shaders.

use std::ffi::CStr;

use ash::vk;
use embla_compiler::abi::Stats;
use embla_hw::isa;

use super::Pipeline;
use crate::shader::{FrontStage, GraphicsProgram, MachineCode};

/// One compiled shader of a pipeline.
pub struct Executable<'a> {
    pub stage: vk::ShaderStageFlags,
    pub name: &'static CStr,
    pub description: &'static CStr,
    /// The size is zero in the stages that have no subgroups.
    pub subgroup_size: u32,
    code: &'a MachineCode,
}

pub struct Statistic {
    pub name: &'static CStr,
    pub description: &'static CStr,
    pub value: u32,
}

pub struct Representation {
    pub name: &'static CStr,
    pub description: &'static CStr,
    /// Whether `data` is text, which ends in a NUL.
    pub is_text: bool,
    pub data: Vec<u8>,
}

impl Pipeline {
    /// The shaders that an ordinary draw or dispatch runs. Those of rare variants are not listed.
    pub fn executables<'a>(&'a self) -> Vec<Executable<'a>> {
        use vk::ShaderStageFlags as Stage;
        let of = |stage, name, description, code| Executable {
            stage,
            name,
            description,
            subgroup_size: 0,
            code,
        };
        match self {
            Self::Compute(program) => {
                let shader = of(Stage::COMPUTE, c"Compute", c"The compute shader", program.code());
                vec![Executable { subgroup_size: program.subgroup_size(), ..shader }]
            }
            Self::Graphics(program) => {
                let GraphicsProgram { front, vertex, fragment, .. } = program.usual();
                let mut all = Vec::new();
                let mut last = Stage::VERTEX;
                let mut add = |stage, name, front: &'a FrontStage| {
                    all.push(of(
                        stage,
                        name,
                        c"A stage that runs as a compute job",
                        front.program.code(),
                    ));
                    last = stage;
                };
                if let Some(front) = front {
                    add(Stage::VERTEX, c"Vertex", &front.vertex);
                    if let Some((_, [control, evaluation])) = &front.tessellation {
                        add(Stage::TESSELLATION_CONTROL, c"Tessellation control", control);
                        add(Stage::TESSELLATION_EVALUATION, c"Tessellation evaluation", evaluation);
                    }
                    if let Some((_, stage)) = &front.geometry {
                        add(Stage::GEOMETRY, c"Geometry", stage);
                    }
                }
                let (name, about) = match front {
                    Some(_) => (c"Relay", c"What hands the last stage's vertices to the tiler"),
                    None => (c"Vertex", c"The vertex shader, with the viewport transform"),
                };
                all.push(of(last, name, about, &vertex.code));
                let about = c"The fragment shader, with the blending that the hardware cannot do";
                all.extend(
                    fragment.iter().map(|it| of(Stage::FRAGMENT, c"Fragment", about, &it.code)),
                );
                all
            }
        }
    }
}

impl Executable<'_> {
    /// The first eight statistics are the columns of `embla compile --stats`.
    pub fn statistics(&self) -> [Statistic; 10] {
        let MachineCode { stats, uniform_registers, stack_bytes, .. } = *self.code;
        let Stats { instructions, bundles, quadwords, registers, threads, loops, spills, fills } =
            stats;
        [
            (c"Instructions", c"Operations and branches", instructions),
            (c"Bundles", c"Groups of instructions that are issued together", bundles),
            (c"Quadwords", c"The size of the code, in units of 16 bytes", quadwords),
            (c"Registers", c"Work registers of 16 bytes", registers),
            (c"Threads", c"Occupancy: 4 up to 4 registers, 2 up to 8, otherwise 1", threads),
            (c"Loops", c"Loops that were not unrolled", loops),
            (c"Spills", c"Instructions that save a register on the stack", spills),
            (c"Fills", c"Instructions that load a saved register", fills),
            (c"Uniform registers", c"Vectors of uniforms that need no load", uniform_registers),
            (c"Stack", c"Bytes of private arrays and spills for each thread", stack_bytes),
        ]
        .map(|(name, description, value)| Statistic { name, description, value })
    }

    pub fn representations(&self) -> [Representation; 2] {
        let bytes = self.code.bytes();
        let text = (isa::disassemble(&bytes) + "\0").into_bytes();
        [
            (c"Disassembly", c"Each bundle, after its offset in quadwords", true, text),
            (c"Machine code", c"The bytes that the GPU runs", false, bytes),
        ]
        .map(|(name, description, is_text, data)| Representation {
            name,
            description,
            is_text,
            data,
        })
    }
}
