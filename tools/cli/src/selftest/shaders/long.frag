#version 450
layout(push_constant) uniform Paint { vec4 colour; float depth; };
layout(location = 0) out vec4 result;

void main() {
    result = colour;
    // The loop ends at once, but might not, so the driver cuts the pass.
    for (float turn = 0.0; turn < 8000.0 && result.x < depth; turn++) {
        result = exp(sin(result.yzwx) * cos(result + turn)) / sqrt(abs(result.wzyx) + 1.0);
    }
}
