#version 310 es
// A sum of Gerstner waves that mirrors the sky and refracts the sea bed.
precision mediump float;
#ifdef VULKAN
layout(push_constant) uniform Frag { vec4 murk_depth; };
#else
uniform vec4 murk_depth;
#endif
layout(binding = 1) uniform mediump samplerCube sky;
layout(binding = 2) uniform mediump sampler2D bed;
layout(location = 0) in highp vec3 view;
layout(location = 1) in vec3 normal;
layout(location = 2) in highp vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec3 n = normalize(normal), v = normalize(view);
    vec3 down = refract(v, n, 0.75);
    float path = murk_depth.w / max(-down.z, 0.2);
    vec3 below = texture(bed, uv + down.xy * (0.1 * path)).rgb * exp(-murk_depth.rgb * path);
    float mirror = 0.1 + 0.9 * pow(1.0 - clamp(-dot(n, v), 0.0, 1.0), 5.0);
    colour = vec4(mix(below, textureLod(sky, reflect(v, n), 1.0).rgb, mirror), 1.0);
}
