#version 450
layout(push_constant) uniform Paint { vec4 colour; float depth; };
layout(location = 0) out vec4 result;

void main() {
    result = colour;
    for (float turn = 0.0; turn < depth; turn++) {
        result = exp(sin(result.yzwx) * cos(result + turn)) / sqrt(abs(result.wzyx) + 1.0);
    }
}
