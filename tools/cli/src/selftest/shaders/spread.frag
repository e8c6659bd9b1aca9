#version 450
layout(input_attachment_index = 0, binding = 0) uniform subpassInputMS samples;
layout(location = 0) out vec4 result;

void main() {
    for (int n = 0; n < 4; n++) result[n] = subpassLoad(samples, n).x;
}
