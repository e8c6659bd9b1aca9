#version 450

void main() {
    gl_FragDepth = dot(floor(gl_FragCoord.xy), vec2(1, 64)) / 4096.0;
}
