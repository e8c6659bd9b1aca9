#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { vec4 inputs[]; };
layout(binding = 1) buffer Output { vec4 outputs[]; };

void main() {
    uint i = 2u * gl_GlobalInvocationID.x;
    vec4 a = inputs[i], b = inputs[i + 1u];
    outputs[i] = vec4(
        dot(-a.xyz, b.xyz),
        max(min(a.x, b.x), 0.0),
        max(a.y * b.y, 0.0),
        clamp(1.0 / (a.z + 1.0 / 16.0), -1.0, 1.0));
    outputs[i + 1u] = vec4(
        clamp(max(a.w, b.w), -1.0, 1.0),
        clamp(sqrt(abs(b.z)), 0.0, 1.0),
        clamp(a.x + b.w, 0.0, 1.0),
        -abs(a.w) * b.w);
}
