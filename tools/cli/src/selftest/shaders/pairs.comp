#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uint outputs[]; };
layout(binding = 2) uniform Table { uvec4 table[64]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    uint a = inputs[i];
    outputs[i] = a;
    uint b = table[a & 63u].x;
    outputs[i + 64u] = b;
    uint c = table[b & 63u].y;
    outputs[i + 128u] = c;
    outputs[i + 192u] = table[c & 63u].z;
}
