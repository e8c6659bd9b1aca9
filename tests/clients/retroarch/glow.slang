#version 450
// Blurs the picture sideways, in linear light.
#include "quad.inc"

void main() {
    color = vec4(0.0);
    for (int tap = -2; tap <= 2; tap++) {
        vec4 texel = texture(Source, uv + vec2(0.3 * tap * sizes.OutputSize.z, 0.0));
        color += pow(texel, vec4(2.2)) * (3 - abs(tap)) / 9.0;
    }
}
