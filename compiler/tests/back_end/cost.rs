//! Bounds on cost. Each `TRIP` is an atomic, which takes one load/store bundle and which the
//! interpreter counts for each invocation.

use embla_compiler::abi::{GraphicsKey, Options, SystemValue};
use embla_compiler::ir::interp::{Buffer, Dispatch};
use embla_compiler::ir::{Shader, Stage};
use embla_compiler::spirv::{Request, translate};
use embla_compiler::{Bundles, Cost, CostInput, Source, compile_graphics};

use crate::{compute, glsl, source};

const GROUPS: u32 = 3;
/// The words of the uniform buffer, and of each storage buffer but the counts.
const WORDS: [u32; 16] = [37, 0x0512, 9, 200, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11];
/// The load/store bundles that a test's shader may have beside its trips.
const SLACK: u64 = 6;

struct Case {
    shader: Shader,
    cost: Cost,
    invocations: usize,
}

impl Case {
    fn new(body: &str) -> Self {
        Self::of_size(4, body)
    }

    fn of_size(size: u32, body: &str) -> Self {
        let text = format!(
            "layout(local_size_x = {size}) in;
            layout(binding = 0) buffer Counts {{ uint counts[]; }};
            layout(binding = 1) uniform Uniforms {{ uint lights, bits; }};
            layout(binding = 2) readonly buffer Table {{ uint rows; uint cells[]; }};
            layout(binding = 3) buffer Shared {{ uint written; }};
            layout(push_constant) uniform Push {{ uint n, m; }};
            layout(constant_id = 0) const uint SPECIAL = 70;
            #define TRIP atomicAdd(counts[id], 1)
            void main() {{
                uint me = gl_LocalInvocationID.x, group = gl_WorkGroupID.x, wild = cells[me];
                uint id = gl_GlobalInvocationID.x;
                int a = int(n), b = int(m);
                float x = uintBitsToFloat(n), y = uintBitsToFloat(m);
                {body}
            }}"
        );
        let words = glsl("comp", &text);
        Self {
            shader: translate(&words, &Request::default()).unwrap(),
            cost: compute(&words, &Options::default()).program.cost,
            invocations: (size * GROUPS) as usize,
        }
    }

    fn bound(&self, push: [u32; 2]) -> Bundles {
        let word = |input: &CostInput| match *input {
            CostInput::PushConstant { word } => push[word as usize],
            CostInput::Uniform { offset, .. } => WORDS[offset as usize / 4],
            CostInput::System { value: SystemValue::BaseWorkgroup, .. } => 0,
            CostInput::System { value: SystemValue::WorkgroupCount, word: 0 } => GROUPS,
            CostInput::System { value: SystemValue::Buffer(_), word: 2 } => {
                size_of_val(&WORDS) as u32
            }
            CostInput::System { .. } => panic!("{input:?} is not needed"),
        };
        self.cost.evaluate(&self.cost.inputs().iter().map(word).map(Some).collect::<Vec<_>>())
    }

    /// The trips of the busiest invocation.
    fn trips(&self, push: [u32; 2]) -> u64 {
        let bytes = |words: &[u32]| bytemuck::cast_slice(words).to_vec();
        let buffer = |binding| {
            let bytes = if binding == 0 { vec![0; 4 * self.invocations] } else { bytes(&WORDS) };
            Buffer { binding, bytes, ..Buffer::default() }
        };
        let mut dispatch = Dispatch {
            groups: [GROUPS, 1, 1],
            push_constants: bytes(&push),
            buffers: (0..4).map(buffer).collect(),
            ..Dispatch::default()
        };
        dispatch.run(&self.shader).unwrap();
        let counts = dispatch.buffers[0].bytes.chunks(4).map(bytemuck::pod_read_unaligned::<u32>);
        counts.max().unwrap().into()
    }
}

