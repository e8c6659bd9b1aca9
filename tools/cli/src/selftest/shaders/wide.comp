#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uvec4 inputs[]; };
layout(binding = 1) buffer Output { uvec4 outputs[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    uvec4 v = inputs[i];
    uint shift = v.w & 31u;
    outputs[2u * i] = uvec4(findMSB(v.xyz >> shift), findMSB((v.x ^ v.w) >> shift));
    uint64_t first = packUint2x32(v.xy) + packUint2x32(v.zw);
    uint64_t second = packUint2x32(v.zx) + uint64_t(v.y);
    outputs[2u * i + 1u] = uvec4(unpackUint2x32(first), unpackUint2x32(second));
}
