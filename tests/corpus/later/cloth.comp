#version 310 es
// A step of cloth: springs to four neighbours, gravity, and a sphere to fall on.
layout(local_size_x = 8, local_size_y = 8) in;
#ifdef VULKAN
layout(push_constant) uniform Push { vec4 sphere; vec4 gravity_rest; ivec2 size; };
#else
uniform vec4 sphere;
uniform vec4 gravity_rest;
uniform ivec2 size;
#endif
layout(std430, binding = 0) readonly buffer Now { vec4 now[]; }; // w is the inverse of the mass
layout(std430, binding = 1) buffer Other { vec4 other[]; };      // the last step, and then the next

vec3 pull(vec3 here, int neighbour) {
    vec3 apart = now[neighbour].xyz - here;
    return apart * (1.0 - gravity_rest.w * inversesqrt(dot(apart, apart) + 0.01));
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (at.x >= size.x || at.y >= size.y)
        return;
    int me = at.y * size.x + at.x;
    vec4 here = now[me];
    vec3 force = gravity_rest.xyz;
    if (at.x > 0)
        force += pull(here.xyz, me - 1);
    if (at.x + 1 < size.x)
        force += pull(here.xyz, me + 1);
    if (at.y > 0)
        force += pull(here.xyz, me - size.x);
    if (at.y + 1 < size.y)
        force += pull(here.xyz, me + size.x);
    vec3 next = here.xyz + 0.98 * (here.xyz - other[me].xyz) + 0.1 * here.w * force;
    float away = distance(next, sphere.xyz);
    if (away < sphere.w)
        next = sphere.xyz + (next - sphere.xyz) * sphere.w / away;
    other[me] = vec4(next, here.w);
}