/// The bound must be found, hold and be close, for each of `pushes`.
#[track_caller]
fn assert_tight(bodies: &[&str], pushes: &[[u32; 2]]) {
    let mut misses = Vec::new();
    for body in bodies {
        let case = Case::new(body);
        for &push in pushes {
            let (bound, trips) = (case.bound(push), case.trips(push));
            if !bound.is_bounded || !(trips..=trips + SLACK).contains(&bound.load_store) {
                misses.push(format!("{body}\n  makes {trips} trips for {push:?}, not {bound:?}"));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn counted_loops_are_bounded_closely() {
    let bodies = [
        "for (uint i = 0; i < n; i++) TRIP;",
        "for (int i = -b; i <= a; i += 3) TRIP;",
        "for (uint i = n; i > 0; i--) TRIP;",
        "for (int i = a - 1; i >= 0; i -= b) TRIP;",
        "for (uint i = n; i-- > 0;) TRIP;",
        "for (uint i = 0; i != n; i++) TRIP;",
        "for (uint i = 4 * n; i != 0; i -= 4) TRIP;",
        "for (uint i = 0; 4 * i + 3 < n; i++) TRIP;",
        "uint i = 0; do TRIP; while (++i < n);",
        "uint i = 0; while (true) { TRIP; if (i >= n) return; if (wild == i) i += 2; else i++; }",
        "for (int i = int(me); i < a; i += 4) TRIP;",
        "for (uint i = id; i < n; i += 4 * gl_NumWorkGroups.x) TRIP;",
        "for (uint i = 0; i < n; i++) { if (me == 1 && i == 2) continue; TRIP; }",
    ];
    assert_tight(&bodies, &[[0, 1], [1, 1], [100, 7], [1000, 2]]);
}

#[test]
fn limits_come_from_constants_uniforms_and_sizes() {
    let bodies = [
        "for (uint i = 0; i < SPECIAL; i++) TRIP;",
        "for (uint i = 0; i < lights; i++) TRIP;",
        "for (uint i = 0, end = rows; i < end; i++) TRIP;",
        "for (uint i = 0; i < bitfieldExtract(bits, 0, 8); i++) TRIP;",
        "for (int i = 0; i < 3 * cells.length(); i++) TRIP;",
        "for (uint i = 0; i < (n + m - 1) / m; i++) TRIP;",
        "for (int i = 0; i < clamp(a * b >> 1, 40, 300); i++) TRIP;",
        "for (uint i = 0; i < (n < 50 ? n : 50) + n % m; i++) TRIP;",
        "for (uint i = 0; i < min(wild, 120); i++) TRIP;",
        "for (int i = 0; i < int(ceil(float(n) * 0.3)); i++) TRIP;",
    ];
    assert_tight(&bodies, &[[0, 1], [100, 7], [1000, 30]]);
}

#[test]
fn what_start_and_limit_share_cancels() {
    let bodies = [
        "for (uint i = group * m; i < min(n, (group + 1) * m); i += 2) TRIP;",
        "for (uint i = wild; i < wild + m; i++) TRIP;",
        "for (uint i = wild; i != wild + m; i++) TRIP;",
        "int at = int(wild & 0xffff); for (int i = max(at - b, 0); i <= min(at + b, a); i++) TRIP;",
    ];
    assert_tight(&bodies, &[[1000, 0], [1000, 20], [100_000, 100]]);
}

#[test]
fn counters_may_halve_double_or_be_floats() {
    let bodies = [
        "for (uint i = n; i > 0; i >>= 1) TRIP;",
        "for (int i = a; i != 0; i /= 3) TRIP;",
        "for (uint i = 1; i < n; i *= 2) TRIP;",
        "int i = 1; do TRIP; while ((i *= 3) <= a);",
    ];
    assert_tight(&bodies, &[[0, 0], [1000, 0], [1 << 28, 0]]);
    let bodies = [
        "for (float f = -x; f <= x; f += y) TRIP;",
        "for (float f = x; f > 0; f -= y) TRIP;",
        "float f = 0; do TRIP; while ((f += y) < x);",
    ];
    assert_tight(&bodies, &[[0.0, 1.0], [50.0, 1.0], [1.0, 0.01]].map(|it| it.map(f32::to_bits)));
}

#[test]
fn the_least_of_several_exits_holds() {
    let bodies = [
        "for (uint i = 0; i < n; i++) { if (i >= m) break; TRIP; }",
        "for (uint i = 0; i < n && i < m && wild != 77; i++) TRIP;",
        "for (uint i = 0, j = m; i < n && j > 0; i++, j--) TRIP;",
    ];
    assert_tight(&bodies, &[[500, 60], [60, 500]]);
    let search = Case::new("for (uint i = 0; i < n && cells[i & 7] != 77; i++) TRIP;");
    assert!(search.bound([60, 0]).is_bounded);
}

#[test]
fn loops_nest_follow_and_exclude_each_other() {
    let bodies = [
        "for (uint i = 0; i < n; i++) for (uint j = 0; j < m; j++) TRIP;",
        "uint i = 0, j = 0; do { do TRIP; while (++j < m); } while (j = 0, ++i < n);",
        "for (uint i = 0; i < n; i++) TRIP; for (uint j = 0; j < m; j++) TRIP;",
        "if (me < 2) for (uint i = 0; i < n; i++) TRIP; else for (uint j = 0; j < m; j++) TRIP;",
        "for (uint i = 0; i < n; i++) switch (me) { case 0: TRIP; break; case 1: TRIP; TRIP; }",
        "for (uint i = 0; i < n; i++) { TRIP; if (i + me == 77777) { TRIP; TRIP; return; } }",
    ];
    assert_tight(&bodies, &[[0, 1], [40, 30], [3, 100]]);
    let triangle = Case::new("for (int i = 0; i < a; i++) for (int j = i + 1; j < a; j++) TRIP;");
    let bound = triangle.bound([40, 0]);
    assert!(bound.is_bounded && (triangle.trips([40, 0])..=40 * 40).contains(&bound.load_store));
}

/// The shape of ggml's matrix-vector product, whose inner loops are too long to unroll.
#[test]
fn a_counter_may_advance_in_an_inner_loop_and_finish_in_a_later_one() {
    let body = format!(
        "#define STEP {{ TRIP; {} i++; }}
        uint i = 0, end = n / 8 + uint(me < n % 8);
        while (i < (end & ~3u)) for (uint k = 0; k < 4; k++) STEP
        while (i < end) STEP
        counts[id] += uint(x == 0.123);",
        "x = x * x + y;".repeat(100)
    );
    let case = Case::new(&body);
    for push in [[0, 0], [4096, 0], [1001, 0]] {
        let (bound, trips) = (case.bound(push), case.trips(push));
        assert!(bound.is_bounded && (trips..=trips + 16).contains(&bound.load_store), "{bound:?}");
    }
}

#[test]
fn no_bound_is_claimed_where_none_is_known() {
    let cases = [
        ("for (uint i = 0; i < wild; i++) TRIP;", [0, 0]),
        ("for (int i = int(wild); i < a; i++) TRIP;", [9, 0]),
        ("for (uint i = 0; i < written; i++) written += TRIP & 1;", [0, 0]),
        ("for (uint i = 0; i <= n; i++) TRIP;", [u32::MAX, 0]),
        ("for (uint i = 0; i < n; i += 4) TRIP;", [u32::MAX, 0]),
        ("for (uint i = n; i >= m; i--) TRIP;", [9, 0]),
        ("for (uint i = 0; i < n; i += m) TRIP;", [9, 0]),
        ("for (int i = 0; i < a; i += b) TRIP;", [9, u32::MAX]),
        ("for (uint i = 0; i != n; i += 2) TRIP;", [9, 0]),
        ("for (uint i = 0; i != (cells[i & 7] & 7); i++) TRIP;", [0, 0]),
        ("for (uint i = 0; i < n;) if (TRIP > wild) i++;", [9, 0]),
        ("for (uint i = 0; i < n; i++) if (TRIP == wild) i = 0;", [9, 0]),
        ("for (uint i = 0; i < n || wild == 1; i++) TRIP;", [9, 0]),
        ("for (uint i = 0;; i++) { if (TRIP < wild) continue; if (i > n) break; }", [9, 0]),
        ("for (uint i = 0, end = n; i < end; i++) end += TRIP & 1;", [9, 0]),
        ("for (uint i = 0; i < n;) for (uint k = 0; k < m; k++, i++) TRIP;", [9, 0]),
        ("for (uint i = m; i < n; i *= 2) TRIP;", [9, 0]),
        ("for (uint i = 1; i < n; i *= 2) TRIP;", [u32::MAX, 0]),
        ("for (int i = a; i != 0; i >>= 1) TRIP;", [u32::MAX, 0]),
        ("for (float f = 0; f < x; f += y) TRIP;", [1e9, 1.0].map(f32::to_bits)),
        ("for (float f = 0; !(f >= x); f += y) TRIP;", [f32::NAN, 1.0].map(f32::to_bits)),
        ("while (atomicCompSwap(written, 0, 1) != 0) TRIP;", [0, 0]),
    ];
    for (body, push) in cases {
        assert!(!Case::new(body).bound(push).is_bounded, "{body}");
    }
}

#[test]
fn an_input_that_cannot_be_read_leaves_a_guess_or_the_other_limit() {
    let cost = Case::new("for (uint i = 0; i < n; i++) TRIP;").cost;
    let guess = Bundles { is_bounded: false, ..cost.evaluate(&[Some(Cost::GUESSED_TRIPS as u32)]) };
    assert_eq!(cost.evaluate(&[None]), guess);
    let cost = Case::new("for (uint i = 0; i < min(n, 64); i++) TRIP;").cost;
    assert_eq!(cost.evaluate(&[None]), cost.evaluate(&[Some(64)]));
}

#[test]
fn a_huge_cost_saturates() {
    let nest = "for (uint i = 0; i < n; i++) ".repeat(3);
    let bound = Case::new(&format!("{nest} TRIP;")).bound([1 << 30, 0]);
    assert_eq!((bound.load_store, bound.is_bounded), (u64::MAX, true));
}

#[test]
fn a_thread_pays_for_all_of_its_invocations() {
    let case = Case::of_size(512, "for (uint i = 0; i < n; i++) { TRIP; barrier(); }");
    let (bound, per_thread) = (case.bound([100, 0]), 8);
    assert!(bound.is_bounded && bound.load_store >= 100 * per_thread, "{bound:?}");
    assert!((100..=102).contains(&bound.texture), "a barrier takes the texture pipe: {bound:?}");
}

#[test]
fn long_division_has_a_constant_cost() {
    let text = "#extension GL_ARB_gpu_shader_int64 : require
        layout(binding = 0) buffer Numbers { uint64_t a, b; };
        void main() { a /= b; }";
    let cost = compute(&glsl("comp", text), &Options::default()).program.cost;
    let bound = cost.evaluate(&[]);
    assert!(cost.is_constant() && bound.is_bounded && bound.arithmetic > 64, "{bound:?}");
}

#[test]
fn anisotropy_costs_the_taps_that_its_sampler_allows() {
    let text = "layout(binding = 0) uniform sampler2D image;
        layout(location = 0) out vec4 color;
        void main() { color = texture(image, gl_FragCoord.xy); }";
    let (vertex, fragment) = (Shader::new(Stage::Vertex), glsl("frag", text));
    let mut key = GraphicsKey::default();
    key.targets[0] = Some(embla_compiler::abi::ColorTarget::RGBA8);
    let options = Options { anisotropy: true, ..Options::default() };
    let program = compile_graphics(Source::Ir(&vertex), Some(source(&fragment)), &options, &key);
    let cost = program.unwrap().fragment.unwrap().program.cost;
    let bounds = [Some(1.0), Some(3.5), None].map(|most| cost.evaluate(&[most.map(f32::to_bits)]));
    assert!(bounds.iter().all(|bound| bound.is_bounded));
    assert_eq!(bounds.map(|bound| bound.texture - bounds[0].texture), [0, 3, 15]);
}
