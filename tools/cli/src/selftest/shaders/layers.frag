#version 450
layout(location = 0) out vec4 first;
layout(location = 1) out vec2 halves;
layout(location = 2) out uint word;
layout(location = 3) out vec4 last;

void main() {
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    first = vec4(pixel & 255u, 1, 2) / 255.0;
    halves = vec2(pixel);
    word = ~(pixel.x << 16 | pixel.y);
    last = vec4(3, 4, pixel & 255u) / 255.0;
}
