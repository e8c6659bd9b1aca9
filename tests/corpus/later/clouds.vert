#version 310 es
// Drifting clouds, from octaves of value noise.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec4 zoom_drift; };
#else
uniform vec4 zoom_drift;
#endif
layout(location = 0) in vec2 position;
layout(location = 0) out vec3 place_height;

void main() {
    place_height = vec3(position * zoom_drift.xy + zoom_drift.zw, position.y * 0.5 + 0.5);
    gl_Position = vec4(position, 0.5, 1.0);
}
