#version 310 es
// A user interface's rounded box, with a gradient, a border and a soft shadow.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec4 to_clip; };
#else
uniform vec4 to_clip;
#endif
layout(location = 0) in vec2 corner;
layout(location = 1) in vec4 bounds;
layout(location = 2) in uvec2 ends;
layout(location = 0) out vec2 local;
layout(location = 1) flat out vec2 half_size;
layout(location = 2) out mediump vec4 fill;

void main() {
    half_size = 0.5 * bounds.zw;
    local = (corner * 2.0 - 1.0) * (half_size + 12.0);
    fill = mix(unpackUnorm4x8(ends.x), unpackUnorm4x8(ends.y), corner.y);
    gl_Position = vec4((bounds.xy + half_size + local) * to_clip.xy + to_clip.zw, 0.0, 1.0);
}
