#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) writeonly buffer Output { uint outputs[]; };

// Each thread reads what another workgroup wrote, and shares its cache line with yet others.
void main() {
    uint i = gl_LocalInvocationID.x * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    outputs[i] = 3u * inputs[(i + 67u) % (64u * gl_NumWorkGroups.x)] + i;
}
