#version 450
layout(location = 0) out uvec4 results[4];

void main() {
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    for (uint n = 0u; n < 4u; n++) results[n] = uvec4(pixel, n, ~pixel.x);
}
