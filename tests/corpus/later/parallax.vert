#version 310 es
// Normal and parallax mapping in tangent space, under a spot light.
layout(std140, binding = 0) uniform Object { mat4 to_clip; vec4 eye; vec4 lamp; };
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 texcoord;
layout(location = 3) in vec4 tangent;
layout(location = 0) out vec2 uv;
layout(location = 1) out mediump vec3 to_eye;
layout(location = 2) out mediump vec3 to_lamp;

void main() {
    mat3 frame = mat3(tangent.xyz, cross(normal, tangent.xyz) * tangent.w, normal);
    uv = texcoord;
    to_eye = (eye.xyz - position) * frame;
    to_lamp = (lamp.xyz - position) * frame;
    gl_Position = to_clip * vec4(position, 1.0);
}
