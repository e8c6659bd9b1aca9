#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { mat4 inputs[]; };
layout(binding = 1) buffer Output { mat3x4 outputs[]; };

void main() {
    mat4 given = inputs[gl_GlobalInvocationID.x];
    f16vec4 a = f16vec4(given[0]), b = f16vec4(given[1]), c = f16vec4(given[2]), d = f16vec4(given[3]);
    f16vec4 first = max(a * c - d.y, d), second = max(b * c - d.y, d);
    outputs[gl_GlobalInvocationID.x] = mat3x4(first, second, vec4(dot(a, c.wzyx), 0, dot(b, c.wzyx), 0));
}
