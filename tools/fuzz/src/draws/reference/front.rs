//! From a draw's vertices to the primitives that leave its last shader, and their capture.
//!
//! Vulkan lets a device rotate the vertices of a triangle that a geometry shader reads. Here they
//! keep the order of "Primitive Topologies" in `drawing.adoc`, with the provoking one at its end.

use ash::vk::PrimitiveTopology as Topology;

use crate::draws::case::{Draw, FAR, Vertex};
use crate::draws::front::{CAPTURED_WORDS, Domain, Geometry, PATCH_SIDE, Tessellation, UNTOUCHED};
use crate::draws::outcome::Capture;

/// A primitive or a patch, between two stages.
#[derive(Clone)]
pub(super) struct Made {
    pub vertices: Vec<Vertex>,
    pub id: u32,
    pub route: u32,
    /// The place in the draw of the last vertex that decides what it covers.
    pub last_vertex: usize,
}

/// Whether primitives that surely cover nothing are wanted too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    Visible,
}

pub(super) fn primitives(draw: &Draw, wanted: Wanted) -> Vec<Made> {
    let (assembled, mut all) = (assemble(draw, wanted), Vec::new());
    for instance in 0..draw.call.instances {
        let element = draw.shaders.divisor.map(|it| draw.call.first_instance + instance / it);
        let shift = element.map_or([0.0; 2], Draw::shift);
        if shift[0] == FAR && wanted == Wanted::Visible {
            continue;
        }
        all.extend(assembled.iter().map(|(id, places)| {
            let last = draw.front.tessellation.map_or(places.iter().max(), |_| places.first());
            Made {
                vertices: places.iter().map(|&nth| shade(draw, nth, instance, shift)).collect(),
                id: *id,
                route: draw.call.first_instance + instance,
                last_vertex: last.map_or(0, |last| last.saturating_sub(draw.call.lead)),
            }
        }));
    }
    if let Some(tessellation) = &draw.front.tessellation {
        all = all.iter().flat_map(|patch| tessellate(tessellation, patch, wanted)).collect();
    }
    if let Some(geometry) = &draw.front.geometry {
        all = all.iter().flat_map(|input| amplify(draw, geometry, input)).collect();
    }
    all
}

/// Each primitive's id, and the places of the vertices that the next stage gets.
fn assemble(draw: &Draw, wanted: Wanted) -> Vec<(u32, Vec<usize>)> {
    let (lead, (first, further)) = (draw.call.lead, draw.assembly());
    let skipped = if wanted == Wanted::All { 0 } else { lead.saturating_sub(first + 2) / further };
    let (mut all, mut start, mut id) = (Vec::new(), 0, skipped as u32);
    for run in draw.vertices.split(Option::is_none) {
        let (len, skipped) = if start == 0 { (lead + run.len(), skipped) } else { (run.len(), 0) };
        let count = (len + further).saturating_sub(first) / further;
        for i in skipped..count {
            let mut places = match draw.state.topology {
                Topology::TRIANGLE_STRIP => strip_triangle(draw, i),
                Topology::TRIANGLE_FAN if draw.fixed.provoking_last => vec![0, i + 1, i + 2],
                Topology::TRIANGLE_FAN => vec![i + 1, i + 2, 0],
                Topology::TRIANGLE_STRIP_WITH_ADJACENCY => with_adjacency(draw, i, count),
                _ => (i * further..).take(first).collect(),
            };
            if draw.front.geometry.is_none() && draw.front.tessellation.is_none() {
                places = match places[..] {
                    [_, a, b, _] => vec![a, b],
                    [a, _, b, _, c, _] => vec![a, b, c],
                    _ => places,
                };
            }
            all.push((id, places.into_iter().map(|place| start + place).collect()));
            id += 1;
        }
        start += len + 1;
    }
    all
}

fn strip_triangle(draw: &Draw, i: usize) -> Vec<usize> {
    match draw.fixed.provoking_last {
        false => vec![i, i + 1 + i % 2, i + 2 - i % 2],
        true => vec![i + i % 2, i + 1 - i % 2, i + 2],
    }
}

fn with_adjacency(draw: &Draw, i: usize, count: usize) -> Vec<usize> {
    let behind = if i == 0 { 1 } else { 2 * i - 2 };
    let ahead = if i == count - 1 { 2 * i + 5 } else { 2 * i + 6 };
    if i.is_multiple_of(2) {
        return vec![2 * i, behind, 2 * i + 2, ahead, 2 * i + 4, 2 * i + 3];
    }
    let mut places = vec![2 * i, 2 * i + 3, 2 * i + 4, ahead, 2 * i + 2, behind];
    places.rotate_right(2 * usize::from(draw.fixed.provoking_last));
    places
}

fn moved(vertex: Vertex, [x, y]: [f32; 2]) -> Vertex {
    Vertex { at: [vertex.at[0] + x, vertex.at[1] + y], ..vertex }
}

