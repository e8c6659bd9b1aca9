#version 310 es
// Ambient occlusion from a depth buffer, with eight samples in a turning ring.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec2 half_field; };
#else
uniform vec2 half_field;
#endif
layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec2 ray;

void main() {
    uv = corner;
    ray = (corner * 2.0 - 1.0) * half_field;
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);
}
