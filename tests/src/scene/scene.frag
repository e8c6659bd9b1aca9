#version 450

layout(binding = 1) uniform sampler2D tiles;

layout(location = 0) in vec3 view_position;
layout(location = 1) in vec3 view_normal;
layout(location = 2) in vec2 texture_position;

layout(location = 0) out vec4 color;

layout(push_constant) uniform Object { mat4 model_view; vec4 tint; };

const vec3 LAMP = vec3(-3.0, 5.0, -2.0);
const vec3 NIGHT = vec3(0.04, 0.05, 0.09);

void main() {
    vec3 normal = normalize(view_normal);
    vec3 to_lamp = normalize(LAMP - view_position);
    vec3 halfway = normalize(to_lamp - normalize(view_position));
    vec3 albedo = texture(tiles, texture_position).rgb * tint.rgb;
    vec3 lit = albedo * (0.22 + 0.9 * max(dot(normal, to_lamp), 0.0))
        + tint.a * pow(max(dot(normal, halfway), 0.001), 48.0);
    float fog = smoothstep(8.0, 17.0, length(view_position));
    color = vec4(mix(lit, NIGHT, fog), 1.0);
}
