#version 450
layout(location = 0) centroid in float inside;
layout(location = 0) out vec4 result;

void main() {
    result = vec4(inside < -0.001, 1.0, 0.0, 0.0);
}
