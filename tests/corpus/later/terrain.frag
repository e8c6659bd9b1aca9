#version 310 es
// Terrain from a height map, with three blended layers and fog.
precision mediump float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 80) vec4 sun; vec4 haze; };
#else
uniform vec4 sun;
uniform vec4 haze;
#endif
layout(binding = 1) uniform mediump sampler2D grass;
layout(binding = 2) uniform mediump sampler2D rock;
layout(binding = 3) uniform mediump sampler2D snow;
layout(location = 0) in highp vec2 uv;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 height_fog;
layout(location = 0) out vec4 colour;

void main() {
    vec3 n = normalize(normal);
    vec3 ground = mix(texture(rock, uv * 0.7).rgb, texture(grass, uv).rgb, smoothstep(0.6, 0.9, n.z));
    ground = mix(ground, texture(snow, uv * 0.4).rgb, smoothstep(0.65, 0.85, height_fog.x));
    vec3 lit = ground * (sun.w + max(dot(n, sun.xyz), 0.0));
    colour = vec4(mix(lit, haze.rgb, height_fog.y), 1.0);
}
