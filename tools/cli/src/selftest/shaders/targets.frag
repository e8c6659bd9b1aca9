#version 450
layout(location = 0) out uvec4 results[8];

void main() {
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    for (uint n = 0u; n < 8u; n++) results[n] = uvec4(pixel, n, ~pixel.x);
}
