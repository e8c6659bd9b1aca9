#version 310 es
// A sum of Gerstner waves that mirrors the sky and refracts the sea bed.
layout(std140, binding = 0) uniform Sea {
    mat4 view_projection;
    vec4 eye_time;
    vec4 swells[4]; // direction, wave number, height
};
layout(location = 0) in vec2 rest;
layout(location = 0) out vec3 view;
layout(location = 1) out mediump vec3 normal;
layout(location = 2) out vec2 uv;

void main() {
    vec3 p = vec3(rest, 0.0), n = vec3(0.0, 0.0, 1.0);
    for (int i = 0; i < 4; i++) {
        vec4 swell = swells[i];
        float phase = swell.z * dot(swell.xy, rest) + sqrt(9.81 * swell.z) * eye_time.w;
        float s = sin(phase), c = cos(phase);
        p += swell.w * vec3(swell.xy * c, s);
        n -= swell.z * swell.w * vec3(swell.xy * c, s);
    }
    view = p - eye_time.xyz;
    normal = n;
    uv = rest * 0.5 + 0.5;
    gl_Position = view_projection * vec4(p, 1.0);
}
