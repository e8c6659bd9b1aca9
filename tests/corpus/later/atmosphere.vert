#version 310 es
// The sky, from light scattered once along each ray.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec4 field_pitch; };
#else
uniform vec4 field_pitch;
#endif
layout(location = 0) in vec2 position;
layout(location = 0) out vec3 ray;

void main() {
    vec2 on_screen = position * field_pitch.xy;
    ray = vec3(on_screen.x, field_pitch.z + on_screen.y * field_pitch.w, field_pitch.w - on_screen.y * field_pitch.z);
    gl_Position = vec4(position, 0.5, 1.0);
}
