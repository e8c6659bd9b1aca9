#version 310 es
// Scaling by Catmull and Rom's spline in five samples, with a clamp against ringing.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 step_slack; };
#else
uniform vec4 step_slack;
#endif
layout(binding = 0) uniform mediump sampler2D source;
layout(location = 0) in vec2 texel;
layout(location = 0) out vec4 colour;

void main() {
    vec2 centre = floor(texel - 0.5) + 0.5, f = texel - centre;
    vec2 w0 = f * (-0.5 + f * (1.0 - 0.5 * f));
    vec2 w1 = 1.0 + f * f * (-2.5 + 1.5 * f);
    vec2 w2 = f * (0.5 + f * (2.0 - 1.5 * f));
    vec2 w3 = f * f * (-0.5 + 0.5 * f);
    vec2 inner = w1 + w2;
    vec2 before = (centre - 1.0) * step_slack.xy, after = (centre + 2.0) * step_slack.xy;
    vec2 middle = (centre + w2 / inner) * step_slack.xy;
    vec4 weights = vec4(w0.x, w3.x, w0.y, w3.y) * inner.yyxx;
    vec3 plain = textureLod(source, middle, 0.0).rgb;
    vec3 sum = plain * inner.x * inner.y
        + textureLod(source, vec2(before.x, middle.y), 0.0).rgb * weights.x
        + textureLod(source, vec2(after.x, middle.y), 0.0).rgb * weights.y
        + textureLod(source, vec2(middle.x, before.y), 0.0).rgb * weights.z
        + textureLod(source, vec2(middle.x, after.y), 0.0).rgb * weights.w;
    sum /= inner.x * inner.y + dot(weights, vec4(1.0));
    colour = vec4(clamp(sum, plain - step_slack.z, plain + step_slack.z), 1.0);
}
