//! The front end, on modules from Khronos's tools. Their IR runs in the interpreter.

mod control_flow;
mod errors;
mod layouts;
mod permissions;
mod precision;
mod resources;
mod specialization;

use bytemuck::Pod;
use embla_compiler::ir::Shader;
use embla_compiler::ir::interp::{Buffer, Dispatch};
use embla_compiler::spirv::{Request, translate};
use embla_tests::shader;

/// Compiles GLSL 4.60, given without its first line, for Vulkan 1.2.
fn glsl(stage: &str, source: &str) -> Vec<u32> {
    let command = ["glslangValidator", "--target-env", "vulkan1.2", "-S", stage];
    shader::tool(&command, format!("#version 460\n{source}").as_bytes())
}

/// Assembles a compute shader whose `%main` is `body`, with a few types and constants to hand.
/// `%word` points at the first word of binding 0.
fn assembly(declarations: &str, body: &str) -> Vec<u32> {
    let text = format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %u32 = OpTypeInt 32 0
        %f32 = OpTypeFloat 32
        %c0 = OpConstant %u32 0
        %c1 = OpConstant %u32 1
        %c2 = OpConstant %u32 2
        %c4 = OpConstant %u32 4
        %block = OpTypeStruct %u32
        %to_block = OpTypePointer StorageBuffer %block
        %to_u32 = OpTypePointer StorageBuffer %u32
        %buffer = OpVariable %to_block StorageBuffer
        {declarations}
        %main = OpFunction %void None %action
        %start = OpLabel
        %word = OpAccessChain %to_u32 %buffer %c0
        {body}
        OpFunctionEnd"#
    );
    shader::assemble("spv1.3", &text)
}

fn only_shader(words: &[u32]) -> Shader {
    translate(words, &Request::default()).unwrap()
}

/// Runs `groups` workgroups on one buffer, at binding 0, and gives what they leave in it.
fn run<T: Pod>(shader: &Shader, groups: usize, contents: &[T]) -> Vec<T> {
    let buffer = Buffer { bytes: bytemuck::cast_slice(contents).to_vec(), ..Buffer::default() };
    let mut dispatch =
        Dispatch { groups: [groups as u32, 1, 1], buffers: vec![buffer], ..Dispatch::default() };
    dispatch.run(shader).unwrap();
    dispatch.buffers[0].bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}
