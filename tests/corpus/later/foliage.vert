#version 310 es
// Leaves that sway in the wind, are cut out by alpha, and let light through.
#ifdef VULKAN
layout(push_constant) uniform Vert { mat4 view_projection; vec4 wind_time; };
#else
uniform mat4 view_projection;
uniform vec4 wind_time;
#endif
layout(location = 0) in vec4 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 corner;
layout(location = 0) out vec2 uv;
layout(location = 1) out mediump vec4 facing_shade;

vec4 ripple(vec4 phase) {
    vec4 ramp = abs(fract(phase + 0.5) * 2.0 - 1.0);
    return ramp * ramp * (3.0 - 2.0 * ramp);
}

void main() {
    vec4 ripples = ripple((wind_time.w + dot(position.xyz, vec3(0.3))) * vec4(1.9, 0.8, 0.4, 0.2));
    vec2 sway = (ripples.xz + ripples.yw - 1.0) * corner.y * corner.y;
    vec3 bent = position.xyz + wind_time.xyz * sway.x + 0.05 * normal * sway.y;
    bent *= length(position.xyz + 2.0) / length(bent + 2.0);
    uv = corner;
    facing_shade = vec4(normal, 0.4 + 0.6 * corner.y);
    gl_Position = view_projection * vec4(bent, 1.0);
}
