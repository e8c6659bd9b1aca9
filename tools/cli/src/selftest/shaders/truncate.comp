#version 450
#extension GL_EXT_spirv_intrinsics : require
// RoundingModeRTZ, for 32 bits.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4468], 4463, 32);
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { vec2 inputs[]; };
layout(binding = 1) buffer Output { float outputs[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    outputs[i] = inputs[i].x + inputs[i].y;
}
