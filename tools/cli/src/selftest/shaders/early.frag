#version 450
layout(early_fragment_tests) in;
layout(push_constant) uniform Paint { vec4 colour; float depth; };
layout(location = 0) out vec4 result;

void main() {
    if (colour.a == 1.0 && int(gl_FragCoord.x) % 2 == 0) discard;
    result = colour;
}
