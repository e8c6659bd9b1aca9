#version 450

layout(binding = 0) uniform Camera { mat4 projection; };

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;

layout(location = 0) out vec3 view_position;
layout(location = 1) out vec3 view_normal;
layout(location = 2) out vec2 texture_position;

layout(push_constant) uniform Object { mat4 model_view; vec4 tint; };

void main() {
    vec4 in_view = model_view * vec4(position, 1.0);
    view_position = in_view.xyz;
    view_normal = mat3(model_view) * normal;
    texture_position = uv;
    gl_Position = projection * in_view;
}
