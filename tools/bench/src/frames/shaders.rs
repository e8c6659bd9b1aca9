//! The frames' shaders. Each is both Vulkan GLSL and GLSL ES 3.10.

use super::uniforms::BLOCKS;

const HEADER: &str = "#version 310 es
    #ifdef VULKAN
    #define SET(number) set = number,
    #else
    #extension GL_EXT_shader_framebuffer_fetch : enable
    #define SET(number)
    #endif";

pub(crate) fn vertex(body: &str) -> String {
    format!(
        "{HEADER}{BLOCKS}
        layout(location = 0) in vec3 position;
        layout(location = 1) in vec3 direction;
        layout(location = 2) in vec2 coordinates;
        {body}"
    )
}

/// The shader is made of these parts, in order.
pub(crate) fn fragment(parts: &[&str]) -> String {
    format!("{HEADER}\nprecision mediump float;{BLOCKS}{}", parts.concat())
}

pub(crate) const MESH: &str = "
    layout(location = 0) out vec2 uv;
    layout(location = 1) out mediump vec3 normal;
    layout(location = 2) out vec3 place;
    void main() {
        vec4 world = model * vec4(position, 1.0);
        uv = coordinates;
        normal = mat3(model) * direction;
        place = world.xyz;
        gl_Position = camera * world;
    }";

pub(super) const CASTER: &str =
    "void main() { gl_Position = sun * (model * vec4(position, 1.0)); }";

pub(super) const FLAT: &str = "
    layout(location = 0) out vec2 uv;
    void main() {
        uv = coordinates;
        gl_Position = vec4(position, 1.0);
    }";

pub(super) const NOTHING: &str = "void main() {}";

/// What every fragment shader that samples starts with.
pub(crate) const TEXTURED: &str = "
    layout(SET(1) binding = 0) uniform mediump sampler2D image;
    layout(location = 0) in highp vec2 uv;
    layout(location = 0) out vec4 color;";

pub(crate) const SURFACE: &str = "
    layout(location = 1) in vec3 normal;
    layout(location = 2) in highp vec3 place;
    vec3 lamps(vec3 albedo, vec3 n) {
        vec3 to_eye = normalize(eye.xyz - place), sum = vec3(0.0);
        for (uint i = 0u; i < lights; i++) {
            vec3 to_light = light_places[i].xyz - place, l = normalize(to_light);
            float shine = pow(max(dot(n, normalize(l + to_eye)), 0.0), 16.0);
            sum += light_colors[i].rgb * (albedo * max(dot(n, l), 0.0) + 0.3 * shine)
                / (1.0 + dot(to_light, to_light));
        }
        return sum;
    }";

pub(crate) const SUNLIT: &str = "
    void main() {
        float light = 0.3 + 0.7 * max(dot(normalize(normal), to_sun.xyz), 0.0);
        color = texture(image, uv) * tint * vec4(vec3(light), 1.0);
    }";

pub(super) const LAMPLIT: &str = "
    void main() {
        vec3 albedo = texture(image, uv).rgb * tint.rgb;
        color = vec4(0.2 * albedo + lamps(albedo, normalize(normal)), 1.0);
    }";

pub(super) const SHADOWED: &str = "
    layout(SET(1) binding = 1) uniform mediump sampler2DShadow shadow;
    void main() {
        vec3 albedo = texture(image, uv).rgb * tint.rgb, n = normalize(normal);
        float lit = texture(shadow, (to_shadow * vec4(place, 1.0)).xyz);
        color = vec4(albedo * (0.1 + lit * max(dot(n, to_sun.xyz), 0.0)) + lamps(albedo, n), 1.0);
    }";

pub(super) const FILL_G_BUFFER: &str = "
    layout(location = 1) out vec4 packed_normal;
    void main() {
        color = texture(image, uv) * tint;
        packed_normal = vec4(0.5 + 0.5 * normalize(normal), 1.0);
    }";

pub(super) const LIGHT_G_BUFFER: &str = "
    #ifdef VULKAN
    layout(set = 1, binding = 0, input_attachment_index = 0) uniform mediump subpassInput albedo;
    layout(set = 1, binding = 1, input_attachment_index = 1) uniform mediump subpassInput normal;
    layout(location = 0) out vec4 color;
    #else
    layout(location = 0) inout vec4 albedo;
    layout(location = 1) inout vec4 normal;
    layout(location = 2) out vec4 color;
    #define subpassLoad(attachment) attachment
    #endif
    void main() {
        vec3 n = 2.0 * subpassLoad(normal).xyz - 1.0, light = vec3(0.2);
        for (uint i = 0u; i < lights; i++)
            light += 0.1 * light_colors[i].rgb * max(dot(n, normalize(light_places[i].xyz)), 0.0);
        color = vec4(subpassLoad(albedo).rgb * light, 1.0);
    }";

pub(super) const PANEL: &str = "
    void main() { color = texture(image, uv) * tint * vec4(0.6 + 0.4 * to_sun.xyz, 1.0); }";

/// The tint has the distance between taps, the brightness that is left out, and a tap's weight.
pub(super) const BLUR: &str = "
    void main() {
        vec4 sum = texture(image, uv + tint.xy) + texture(image, uv - tint.xy)
            + texture(image, uv + vec2(tint.x, -tint.y)) + texture(image, uv - vec2(tint.x, -tint.y));
        color = max(sum * tint.w - tint.z, 0.0);
    }";

pub(super) const TONE_MAP: &str = "
    void main() {
        vec3 light = texture(image, uv).rgb;
        color = vec4(1.5 * light / (1.0 + light), 1.0);
    }";

pub(super) const BLOOM_AND_TONE_MAP: &str = "
    layout(SET(1) binding = 1) uniform mediump sampler2D bloom;
    void main() {
        vec3 light = texture(image, uv).rgb + 2.0 * texture(bloom, uv).rgb;
        color = vec4(1.5 * light / (1.0 + light), 1.0);
    }";

/// A loop over stages, each of which picks one of many materials by a uniform. The code is long, but
/// a pixel runs little of it.
pub(super) fn ubershader(materials: u32) -> String {
    let case = |nth: u32| {
        let (light, share) = (nth % 8, 0.2 + nth as f32 / 100.0);
        format!(
            "case {nth}u: {{
                vec4 texel = textureLod(image, uv * {share:?} + 0.1 * to_sun.xy, 1.0);
                vec3 l = normalize(light_places[{light}].xyz - place);
                float shine = pow(max(dot(n, normalize(l + to_sun.xyz)), 0.0), {nth}.5);
                color = mix(color, texel * max(dot(n, l), 0.3) + 0.2 * shine, {share:?});
                break;
            }}"
        )
    };
    format!(
        "void main() {{
            vec3 n = normalize(normal);
            color = tint;
            for (uint stage = 0u; stage < lights; stage += 2u)
                switch (stage + uint(light_colors[stage].x)) {{ {} }}
        }}",
        String::from_iter((0..materials).map(case))
    )
}
