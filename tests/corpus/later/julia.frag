#version 310 es
// A Julia set, coloured by how soon each orbit leaves and how near it comes to a point.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 seed_trap; int most; };
#else
uniform vec4 seed_trap;
uniform int most;
#endif
layout(location = 0) in vec2 start;
layout(location = 0) out vec4 colour;

void main() {
    vec2 z = start;
    float nearest = 4.0;
    int steps = 0;
    while (steps < most && dot(z, z) < 64.0) {
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + seed_trap.xy;
        nearest = min(nearest, distance(z, seed_trap.zw));
        steps++;
    }
    float escape = float(steps) - log2(log2(max(dot(z, z), 64.0)));
    colour = vec4((0.5 + 0.5 * cos(0.3 * escape + vec3(0.0, 0.6, 1.0))) * exp(-nearest), 1.0);
}
