#version 310 es
// The sky, from light scattered once along each ray.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 16) vec4 sun_power; vec4 air_haze; };
#else
uniform vec4 sun_power;
uniform vec4 air_haze;
#endif
layout(location = 0) in vec3 ray;
layout(location = 0) out vec4 colour;

const float GROUND = 63.6, TOP = 64.2;

float to_top(vec3 from, vec3 along) {
    float b = dot(from, along);
    return sqrt(max(b * b - dot(from, from) + TOP * TOP, 0.0)) - b;
}

void main() {
    vec3 along = normalize(ray), eye = vec3(0.0, GROUND + 0.01, 0.0);
    float stride = to_top(eye, along) / 6.0, mu = dot(along, sun_power.xyz);
    vec2 depth = vec2(0.0);
    vec3 air = vec3(0.0), haze = vec3(0.0);
    for (int i = 0; i < 6; i++) {
        vec3 at = eye + along * stride * (float(i) + 0.5);
        vec2 density = exp(-max(length(at) - GROUND, 0.0) / vec2(0.08, 0.012));
        depth += density * stride;
        vec2 path = depth + 0.1 * density * to_top(at, sun_power.xyz);
        vec3 left = exp(-air_haze.rgb * path.x - air_haze.w * path.y) * stride;
        air += left * density.x;
        haze += left * density.y;
    }
    float forward = 0.05 / pow(1.58 - 1.52 * mu, 1.5);
    vec3 light = (air * air_haze.rgb * 0.06 + haze * air_haze.w * forward) * (1.0 + mu * mu);
    colour = vec4(1.0 - exp(-sun_power.w * light), 1.0);
}
