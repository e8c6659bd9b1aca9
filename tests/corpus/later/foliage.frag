#version 310 es
// Leaves that sway in the wind, are cut out by alpha, and let light through.
precision mediump float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 80) vec4 sun_cutoff; vec4 tint; };
#else
uniform vec4 sun_cutoff;
uniform vec4 tint;
#endif
layout(binding = 0) uniform mediump sampler2D leaves;
layout(location = 0) in highp vec2 uv;
layout(location = 1) in vec4 facing_shade;
layout(location = 0) out vec4 colour;

void main() {
    vec4 leaf = texture(leaves, uv);
    if (leaf.a < sun_cutoff.w)
        discard;
    float lit = dot(normalize(facing_shade.xyz), sun_cutoff.xyz);
    vec3 through = tint.rgb * max(-lit, 0.0) * (1.0 - leaf.a);
    colour = vec4(leaf.rgb * facing_shade.w * (tint.a + max(lit, 0.0) + through), 1.0);
}
