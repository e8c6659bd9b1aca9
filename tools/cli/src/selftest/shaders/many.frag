#version 450
layout(location = 0) flat in uvec4 inputs[28];
layout(location = 0) out uvec4 sum;

void main() {
    sum = uvec4(0u);
    for (int n = 0; n < 28; n++) sum = 3u * sum + inputs[n];
}
