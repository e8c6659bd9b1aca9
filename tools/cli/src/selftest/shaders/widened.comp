#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { vec4 inputs[]; };
layout(binding = 1) buffer Output { vec4 outputs[]; };

void main() {
    uint i = 2u * gl_GlobalInvocationID.x;
    f16vec4 h = f16vec4(inputs[i]);
    vec4 f = inputs[i + 1u];
    float fine = f.w + 1.0 / 4096.0;
    outputs[i] = vec4(
        float(h.x) + fine, float(h.y) * fine, max(float(h.z), fine), dot(vec3(h.xyz), f.xyz));
    f16vec4 shrunk = f16vec4(f.x + f.y, f.x * f.z, max(f.y, f.z), h.w);
    outputs[i + 1u] = vec4(shrunk);
}
