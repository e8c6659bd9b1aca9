//! The shaders that compare the emulated stages with doing without them.

pub(super) const COLOR: &str = "#version 450
    layout(location = 0) in vec4 shade;
    layout(location = 0) out vec4 color;
    void main() { color = shade; }";

const CAMERA: &str = "#version 450
    layout(binding = 0) uniform Camera { mat4 faces[6]; mat4 model; vec4 light; };
    layout(push_constant) uniform Draw { int face; };";

const VERTEX: &str = "layout(location = 0) in vec4 place; layout(location = 1) in vec4 normal;";

const CORNER: &str = "
    layout(location = 0) out vec4 shade;
    void corner(vec4 middle, vec4 tint, int nth) {
        vec2 uv = vec2(nth & 1, nth >> 1);
        gl_Position = faces[4] * (middle + vec4((uv - 0.5) * light.w, 0.0, 0.0));
        shade = vec4(uv, tint.xy);
    }";

pub(super) fn instanced_sprites() -> String {
    format!(
        "{CAMERA}{VERTEX}{CORNER} void main() {{ corner(model * place, normal, gl_VertexIndex); }}"
    )
}

/// A vertex shader for the geometry shaders here.
pub(super) fn to_world() -> String {
    format!(
        "{CAMERA}{VERTEX} layout(location = 0) out vec4 tint;
        void main() {{ gl_Position = model * place; tint = normal; }}"
    )
}

pub(super) fn expanded_sprites() -> String {
    format!(
        "{CAMERA}{CORNER}
        layout(points) in;
        layout(triangle_strip, max_vertices = 4) out;
        layout(location = 0) in vec4 tint[];
        void main() {{
            for (int nth = 0; nth < 4; nth++) {{
                corner(gl_in[0].gl_Position, tint[0], nth);
                EmitVertex();
            }}
        }}"
    )
}

pub(super) fn one_face() -> String {
    format!(
        "{CAMERA}{VERTEX} layout(location = 0) out vec4 shade;
        void main() {{ gl_Position = faces[face] * (model * place); shade = normal; }}"
    )
}

pub(super) fn all_faces() -> String {
    format!(
        "{CAMERA}
        layout(triangles, invocations = 6) in;
        layout(triangle_strip, max_vertices = 3) out;
        layout(location = 0) in vec4 tint[];
        layout(location = 0) out vec4 shade;
        void main() {{
            for (int nth = 0; nth < 3; nth++) {{
                gl_Layer = gl_InvocationID;
                gl_Position = faces[gl_InvocationID] * gl_in[nth].gl_Position;
                shade = tint[nth];
                EmitVertex();
            }}
        }}"
    )
}

/// Lights a vertex. It captures both outputs, or else only passes them on.
pub(super) fn lit(captures: bool) -> String {
    let [position, shade] = match captures {
        true => ["layout(xfb_buffer = 0, xfb_offset = 0)", ", xfb_buffer = 0, xfb_offset = 16"],
        false => [""; 2],
    };
    format!(
        "{CAMERA}{VERTEX}
        out gl_PerVertex {{ {position} vec4 gl_Position; float gl_PointSize; }};
        layout(location = 0{shade}) out vec4 shade;
        void main() {{
            vec4 world = model * place;
            vec3 facing = normalize(mat3(model) * normal.xyz);
            shade = vec4(max(dot(facing, normalize(light.xyz - world.xyz)), 0.0) * normal.xyz, 1.0);
            gl_Position = faces[4] * world;
            gl_PointSize = 1.0;
        }}"
    )
}

/// `level` is an expression.
pub(super) fn control(level: &str) -> String {
    format!(
        "#version 450
        layout(vertices = 3) out;
        void main() {{
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            gl_TessLevelOuter[gl_InvocationID] = gl_TessLevelInner[0] = {level};
        }}"
    )
}

pub(super) fn evaluation() -> String {
    format!(
        "{CAMERA}
        layout(triangles) in;
        layout(location = 0) out vec4 shade;
        void main() {{
            mat3x4 corners = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position);
            gl_Position = faces[4] * (corners * gl_TessCoord);
            shade = vec4(gl_TessCoord, 1.0);
        }}"
    )
}
