#version 450
// A cathode-ray tube: curved glass, scan lines and an aperture grille.
#include "quad.inc"

void main() {
    vec2 centred = 2.0 * uv - 1.0;
    centred *= 1.0 + 0.08 * centred.yx * centred.yx;
    vec2 bent = 0.5 * centred + 0.5;
    vec3 light = texture(Source, bent).rgb;
    light *= 0.8 + 0.4 * sin(3.14159265 * 0.75 * sizes.SourceSize.y * bent.y);
    light[int(gl_FragCoord.x) % 3] *= 1.5;
    light *= 1.0 - smoothstep(0.94, 1.0, max(abs(centred.x), abs(centred.y)));
    color = vec4(pow(light, vec3(1.0 / 2.2)), 1.0);
}
