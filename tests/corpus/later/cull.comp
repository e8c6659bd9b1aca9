#version 310 es
// Culls objects against the view, picks each one's detail and writes its indirect draw.
layout(local_size_x = 64) in;
struct Object { vec4 sphere; uint mesh; uint flags; };
struct Mesh { uint first; uint count; };
struct Draw { uint count; uint instances; uint first; int base_vertex; uint base_instance; };
layout(std140, binding = 0) uniform View { vec4 planes[6]; vec4 eye_detail; uint object_count; };
layout(std430, binding = 1) readonly buffer Objects { Object objects[]; };
layout(std430, binding = 2) readonly buffer Meshes { Mesh meshes[]; }; // four levels each
layout(std430, binding = 3) buffer Draws { uint triangles; Draw draws[]; };

void main() {
    uint id = gl_GlobalInvocationID.x;
    if (id >= object_count)
        return;
    Object object = objects[id];
    bool seen = (object.flags & 1u) == 0u;
    for (int i = 0; i < 6; i++)
        seen = seen && dot(planes[i], vec4(object.sphere.xyz, 1.0)) > -object.sphere.w;
    if (!seen) {
        draws[id].instances = 0u;
        return;
    }
    vec3 away = object.sphere.xyz - eye_detail.xyz;
    uint level = min(uint(dot(away, away) * eye_detail.w), 3u);
    Mesh mesh = meshes[object.mesh * 4u + level];
    draws[id] = Draw(mesh.count, 1u, mesh.first, 0, id);
    atomicAdd(triangles, mesh.count / 3u);
}
