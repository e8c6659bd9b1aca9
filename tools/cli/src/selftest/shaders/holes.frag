#version 450
layout(location = 0) out vec4 result;

void main() {
    if ((int(gl_FragCoord.x) >> gl_SampleID & 1) != 0) discard;
    result = vec4(equal(ivec4(gl_SampleID), ivec4(0, 1, 2, 3)));
}
