#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uint outputs[]; };

void main() {
    uint word = inputs[gl_GlobalInvocationID.x];
    // Too many for registers, and indexed at run time.
    uint multiples[64];
    for (uint n = 0u; n < 64u; n++) multiples[n ^ (word & 63u)] = word * ((n ^ (word & 63u)) + 1u);
    outputs[gl_GlobalInvocationID.x] = multiples[word >> 26];
}
