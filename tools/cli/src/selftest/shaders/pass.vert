#version 450
layout(location = 0) in vec2 value;
layout(location = 0) out vec2 uv;

void main() {
    uv = value;
    gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
}
