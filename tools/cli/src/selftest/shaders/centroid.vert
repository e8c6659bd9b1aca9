#version 450
layout(location = 0) centroid out float inside;

void main() {
    inside = gl_VertexIndex == 0 ? 1.0 : 0.0;
    gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * vec2(1.9, 1.3) - 1.0, 0.0, 1.0);
}
