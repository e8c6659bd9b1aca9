#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uint outputs[]; };
shared uint words[gl_WorkGroupSize.x];

void main() {
    words[gl_LocalInvocationID.x] = inputs[gl_GlobalInvocationID.x];
    barrier();
    outputs[gl_GlobalInvocationID.x] = words[gl_WorkGroupSize.x - 1u - gl_LocalInvocationID.x];
}
