#version 310 es
// An emulated console: vertex lighting, and texture stages that combine in integers.
#ifdef VULKAN
layout(push_constant) uniform Vert { mat4 transform; vec4 lamp; };
#else
uniform mat4 transform;
uniform vec4 lamp;
#endif
layout(location = 0) in vec4 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 corner;
layout(location = 0) out vec4 uvs;
layout(location = 1) out vec4 shade;

void main() {
    vec3 to_lamp = lamp.xyz - position.xyz;
    float far = length(to_lamp);
    float lit = max(dot(to_lamp / far, normal), 0.0) / dot(vec3(1.0, 0.1, lamp.w), vec3(1.0, far, far * far));
    ivec4 light = clamp(ivec4(40, 40, 60, 255) + ivec4(round(lit * vec4(255.0, 230.0, 200.0, 0.0))), 0, 255);
    shade = vec4(light) / 255.0;
    uvs = vec4(corner, normal.xy * 0.5 + 0.5);
    gl_Position = transform * position;
}
