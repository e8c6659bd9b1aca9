#version 450
layout(binding = 0) uniform Vectors { uvec4 v[12]; };
layout(location = 0) out uvec4 result;

void main() {
    uvec4 sum = uvec4(gl_FragCoord.x);
    sum = (sum * 3u + v[0]) * 3u + v[1];
    sum = (sum * 3u + v[2]) * 3u + v[3];
    sum = (sum * 3u + v[4]) * 3u + v[5];
    sum = (sum * 3u + v[6]) * 3u + v[7];
    sum = (sum * 3u + v[8]) * 3u + v[9];
    sum = (sum * 3u + v[10]) * 3u + v[11];
    result = sum;
}
