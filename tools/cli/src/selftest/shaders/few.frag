#version 450
layout(location = 0) flat in uvec4 inputs[16];
layout(location = 0) out uvec4 sum;

void main() {
    sum = uvec4(0u);
    for (int n = 0; n < 16; n++) sum = 3u * sum + inputs[n];
}
