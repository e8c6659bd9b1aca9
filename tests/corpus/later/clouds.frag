#version 310 es
// Drifting clouds, from octaves of value noise.
precision highp float;
precision highp int;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 zenith_cover; int octaves; };
#else
uniform vec4 zenith_cover;
uniform int octaves;
#endif
layout(location = 0) in vec3 place_height;
layout(location = 0) out vec4 colour;

float random(ivec2 cell) {
    uint n = uint(cell.x) * 374761393u + uint(cell.y) * 668265263u;
    n = (n ^ (n >> 13)) * 1274126177u;
    return float(n >> 16) / 65535.0;
}

float noise(vec2 p) {
    ivec2 cell = ivec2(floor(p));
    vec2 f = fract(p);
    f = f * f * (3.0 - 2.0 * f);
    float low = mix(random(cell), random(cell + ivec2(1, 0)), f.x);
    float high = mix(random(cell + ivec2(0, 1)), random(cell + ivec2(1, 1)), f.x);
    return mix(low, high, f.y);
}

void main() {
    vec2 p = place_height.xy;
    float density = 0.0, weight = 0.5;
    for (int i = 0; i < octaves; i++) {
        density += weight * noise(p);
        p = mat2(1.6, 1.2, -1.2, 1.6) * p;
        weight *= 0.5;
    }
    vec3 sky = mix(vec3(0.8, 0.85, 0.9), zenith_cover.rgb, place_height.z);
    vec3 cloud = vec3(1.15 - 0.5 * density);
    colour = vec4(mix(sky, cloud, smoothstep(zenith_cover.a, zenith_cover.a + 0.3, density)), 1.0);
}
