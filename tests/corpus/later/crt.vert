#version 310 es
// An old television: a curved screen, scan lines and a slot mask.
#ifdef VULKAN
layout(push_constant) uniform Vert { mat4 projection; vec4 source_size; };
#else
uniform mat4 projection;
uniform vec4 source_size;
#endif
layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 centred;
layout(location = 1) out vec4 size;

void main() {
    centred = corner * 2.0 - 1.0;
    size = source_size;
    gl_Position = projection * vec4(centred, 0.0, 1.0);
}
