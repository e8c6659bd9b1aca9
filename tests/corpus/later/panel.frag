#version 310 es
// A user interface's rounded box, with a gradient, a border and a soft shadow.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 radii; vec4 border; vec4 drop_blur_width; };
#else
uniform vec4 radii;
uniform vec4 border;
uniform vec4 drop_blur_width;
#endif
layout(location = 0) in vec2 local;
layout(location = 1) flat in vec2 half_size;
layout(location = 2) in mediump vec4 fill;
layout(location = 0) out mediump vec4 colour;

float outside(vec2 p) {
    vec2 side = p.x < 0.0 ? radii.xy : radii.zw;
    float radius = p.y < 0.0 ? side.x : side.y;
    vec2 q = abs(p) - half_size + radius;
    return length(max(q, 0.0)) + min(max(q.x, q.y), 0.0) - radius;
}

void main() {
    float d = outside(local);
    float pixel = fwidth(local.x);
    float shadow = 1.0 - smoothstep(-drop_blur_width.z, drop_blur_width.z, outside(local - drop_blur_width.xy));
    float cover = clamp(0.5 - d / pixel, 0.0, 1.0);
    if (cover + shadow < 0.004)
        discard;
    mediump vec4 body = mix(border, fill, clamp(0.5 - (d + drop_blur_width.w) / pixel, 0.0, 1.0));
    colour = mix(vec4(0.0, 0.0, 0.0, 0.5 * shadow), body, cover);
}
