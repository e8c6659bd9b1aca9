#version 310 es
// Scaling by Catmull and Rom's spline in five samples, with a clamp against ringing.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec4 window; };
#else
uniform vec4 window;
#endif
layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 texel;

void main() {
    texel = window.xy + corner * window.zw;
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);
}
