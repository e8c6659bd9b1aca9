#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { ivec4 outputs[]; };

void main() {
    uint word = inputs[gl_GlobalInvocationID.x];
    int16_t a = int16_t(word), b = int16_t(word >> 16);
    outputs[gl_GlobalInvocationID.x] = ivec4(a * b + a, min(a, b), a >> (b & 15s), a < b ? a ^ b : b);
}
