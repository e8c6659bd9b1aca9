#version 310 es
// Terrain from a height map, with three blended layers and fog.
#ifdef VULKAN
layout(push_constant) uniform Vert { mat4 view_projection; vec4 scale_step; };
#else
uniform mat4 view_projection;
uniform vec4 scale_step;
#endif
layout(binding = 0) uniform highp sampler2D heights;
layout(location = 0) in vec2 grid;
layout(location = 0) out vec2 uv;
layout(location = 1) out mediump vec3 normal;
layout(location = 2) out mediump vec2 height_fog;

void main() {
    float here = textureLod(heights, grid, 0.0).r;
    float east = textureLod(heights, grid + vec2(scale_step.w, 0.0), 0.0).r;
    float north = textureLod(heights, grid + vec2(0.0, scale_step.w), 0.0).r;
    uv = grid;
    normal = normalize(vec3(here - east, here - north, 4.0 * scale_step.w));
    gl_Position = view_projection * vec4(vec3(grid - 0.5, here) * scale_step.xyz, 1.0);
    height_fog = vec2(here, 1.0 - exp(-0.2 * gl_Position.w * gl_Position.w));
}
