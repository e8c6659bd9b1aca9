#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Input { vec4 inputs[]; };
layout(binding = 1) buffer Output { vec4 outputs[]; };
layout(binding = 2) uniform sampler2DMS image;

void main() {
    ivec4 at = ivec4(inputs[gl_WorkGroupID.x]);
    outputs[gl_WorkGroupID.x] = texelFetch(image, at.xy, at.z);
}
