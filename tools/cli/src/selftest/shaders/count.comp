#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uint outputs[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    outputs[i] = inputs[i] * 3u + i;
}
