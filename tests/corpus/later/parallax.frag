#version 310 es
// Normal and parallax mapping in tangent space, under a spot light.
precision mediump float;
#ifdef VULKAN
layout(push_constant) uniform Frag { vec4 lamp_colour; vec4 depth_gloss_cone; };
#else
uniform vec4 lamp_colour;
uniform vec4 depth_gloss_cone;
#endif
layout(binding = 1) uniform mediump sampler2D albedo;
layout(binding = 2) uniform mediump sampler2D bumps; // normal, height
layout(location = 0) in highp vec2 uv;
layout(location = 1) in vec3 to_eye;
layout(location = 2) in vec3 to_lamp;
layout(location = 0) out vec4 colour;

void main() {
    vec3 v = normalize(to_eye);
    highp vec2 at = uv + v.xy * ((texture(bumps, uv).a - 0.5) * depth_gloss_cone.x);
    vec3 n = normalize(vec3(texture(bumps, at).xy * 2.0 - 1.0, 1.0));
    float range = length(to_lamp);
    vec3 l = to_lamp / range;
    float spot = smoothstep(depth_gloss_cone.z, depth_gloss_cone.w, l.z) / (1.0 + 0.1 * range * range);
    float gleam = pow(max(dot(n, normalize(l + v)), 0.0), depth_gloss_cone.y);
    vec4 base = texture(albedo, at);
    vec3 lit = (base.rgb * max(dot(n, l), 0.0) + 0.4 * gleam) * lamp_colour.rgb * spot;
    colour = vec4(lit + base.rgb * lamp_colour.a, base.a);
}
