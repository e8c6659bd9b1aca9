#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { ivec4 words[]; };
layout(binding = 1) writeonly buffer Output { vec4 results[]; };

ivec4 signed_bytes(int word) { return (ivec4(word) << ivec4(24, 16, 8, 0)) >> 24; }
ivec4 unsigned_bytes(int word) { return (ivec4(word) >> ivec4(0, 8, 16, 24)) & 255; }

// Sixteen bytes become floats and half floats, eight at a time and four at a time, and are multiplied.
void main() {
    uint at = 8u * gl_GlobalInvocationID.x;
    ivec4 w = words[gl_GlobalInvocationID.x];
    results[at] = vec4(signed_bytes(w.x));
    results[at + 1u] = vec4(signed_bytes(w.y));
    results[at + 2u] = vec4(f16vec4(unsigned_bytes(w.z).wzyx));
    results[at + 3u] = vec4(f16vec4(unsigned_bytes(w.w).wzyx));
    results[at + 4u] = vec4(f16vec4(signed_bytes(w.w).yxwz));
    results[at + 5u] = vec4(signed_bytes(w.y).zwxy * signed_bytes(w.z));
    ivec4 mixed = unsigned_bytes(w.x) * signed_bytes(w.w).wzyx;
    ivec4 plain = unsigned_bytes(w.y).yzwx * unsigned_bytes(w.z).zwxy;
    results[at + 6u] = vec4(mixed + plain);
    results[at + 7u] = vec4(unsigned_bytes(w.y).xxww * ivec4(-3, 5, 7, 127));
}
