#version 450
layout(location = 0) sample in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    // Each sample has a channel of its own, for its place across the pixel.
    result = vec4(equal(ivec4(gl_SampleID), ivec4(0, 1, 2, 3))) * fract(40.0 * uv.x);
    gl_FragDepth = (float(gl_SampleID) + 0.5) / 4.0;
}
