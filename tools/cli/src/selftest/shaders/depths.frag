#version 450
layout(input_attachment_index = 0, binding = 0) uniform subpassInput depth;
layout(input_attachment_index = 0, binding = 1) uniform usubpassInput stencil;
layout(location = 0) out uvec2 result;

void main() {
    result = uvec2(subpassLoad(depth).x * 4096.0 + 0.5, subpassLoad(stencil).x);
}
