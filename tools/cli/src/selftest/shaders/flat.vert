#version 450
layout(push_constant) uniform Paint { vec4 colour; float depth; };
layout(location = 0) flat out vec2 floats;
layout(location = 1) flat out ivec2 integers;

void main() {
    vec4 own = colour * float(gl_VertexIndex + 1);
    floats = own.xy;
    integers = ivec2(own.zw);
    gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
}
