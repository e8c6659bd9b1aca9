#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uint outputs[]; };
shared uint words[64];

void main() {
    words[gl_LocalInvocationID.x] = inputs[gl_GlobalInvocationID.x];
    barrier();
    outputs[gl_GlobalInvocationID.x] = words[63u - gl_LocalInvocationID.x];
}
