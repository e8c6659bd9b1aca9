#version 310 es
// Ambient occlusion from a depth buffer, with eight samples in a turning ring.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 planes_radius_strength; };
#else
uniform vec4 planes_radius_strength;
#endif
layout(std140, binding = 0) uniform Kernel { vec4 taps[8]; };
layout(binding = 1) uniform highp sampler2D depths;
layout(binding = 2) uniform mediump sampler2D turns;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec2 ray;
layout(location = 0) out vec4 colour;

float distance_at(vec2 at) {
    float near = planes_radius_strength.x, far = planes_radius_strength.y;
    return near * far / (far - textureLod(depths, at, 0.0).r * (far - near));
}

void main() {
    float centre = distance_at(uv);
    vec2 turn = normalize(texture(turns, uv).xy + 0.1);
    float radius = planes_radius_strength.z / centre;
    float hidden = 0.0;
    for (int i = 0; i < 8; i++) {
        vec2 offset = reflect(taps[i].xy, turn) * radius;
        float nearer = centre - distance_at(uv + offset);
        hidden += clamp(nearer * 8.0, 0.0, 1.0) * taps[i].z / (1.0 + nearer * nearer);
    }
    float open = 1.0 - hidden * planes_radius_strength.w * inversesqrt(1.0 + dot(ray, ray));
    colour = vec4(vec3(open), 1.0);
}