/// The vertex shader.
fn shade(draw: &Draw, nth: usize, instance: u32, shift: [f32; 2]) -> Vertex {
    let (mut vertex, call) = (draw.vertex(nth).expect("runs have no restarts"), &draw.call);
    if draw.shaders.reads_indices {
        vertex.key += call.first_vertex + draw.place(nth) + 5 * (call.first_instance + instance);
    }
    moved(vertex, shift)
}

/// Both tessellation shaders, and the tessellator between them.
fn tessellate(modes: &Tessellation, patch: &Made, wanted: Wanted) -> Vec<Made> {
    let (first, inputs) = (patch.vertices[0], patch.vertices.len());
    let last_output = patch.vertices[(modes.output_vertices as usize - 1) % inputs];
    let key = if modes.crosses { last_output } else { patch.vertices[inputs - 1] }.key;
    let origin = Vertex { color: last_output.color, key: key + patch.id, ..first };
    let n = if modes.varies { first.key % (modes.level + 1) } else { modes.level };

    let grid = |side| (0..side).flat_map(move |v| (0..side).map(move |u| (u, v)));
    let mut figure: Vec<Vec<[u32; 2]>> = match modes.domain {
        _ if n == 0 => return Vec::new(),
        Domain::Points => grid(n + 1).map(|(u, v)| vec![[u, v]]).collect(),
        Domain::Isolines => grid(n).map(|(u, v)| vec![[u, v], [u + 1, v]]).collect(),
        Domain::Triangles => vec![vec![[0, 0], [0, n], [n, 0]]],
        Domain::Quads => vec![vec![[0, 0], [0, n], [n, 0]], vec![[n, 0], [0, n], [n, n]]],
    };
    // Those triangles cover what the real ones do, and empty ones make up the number.
    match (wanted, modes.domain) {
        (Wanted::All, Domain::Triangles) => {
            figure.resize((3 * n * n / 2) as usize, vec![[0; 2]; 3])
        }
        (Wanted::All, Domain::Quads) => figure.resize((2 * n * n) as usize, vec![[0; 2]; 3]),
        _ => {}
    }
    let primitive = |mut points: Vec<[u32; 2]>| {
        if modes.clockwise && points.len() == 3 {
            points.reverse();
        }
        let vertex =
            |point: &[u32; 2]| moved(origin, point.map(|it| PATCH_SIDE * it as f32 / n as f32));
        Made {
            vertices: points.iter().map(vertex).collect(),
            route: patch.route + patch.id,
            ..*patch
        }
    };
    figure.into_iter().map(primitive).collect()
}

/// The geometry shader.
fn amplify(draw: &Draw, geometry: &Geometry, input: &Made) -> Vec<Made> {
    let (mut all, inputs) = (Vec::new(), input.vertices.len() as u32);
    for invocation in 0..geometry.invocations {
        let count = match geometry.varies {
            true if invocation % Geometry::PERIOD >= 2 => 0,
            true => (input.vertices[0].key + invocation) % (geometry.vertices + 1),
            false => geometry.vertices,
        };
        let emitted = Vec::from_iter((0..count).map(|nth| {
            let (mut vertex, round) = (input.vertices[(nth % inputs) as usize], nth / inputs);
            vertex.key += draw.front.tessellation.map_or(nth, |_| 0);
            moved(vertex, [round % 2 * 3 + invocation % 3, round / 2 * 2].map(|it| it as f32))
        }));
        for strip in emitted.chunks(geometry.strip.unwrap_or(u32::MAX) as usize) {
            all.extend((0..(strip.len() + 1).saturating_sub(geometry.corners)).map(|i| Made {
                vertices: match geometry.corners {
                    3 => strip_triangle(draw, i).into_iter().map(|it| strip[it]).collect(),
                    corners => strip[i..][..corners].to_vec(),
                },
                id: input.id + 1,
                route: invocation + if geometry.own_route { 0 } else { input.route + input.id },
                last_vertex: input.last_vertex,
            }));
        }
    }
    all
}

pub(super) fn capture(draw: &Draw) -> Capture {
    let (all, call) = (primitives(draw, Wanted::All), &draw.call);
    let written = all.len().min(call.room as usize / draw.made_corners());
    let mut words = vec![UNTOUCHED; (call.captured * CAPTURED_WORDS) as usize];
    for vertex in all[..written].iter().flat_map(|made| &made.vertices) {
        words.extend([vertex.key, UNTOUCHED].into_iter().chain(vertex.color.map(f32::to_bits)));
    }
    let counts = [written, all.len(), size_of_val(&words[..])].map(|it| it as u32);
    words.resize(((call.captured + call.room + 1) * CAPTURED_WORDS) as usize, UNTOUCHED);
    Capture { counts, words }
}
