#version 450
layout(location = 0) flat in vec2 floats;
layout(location = 1) flat in ivec2 integers;
layout(location = 0) out uvec4 result;

void main() {
    result = uvec4(floatBitsToUint(floats), integers);
}
