#version 450
layout(push_constant) uniform Paint { vec4 colour; float depth; };
layout(binding = 0) buffer Marks { uint marks[]; };
layout(location = 0) out vec4 result;

void main() {
    uint pixel = uint(gl_FragCoord.y) * uint(colour.x) + uint(gl_FragCoord.x);
    marks[pixel] = pixel + 1u;
    result = colour;
}
