//! Interface blocks, variable pointers and physical pointers.

use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, shader, vk};

pub(crate) fn gpu() -> Gpu {
    let mut variable = vk::PhysicalDeviceVariablePointersFeatures::default()
        .variable_pointers(true)
        .variable_pointers_storage_buffer(true);
    let mut physical =
        vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
    let config = Config { api_version: vk::API_VERSION_1_2, ..Config::default() };
    Gpu::with_features(config, |info| info.push_next(&mut variable).push_next(&mut physical))
}

/// The address of `size` bytes that only shaders touch.
fn addressable(gpu: &Gpu, size: usize) -> u64 {
    gpu.address(gpu.buffer(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS, &vec![0_u8; size]))
}

/// The list's type names itself through a forward pointer. One dispatch builds the list, and another
/// walks it and reads the same memory as plain words.
#[test]
fn physical_pointers_link_a_list_and_keep_their_layout() {
    let compile = |main: &str| {
        let source = format!(
            "#version 450
            #extension GL_EXT_buffer_reference2 : require
            #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
            layout(buffer_reference) buffer Node;
            layout(buffer_reference, std140, buffer_reference_align = 16) buffer Node {{ Node next; uint values[2]; }};
            layout(buffer_reference, buffer_reference_align = 4) buffer Words {{ uint words[]; }};
            layout(binding = 0) buffer Data {{ Node first; uint sum, word; }};
            void main() {{ {main} }}"
        );
        shader::tool(
            &["glslangValidator", "--target-env", "vulkan1.2", "-S", "comp"],
            source.as_bytes(),
        )
    };
    let build = compile(
        "uint i = gl_WorkGroupID.x;
        first[i].next = i == 3 ? Node(0ul) : first + (i + 2) % 5;
        first[i].values[0] = 100 + i;
        first[i].values[1] = i + 1;",
    );
    let walk = compile(
        "for (Node node = first; uint64_t(node) != 0; node = node.next) sum = sum * 10 + node.values[1];
        word = Words(first).words[2 * 12 + 4];",
    );
    let gpu = gpu();
    let data = gpu.storage_buffer(&[addressable(&gpu, 5 * 48), 0]);
    gpu.dispatch(&build, &[Storage(data)], [5, 1, 1]);
    gpu.dispatch(&walk, &[Storage(data)], [1, 1, 1]);
    assert_eq!(data.read::<u32>()[2..], [13524, 102]);
}

/// Each invocation chooses a buffer and a shared array, and steps along the buffer in a loop. The
/// result goes to an old-style `BufferBlock`.
#[test]
fn variable_pointers_choose_between_buffers_and_step_through_them() {
    let spirv = shader::assemble(
        "vulkan1.1",
        r#"OpCapability Shader
        OpCapability VariablePointers
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index
        OpExecutionMode %main LocalSize 4 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %words ArrayStride 8
        OpDecorate %to_stored ArrayStride 8
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %old_block BufferBlock
        OpMemberDecorate %old_block 0 Offset 0
        OpDecorate %even DescriptorSet 0
        OpDecorate %even Binding 0
        OpDecorate %odd DescriptorSet 0
        OpDecorate %odd Binding 1
        OpDecorate %results DescriptorSet 0
        OpDecorate %results Binding 2
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %u32 = OpTypeInt 32 0
        %c0 = OpConstant %u32 0
        %c1 = OpConstant %u32 1
        %c4 = OpConstant %u32 4
        %words = OpTypeRuntimeArray %u32
        %block = OpTypeStruct %words
        %old_block = OpTypeStruct %words
        %four = OpTypeArray %u32 %c4
        %to_block = OpTypePointer StorageBuffer %block
        %to_stored = OpTypePointer StorageBuffer %u32
        %to_old_block = OpTypePointer Uniform %old_block
        %to_result = OpTypePointer Uniform %u32
        %to_four = OpTypePointer Workgroup %four
        %to_shared = OpTypePointer Workgroup %u32
        %to_input = OpTypePointer Input %u32
        %index = OpVariable %to_input Input
        %even = OpVariable %to_block StorageBuffer
        %odd = OpVariable %to_block StorageBuffer
        %results = OpVariable %to_old_block Uniform
        %left = OpVariable %to_four Workgroup
        %right = OpVariable %to_four Workgroup

        %main = OpFunction %void None %action
        %start = OpLabel
        %i = OpLoad %u32 %index
        %low = OpBitwiseAnd %u32 %i %c1
        %is_odd = OpIEqual %bool %low %c1
        %buffer = OpSelect %to_block %is_odd %odd %even
        %first = OpAccessChain %to_stored %buffer %c0 %c0
        %in_left = OpAccessChain %to_shared %left %i
        %in_right = OpAccessChain %to_shared %right %i
        OpStore %in_left %c0
        OpStore %in_right %c0
        %total = OpSelect %to_shared %is_odd %in_right %in_left
        OpBranch %loop

        %loop = OpLabel
        %at = OpPhi %to_stored %first %start %onward %loop
        %n = OpPhi %u32 %c0 %start %counted %loop
        %value = OpLoad %u32 %at
        %old = OpLoad %u32 %total
        %sum = OpIAdd %u32 %old %value
        OpStore %total %sum
        %onward = OpPtrAccessChain %to_stored %at %c1
        %counted = OpIAdd %u32 %n %c1
        %more = OpULessThan %bool %n %i
        OpLoopMerge %done %loop None
        OpBranchConditional %more %loop %done

        %done = OpLabel
        %from_left = OpLoad %u32 %in_left
        %from_right = OpLoad %u32 %in_right
        %difference = OpISub %u32 %from_left %from_right
        %result = OpAccessChain %to_result %results %c0 %i
        OpStore %result %difference
        OpReturn
        OpFunctionEnd"#,
    );
    let gpu = gpu();
    let [even, odd, results] = [[1, 2, 4, 8], [10, 20, 40, 80], [0; 4]]
        .map(|words| gpu.storage_buffer(&words.map(|word| [word, 7])));
    gpu.dispatch(&spirv, &[even, odd, results].map(Storage), [1, 1, 1]);
    assert_eq!(results.read::<[i32; 2]>(), [[1, 7], [-30, 7], [7, 7], [-150, 7]]);
}
