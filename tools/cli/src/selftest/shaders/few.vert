#version 450
layout(location = 0) in uvec4 inputs[16];
layout(location = 0) flat out uvec4 outputs[16];

void main() {
    outputs = inputs;
    gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
}
