#version 450
layout(location = 0) out float result;

void main() {
    result = dFdyFine(dFdxFine(3.0 * gl_FragCoord.x * gl_FragCoord.y));
}
