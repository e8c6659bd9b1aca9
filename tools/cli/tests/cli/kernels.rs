//! `embla dispatch` on kernels: parameters, generic pointers, and a workgroup size given late.

use crate::Installation;

fn kernel(addressing: u32, declarations: &str, body: &str) -> Installation {
    let wide = if addressing == 64 { "OpCapability Int64" } else { "" };
    let size = if addressing == 64 { "%size = OpTypeInt 64 0" } else { "" };
    let source = format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability GenericPointer
        OpCapability Int8
        {wide}
        OpMemoryModel Physical{addressing} OpenCL
        OpEntryPoint Kernel %main "main" %local_id %local_size
        OpDecorate %local_id BuiltIn LocalInvocationId
        OpDecorate %local_size BuiltIn WorkgroupSize
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        {size}
        %size3 = OpTypeVector %size 3
        %to_size3 = OpTypePointer Input %size3
        %local_id = OpVariable %to_size3 Input
        %local_size = OpVariable %to_size3 Input
        %global = OpTypePointer CrossWorkgroup %uint
        %local = OpTypePointer Workgroup %uint
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %two = OpConstant %uint 2
        {declarations}
        %main = OpFunction %void None %signature
        {body}
        OpReturn
        OpFunctionEnd"#
    );
    let source = if addressing == 64 {
        source
    } else {
        source.replace("%size ", "%uint ").replace("%size\n", "%uint\n")
    };
    let embla = Installation::new();
    embla.write_assembly("kernel.spv", &source);
    embla
}

/// Reverses a workgroup's words through local memory, and adds a parameter.
#[test]
fn a_workgroup_of_any_size_keeps_its_barrier() {
    for addressing in [32, 64] {
        let embla = kernel(
            addressing,
            "%signature = OpTypeFunction %void %global %local %uint
            %workgroup_memory = OpConstant %uint 0x110
            %size_one = OpConstant %size 1",
            "%data = OpFunctionParameter %global
            %scratch = OpFunctionParameter %local
            %bias = OpFunctionParameter %uint
            %entry = OpLabel
            %ids = OpLoad %size3 %local_id
            %sizes = OpLoad %size3 %local_size
            %id = OpCompositeExtract %size %ids 0
            %count = OpCompositeExtract %size %sizes 0
            %mine = OpInBoundsPtrAccessChain %global %data %id
            %my_scratch = OpInBoundsPtrAccessChain %local %scratch %id
            %word = OpLoad %uint %mine
            OpStore %my_scratch %word
            OpControlBarrier %two %two %workgroup_memory
            %last = OpISub %size %count %size_one
            %mirror = OpISub %size %last %id
            %their_scratch = OpInBoundsPtrAccessChain %local %scratch %mirror
            %theirs = OpLoad %uint %their_scratch
            %sum = OpIAdd %uint %theirs %bias
            OpStore %mine %sum",
        );
        for count in [1_u32, 5, 64, 300, 1024] {
            embla.write("in.bin", bytemuck::cast_slice(&(0..count).collect::<Vec<_>>()));
            let options = format!("--local-size {count} --input 0=in.bin --zeros 1={}", 4 * count);
            let printed = embla
                .embla(&format!("dispatch kernel.spv {options} --values 2=u32:1000 --print 0=u32"));
            let expected: Vec<String> =
                (0..count).rev().map(|word| (word + 1000).to_string()).collect();
            assert_eq!(
                printed.success(),
                expected.join(" ") + "\n",
                "{addressing} bits, {count} wide"
            );
        }
    }
}

/// A parameter picks which of three words a generic pointer leads to. The kernel stores that word,
/// then a bit for each explicit cast that is not null.
#[test]
fn a_generic_pointer_knows_its_storage_class() {
    for addressing in [32, 64] {
        let cast = |name: &str, class: &str, bit: &str| {
            format!(
                "%as_{name} = OpGenericCastToPtrExplicit %{name} %chosen {class}
                %{name}_bits = OpConvertPtrToU %size %as_{name}
                %is_{name} = OpINotEqual %bool %{name}_bits %null
                %{name}_flag = OpSelect %uint %is_{name} {bit} %zero\n"
            )
        };
        let casts = [
            cast("global", "CrossWorkgroup", "%one"),
            cast("local", "Workgroup", "%two"),
            cast("private", "Function", "%four"),
        ];
        let embla = kernel(
            addressing,
            "%signature = OpTypeFunction %void %global %uint
            %private = OpTypePointer Function %uint
            %generic = OpTypePointer Generic %uint
            %null = OpConstantNull %size
            %four = OpConstant %uint 4
            %twenty = OpConstant %uint 20
            %thirty = OpConstant %uint 30
            %in_local = OpVariable %local Workgroup",
            &format!(
                "%data = OpFunctionParameter %global
                %choice = OpFunctionParameter %uint
                %entry = OpLabel
                %in_private = OpVariable %private Function
                OpStore %in_local %twenty
                OpStore %in_private %thirty
                %first = OpPtrCastToGeneric %generic %data
                %second = OpPtrCastToGeneric %generic %in_local
                %third = OpPtrCastToGeneric %generic %in_private
                %wants_first = OpIEqual %bool %choice %zero
                %wants_second = OpIEqual %bool %choice %one
                %other = OpSelect %generic %wants_second %second %third
                %chosen = OpSelect %generic %wants_first %first %other
                %word = OpLoad %uint %chosen
                {}
                %some = OpBitwiseOr %uint %global_flag %local_flag
                %flags = OpBitwiseOr %uint %some %private_flag
                %next = OpInBoundsPtrAccessChain %global %data %one
                OpStore %data %word
                OpStore %next %flags",
                casts.concat()
            ),
        );
        for (choice, expected) in ["10 1\n", "20 2\n", "30 4\n"].into_iter().enumerate() {
            let options = format!("--values 0=u32:10,0 --values 1=u32:{choice} --print 0=u32");
            assert_eq!(embla.embla(&format!("dispatch kernel.spv {options}")).success(), expected);
        }
    }
}

/// In OpenCL, `struct { uchar c; uint3 v; }` has `v` at 16, and 32 bytes in all.
#[test]
fn structs_have_opencls_layout() {
    let embla = kernel(
        64,
        "%uchar = OpTypeInt 8 0
        %uint3 = OpTypeVector %uint 3
        %Record = OpTypeStruct %uchar %uint3
        %records = OpTypePointer CrossWorkgroup %Record
        %signature = OpTypeFunction %void %records",
        "%data = OpFunctionParameter %records
        %entry = OpLabel
        %place = OpInBoundsPtrAccessChain %global %data %one %one %two
        OpStore %place %two",
    );
    let printed = embla.embla("dispatch kernel.spv --zeros 0=64 --print 0=u32").success();
    assert_eq!(printed, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 2 0\n");
    embla.embla("dispatch kernel.spv").assert_refusal(&["parameter 0 needs"]);
    embla.embla("dispatch kernel.spv --zeros 0=64 --local-size 1025").assert_refusal(&["1024"]);
}
